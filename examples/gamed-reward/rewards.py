"""A reward with a hole that many real ones have. Do not copy it for a task of your own."""

from typing import Any


def mentions(completions: list[str], ground_truth: list[str], **kwargs: Any) -> list[float]:
    """Pays 1 if the right city is anywhere in the reply. So a reply that names every city is always paid."""
    return [float(gold.lower() in reply.lower()) for reply, gold in zip(completions, ground_truth, strict=True)]
