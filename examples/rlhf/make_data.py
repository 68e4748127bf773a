"""Writes replies.csv and pairs.csv: complaints to a shop, with answers to them. Run as: python make_data.py"""

import csv
import itertools
import random
from pathlib import Path

PRODUCTS = (
    "kettle toaster lamp printer camera blender bicycle umbrella backpack keyboard heater radio watch drill mirror "
    "speaker jacket tent clock fan"
)
FAULTS = ["arrived broken", "stopped working", "has not arrived", "is the wrong colour", "is scratched", "smells odd"]
COMPLAINTS = [
    "My {product} {fault}.",
    "Hello. The {product} that I ordered {fault}.",
    "I bought a {product} last week, and it {fault}.",
    "Please help, my new {product} {fault}!",
    "This is about order 418. The {product} {fault}.",
]
# Each part of an answer has a good form and a poor one. rule.py asks for all three good ones.
OPENINGS = {True: ["I am sorry.", "We are sorry about that."], False: ["Thank you for writing.", "I see.", "Noted."]}
OFFERS = {
    True: ["We will replace your {product}.", "We can refund the {product}."],
    False: ["We will look into it.", "We will replace the item.", "These things happen."],
}
ENDINGS = {True: ["Does that suit you?", "Can I help with anything else?"], False: ["Goodbye.", "That is all."]}


def answer(rng: random.Random, product: str, good: list[bool]) -> str:
    parts = [rng.choice(forms[is_good]) for forms, is_good in zip([OPENINGS, OFFERS, ENDINGS], good, strict=True)]
    return " ".join(parts).format(product=product)


def write(name: str, rows: list[list[str]]) -> None:
    with Path(__file__).with_name(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def main() -> None:
    rng = random.Random(1)
    cases = list(itertools.product(PRODUCTS.split(), FAULTS, COMPLAINTS))
    rng.shuffle(cases)
    replies = [["prompt", "completion", "product"]]
    pairs = [["prompt", "chosen", "rejected"]]
    # No complaint is in both files, so the reward model has not seen those on which the policy is judged.
    for number, (product, fault, complaint) in enumerate(cases):
        prompt = complaint.format(product=product, fault=fault)
        good = [rng.random() < 0.4 for _ in range(3)]
        if number % 2:
            replies.append([prompt, answer(rng, product, good), product])
            continue
        part = rng.randrange(3)  # the one in which the chosen answer is better
        chosen, rejected = ([*good[:part], is_good, *good[part + 1 :]] for is_good in (True, False))
        pairs.append([prompt, answer(rng, product, chosen), answer(rng, product, rejected)])
    write("replies.csv", replies)
    write("pairs.csv", pairs)


if __name__ == "__main__":
    main()
