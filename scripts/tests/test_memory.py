import sys
from dataclasses import replace

import pytest
import tiny
import torch
from peft import PeftModel
from test_learner import SETTINGS, batch_of, episodes, moved_learner
from test_sampler import assert_equals_generate, drain, planned, random_ids, submit
from transformers import AutoConfig, AutoModelForCausalLM

from rltool_worker.learn.learner import Learner
from rltool_worker.model import allocator, memory
from rltool_worker.model.base import Base
from rltool_worker.model.hardware import Hardware
from rltool_worker.protocol import Refusal
from rltool_worker.sample.sampler import Sampler

# Llama 3 8B, which has 8,030,261,248 weights.
BIG = AutoConfig.for_model("llama", vocab_size=128256, intermediate_size=14336, num_key_value_heads=8)


def plan(monkeypatch, gigabytes, precision="bf16"):
    monkeypatch.setattr(Hardware, "free_bytes", lambda _: gigabytes * 1e9)
    return memory.plan("big", BIG, Hardware("cpu", precision), "none")


def test_weights_are_counted_without_loading_them():
    assert memory.Shape.of(BIG).weight_bytes(2, "none") == 2 * 8_030_261_248


@pytest.mark.parametrize(
    ("gigabytes", "precision", "advice"),
    [
        (12, "bf16", r"take 16\.1 GB .* 12\.0 GB are free on the cpu; use --quant 8bit \(9\.1 GB\), or --quant 4bit"),
        (7, "bf16", r"use --quant 4bit \(6\.0 GB\), or a smaller --model$"),
        (20, "fp32", r"take 32\.1 GB .* use --precision bf16 \(16\.1 GB\)"),
        (2, "bf16", r"use a smaller --model$"),
    ],
)
def test_a_model_that_cannot_fit_is_refused_with_the_flags_that_help(monkeypatch, gigabytes, precision, advice):
    with pytest.raises(Refusal, match=advice):
        plan(monkeypatch, gigabytes, precision=precision)


def test_less_memory_gives_up_the_merged_copy_and_then_whole_rows(monkeypatch):
    roomy, tight = plan(monkeypatch, 80), plan(monkeypatch, 20)
    assert roomy.merge and roomy.tokens_that_fit(16) > 2048
    assert not tight.merge and 0 < tight.tokens_that_fit(16) < 256
    with pytest.raises(Refusal, match="lower --lora-rank"):
        tight.tokens_that_fit(256)


def test_a_model_that_is_stored_quantised_is_refused(tmp_path):
    AutoConfig.for_model("llama", quantization_config={"quant_method": "awq"}).save_pretrained(tmp_path)
    with pytest.raises(Refusal, match="its original, with --quant"):
        Base.open("small", tmp_path, Hardware("cpu", "fp32"))


def test_a_limit_counts_what_the_process_holds_already():
    assert 0 < Hardware("cpu", "fp32", memory_gb=100).free_bytes() < 100e9
    assert Hardware("cpu", "fp32", memory_gb=0.01).free_bytes() < 0


def test_the_sampler_and_the_learner_share_the_frozen_weights(tiny_base):
    first, second = tiny_base().load(), tiny_base().load()
    assert first.lm_head is not second.lm_head
    assert first.lm_head.weight is second.lm_head.weight


@pytest.mark.parametrize("merge", [True, False])
def test_weights_published_in_bf16_stay_so_under_fp32_and_give_the_same_results(tiny_base, tmp_path, merge):
    folder = tiny.save(tmp_path / "model", "qwen2")  # which has biases
    AutoModelForCausalLM.from_pretrained(folder).bfloat16().save_pretrained(folder)
    narrow = planned(Base.open("narrow", folder, Hardware("cpu", "fp32")), merge=merge)
    wide = replace(narrow)
    vars(wide)["shared_model"] = wide.read("cpu", laid_out=True)
    assert narrow.load().model.layers[0].mlp.up_proj.weight.dtype == torch.bfloat16
    assert tiny_base().load().model.layers[0].mlp.up_proj.weight.dtype == torch.float32

    moved_learner(wide).save(tmp_path / "adapter")
    gradients = []
    for base in (narrow, wide):
        learner = Learner(base, tiny.tokenizer(), SETTINGS.model_copy(update={"init": str(tmp_path / "adapter")}))
        learner.accumulate(batch_of(episodes()))
        gradients.append([weight.grad for weight in learner.weights.values()])
    torch.testing.assert_close(*gradients)

    sampler = Sampler(narrow, set())
    sampler.load_adapter("trained", tmp_path / "adapter")
    sequence = submit(sampler, random_ids(0, 20), "trained", max_tokens=8)
    drain(sampler)
    stock = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    assert_equals_generate(sequence, PeftModel.from_pretrained(stock, tmp_path / "adapter"), 8)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is asked to discard")
def test_discarding_a_tensor_spares_its_neighbours():
    whole = torch.ones(100_000)
    allocator.discard(whole[1001:90_001])
    assert whole[:1001].all() and whole[90_001:].all()
    assert not whole[20_000:70_000].any()


def exhaust_cpu():
    torch.empty(1 << 60, dtype=torch.uint8)


def exhaust_cuda():
    raise torch.OutOfMemoryError("CUDA out of memory.")


def run_out_above(learner, limit, exhaust):
    """Fails halfway through the backward pass, when part of the gradient is already there."""
    failed = []

    def watch(_, __, output):
        if output.shape[1] > limit and not learner.model.is_activation_checkpointing:
            output.register_hook(lambda _: (failed.append(output.shape[1]), exhaust()))

    learner.model.get_base_model().model.layers[0].register_forward_hook(watch)
    return failed


@pytest.mark.parametrize(("limit", "exhaust", "checkpointing"), [(100, exhaust_cpu, False), (30, exhaust_cuda, True)])
def test_running_out_halves_the_micro_batch_and_gives_the_same_update(tiny_base, limit, exhaust, checkpointing):
    roomy, tight = moved_learner(tiny_base()), moved_learner(tiny_base())
    failed = run_out_above(tight, limit, exhaust)
    expected, stats = roomy.update(batch_of(episodes())), tight.update(batch_of(episodes()))
    assert failed and tight.tokens_that_fit == pytest.approx(failed[-1] / 2, abs=2)
    assert (expected.activation_checkpointing, stats.activation_checkpointing) == (False, checkpointing)
    assert stats.loss == pytest.approx(expected.loss, abs=1e-6)
    for name, weight in roomy.weights.items():
        torch.testing.assert_close(tight.weights[name].grad, weight.grad, rtol=1e-3, atol=1e-6)
        torch.testing.assert_close(tight.weights[name], weight, rtol=0, atol=1e-3)  # a tenth of the step


def test_an_episode_that_never_fits_is_refused_and_moves_nothing(tiny_base):
    learner = moved_learner(tiny_base())
    before = [weight.clone() for weight in learner.weights.values()]
    learner.model.get_base_model().model.norm.register_forward_hook(lambda *_: exhaust_cpu())
    with pytest.raises(Refusal, match=r"one episode of \d+ tokens .* lower --max-tokens"):
        learner.update(batch_of(episodes()))
    assert all(map(torch.equal, before, learner.weights.values()))


@pytest.mark.parametrize("quant", ["4bit", "8bit"])
@pytest.mark.parametrize(("family", "precision"), [("llama", "fp32"), ("llama", "bf16"), ("lfm2", "fp32")])
def test_a_quantised_base_learns_and_samples_what_it_learned(tiny_base, tmp_path, quant, family, precision):
    base, prompt = tiny_base(family, precision, quant), random_ids(0, 20)
    stored = base.shared_model.model.layers[1].self_attn.q_proj.weight
    assert stored.nbytes == 64 * 64 // {"4bit": 2, "8bit": 1}[quant]
    sampler, learner = Sampler(base, set()), Learner(base, tiny.tokenizer(), SETTINGS)
    assert {weight.dtype for weight in learner.weights.values()} == {torch.float32}
    untrained = submit(sampler, prompt, max_tokens=3)
    drain(sampler)

    batch = batch_of([(prompt, [7, 8, 9], [1, 1, 1], 1.0)])
    for _ in range(8):
        learner.update(batch)
    learner.save(tmp_path)
    sampler.load_adapter("v1", tmp_path)
    sequence = submit(sampler, prompt, "v1", max_tokens=3)
    drain(sampler)
    assert sequence.sampled == [7, 8, 9] != untrained.sampled
    batch.rows[0].logprobs[-3:] = sequence.logprobs
    assert learner.update(batch).logprob_gap < {"fp32": 1e-3, "bf16": 0.05}[precision]
