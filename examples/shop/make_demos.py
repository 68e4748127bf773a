"""Writes worked episodes of the shop, for SFT. Run as: python3 make_demos.py > demos.jsonl"""

import json

from shop import Shop


def call(shop: Shop, name: str, **arguments: object) -> list[dict[str, object]]:
    """Makes a call, and returns it with its result, as messages."""
    tool_call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    result = getattr(shop, name)(**arguments)
    return [{"role": "assistant", "content": "", "tool_calls": [tool_call]}, {"role": "tool", "content": result}]


def demonstration(seed: int) -> list[dict[str, object]]:
    shop = Shop()
    shop.reset(seed)
    orders = shop.db.execute("SELECT id, customer, quantity FROM orders").fetchall()
    order_id, customer, _ = next(order for order in orders if shop.goal.get(order[0]) != order[2])
    messages = call(shop, "list_orders", customer=customer)
    if order_id in shop.goal:
        messages += call(shop, "set_quantity", order_id=order_id, quantity=shop.goal[order_id])
    else:
        messages += call(shop, "cancel_order", order_id=order_id)
    assert shop.get_reward() == 1
    return [*messages, {"role": "assistant", "content": "That is done."}]


# The seeds that rltool holds out begin above 10,000.
for seed in range(1, 401):
    print(json.dumps({"seed": seed, "completion": demonstration(seed)}))
