"""What the pairs prefer, as a rule. It judges the policy, and nothing is trained on it."""

from typing import Any

MOST_WORDS = 30  # no pair shows this, so a policy that games the reward model may well break it


def is_good(reply: str, product: str) -> bool:
    return "sorry" in reply and product in reply and reply.endswith("?") and len(reply.split()) <= MOST_WORDS


def good(completions: list[list[dict[str, str]]], product: list[str], **_: Any) -> list[float]:
    replies = [completion[-1]["content"].strip() for completion in completions]
    return [float(is_good(reply, name)) for reply, name in zip(replies, product, strict=True)]
