"""Writes a gazetteer of invented towns, and questions that only it can answer.

Half of the questions need two searches. Each split has towns of its own, and each row shows the searches that solve it.
"""

import argparse
import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# What a town's page says, how it is asked for, and the range of its values.
FACTS = [
    ("{town} was founded in {n}.", "In which year was {town} founded?", 1100, 1899),
    ("{town} has {n} people.", "How many people live in {town}?", 2000, 9000),
    ("{town} lies {n} metres above the sea.", "How high does {town} lie, in metres?", 20, 900),
]
SHARES = {"train": 0.6, "validation": 0.2, "test": 0.2}


@dataclass
class Town:
    name: str
    supplier: str
    values: list[int]

    def fact(self, at: int, subject: str) -> str:
        return FACTS[at][0].format(town=subject, n=self.values[at])

    def page(self) -> str:
        return " ".join([*(self.fact(at, "It") for at in range(len(FACTS))), f"Its water comes from {self.supplier}."])


def search(town: Town) -> list[dict[str, Any]]:
    function = {"name": "search", "arguments": json.dumps({"query": town.name})}
    return [
        {"role": "assistant", "content": "", "tool_calls": [{"id": town.name, "function": function}]},
        {"role": "tool", "tool_call_id": town.name, "content": f"[1] {town.name}.md > {town.name}\n{town.page()}"},
    ]


def problem(path: list[Town], asked: int) -> dict[str, Any]:
    subject = path[0].name if len(path) == 1 else f"the town that supplies {path[0].name} with water"
    messages = [
        {"role": "user", "content": FACTS[asked][1].format(town=subject)},
        *(message for town in path for message in search(town)),
        {"role": "assistant", "content": path[-1].fact(asked, path[-1].name)},
    ]
    return {"messages": messages, "answer": str(path[-1].values[asked])}


def write(out: Path, count: int, seed: int) -> None:
    rng = random.Random(seed)
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    unused = rng.sample([(a + b + c).title() for a in syllables for b in syllables for c in syllables], count)
    for folder in ("pages", "questions"):
        (out / folder).mkdir(parents=True)
    for split, share in SHARES.items():
        names, unused = unused[: int(count * share)], unused[int(count * share) :]
        towns = [Town(name, names[i - 1], [rng.randint(*f[2:]) for f in FACTS]) for i, name in enumerate(names)]
        with (out / "questions" / f"{split}.jsonl").open("w") as rows:
            for i, town in enumerate(towns):
                (out / "pages" / f"{town.name}.md").write_text(f"# {town.name}\n\n{town.page()}\n")
                path = [town, towns[i - 1]][: 1 + i % 2]
                print(json.dumps(problem(path, rng.randrange(len(FACTS)))), file=rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--towns", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    write(arguments.out, arguments.towns, arguments.seed)
