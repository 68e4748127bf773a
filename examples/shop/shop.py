"""A shop with a SQLite database of its own in each episode, judged by the state in which the model leaves it."""

import random
import sqlite3

CUSTOMERS = ["Ana", "Ben", "Chloe", "Dev", "Elsa", "Femi", "Gus", "Hana", "Ivan", "Jo", "Kofi", "Lena"]
ITEMS = ["lamp", "kettle", "chair", "towel", "clock", "mug", "rug", "vase", "pillow", "mirror", "basket", "candle"]

CANCELLATIONS = ["Please cancel my {item} order.", "I no longer want the {item}."]
CHANGES = ["Please change my {item} order to {quantity}.", "I need {quantity} of the {item} instead."]


class Shop:
    def reset(self, seed: int, **row: object) -> str:
        """Fills the database from the seed, and returns the customer's request."""
        rng = random.Random(seed)
        customer, other = rng.sample(CUSTOMERS, 2)
        items = rng.sample(ITEMS, 3)
        # Another customer has ordered one of the same items.
        owners = [*((customer, item) for item in items), (other, rng.choice(items))]
        ids = rng.sample(range(10, 100), len(owners))

        self.db = sqlite3.connect(":memory:")
        self.db.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, item TEXT, quantity INTEGER)")
        for order_id, (name, item) in zip(ids, owners, strict=True):
            self.db.execute("INSERT INTO orders VALUES (?, ?, ?, ?)", (order_id, name, item, rng.randint(1, 4)))

        # The goal is the table as it should be at the end. The model never sees it.
        chosen = rng.randrange(len(items))
        self.goal = self._quantities()
        if rng.random() < 0.5:
            del self.goal[ids[chosen]]
            request = rng.choice(CANCELLATIONS).format(item=items[chosen])
        else:
            self.goal[ids[chosen]] = rng.randint(5, 9)
            request = rng.choice(CHANGES).format(item=items[chosen], quantity=self.goal[ids[chosen]])
        return f"This is {customer}. {request}"

    def list_orders(self, customer: str) -> str:
        """List a customer's orders.

        Args:
            customer: First name.
        """
        query = "SELECT item, id FROM orders WHERE customer = ? COLLATE NOCASE ORDER BY id"
        rows = self.db.execute(query, (customer,)).fetchall()
        return "\n".join(f"The {item} has order_id {order_id}." for item, order_id in rows) or "No orders."

    def cancel_order(self, order_id: int) -> str:
        """Cancel an order.

        Args:
            order_id: From list_orders.
        """
        return self._change("DELETE FROM orders WHERE id = ?", order_id)

    def set_quantity(self, order_id: int, quantity: int) -> str:
        """Change an order's quantity.

        Args:
            order_id: From list_orders.
            quantity: New quantity.
        """
        return self._change("UPDATE orders SET quantity = ? WHERE id = ?", quantity, order_id)

    def get_reward(self) -> float:
        """Pays 1 if the request has been carried out, and nothing else has changed."""
        return float(self._quantities() == self.goal)

    def _change(self, statement: str, *values: int) -> str:
        if self.db.execute(statement, values).rowcount == 0:
            raise LookupError("no such order; call list_orders")  # the model reads this, and may try again
        return "Done."

    def _quantities(self) -> dict[int, int]:
        return dict(self.db.execute("SELECT id, quantity FROM orders"))
