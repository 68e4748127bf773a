"""Writes questions.csv: where three people live, and a question about one of them. Run as: python make_data.py"""

import csv
import random
from pathlib import Path

ROWS = 400
NAMES = ["Anna", "Ben", "David", "Emma", "Jack", "Laura", "Leo", "Maria", "Paul", "Sam", "Sofia", "Tom"]
CITIES = ["Berlin", "Boston", "Cairo", "Delhi", "Dublin", "London", "Madrid", "Paris", "Rome", "Tokyo"]


def main() -> None:
    rng = random.Random(1)
    rows = {}  # by their question, so that none is there twice
    while len(rows) < ROWS:
        names, cities = rng.sample(NAMES, 3), rng.sample(CITIES, 3)
        facts = "{0} lives in {3}, {1} in {4} and {2} in {5}.".format(*names, *cities)
        asked = rng.randrange(3)
        rows[f"{facts} Where does {names[asked]} live?"] = cities[asked]
    with Path(__file__).with_name("questions.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([("question", "answer"), *rows.items()])


if __name__ == "__main__":
    main()
