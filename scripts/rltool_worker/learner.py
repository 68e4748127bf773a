"""Applies one of TRL's losses to a LoRA adapter. It knows no reward and no advantage formula."""

import gc
import math
import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from . import adapter, allocator, losses, packing, pulse
from .losses import Padded, Scores
from .models import Base
from .protocol import Batch, LearnerSettings, Refusal, Row, UpdateStats

TOKEN_BUDGET = {"cpu": 1024, "mps": 1024, "cuda": 8192}
TRL_METRICS = {"kl": "kl", "clip_ratio/region_mean": "clipped", "cispo_clip_ratio": "clipped"}


class Learner:
    def __init__(self, base: Base, tokenizer: Any, settings: LearnerSettings) -> None:
        self.hardware, self.packed, self.settings = base.hardware, base.fast, settings
        self.tokens_that_fit = base.plan.tokens_that_fit(settings.lora_rank)
        self.model = adapter.adapted(base, settings)
        self.weights = {name: p for name, p in self.model.named_parameters() if p.requires_grad}
        start = {name: weight.data.float() for name, weight in self.weights.items()}
        self.loss = losses.build(self.model, tokenizer, settings.loss)
        adapter.assign(self.weights, start)  # TRL narrows the adapter of a quantised model
        # The reference is the policy that training starts from. A new adapter changes nothing, so it is then the base.
        self.reference = {name: weight.clone() for name, weight in start.items()} if settings.loss.beta else None
        self.optimizer = torch.optim.AdamW(self.weights.values(), betas=(0.9, 0.99), weight_decay=0.0)

    def held(self) -> LearnerSettings:
        """The settings as PEFT and TRL hold them, for rltool to compare with what it sent."""
        lora, loss = self.model.peft_config["default"], self.settings.loss.model_copy(update=self.loss.held())
        return self.settings.model_copy(update={"lora_rank": lora.r, "lora_alpha": lora.lora_alpha, "loss": loss})

    def update(self, batch: Batch) -> UpdateStats:
        while (stats := self.accumulate(batch)) is None:
            gc.collect()  # frees the pass that ran out of memory
        if not math.isfinite(stats.grad_norm + stats.loss):
            return stats.model_copy(update={"loss": 0.0, "grad_norm": 0.0, "skipped": True})  # JSON has no NaN
        self.optimizer.param_groups[0]["lr"] = batch.learning_rate
        self.optimizer.step()
        return stats

    def accumulate(self, batch: Batch) -> UpdateStats | None:
        """Leaves the batch's clipped gradient on the adapter. Out of memory, it halves the micro-batch and gives up."""
        self.optimizer.zero_grad()
        total, checkpointed = 0.0, False
        per_token: dict[str, list[torch.Tensor]] = defaultdict(list)
        for rows, tokens in self.micro_batches(batch.rows, pairs=self.settings.loss.loss_type == "dpo"):
            too_long = tokens > self.tokens_that_fit
            self.checkpoint_activations(too_long)
            try:
                total += self.backward(rows, batch, per_token)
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
            checkpointed |= too_long
        means = {name: torch.cat(values).nanmean().item() for name, values in per_token.items()}
        return UpdateStats(
            loss=total,
            grad_norm=torch.nn.utils.clip_grad_norm_(self.weights.values(), self.settings.max_grad_norm).item(),
            activation_checkpointing=checkpointed,
            memory_gb=self.hardware.used_bytes() / 1e9,
            skipped=False,
            **{name: mean for name, mean in means.items() if math.isfinite(mean)},
        )

    def backward(self, rows: list[Row], batch: Batch, per_token: dict[str, list[torch.Tensor]]) -> float:
        padded, reference = Padded.of(rows, self.model.device), None
        if self.reference:
            with torch.no_grad(), adapter.swapped(self.weights, self.reference):
                reference = self.scores(rows, padded).logprobs
        scores = self.scores(rows, padded)
        scores.reference = reference
        loss = self.loss.share(padded, scores, batch)
        torch.autograd.backward(loss)

        entropies = scores.entropies.detach()[padded.trained]
        per_token["entropy"].append(entropies)
        per_token["logprob_gap"].append((scores.logprobs.detach() - padded.sampler)[padded.trained].abs())
        for name, values in self.loss._metrics["train"].items():
            if name in TRL_METRICS:
                per_token[TRL_METRICS[name]].append(torch.full_like(entropies, values[-1]))
        self.loss._metrics["train"].clear()  # only TRL's own loop empties it
        return loss.item()

    @torch.no_grad()
    def score(self, rows: list[Row], folder: str | None = None) -> list[list[float]]:
        """Returns the logprobs of each row's trained tokens, under a saved adapter if one is named."""
        if folder is not None:
            with adapter.swapped(self.weights, adapter.read(folder, self.weights)):
                return self.score(rows)
        found: dict[int, list[float]] = {}
        for some, _ in self.micro_batches(rows, pairs=False):
            padded = Padded.of(some, self.model.device)
            for row, logprobs, trained in zip(some, self.scores(some, padded).logprobs, padded.trained, strict=True):
                found[id(row)] = logprobs[trained].tolist()
        return [found[id(row)] for row in rows]

    def micro_batches(self, rows: list[Row], pairs: bool) -> Iterator[tuple[list[Row], int]]:
        if pairs:
            return ((rows[i : i + 2], packing.packed_length(rows[i : i + 2])) for i in range(0, len(rows), 2))
        # Rows that are not packed share nothing, so they go one at a time.
        budget = min(TOKEN_BUDGET[self.hardware.device], self.tokens_that_fit) if self.packed else 0
        return packing.micro_batches(rows, budget)

    def scores(self, rows: list[Row], padded: Padded) -> Scores:
        pulse.beat()
        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.model.dtype == torch.bfloat16):
            if self.packed:
                flat = packing.score(self.model.get_base_model(), rows)
                return Scores(*(torch.zeros_like(padded.sampler).masked_scatter(padded.trained, s) for s in flat))
            labels = padded.ids.masked_fill(~torch.nn.functional.pad(padded.trained, (1, 0)), -100)
            output = self.model(input_ids=padded.ids, attention_mask=padded.present, labels=labels, fused_lm_head=True)
            return Scores(output.log_probs, output.entropy)

    def checkpoint_activations(self, wanted: bool) -> None:
        if wanted and not self.model.is_activation_checkpointing:
            self.model.activation_checkpointing_enable({"use_reentrant": False})
        elif self.model.is_activation_checkpointing and not wanted:
            self.model.activation_checkpointing_disable()

    def save(self, folder: Path) -> None:
        state = self.optimizer.state
        moments = {f"{name}.{key}": t for name, p in self.weights.items() for key, t in state.get(p, {}).items()}
        try:
            # Left to decide about the embeddings, PEFT would ask the Hub at every save.
            self.model.save_pretrained(folder, save_embedding_layers=False)
            (folder / "README.md").unlink()  # PEFT's blank form for a model card
            save_file(moments, folder / "optimizer.safetensors")
        except (OSError, SafetensorError) as error:
            shutil.rmtree(folder, ignore_errors=True)  # on a full disk, rltool needs that room to stop cleanly
            raise Refusal(f"{error}; if the disk is full, free some space, and resume", status=507) from error

    def load(self, folder: Path) -> None:
        adapter.assign(self.weights, adapter.read(str(folder), self.weights))
        places = {name: place for place, name in enumerate(self.weights)}
        state: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
        for key, moment in load_file(folder / "optimizer.safetensors").items():
            name, _, kind = key.rpartition(".")
            state[places[name]][kind] = moment.clone()  # or it would keep a pruned file mapped
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": state})
