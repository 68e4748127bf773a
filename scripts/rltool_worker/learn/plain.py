"""Scores padded rows by the model's own forward pass, which any architecture has, and which can train the LM head."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ..model.nucleus import nucleus
from ..protocol import UNCHANGED, Distribution
from .head import HEAD_CHUNK, chunks
from .padded import Padded, Scores


def score(model: Any, rows: Padded, distribution: Distribution) -> Scores:
    inputs = {"input_ids": rows.ids, "attention_mask": rows.attention_mask}
    if distribution == UNCHANGED:
        is_label = torch.nn.functional.pad(rows.trained, (1, 0))
        labels = rows.ids.masked_fill(~is_label, -100)  # Hugging Face's mark for a token without a loss
        output = model(**inputs, labels=labels, fused_lm_head=True)
        return Scores(output.log_probs, output.entropy)

    # TRL's fused head keeps no logits, but it has one temperature for good, and cannot find a nucleus.
    columns = rows.trained.any(0).nonzero()[:, 0]
    logits = model(**inputs, logits_to_keep=columns, use_cache=False).logits[rows.trained[:, columns]]
    targets = rows.of_trained(rows.ids[:, 1:])[:, None]
    parts = [
        checkpoint(of_logits, *chunk, distribution, use_reentrant=False)
        for chunk in chunks(HEAD_CHUNK, logits, targets)
    ]
    logprobs, entropies = (rows.spread(torch.cat(column)) for column in zip(*parts, strict=True))
    return Scores(logprobs, entropies)


def of_logits(logits: Tensor, targets: Tensor, distribution: Distribution) -> tuple[Tensor, Tensor]:
    """Returns what TokenLogprobs does: the targets' logprobs, and the entropies before top-p."""
    log_p = (logits.float() / distribution.temperature).log_softmax(-1)
    p = log_p.detach().exp()
    entropies = -(p * log_p.detach()).sum(-1)
    if distribution.top_p < 1:
        kept = nucleus(p, distribution.top_p).scatter_(1, targets, True)
        log_p = log_p.masked_fill(~kept, -torch.inf).log_softmax(-1)
    return log_p.gather(1, targets)[:, 0], entropies
