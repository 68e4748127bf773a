"""Applies TRL's GRPO loss to a LoRA adapter. It knows no reward and no advantage formula."""

import gc
import math
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from peft.tuners.lora import LoraLayer
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import linear
from torch.nn.utils.rnn import pad_sequence
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer

from . import allocator, packing
from .models import Base
from .protocol import Batch, LearnerSettings, Refusal, Row, UpdateStats

TOKEN_BUDGET = {"cpu": 1024, "mps": 1024, "cuda": 8192}
MAX_IMPORTANCE_RATIO = 3.0  # TRL's bound for the same correction under vLLM


class PackedGRPOTrainer(GRPOTrainer):
    """TRL's loss, unchanged, over logprobs from a packed forward pass."""

    def row_loss(self, rows: list[Row], sampled_tokens: int, packed: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the rows' share of the loss, and each trained token's entropy and gap from the sampler."""
        model: Any = self.model

        def padded(columns: list[list[Any]], dtype: torch.dtype) -> Tensor:
            return pad_sequence([torch.tensor(c, dtype=dtype) for c in columns], batch_first=True).to(model.device)

        # To TRL each row is a one-token prompt and a completion, in which tool_mask picks the trained tokens.
        ids = padded([row.tokens for row in rows], torch.long)
        present = padded([[1] * len(row.tokens) for row in rows], torch.long)
        trained = padded([row.trained[1:] for row in rows], torch.bool)
        sampler = padded([[math.nan if p is None else p for p in row.logprobs[1:]] for row in rows], torch.float)
        with torch.autocast(model.device.type, torch.bfloat16, enabled=model.dtype == torch.bfloat16):
            if packed:
                scores = packing.score(model.get_base_model(), rows)
                logprobs, entropies = (torch.zeros_like(sampler).masked_scatter(trained, s) for s in scores)
            else:
                plain: Any = super()._get_per_token_logps_and_entropies
                logprobs, entropies, _ = plain(model, ids, present, trained.shape[1], compute_entropy=True)
        self.scores = logprobs, entropies, None

        # TRL corrects for the sampler only under use_vllm, so the truncated ratio goes into the advantages.
        gap = logprobs.detach() - sampler
        ratio = gap.nan_to_num(0.0).clamp(max=math.log(MAX_IMPORTANCE_RATIO)).exp()
        inputs = {
            "prompt_ids": ids[:, :1],
            "prompt_mask": present[:, :1],
            "completion_ids": ids[:, 1:],
            "completion_mask": present[:, 1:],
            "tool_mask": trained.long(),
            "advantages": padded([row.advantages[1:] for row in rows], torch.float) * ratio,
            "num_items_in_batch": torch.tensor(float(sampled_tokens), device=model.device),
        }
        loss = self.compute_loss(model, inputs)
        self._metrics["train"].clear()  # only TRL's own loop empties it
        return loss, entropies.detach()[trained], gap[trained].abs()

    def _get_per_token_logps_and_entropies(self, *_: Any, **__: Any) -> tuple[Tensor, Tensor, None]:
        return self.scores


def trl_arguments(model: Any, tokenizer: Any) -> dict[str, Any]:
    """Arguments for a trainer that supplies only compute_loss. TRL demands a reward and data all the same."""
    config = GRPOConfig(
        output_dir=tempfile.gettempdir(),
        use_cpu=model.device.type == "cpu",
        bf16=False,
        activation_checkpointing=False,
        disable_dropout=True,
        per_device_train_batch_size=2,
        num_generations=2,
        loss_type="dapo",
        beta=0.0,
        router_aux_loss_coef=0.0,
        report_to="none",
    )
    return {
        "model": model,
        "args": config,
        "processing_class": tokenizer,
        "reward_funcs": lambda completions, **_: [0.0] * len(completions),
        "train_dataset": Dataset.from_dict({"prompt": ["", ""]}),
    }


def add_in_place(layer: Any, x: Tensor) -> Tensor:
    """A LoRA layer's forward pass, in one tensor of the output's size.

    The base's product goes on top of the adapter's, so their sum is rounded once. The other way round,
    as in PEFT, a change below the bf16 rounding step of the base's output is lost.
    """
    rows, base = x.flatten(0, -2), layer.base_layer
    a, b = (side["default"].weight.to(x.dtype) for side in (layer.lora_A, layer.lora_B))
    y = linear(rows @ a.T * layer.scaling["default"], b, base.bias).addmm_(rows, base.weight.T)
    return y.view(*x.shape[:-1], -1)


class Learner:
    def __init__(self, base: Base, tokenizer: Any, settings: LearnerSettings) -> None:
        self.hardware, self.packed, self.max_grad_norm = base.hardware, base.fast, settings.max_grad_norm
        self.tokens_that_fit = base.plan.tokens_that_fit(settings.lora_rank)
        torch.manual_seed(settings.seed)
        lora = LoraConfig(
            r=settings.lora_rank, lora_alpha=settings.lora_alpha, target_modules="all-linear", task_type="CAUSAL_LM"
        )
        self.model: Any = get_peft_model(base.load(), lora).train()
        for layer in self.model.modules():
            if isinstance(layer, LoraLayer):
                layer.cast_input_dtype_enabled = False  # autocast narrows the fp32 adapter instead
                if self.packed and base.quant == "none":
                    layer.forward = partial(add_in_place, layer)
        self.trainer = PackedGRPOTrainer(**trl_arguments(self.model, tokenizer))
        self.trainer.current_gradient_accumulation_steps = 1  # only TRL's own loop sets it
        self.weights = {name: p for name, p in self.model.named_parameters() if p.requires_grad}
        for weight in self.weights.values():
            weight.data = weight.data.float()  # TRL narrows the adapter of a quantised model
        self.optimizer = torch.optim.AdamW(
            self.weights.values(), lr=settings.learning_rate, betas=(0.9, 0.99), weight_decay=0.0
        )

    def update(self, batch: Batch) -> UpdateStats:
        while (stats := self.accumulate(batch)) is None:
            gc.collect()  # frees the pass that ran out of memory
        if not math.isfinite(stats.grad_norm):
            raise Refusal("the gradient is not finite, so the step was not taken; lower --lr, or use --precision fp32")
        self.optimizer.step()
        return stats

    def accumulate(self, batch: Batch) -> UpdateStats | None:
        """Leaves the batch's clipped gradient on the adapter. Out of memory, it halves the micro-batch and gives up."""
        self.optimizer.zero_grad()
        # Rows that are not packed share nothing, so they go one at a time.
        budget = min(TOKEN_BUDGET[self.hardware.device], self.tokens_that_fit) if self.packed else 0
        total, entropies, gaps, checkpointed = 0.0, [], [], False
        for rows, tokens in packing.micro_batches(batch.rows, budget):
            too_long = tokens > self.tokens_that_fit
            self.checkpoint_activations(too_long)
            try:
                loss, entropy, gap = self.trainer.row_loss(rows, batch.sampled_tokens, self.packed)
                torch.autograd.backward(loss)
            except RuntimeError as error:
                if not allocator.ran_out(error):
                    raise
                if too_long:
                    raise Refusal(
                        f"one episode of {tokens} tokens does not fit in memory, even with activation checkpointing; "
                        "lower --max-tokens or --max-turns, or use --quant 4bit or a smaller --model"
                    ) from error
                self.tokens_that_fit = tokens // 2
                return None
            total += loss.item()
            checkpointed |= too_long
            entropies.append(entropy)
            gaps.append(gap)
        return UpdateStats(
            loss=total,
            grad_norm=torch.nn.utils.clip_grad_norm_(self.weights.values(), self.max_grad_norm).item(),
            entropy=torch.cat(entropies).mean().item(),
            logprob_gap=torch.cat(gaps).nanmean().nan_to_num(0.0).item(),
            activation_checkpointing=checkpointed,
            memory_gb=self.hardware.used_bytes() / 1e9,
        )

    def checkpoint_activations(self, wanted: bool) -> None:
        if wanted and not self.model.is_activation_checkpointing:
            self.model.activation_checkpointing_enable({"use_reentrant": False})
        elif self.model.is_activation_checkpointing and not wanted:
            self.model.activation_checkpointing_disable()

    def save(self, folder: Path) -> None:
        # Left to decide about the embeddings, PEFT would ask the Hub at every save.
        self.model.save_pretrained(folder, save_embedding_layers=False)
        state = self.optimizer.state
        moments = {f"{name}.{key}": t for name, p in self.weights.items() for key, t in state.get(p, {}).items()}
        save_file(moments, folder / "optimizer.safetensors")
