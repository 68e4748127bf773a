"""fp16 is for GPUs without bf16. A CPU computes it too, slowly, which is enough for tiny models."""

from dataclasses import replace

import pytest
import tiny
import torch
from safetensors.torch import load_file, save_file
from test_learner import SETTINGS, batch_of, episodes
from test_sampler import drain, submit

from rltool_worker.learn.learner import Learner
from rltool_worker.model import fp16, hardware
from rltool_worker.model.base import Base
from rltool_worker.protocol import Refusal
from rltool_worker.sample import projection
from rltool_worker.sample.sampler import Sampler


def gradient(learner, scale=1.0):
    stats = learner.update(batch_of([(*episode[:-1], episode[-1] * scale) for episode in episodes()]))
    assert not stats.skipped
    return torch.cat([weight.grad.flatten() for weight in learner.weights.values()])


def error(found, expected):
    return float((found - expected).norm() / expected.norm())


@pytest.fixture
def loud(tmp_path):
    """A model whose feed-forward layer overflows fp16."""
    folder = tiny.save(tmp_path)
    weights = load_file(folder / "model.safetensors")
    weights["model.layers.1.post_attention_layernorm.weight"] *= 1000
    save_file(weights, folder / "model.safetensors")
    return Base.open("loud", folder, hardware.Hardware("cpu", "fp16"))


def test_a_card_without_bf16_gets_fp16(monkeypatch):
    monkeypatch.setattr(hardware, "refuse_an_unusable_card", lambda: None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    assert hardware.choose("auto", "auto").precision == "fp16"


@pytest.mark.parametrize("family", ["llama", "lfm2"])
@pytest.mark.parametrize("scale", [1e-5, 1, 1e3])
def test_the_gradient_neither_vanishes_nor_overflows(tiny_base, family, scale):
    half, full = (Learner(tiny_base(family, precision), tiny.tokenizer(), SETTINGS) for precision in ("fp16", "fp32"))
    assert error(gradient(half, scale), gradient(full, scale)) < 0.02
    assert scale < 1e3 or half.loss_scale < fp16.LOSS_SCALE


def test_a_model_that_overflows_gets_fp32_unless_fp16_was_asked_for(tiny_base, loud):
    assert fp16.made_safe(tiny_base(precision="fp16"), asked_for=False).hardware.precision == "fp16"
    assert fp16.made_safe(loud, asked_for=False).hardware.precision == "fp32"
    untried = replace(tiny_base(precision="fp16"), sharded=True)
    assert fp16.made_safe(untried, asked_for=False).hardware.precision == "fp32"
    with pytest.raises(Refusal, match="too large for fp16"):
        fp16.made_safe(loud, asked_for=True)


def test_an_overflow_that_the_trial_missed_gives_no_reply_and_no_update(loud):
    sampler = Sampler(loud, set())
    sequence = submit(sampler, [1, 2, 3])
    drain(sampler)
    with pytest.raises(Refusal, match="too large for fp16"):
        sequence.done.result()
    with pytest.raises(Refusal, match="too large for fp16"):
        Learner(loud, tiny.tokenizer(), SETTINGS).update(batch_of(episodes()))


def test_merging_keeps_all_of_fp16s_digits_and_a_smaller_update():
    weight = (torch.rand(700, 1000, generator=torch.Generator().manual_seed(0)) * 0.9 + 1.05).half()
    a, b = torch.full((1, 1000), 1e-4), torch.ones(700, 1)
    assert torch.equal(projection.merge(weight, a, b * 0), weight)
    assert (projection.merge(weight, a, b).float() - weight.float()).mean().item() == pytest.approx(1e-4, rel=0.03)
