"""A reward model's forward pass: a linear head on the last token's state, as in Hugging Face's classifiers."""

from typing import Any

import torch
from torch import Tensor

from ..model.base import hidden_states
from ..model.devices import send
from ..protocol import Row
from .packing import PackedLayout


def whole_conversation(row: Row, closing: list[int], pad: int | None) -> list[int]:
    """Returns the ids that the chat template gives, up to the one that a classifier reads: the last but for padding."""
    ids = row.tokens + closing
    while ids[-1] == pad:
        ids.pop()
    return ids


def rate(model: Any, conversations: list[list[int]], packed: bool) -> Tensor:
    """Returns a rating for each conversation."""
    if packed:
        layout = PackedLayout(conversations, model.device, model.dtype)
        last_places = send([path[-1] for path in layout.paths], model.device)
        states = hidden_states(model, layout.tokens, layout.positions, layout).index_select(0, last_places)
    else:
        decoder = model.get_decoder()
        passes = [decoder(input_ids=send([ids], model.device), use_cache=False)[0] for ids in conversations]
        states = torch.stack([states[0, -1] for states in passes])
    # Autocast would round a matrix product to bf16, and close ratings would tie.
    ratings: Tensor = (states.float() * model.score.weight).sum(-1)
    return ratings
