"""Scores many rows in one forward pass, in which a common prefix stands once."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from .models import hidden_states, logit_scale, shared_length
from .protocol import Row

HEAD_CHUNK = 128  # positions whose logits exist at once
# Up to this many query-key pairs, plain products beat the CPU's fused kernel twice over, and their scores fit.
SHORT_SEGMENT = 512 * 1024


def micro_batches(rows: list[Row], token_budget: int) -> Iterator[list[Row]]:
    """Sorting puts the rows with a common prefix side by side. A row over the budget goes alone."""
    batch: list[Row] = []
    used = 0
    for row in sorted(rows, key=lambda row: row.tokens):
        cost = len(row.tokens) - (shared_length(batch[-1].tokens, row.tokens) if batch else 0)
        if batch and used + cost > token_budget:
            yield batch
            batch, used, cost = [], 0, len(row.tokens)
        batch.append(row)
        used += cost
    yield batch


class PackedLayout:
    """Each row adds the tokens that the row before it lacks. These attend to the row's whole path."""

    def __init__(self, rows: list[list[int]], device: torch.device, dtype: torch.dtype) -> None:
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.paths: list[list[int]] = []  # for each row, where its tokens stand in the pack
        self.masks: list[Tensor] = []
        for before, row in zip([[], *rows], rows, strict=False):
            shared = min(shared_length(before, row), len(row) - 1)
            added = range(len(self.tokens), len(self.tokens) + len(row) - shared)
            self.paths.append([*(self.paths[-1][:shared] if shared else []), *added])
            self.tokens += row[shared:]
            self.positions += range(shared, len(row))
            self.masks.append(
                torch.full((len(added), len(row)), -torch.inf, dtype=dtype, device=device).triu_(shared + 1)
            )
        self.all_paths = torch.tensor([index for path in self.paths for index in path], device=device)

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        added, whole = zip(*(mask.shape for mask in self.masks), strict=True)
        keys, values = (states.index_select(0, self.all_paths).split(whole) for states in (key, value))
        segments = zip(query.split(added), keys, values, self.masks, strict=True)
        return torch.cat([attend_segment(*segment, scale) for segment in segments])


def attend_segment(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float) -> Tensor:
    q, k, v = (states.transpose(0, 1) for states in (query, key, value))
    if query.device.type != "cpu" or mask.numel() > SHORT_SEGMENT:
        output = scaled_dot_product_attention(q[None], k[None], v[None], mask, scale=scale, enable_gqa=True)[0]
    else:
        scores = (q.reshape(len(k), -1, q.shape[2]) @ k.mT).view(len(q), *mask.shape)
        shares = torch.add(mask, scores, alpha=scale).softmax(-1)
        output = (shares.view(len(k), -1, mask.shape[1]) @ v).view(q.shape)
    return output.transpose(0, 1)


class TokenLogprobs(torch.autograd.Function):
    """Logprobs and entropies through a frozen LM head, without keeping any logits.

    d logprob / d state = scale * (onehot - softmax) @ head, so it is computed at once, a chunk at a time.
    """

    @staticmethod
    def forward(ctx: Any, states: Tensor, head: Tensor, targets: Tensor, scale: float) -> tuple[Tensor, Tensor]:
        logprobs, entropies, slopes = [], [], []
        for chunk, target in zip(states.split(HEAD_CHUNK), targets[:, None].split(HEAD_CHUNK), strict=True):
            log_p = (chunk @ head.T).float().mul_(scale).log_softmax(-1)
            p = log_p.softmax(-1)
            logprobs.append(log_p.gather(1, target)[:, 0])
            entropies.append(-log_p.mul_(p).sum(-1))
            slopes.append(p.scatter_(1, target, p.gather(1, target) - 1).to(head.dtype) @ head * -scale)
        ctx.save_for_backward(torch.cat(slopes))
        entropy = torch.cat(entropies)
        ctx.mark_non_differentiable(entropy)
        return torch.cat(logprobs), entropy

    @staticmethod
    def backward(ctx: Any, upstream: Tensor, _: Tensor) -> tuple[Tensor, None, None, None]:
        (slopes,) = ctx.saved_tensors
        return (upstream[:, None] * slopes).to(slopes.dtype), None, None, None


def score(model: Any, rows: list[Row]) -> tuple[Tensor, Tensor]:
    """Returns the logprob and the entropy of every trained token, row after row."""
    layout = PackedLayout([row.tokens[:-1] for row in rows], model.device, model.dtype)
    sources, targets = [], []
    for row, path in zip(rows, layout.paths, strict=True):
        trained = [i for i, flag in enumerate(row.trained) if flag]
        sources += [path[i - 1] for i in trained]
        targets += [row.tokens[i] for i in trained]
    states = hidden_states(model, layout.tokens, layout.positions, layout)[sources]
    target_ids = torch.tensor(targets, device=model.device)
    scores: tuple[Tensor, Tensor] = TokenLogprobs.apply(
        states, model.lm_head.weight, target_ids, logit_scale(model.config)
    )
    return scores
