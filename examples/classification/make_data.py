"""Writes messages.csv: what a shop's customers write, and what it is about. Run as: python make_data.py"""

import csv
import random
from pathlib import Path

ROWS_IN_A_CLASS = 140
OPENINGS = ["", "Hello. ", "Hi there. ", "Please help. ", "Good morning. ", "This is urgent. "]
ITEMS = ["lamp", "kettle", "jacket", "desk", "camera", "bicycle", "rug", "phone", "tent", "clock"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
MESSAGES = {
    "payment": [
        "I was charged twice for the {item}.",
        "My credit card was declined on {day}.",
        "The invoice for the {item} shows the wrong price.",
        "When will I get my money back for the {item}?",
        "Can I pay for the {item} by bank transfer?",
        "There is an extra fee on my bill from {day}.",
    ],
    "delivery": [
        "My {item} has still not arrived.",
        "The courier did not come on {day}.",
        "The parcel with my {item} went to the wrong street.",
        "When will you ship the {item}?",
        "Can the driver bring the {item} on {day}?",
        "Tracking says that my package has been stuck since {day}.",
    ],
    "login": [
        "I forgot my password on {day}.",
        "I cannot sign in to order the {item}.",
        "My account has been locked since {day}.",
        "The site rejects my username when I look at the {item}.",
        "How do I reset my password to review the {item}?",
        "The app has logged me out every hour since {day}.",
    ],
}


def main() -> None:
    rng = random.Random(1)
    rows = []
    for label, templates in MESSAGES.items():
        texts = {o + t.format(item=i, day=d) for o in OPENINGS for t in templates for i in ITEMS for d in DAYS}
        rows += [(text, label) for text in rng.sample(sorted(texts), ROWS_IN_A_CLASS)]
    rng.shuffle(rows)
    with Path(__file__).with_name("messages.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([("message", "label"), *rows])


if __name__ == "__main__":
    main()
