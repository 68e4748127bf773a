"""Writes questions.csv: open questions with a word limit, and no answers. Run as: python make_data.py"""

import csv
import random
from pathlib import Path

QUESTIONS = [
    "What is {}?",
    "Can you explain {}?",
    "Why does {} matter?",
    "What should a beginner know about {}?",
    "How would you describe {} to a child?",
    "What do people get wrong about {}?",
]
SUBJECTS = {
    "science": "gravity, evolution, photosynthesis, electricity, friction, magnetism, erosion, evaporation, "
    "the water cycle, the immune system, a black hole, a vaccine",
    "computing": "encryption, a compiler, a database, a router, a backup, cloud storage, an operating system, "
    "a firewall, version control, a search engine, an algorithm, a password manager",
    "money": "inflation, insurance, a mortgage, a budget, compound interest, a pension, income tax, a credit score, "
    "the stock market, an exchange rate, a recession, a loan",
    "maths": "a prime number, a fraction, an average, a percentage, probability, algebra, geometry, a square root, "
    "symmetry, a right angle, infinity, an equation",
    "cooking": "yeast, gluten, fermentation, a marinade, baking powder, steaming, seasoning, a sauce, roasting, "
    "kneading, pickling, caramel",
}


def main() -> None:
    rng = random.Random(1)
    rows = [
        (question.format(subject), topic, rng.choice([15, 20]))
        for topic, subjects in SUBJECTS.items()
        for subject in subjects.split(", ")
        for question in QUESTIONS
    ]
    rng.shuffle(rows)
    with Path(__file__).with_name("questions.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([("question", "topic", "max_words"), *rows])


if __name__ == "__main__":
    main()
