"""Repeats an rltool run's steps in TRL's stock GRPOTrainer. Run as: stock.py RUN METRICS [SETTING=JSON ...]."""

import ast
import copy
import json
import math
import operator
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from datasets import Dataset
from packaging.version import Version
from peft import LoraConfig
from transformers import AutoTokenizer
from trl.chat_template_utils import qwen3_schema, qwen3_template
from trl.trainer import grpo_trainer
from trl.trainer.grpo_config import GRPOConfig

WARM_UP_TOKENS = 8  # TRL's first step only has to load its kernels and weights
ROW_BYTES = 2.5e9
OLD_TRANSFORMERS = Version(transformers.__version__) < Version("5.13")  # as in vLLM's environment
OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


class TimedTrainer(grpo_trainer.GRPOTrainer):
    """Counts and times, and changes nothing but the length of the first step."""

    metrics: Path
    tokens = 0
    start = sampled = 0.0

    def _generate(self, *args: Any, **kwargs: Any) -> Any:
        self.tokens = 0
        self.start = time.perf_counter()
        if not self.use_vllm:
            longest = self.max_completion_length if self.state.global_step else WARM_UP_TOKENS
            self.generation_config.max_new_tokens = longest
        result = super()._generate(*args, **kwargs)
        self.sampled = time.perf_counter()
        return result

    def _generate_single_turn(self, *args: Any, **kwargs: Any) -> Any:
        result = super()._generate_single_turn(*args, **kwargs)
        self.tokens += sum(map(len, result[0]))
        return result

    def _maybe_log_save_evaluate(self, *_: Any, **__: Any) -> None:
        """Runs after each optimizer step, and once more at the end of an epoch."""
        if not self.tokens:
            return
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        end = time.perf_counter()
        times = {"seconds": end - self.start, "sample_seconds": self.sampled - self.start}
        step = {**times, "update_seconds": end - self.sampled, "tokens": self.tokens, "trained_tokens": self.tokens}
        with self.metrics.open("a") as file:
            print(json.dumps(step), file=file)
        print("TRL:", step, file=sys.stderr)
        self.tokens = 0


def calculator(expression: str) -> str:
    """Evaluate an arithmetic expression exactly.

    Args:
        expression: Numbers with + - * / ^ and parentheses, such as (12 + 7) * 3
    """

    def value(node: Any) -> Any:
        if isinstance(node, ast.BinOp):
            return OPERATORS[type(node.op)](value(node.left), value(node.right))
        return float(ast.literal_eval(node))

    return f"{value(ast.parse(expression, mode='eval').body):.15g}"


def accuracy(completions: list[Any], gold: list[str], **_: Any) -> list[float]:
    """TRL's time does not depend on the rewards, so a crude one will do."""
    return [float(g in (c[-1].get("content") or "")[-40:]) for c, g in zip(completions, gold, strict=True)]


def teach_granite_calls(tokenizer: Any) -> None:
    """TRL has no parser for Granite, which writes calls as Qwen does, but with the arguments at times in a string."""
    content = {**qwen3_template["fields"]["content"], "close_pattern": r"<\|end_of_text\|>\s*"}  # type: ignore[index]
    tokenizer.response_template = {
        **qwen3_template,
        "start_anchor": "<|start_of_role|>assistant<|end_of_role|>",
        "fields": {"tool_calls": qwen3_template["fields"]["tool_calls"], "content": content},  # type: ignore[index]
    }
    if OLD_TRANSFORMERS:
        tokenizer.response_schema = copy.deepcopy(qwen3_schema)
        tokenizer.response_schema["x-regex"] = str(qwen3_schema["x-regex"]).replace("im_end", "end_of_text")
        call = tokenizer.response_schema["properties"]["tool_calls"]["items"]["properties"]["function"]
        call["properties"]["arguments"] = {"type": "any"}
    parse = grpo_trainer.parse_response

    def parse_arguments_too(*args: Any, **kwargs: Any) -> Any:
        message = parse(*args, **kwargs)
        for function in (call["function"] for call in message.get("tool_calls", [])):
            if isinstance(function.get("arguments"), str):
                with suppress(ValueError):
                    function["arguments"] = json.loads(function["arguments"])
        return message

    grpo_trainer.parse_response = parse_arguments_too


def problems_of(run: Path, gen: int) -> Dataset:
    lines = [line for path in sorted(run.glob("episodes/step-*")) for line in path.read_text().splitlines()]
    problems = [json.loads(line)["problem"] for line in lines[::gen]]
    return Dataset.from_list(
        [{"prompt": [{"role": "user", "content": p["question"]}], "gold": p["gold"]} for p in problems]
    )


def best_settings(device: str, rows: int, has_tools: bool) -> dict[str, Any]:
    if device == "cpu":
        # One row at a time fills the matrix units, and takes the least memory.
        # A static cache is faster on long replies, and slower on the short turns between tool calls.
        return {"per_device_train_batch_size": 1, "cache_implementation": None if has_tools else "static"}
    # As many rows as leave room for vLLM, for the default model, and as a power of two.
    fitting = int(torch.cuda.mem_get_info()[0] / ROW_BYTES)
    return {"per_device_train_batch_size": math.gcd(rows, 1 << (fitting.bit_length() - 1))}


def main(run: Path, metrics: Path, changes: dict[str, Any]) -> None:
    # vLLM's environment has no FlashInfer, which would only cut a distribution's tail, and these runs cut none.
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", VLLM_NO_USAGE_STATS="1", VLLM_USE_FLASHINFER_SAMPLER="0")
    info = json.loads((run / "run.json").read_text())
    options = info["options"]
    rows = options["batch"] * options["gen"]
    checkpointing = "gradient_checkpointing" if OLD_TRANSFORMERS else "activation_checkpointing"
    settings = {checkpointing: False, **best_settings(info["device"], rows, bool(options["tools"])), **changes}
    config = GRPOConfig(
        output_dir=str(run / "stock"),
        use_cpu=info["device"] == "cpu",
        bf16=info["precision"] == "bf16",
        model_init_kwargs={"dtype": torch.bfloat16 if info["precision"] == "bf16" else torch.float32},
        gradient_accumulation_steps=rows // settings["per_device_train_batch_size"],
        num_generations=options["gen"],
        max_completion_length=options["max_tokens"],
        max_tool_calling_iterations=options["max_turns"] - 1,
        save_strategy="no",
        learning_rate=options["lr"],
        lr_scheduler_type="constant",
        router_aux_loss_coef=0.0,
        shuffle_dataset=False,
        report_to="none",
        disable_tqdm=True,
        **settings,
    )
    rank = options["lora_rank"]
    tokenizer = AutoTokenizer.from_pretrained(options["model"], padding_side="left")
    if options["tools"]:
        teach_granite_calls(tokenizer)
    reward: Any = accuracy
    trainer = TimedTrainer(
        model=options["model"],
        args=config,
        processing_class=tokenizer,
        reward_funcs=reward,
        tools=[calculator] if options["tools"] else None,
        train_dataset=problems_of(run, options["gen"]),
        peft_config=LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM"),
    )
    trainer.metrics = metrics
    trainer.train()


if __name__ == "__main__":
    pairs = (setting.split("=", 1) for setting in sys.argv[3:])
    main(Path(sys.argv[1]), Path(sys.argv[2]), {name: json.loads(value) for name, value in pairs})
