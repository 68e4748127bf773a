from types import SimpleNamespace

import pytest
import torch
from transformers import AutoConfig

from rltool_worker.model import memory, sharing
from rltool_worker.model.hardware import Hardware
from rltool_worker.model.ranks import Ranks
from rltool_worker.protocol import Engine, Refusal
from rltool_worker.serve.service import place

SMALL = AutoConfig.for_model(  # Qwen3 0.6B
    "qwen3",
    hidden_size=1024,
    intermediate_size=3072,
    num_hidden_layers=28,
    num_attention_heads=16,
    num_key_value_heads=8,
    head_dim=128,
    tie_word_embeddings=True,
)
LARGE = AutoConfig.for_model(  # Qwen2.5 7B
    "qwen2",
    vocab_size=152064,
    hidden_size=3584,
    intermediate_size=18944,
    num_hidden_layers=28,
    num_attention_heads=28,
    num_key_value_heads=4,
)
VLLM = Engine(kv_tokens=256 * 1024, rank=16, versions=7, sleeps=True)
CUDA_CONTEXT = 0.6e9  # what the worker has taken of the card before it plans


def placed(monkeypatch, config, card_gb, quant="none", engine=VLLM, named=False, host_gb=64, gpus=("0",)):
    free = card_gb * 1e9 - CUDA_CONTEXT
    monkeypatch.setattr(Hardware, "free_bytes", lambda _: free)
    monkeypatch.setattr(sharing, "free_host_bytes", lambda: host_gb * 1e9)
    hardware = Hardware("cuda", "bf16", ranks=Ranks(gpus=gpus))
    base = SimpleNamespace(hardware=hardware, quant=quant, plan=memory.plan("model", config, hardware, quant))
    return place(base, SimpleNamespace(engine=engine, samples=not named))


@pytest.mark.parametrize(
    ("config", "card_gb", "quant", "expected"),
    [
        (SMALL, 4, "none", "builtin"),
        (SMALL, 6, "none", "by turns"),
        (SMALL, 12, "none", "side by side"),
        (LARGE, 16, "4bit", "by turns"),
        (LARGE, 16, "8bit", "builtin"),
        (LARGE, 24, "none", "by turns"),
        (LARGE, 24, "4bit", "side by side"),
        (LARGE, 80, "none", "side by side"),
    ],
)
def test_a_model_is_placed_by_its_size_and_the_cards(monkeypatch, config, card_gb, quant, expected):
    plan, share = placed(monkeypatch, config, card_gb, quant)
    assert expected == ("builtin" if not share else "by turns" if share.takes_turns else "side by side")
    assert plan.tokens_that_fit(16) > 50  # longer rows are checkpointed
    if not share:
        assert plan.kv_bytes / (2 * plan.shape.kv_features) > 4096


def test_no_plan_hands_out_more_than_is_free(monkeypatch):
    shape = memory.Shape.of(LARGE)
    monkeypatch.setattr(memory.Shape, "of", lambda *_: shape)
    for card_gb in torch.arange(17, 142, 0.7).tolist():
        plan, share = placed(monkeypatch, LARGE, card_gb)
        if not share:
            continue
        free, learner = card_gb * 1e9 - CUDA_CONTEXT, plan.weight_bytes + plan.room_bytes
        assert share.kv_tokens >= sharing.LEAST_KV_TOKENS and share.kv_bytes == share.kv_tokens * 57344
        assert share.total_bytes < free and plan.takes_turns == share.takes_turns
        assert learner + (sharing.ENGINE_ASLEEP_BYTES if share.takes_turns else share.total_bytes) < free


def test_a_small_model_leaves_most_of_a_large_card_alone(monkeypatch):
    plan, share = placed(monkeypatch, SMALL, 141)
    assert share.kv_tokens == VLLM.kv_tokens and share.total_bytes < 35e9
    assert plan.kv_bytes < 31e9


def test_turns_need_an_engine_that_sleeps_and_memory_in_which_both_can_wait(monkeypatch):
    assert placed(monkeypatch, LARGE, 24, host_gb=16)[1] is None
    with pytest.raises(Refusal, match="--server builtin, --quant 4bit"):
        placed(monkeypatch, LARGE, 24, engine=VLLM.model_copy(update={"sleeps": False}), named=True)


def test_only_an_engine_that_the_user_named_takes_the_other_cards(monkeypatch):
    assert placed(monkeypatch, SMALL, 24, gpus=("0", "1"), named=True)[1] is None
    assert placed(monkeypatch, SMALL, 24, gpus=("0", "1"))[1] is not None
