"""A reward function as TRL's GRPOTrainer takes it. The CSV's other columns arrive as keyword arguments."""

from typing import Any


def brevity(completions: list[list[dict[str, str]]], max_words: list[str], **kwargs: Any) -> list[float]:
    """Pays 1 for a whole sentence within the question's word limit, and less the further a reply runs over."""
    rewards = []
    for completion, limit in zip(completions, max_words, strict=True):
        reply = completion[-1]["content"].strip()
        words = len(reply.split())
        # Without this, saying nothing would be the best reply.
        is_sentence = words >= 5 and reply.endswith(".")
        rewards.append(min(1.0, int(limit) / words) if is_sentence else 0.0)
    return rewards
