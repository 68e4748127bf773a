"""A reward with no partial credit, so a model that is never right learns nothing from it."""

from typing import Any


def exact(completions: list[list[dict[str, str]]], answer: list[str], **_: Any) -> list[float]:
    replies = [completion[-1]["content"].strip() for completion in completions]
    return [float(reply == gold) for reply, gold in zip(replies, answer, strict=True)]
