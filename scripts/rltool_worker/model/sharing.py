"""Divides a GPU between the learner and an engine, such as vLLM, which holds a copy of the weights of its own."""

from dataclasses import dataclass, replace

from ..protocol import Engine
from .hardware import free_host_bytes
from .memory import ADAPTER_BYTES, Plan

# Beside its weights, keys and values, an engine holds CUDA's context, its graphs, and a batch's activations and logits.
ENGINE_WORK_BYTES = 2.5e9
# Asleep, it keeps the first two of those.
ENGINE_ASLEEP_BYTES = 1.5e9
LEAST_KV_TOKENS = 4096
# For a row of a thousand tokens under activation checkpointing, and the gaps between tensors.
LEAST_LEARNER_BYTES = 1.5e9
# Of what the learner is left, the rest is for logits and for gaps.
ROOM_SHARE = 2 / 3


@dataclass(frozen=True)
class Share:
    """What the engine gets."""

    total_bytes: int
    kv_bytes: int
    kv_tokens: int
    # The card holds only one of the two at a time. The other's weights wait in the machine's own memory.
    takes_turns: bool


def divide(plan: Plan, engine: Engine, free_bytes: float, quant: str) -> tuple[Plan, Share] | None:
    """Returns the learner's plan and the engine's share, or None if they do not fit even by turns."""
    shape = plan.shape
    weights = plan.weight_bytes
    token_bytes = shape.kv_features * plan.itemsize
    adapter_weights = shape.linear_features * engine.rank
    learner_bytes = adapter_weights * ADAPTER_BYTES
    engine_bytes = plan.whole_weight_bytes + ENGINE_WORK_BYTES + adapter_weights * engine.versions * plan.itemsize

    # Side by side, the keys and values take up to half of what is spare.
    spare = free_bytes - engine_bytes - weights - learner_bytes
    kv_tokens = min(engine.kv_tokens, int(spare / 2 / token_bytes))
    work_bytes = spare - kv_tokens * token_bytes
    takes_turns = kv_tokens < LEAST_KV_TOKENS or work_bytes < LEAST_LEARNER_BYTES
    if takes_turns:
        # The adapter and its optimizer stay on the card.
        kv_tokens = min(engine.kv_tokens, int((free_bytes - engine_bytes - learner_bytes) / token_bytes))
        work_bytes = free_bytes - ENGINE_ASLEEP_BYTES - weights - learner_bytes
        both_can_leave = engine.sleeps and quant != "8bit"  # bitsandbytes' 8-bit layers hold on to their weights
        both_can_wait = both_can_leave and 2 * weights < free_host_bytes()
        if not both_can_wait or kv_tokens < LEAST_KV_TOKENS or work_bytes < LEAST_LEARNER_BYTES:
            return None
    kv_bytes = kv_tokens * token_bytes
    share = Share(int(engine_bytes + kv_bytes), kv_bytes, kv_tokens, takes_turns)
    room = learner_bytes + work_bytes * ROOM_SHARE
    return replace(plan, room_bytes=room, takes_turns=takes_turns), share
