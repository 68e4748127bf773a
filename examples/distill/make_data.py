"""Writes dates.csv: a sentence with a date in it, and that date in ISO form. Run as: python make_data.py"""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

ROWS = 1200
EVENTS = ["The shop opened", "She was born", "The bridge was finished", "They married", "The letter was sent"]
FORMS = ["{day:%B} {day.day}, {day.year}", "{day.day} {day:%B} {day.year}", "{day:%b} {day.day}, {day.year}"]


def main() -> None:
    rng = random.Random(1)
    with Path(__file__).with_name("dates.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["text", "answer"])
        for offset in rng.sample(range(45_000), ROWS):
            day = date(1900, 1, 1) + timedelta(offset)
            table.writerow([f"{rng.choice(EVENTS)} on {rng.choice(FORMS).format(day=day)}.", day.isoformat()])


if __name__ == "__main__":
    main()
