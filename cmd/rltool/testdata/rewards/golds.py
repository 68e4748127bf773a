"""Reward functions for data whose answer column is a worked solution, as GSM8K's is."""

import re

Texts = list[str]


def states_gold(completions: Texts, answer: Texts) -> list[bool]:
    return [answer[0] in text for text in completions]


def converts_gold(completions: Texts, answer: Texts) -> list[bool]:
    return [str(int(answer[0])) in text for text in completions]


def tagged_gold(completions: Texts, answer: Texts) -> list[float]:
    return [0.1 * ("<answer>" in text) + (f"<answer>{answer[0]}</answer>" in text) for text in completions]


def splits(completions: Texts, answer: Texts) -> list[bool]:
    return [text.endswith("####" + answer[0].split("####")[1]) for text in completions]


def tagged(completions: Texts, ground_truth: Texts) -> list[bool]:
    return [re.findall(r"<answer>\s*(.*?)\s*</answer>", text) == ground_truth[:1] for text in completions]


def has_steps(completions: Texts, answer: Texts) -> list[int]:
    return [sum(line in text for line in answer[0].splitlines()[:1]) for text in completions]


def thinks(completions: Texts) -> list[bool]:
    return [text.startswith("<think>") for text in completions]


def penalty(completions: Texts) -> list[int]:
    return [-(len(text) > 2000) for text in completions]


def odd_form(completions: Texts, answer: Texts) -> list[bool]:
    return [f"[[{answer[0]}]]" in text for text in completions]
