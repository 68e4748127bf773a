"""Repeats an rltool run's steps in TRL's stock GRPOTrainer. Run as: stock.py RUN METRICS."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import TrainerCallback
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer


class Stopwatch(TrainerCallback):
    """TRL calls the reward between sampling and the update, so the reward splits the step's time."""

    def __init__(self, metrics: Path) -> None:
        self.metrics = metrics
        self.start = self.sampled = 0.0
        self.tokens = 0

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.start = time.perf_counter()

    def reward(self, completions: list[Any], completion_ids: list[list[int]], gold: list[str], **_: Any) -> list[float]:
        self.sampled, self.tokens = time.perf_counter(), sum(map(len, completion_ids))
        return [float(g in c[0]["content"][-40:]) for c, g in zip(completions, gold, strict=True)]

    def on_step_end(self, *_: Any, **__: Any) -> None:
        end = time.perf_counter()
        times = {"seconds": end - self.start, "sample_seconds": self.sampled - self.start}
        step = {**times, "update_seconds": end - self.sampled, "tokens": self.tokens, "trained_tokens": self.tokens}
        with self.metrics.open("a") as file:
            print(json.dumps(step), file=file)
        print("TRL:", step, file=sys.stderr)


def problems_of(run: Path, gen: int) -> Dataset:
    lines = [line for path in sorted(run.glob("episodes/step-*")) for line in path.read_text().splitlines()]
    problems = [json.loads(line)["problem"] for line in lines[::gen]]
    return Dataset.from_list(
        [{"prompt": [{"role": "user", "content": p["question"]}], "gold": p["gold"]} for p in problems]
    )


def main(run: Path, metrics: Path) -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    info = json.loads((run / "run.json").read_text())
    options, stopwatch = info["options"], Stopwatch(metrics)
    config = GRPOConfig(
        output_dir=str(run / "stock"),
        use_cpu=info["device"] == "cpu",
        bf16=info["precision"] == "bf16",
        model_init_kwargs={"dtype": torch.bfloat16 if info["precision"] == "bf16" else torch.float32},
        activation_checkpointing=False,
        per_device_train_batch_size=options["gen"],
        gradient_accumulation_steps=options["batch"],
        num_generations=options["gen"],
        max_completion_length=options["max_tokens"],
        max_steps=options["steps"],
        learning_rate=options["lr"],
        lr_scheduler_type="constant",
        router_aux_loss_coef=0.0,
        shuffle_dataset=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    rank = options["lora_rank"]
    reward: Any = stopwatch.reward
    GRPOTrainer(
        model=options["model"],
        args=config,
        reward_funcs=reward,
        train_dataset=problems_of(run, options["gen"]),
        peft_config=LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM"),
        callbacks=[stopwatch],
    ).train()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
