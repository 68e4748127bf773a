"""A whole step of several updates against stock TRL, with its own forward passes, old logprobs and AdamW."""

import math

import pytest
import tiny
import torch
from datasets import Dataset
from test_learner import batch_of, episodes, moved_learner, stock_inputs
from test_losses import assert_same_gradient, gradient, stock_model
from trl import GRPOTrainer, RLOOConfig, RLOOTrainer

from rltool_worker.learn.padded import Padded, Scores
from rltool_worker.learn.trl_bridge import common_config, grpo_arguments

RATE = 0.003
GSPO = {"loss_type": "grpo", "importance_sampling_level": "sequence", "epsilon": 3e-4, "epsilon_high": 4e-4}
PRESETS = {
    "grpo": {},
    "dapo": {"epsilon_high": 0.28},
    "dr-grpo": {"loss_type": "dr_grpo"},
    "gspo": GSPO,
    "cispo": {"loss_type": "cispo", "epsilon_high": 1.1},  # a cap that these small updates reach
}


@torch.no_grad()
def stock_logprobs(trainer, inputs):
    ids = torch.cat([inputs["prompt_ids"], inputs["completion_ids"]], 1)
    mask = torch.cat([inputs["prompt_mask"], inputs["completion_mask"]], 1)
    return trainer._get_per_token_logps_and_entropies(trainer.model, ids, mask, inputs["completion_ids"].size(1))[0]


@pytest.mark.parametrize("preset", PRESETS)
def test_three_updates_equal_stock_trl(tiny_base, tmp_path, preset):
    learner = moved_learner(tiny_base(), **PRESETS[preset])
    learner.save(tmp_path)
    model = stock_model(tiny_base(), tmp_path).train()
    trainer = GRPOTrainer(**grpo_arguments(model, tiny.tokenizer(), learner.settings.loss))
    trainer.current_gradient_accumulation_steps = 1
    optimizer = torch.optim.AdamW(model.parameters(), RATE, betas=(0.9, 0.99), weight_decay=0)

    shares = [episodes()[:3], episodes()[3:6], episodes()[:6]]
    batches = [batch_of(share, RATE) for share in shares]
    inputs = [stock_inputs(share) for share in shares]
    for batch, stock in zip(batches, inputs, strict=True):
        batch.episodes = len(batch.rows)
        stock["old_per_token_logps"] = stock_logprobs(trainer, stock)
    for batch in batches[1:]:
        for row, logprobs in zip(batch.rows, learner.score(batch.rows), strict=True):
            row.old_logprobs = logprobs

    for batch, stock in zip(batches, inputs, strict=True):
        stats = learner.update(batch)
        optimizer.zero_grad()
        loss = trainer.compute_loss(model, stock)
        loss.backward()
        optimizer.step()
        assert stats.loss == pytest.approx(loss.item(), abs=1e-4)
    expected = torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.requires_grad])
    assert (gradient(learner) - expected).norm() < 0.01 * expected.norm()
    assert stats.clipped > 0


def test_rloo_has_the_gradient_of_its_own_trainer(tiny_base, tmp_path):
    rows = [(prompt, reply, [1] * len(reply), advantage) for prompt, reply, _, advantage in episodes()]
    learner = moved_learner(tiny_base(), loss_type="luspo")
    learner.save(tmp_path)
    learner.accumulate(batch_of(rows))

    model = stock_model(tiny_base(), tmp_path).train()
    config = RLOOConfig(**common_config(model), per_device_train_batch_size=2, num_generations=2, beta=0)
    data = Dataset.from_dict({"prompt": ["", ""]})
    trainer = RLOOTrainer(model, lambda **_: [0.0], config, train_dataset=data, processing_class=tiny.tokenizer())
    inputs = stock_inputs(rows)
    inputs["old_logps"] = (stock_logprobs(trainer, inputs) * inputs["completion_mask"]).sum(1)
    trainer.compute_loss(model, inputs).backward()
    assert_same_gradient(learner, model, len(rows) / 10)


def test_the_samplers_rounding_clips_nothing(tiny_base):
    learner = moved_learner(tiny_base(), **GSPO)
    batch = batch_of(episodes())
    for row, logprobs in zip(batch.rows, learner.score(batch.rows), strict=True):
        row.old_logprobs = logprobs
        rounded = iter(logprob - 0.015 for logprob in logprobs)
        row.logprobs = [next(rounded) if trained else None for trained in row.trained]
    stats = learner.accumulate(batch)
    assert (stats.clipped, stats.logprob_gap) == (0, pytest.approx(0.015, abs=1e-4))


def test_gspo_takes_one_ratio_over_an_episodes_rows(tiny_base):
    """One of ten episodes has two rows, whose tokens have the ratios 8 and 1, and 1. Their geometric mean is 2."""
    batch = batch_of([([1], [2, 3], [1, 1], 1.0), ([4], [5], [1], 1.0)])
    batch.rows[0].old_logprobs, batch.rows[1].old_logprobs = [-1 - math.log(8), -1], [-1]
    batch.rows[1].joined = True
    rows = Padded.of(batch.rows, torch.device("cpu"))
    mask = rows.trained.float()
    learner = moved_learner(tiny_base(), **{**GSPO, "epsilon_high": 9})
    assert learner.loss.micro_batch_loss(rows, Scores(-mask, mask), batch).item() == pytest.approx(-2 / 10)
    learner.tokens_that_fit = 1
    assert [len(rows) for rows, _ in learner.micro_batches(batch.rows)] == [2]
