"""Writes dates.csv and held-out.csv: sentences with a date, and that date in ISO form. Run as: python make_data.py"""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

ROWS = 500
HELD_OUT = 150
EVENTS = ["The shop opened", "She was born", "The bridge was finished", "They married", "The letter was sent"]
FORMS = ["{day:%B} {day.day}, {day.year}", "{day.day} {day:%B} {day.year}", "{day:%b} {day.day}, {day.year}"]


def write(name: str, rows: list[list[str]]) -> None:
    with Path(__file__).with_name(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([["text", "answer"], *rows])


def main() -> None:
    rng = random.Random(1)
    rows = []
    for offset in rng.sample(range(45_000), ROWS + HELD_OUT):  # no date comes twice
        day = date(1900, 1, 1) + timedelta(offset)
        rows.append([f"{rng.choice(EVENTS)} on {rng.choice(FORMS).format(day=day)}.", day.isoformat()])
    write("dates.csv", rows[:ROWS])
    write("held-out.csv", rows[ROWS:])


if __name__ == "__main__":
    main()
