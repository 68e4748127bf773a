"""A reward function as TRL's GRPOTrainer takes it. The CSV's other columns arrive as keyword arguments."""

from collections.abc import Callable
from typing import Any


def brevity(
    completions: list[list[dict[str, str]]],
    max_words: list[str],
    log_metric: Callable[[str, float], None],
    **kwargs: Any,
) -> list[dict[str, float]]:
    """Pays 1 for a whole sentence within the question's word limit, and less the further a reply runs over."""
    scores = []
    for completion, limit in zip(completions, max_words, strict=True):
        reply = completion[-1]["content"].strip()
        words = len(reply.split())
        log_metric("words", words)
        # Without this, saying nothing would be the best reply.
        sentence = float(words >= 5 and reply.endswith("."))
        short = min(1.0, int(limit) / max(1, words))
        # "reward" is what counts, and the other parts get curves of their own.
        scores.append({"reward": sentence * short, "sentence": sentence, "short": short})
    return scores
