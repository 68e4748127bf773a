"""Top-p. The sampler and the learner share it, so that they leave out the same tokens."""

from torch import Tensor

from .devices import runs_ahead

FIRST_RANKED = 64  # tokens, which mostly hold the whole nucleus


def nucleus(probabilities: Tensor, top_p: float) -> Tensor:
    """Marks, in each row, the fewest likeliest tokens that add up to top_p, and any that tie with the last of them.

    A CPU ranks more tokens only where it must. A GPU would lose more by waiting to hear whether it must.
    """
    vocabulary = probabilities.shape[-1]
    count = vocabulary if runs_ahead(probabilities.device) else min(vocabulary, FIRST_RANKED)
    while True:
        ranked = probabilities.topk(count).values
        falls_short = ranked.cumsum(-1) < top_p
        if count == vocabulary or not falls_short[..., -1].any():
            break
        count = min(vocabulary, 16 * count)
    last = falls_short.sum(-1, keepdim=True).clamp(max=count - 1)
    return probabilities >= ranked.gather(-1, last)
