"""Writes people.jsonl: a sentence about a person, and its facts as an object. Run as: python make_data.py"""

import json
import random
from pathlib import Path

ROWS = 400
NAMES = (
    "Alice Amir Anna Ben Carlos Chloe David Elena Emma Felix Grace Hana Ivan Jack Julia Kenji Laura Leo Maria Nina "
    "Omar Paul Priya Rosa Sam Sofia Tom Vera Yusuf Zoe"
)
CITIES = (
    "Athens Berlin Boston Cairo Chicago Delhi Dublin Lagos Lima Lisbon London Madrid Oslo Paris Prague Rome Seoul "
    "Sydney Tokyo Vienna"
)
SENTENCES = [
    "{name} is {age} years old and lives in {city}.",
    "{name}, {age}, has just moved to {city}.",
    "At {age}, {name} opened a bakery in {city}.",
    "{city} is home to {name}, who turned {age} in May.",
    "We met {name}, a nurse of {age}, at home in {city}.",
    "{name} left {other} for {city}, and is now {age}.",
]


def main() -> None:
    rng = random.Random(1)
    rows = {}  # by their text, so that none is there twice
    while len(rows) < ROWS:
        city, other = rng.sample(CITIES.split(), 2)
        facts = {"name": rng.choice(NAMES.split()), "age": rng.randint(18, 79), "city": city}
        text = rng.choice(SENTENCES).format(**facts, other=other)
        rows[text] = json.dumps({"text": text, "facts": facts}) + "\n"
    Path(__file__).with_name("people.jsonl").write_text("".join(rows.values()), encoding="utf-8")


if __name__ == "__main__":
    main()
