import math
import random
from pathlib import Path

import pytest
import tiny
import torch
from peft import PeftModel
from pydantic import ValidationError
from safetensors.torch import load_file
from trl import GRPOTrainer

from rltool_worker.learn import head, packing
from rltool_worker.learn.learner import Learner
from rltool_worker.learn.trl_bridge import grpo_arguments
from rltool_worker.model import attention
from rltool_worker.protocol import UNCHANGED, Batch, LearnerSettings, LossSettings, Refusal, Row

LOSS = LossSettings(
    loss_type="dapo", beta=0, epsilon=0.2, epsilon_high=0.2, importance_sampling_level="token", max_completion_length=50
)
SETTINGS = LearnerSettings(
    loss=LOSS,
    distribution=UNCHANGED,
    init="",
    lora_rank=4,
    lora_alpha=8,
    lora_target_modules="",
    lora_dropout=0,
    weight_decay=0,
    max_grad_norm=0,
    seed=0,
)


def episodes():
    """Two groups under one system prompt, as (prompt, completion, mask, advantage), with tool results and twins."""
    rng = random.Random(0)

    def ids(count):
        return rng.choices(range(256), k=count)

    system, rows = ids(20), []
    for length in (9, 30):
        prompt, opening = system + ids(length), ids(4)
        for advantage in (0.75, -0.25, -0.5):
            first, result, second = opening + ids(rng.randint(1, 9)), ids(rng.randint(0, 5)), ids(rng.randint(1, 9))
            mask = [1] * len(first) + [0] * len(result) + [1] * len(second)
            rows.append((prompt, first + result + second, mask, advantage))
    return [*rows, rows[0]]


def batch_of(rows, learning_rate=0.01, loss_type=None):
    batch = Batch(
        sampled_tokens=300,
        episodes=10,
        learning_rate=learning_rate,
        rows=[
            Row(
                tokens=prompt + completion,
                trained=[False] * len(prompt) + [bool(m) for m in mask],
                advantages=[0.0] * len(prompt) + [advantage * m for m in mask],
                logprobs=[None] * len(prompt + completion),
            )
            for prompt, completion, mask, advantage in rows
        ],
    )
    if loss_type == "dpo":
        in_pairs(batch.rows)
    return batch


def in_pairs(rows):
    for row in rows[1::2]:
        row.joined = True
    return rows


def moved_learner(base, settings=SETTINGS, **loss):
    """A new adapter's B is zero, which would hide any error in A's gradient."""
    learner = Learner(base, tiny.tokenizer(), settings.model_copy(update={"loss": LOSS.model_copy(update=loss)}))
    with torch.no_grad():
        for weight in learner.weights.values():
            weight.normal_(0, 0.1)
    return learner


def stock_inputs(rows):
    def pad(lists, side):
        return torch.nn.utils.rnn.pad_sequence([torch.tensor(x) for x in lists], batch_first=True, padding_side=side)

    prompts, completions, masks, advantages = zip(*rows, strict=True)
    return {
        "prompt_ids": pad(prompts, "left"),
        "prompt_mask": pad([[1] * len(p) for p in prompts], "left"),
        "completion_ids": pad(completions, "right"),
        "completion_mask": pad([[1] * len(c) for c in completions], "right"),
        "tool_mask": pad(masks, "right"),
        "advantages": torch.tensor(advantages),
        "num_items_in_batch": torch.tensor(300.0),
    }


def stock_loss_and_gradient(base, folder, rows, temperature=1.0):
    model = PeftModel.from_pretrained(tiny.stock(base.folder), folder, is_trainable=True)
    arguments = grpo_arguments(model.train(), tiny.tokenizer(), LOSS)
    arguments["args"].temperature = temperature
    trainer = GRPOTrainer(**arguments)
    trainer.current_gradient_accumulation_steps = 1
    inputs = stock_inputs(rows)
    loss = trainer.compute_loss(model, inputs)
    loss.backward()
    gradient = {name: p.grad for name, p in model.named_parameters() if p.requires_grad}
    return loss.item(), gradient, trainer._metrics["train"]["entropy"][0]


@pytest.mark.parametrize(
    ("family", "token_budget", "short_segment"),
    [
        *((family, 1024, 1 << 20) for family in tiny.FAMILIES),
        *((family, 60, 1 << 20) for family in tiny.FAMILIES),
        ("llama", 1024, 0),
    ],
)
def test_loss_and_gradient_equal_stock_trl(tiny_base, tmp_path, monkeypatch, family, token_budget, short_segment):
    monkeypatch.setattr(attention, "SHORT_SEGMENT", short_segment)
    monkeypatch.setattr(head, "HEAD_CHUNK", 16)
    learner = moved_learner(tiny_base(family))
    learner.tokens_that_fit = token_budget
    learner.save(tmp_path)
    stats = learner.accumulate(batch_of(episodes()))

    loss, gradient, entropy = stock_loss_and_gradient(tiny_base(family), tmp_path, episodes())
    assert stats.activation_checkpointing == (token_budget == 60)  # the longest row has more
    assert stats.loss == pytest.approx(loss, abs=1e-6)
    assert stats.entropy == pytest.approx(entropy, abs=1e-4)
    assert gradient.keys() == learner.weights.keys()
    for name, expected in gradient.items():
        assert expected.norm() > 0
        torch.testing.assert_close(learner.weights[name].grad, expected, rtol=1e-3, atol=1e-6)


def test_bf16_gives_nearly_the_fp32_gradient(tiny_base):
    gradients = []
    for precision in ("fp32", "bf16"):
        learner = moved_learner(tiny_base("llama", precision))
        learner.accumulate(batch_of(episodes()))
        gradients.append(torch.cat([weight.grad.flatten() for weight in learner.weights.values()]))
    assert gradients[1].dtype == torch.float32
    assert (gradients[0] - gradients[1]).norm() < 0.1 * gradients[0].norm()


def test_bf16_keeps_an_adapter_that_is_below_the_rounding_step(tiny_base):
    learner = Learner(tiny_base("llama", "bf16"), tiny.tokenizer(), SETTINGS)
    layer, x = learner.model.get_base_model().model.layers[0].mlp.up_proj, torch.randn(1, 4000, 64).bfloat16()
    with torch.no_grad():
        before = layer(x).float()
        layer.lora_B["default"].weight.normal_(0, 1e-4)
        change = layer(x).float() - before
        exact = x.float() @ layer.get_delta_weight("default").T
    assert exact.std() < before.std() * 2**-10
    assert (change * exact).sum() / exact.square().sum() == pytest.approx(1, abs=0.1)


def test_leaving_out_unlikely_tokens_keeps_the_gradient():
    torch.manual_seed(0)
    states, weight = torch.randn(20, 32, requires_grad=True), torch.randn(5000, 32)
    log_p = (states @ weight.T * 2).log_softmax(-1)
    targets = torch.cat([log_p[:10].argmax(-1), log_p[10:].argmin(-1)])
    assert (log_p.exp().amax(0) < head.UNLIKELY).float().mean() > 0.8
    expected, (logprobs, _) = (
        log_p[range(20), targets],
        head.TokenLogprobs.apply(states, weight, targets, 2.0, 1.0, None),
    )
    torch.testing.assert_close(logprobs, expected)
    slopes = [torch.autograd.grad(values.sum(), states)[0] for values in (logprobs, expected)]
    torch.testing.assert_close(*slopes, rtol=1e-4, atol=1e-4)


def test_a_group_shares_a_prompt_that_is_longer_than_the_budget_if_memory_allows():
    rows = batch_of([([1] * 100, [i] * 10, [1] * 10, 1.0) for i in range(2, 8)]).rows
    assert [tokens for _, tokens in packing.micro_batches(rows, 40, 1000)] == [140, 120]
    assert [tokens for _, tokens in packing.micro_batches(rows, 40, 125)] == [120, 120, 120]
    assert [len(batch) for batch, _ in packing.micro_batches(in_pairs(rows), 30, 1000)] == [2, 2, 2]


def test_a_common_prefix_is_packed_once():
    layout = packing.PackedLayout([[1, 2, 3, 4], [1, 2, 3, 5, 6], [1, 7]], torch.device("cpu"), torch.float32)
    assert layout.tokens == [1, 2, 3, 4, 5, 6, 7]
    assert layout.positions == [0, 1, 2, 3, 3, 4, 1]


@pytest.mark.parametrize(("gap", "ratio"), [(0, 1), (math.log(2), 2), (-math.log(2), 0.5), (100, 3)])
def test_the_sampler_is_corrected_for_by_a_truncated_ratio(tiny_base, gap, ratio):
    learner, batch = moved_learner(tiny_base()), batch_of(episodes()[:1])
    uncorrected = learner.accumulate(batch)
    row, logprobs = batch.rows[0], iter(packing.score(learner.model.get_base_model(), batch.rows)[0].tolist())
    row.logprobs = [next(logprobs) - gap if trained else None for trained in row.trained]
    corrected = learner.accumulate(batch)
    assert corrected.grad_norm == pytest.approx(ratio * uncorrected.grad_norm, rel=1e-4)
    assert corrected.logprob_gap == pytest.approx(abs(gap), abs=1e-4)


def test_an_update_follows_the_advantage_and_the_settings(tiny_base, tmp_path):
    learner = Learner(tiny_base(), tiny.tokenizer(), SETTINGS)
    batch = batch_of([([1, 2], [3], [1], 1.0), ([1, 2], [4], [1], -1.0)], learning_rate=0.002)
    before = packing.score(learner.model.get_base_model(), batch.rows)[0]
    learner.update(batch)
    after = packing.score(learner.model.get_base_model(), batch.rows)[0]
    assert after[0] > before[0] and after[1] < before[1]

    learner.save(tmp_path)
    b = next(t for name, t in load_file(tmp_path / "adapter_model.safetensors").items() if "down_proj.lora_B" in name)
    assert b.shape[1] == 4
    assert b.abs().max().item() == pytest.approx(0.002, rel=1e-3)  # Adam's first step is the rate
    assert len(load_file(tmp_path / "optimizer.safetensors")) == 3 * len(learner.weights)


def test_a_gradient_that_is_not_finite_moves_nothing(tiny_base):
    learner = moved_learner(tiny_base())
    before = [weight.clone() for weight in learner.weights.values()]
    assert learner.update(batch_of([([1, 2], [3], [1], math.inf)])).skipped
    assert not learner.optimizer.state
    assert all(map(torch.equal, before, learner.weights.values()))


def test_a_loaded_learner_goes_on_as_the_saved_one_does(tiny_base, tmp_path):
    saved, batch = moved_learner(tiny_base(), beta=0.1), batch_of(episodes())
    saved.update(batch)
    saved.save(tmp_path)
    loaded = Learner(tiny_base(), tiny.tokenizer(), saved.settings)
    assert loaded.score(batch.rows, str(tmp_path)) == saved.score(batch.rows)
    assert saved.score(batch.rows, "") == loaded.score(batch.rows)
    loaded.load(tmp_path)
    assert loaded.update(batch).kl == saved.update(batch).kl > 0
    assert all(map(torch.equal, loaded.weights.values(), saved.weights.values()))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named_and_leaves_no_half_checkpoint(tiny_base, tmp_path):
    (tmp_path / "adapter_config.json").symlink_to("/dev/full")
    with pytest.raises(Refusal, match=r"No space left.*free some space"):
        moved_learner(tiny_base()).save(tmp_path)
    assert not tmp_path.exists()


def test_a_misaligned_or_unknown_field_is_refused():
    row = {"tokens": [1, 2], "trained": [False, True], "advantages": [0, 1], "logprobs": [None, -1]}
    Row(**row)
    for change in ({"tokens": [1]}, {"mask": [0, 1]}, {"trained": [True, True]}):
        with pytest.raises(ValidationError):
            Row(**{**row, **change})
