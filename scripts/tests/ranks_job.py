"""Run under torchrun by test_ranks: rank 0 takes each case's steps with the others, and then alone, and compares."""

import sys
from dataclasses import replace
from pathlib import Path

import tiny
import torch
from test_learner import LOSS, SETTINGS, batch_of, episodes

from rltool_worker.learn import learner
from rltool_worker.learn.learners import Learners
from rltool_worker.model.base import Base
from rltool_worker.model.hardware import Hardware
from rltool_worker.model.ranks import ALONE, Ranks

CASES = [({}, 7), ({}, 1), ({"loss_type": "grpo", "beta": 0.1}, 7), ({"loss_type": "dpo", "beta": 0.1}, 6)]


def steps(base, loss, rows):
    learners = Learners(base, tiny.tokenizer())
    learners.start(SETTINGS.model_copy(update={"loss": LOSS.model_copy(update=loss)}))
    batch = batch_of(episodes()[:rows], loss_type=loss.get("loss_type"))
    learners.update(batch)  # B is zero before this, and so is A's gradient
    stats = learners.update(batch)
    gradient = torch.cat([weight.grad.flatten() for weight in learners.local.weights.values()])
    return stats.model_dump(exclude={"memory_gb"}, exclude_none=True), gradient


def main():
    ranks = Ranks.join()
    learner.TOKEN_BUDGET["cpu"] = 75  # so that ranks have unequal numbers of micro-batches
    hardware = Hardware("cpu", "fp32", ranks=ranks)
    for fsdp in (False, True):
        base = Base.open("tiny", Path(sys.argv[1]), hardware, fsdp=fsdp)
        for loss, rows in CASES:
            stats, gradient = steps(base, loss, rows)
            alone = replace(base, hardware=replace(hardware, ranks=ALONE), sharded=False)
            wanted_stats, wanted = steps(alone, loss, rows)
            torch.testing.assert_close(stats, wanted_stats, rtol=1e-3, atol=1e-5)
            assert (gradient - wanted).norm() < 1e-3 * wanted.norm()
            print("same", flush=True)
    weight = base_weight(Learners(base, tiny.tokenizer()))
    assert 2 * weight.to_local().numel() == weight.numel()


def base_weight(learners):
    learners.start(SETTINGS)
    return learners.local.model.get_base_model().model.layers[0].self_attn.q_proj.base_layer.weight


main()
