"""Applies one of TRL's losses to a LoRA adapter, or to all weights. It knows no reward and no advantage."""

import gc
import math
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from .. import pulse
from ..model import allocator, fp16, lora_files
from ..model.base import Base
from ..protocol import UNCHANGED, Batch, Distribution, LearnerSettings, Refusal, Row, UpdateStats
from . import adapter, packing, plain, rating, trl_bridge
from .dropout import Dropout
from .optimizer import Optimizer
from .padded import Padded, Scores
from .tally import RankStats, Tally, token_means

# The tokens in one forward pass after its first prompt, where memory allows. More gain a CPU little for their memory.
TOKEN_BUDGET = {"cpu": 448, "mps": 1024, "cuda": 8192}
# What a rank runs when it has no rows left, but others still need its shard of the weights.
FILLER_ROW = Row(tokens=[0, 0], trained=[False, True], advantages=[0, 0], logprobs=[None, None])


class Learner:
    """One rank's copy of the model that is trained, with its loss and its optimizer."""

    def __init__(self, base: Base, tokenizer: Any, settings: LearnerSettings, closing: Sequence[int] = ()) -> None:
        self.base = base
        self.hardware = base.hardware
        self.tokenizer = tokenizer
        self.settings = settings
        self.closing = list(closing)  # see Chat.closing
        # The packed pass gives the LM head no gradient, so it cannot train all weights.
        self.packed = base.fast and settings.lora_rank > 0
        self.loss_scale = fp16.LOSS_SCALE if self.hardware.precision == "fp16" else 1.0
        self.rows_are_sampled = False  # those of the update under way
        self.tokens_that_fit = base.plan.tokens_that_fit(settings.lora_rank)
        # The folder that `score` read last, and its weights: rltool asks for one folder many times.
        self.cached_folder: str | None = None
        self.cached_weights: adapter.Weights = {}

        self.model = adapter.trainable_model(base, settings)
        self.weights = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        initial = {name: weight.data.float() for name, weight in self.weights.items()}
        self.loss = trl_bridge.build_loss(self.model, tokenizer, settings.loss)
        adapter.assign(self.weights, initial)  # back to fp32, since TRL casts a quantised model's adapter down
        # The reference is the policy that training starts from. A new adapter changes nothing, so it is then the base.
        self.reference: adapter.Weights | None = None
        if settings.loss.beta:
            self.reference = {name: weight.clone() for name, weight in initial.items()}
        self.optimizer = Optimizer(self.weights, settings.weight_decay, fused=self.hardware.device == "cuda")
        self.dropout: Dropout | None = None
        if settings.lora_dropout:  # after the loss, since TRL's DPO trainer turns all dropout off
            self.dropout = Dropout(self.model, settings.lora_dropout, settings.seed, self.hardware.ranks.rank)

    def effective_settings(self) -> LearnerSettings:
        """Returns the settings that PEFT and TRL really use, for rltool to compare with what it sent."""
        effective = self.settings.model_copy()
        effective.loss = self.settings.loss.model_copy(update=self.loss.effective_settings())
        if self.settings.lora_rank:
            lora = self.model.peft_config["default"]
            effective.lora_rank = lora.r
            effective.lora_alpha = lora.lora_alpha
        return effective

    def update(self, batch: Batch) -> UpdateStats:
        """Takes one optimizer step, unless the gradient is not finite."""
        self.clear_cache()
        stats = self.accumulate(batch)
        while self.loss_scale > 1 and math.isfinite(stats.loss) and not math.isfinite(stats.grad_norm):
            self.loss_scale /= 4  # the scale itself made the gradient overflow, so the update is not given up
            stats = self.accumulate(batch)
        if self.hardware.precision == "fp16" and not math.isfinite(stats.loss):
            raise Refusal(fp16.OVERFLOWS)
        if not math.isfinite(stats.grad_norm + stats.loss):
            return stats.model_copy(update={"loss": 0.0, "grad_norm": 0.0, "skipped": True})  # JSON has no NaN
        self.optimizer.step_at(batch.learning_rate)
        return stats

    def accumulate(self, batch: Batch) -> UpdateStats:
        """Leaves the batch's clipped gradient on the weights.

        Each loss is divided by the whole batch's counts, so the gradients of micro-batches and ranks simply add up.
        """
        ranks = self.hardware.ranks
        # This goes by the whole batch, since under FSDP all ranks must make the same passes.
        self.rows_are_sampled = any(logprob is not None for row in batch.rows for logprob in row.logprobs)
        rows_by_rank = packing.split_among_ranks(batch.rows, ranks.count)

        def backward_until_it_fits() -> RankStats:
            while True:
                stats = self.try_backward(rows_by_rank, batch)
                if stats is not None:
                    return stats
                gc.collect()  # frees the pass that ran out of memory

        all_stats = ranks.gather(backward_until_it_fits)
        ranks.sum_gradients(self.weights.values())
        if self.loss_scale != 1:
            for weight in self.weights.values():
                if weight.grad is not None:
                    weight.grad /= self.loss_scale
        grad_norm = torch.nn.utils.clip_grad_norm_(self.weights.values(), self.settings.max_grad_norm or math.inf)
        return UpdateStats(
            loss=sum(stats.loss for stats in all_stats),
            grad_norm=grad_norm.item(),
            activation_checkpointing=any(stats.checkpointed for stats in all_stats),
            memory_gb=self.hardware.used_bytes() / 1e9,
            skipped=False,
            **token_means(all_stats),
        )

    def try_backward(self, rows_by_rank: list[list[Row]], batch: Batch) -> RankStats | None:
        """Back-propagates this rank's rows. If memory runs out, it halves `tokens_that_fit` and returns None."""
        self.optimizer.zero_grad()
        if self.dropout:
            self.dropout.begin_update(self.optimizer.steps_taken())
        tally = Tally()
        micro_batches = self.micro_batches(rows_by_rank[self.hardware.ranks.rank])
        for rows, tokens in micro_batches:
            too_long = tokens > self.tokens_that_fit
            self.checkpoint_activations(too_long)
            try:
                self.backward(rows, batch, tally)
            except RuntimeError as error:
                # A sharded pass cannot start again, since the other ranks are in the middle of it.
                if self.base.sharded or not allocator.is_out_of_memory(error):
                    raise
                if too_long:
                    raise Refusal(
                        f"one episode of {tokens} tokens does not fit in memory, even with activation checkpointing; "
                        "lower --max-tokens or --max-turns, or use --quant 4bit or a smaller --model"
                    ) from error
                self.tokens_that_fit = tokens // 2
                return None
            tally.checkpointed |= too_long
        if self.base.sharded:
            # Every pass needs every rank's shard, so all ranks must make the same number of passes.
            most_passes = max(len(self.micro_batches(rows)) for rows in rows_by_rank)
            for _ in range(most_passes - len(micro_batches)):
                self.backward_filler()
        return tally.read()

    def backward_filler(self) -> None:
        """Makes a forward and a backward pass that add nothing to the gradient."""
        rows = [FILLER_ROW]
        padded = Padded.of(rows, self.model.device)
        self.forward_without_gradient(rows, padded)
        scores = self.forward(rows, padded, self.settings.distribution)
        torch.autograd.backward(0 * scores.logprobs.sum())

    def backward(self, rows: list[Row], batch: Batch, tally: Tally) -> None:
        """Adds one micro-batch to the gradient, and its metrics to the tally. It reads nothing back from a GPU."""
        padded = Padded.of(rows, self.model.device)
        reference_logprobs, undropped_logprobs = self.forward_without_gradient(rows, padded)
        with self.dropout.on() if self.dropout else nullcontext():
            scores = self.forward(rows, padded, self.settings.distribution)
            scores = replace(scores, reference_logprobs=reference_logprobs)
            if undropped_logprobs is not None:
                # The sampler and the old policy had no dropout. Given the same noise, the ratios are those without any.
                noise = scores.logprobs.detach() - undropped_logprobs
                padded.sampler_logprobs = padded.sampler_logprobs + noise
                if padded.old_logprobs is not None:
                    padded.old_logprobs = padded.old_logprobs + noise
            loss = self.loss.micro_batch_loss(padded, scores, batch)
            torch.autograd.backward(loss * self.loss_scale)

        tally.losses.append(loss.detach())
        self.add_metrics(padded, scores, tally)

    def add_metrics(self, padded: Padded, scores: Scores, tally: Tally) -> None:
        if scores.ratings is not None:
            margins = scores.ratings.detach()[0::2] - scores.ratings.detach()[1::2]
            tally.add("margin", margins)
            tally.add("pair_accuracy", (1 + margins.sign()) / 2)  # a tie counts as half right
        else:
            gaps = scores.logprobs.detach() - padded.sampler_logprobs
            tally.add("logprob_gap", padded.of_trained(gaps).abs())
            tally.add("entropy", padded.of_trained(scores.entropies.detach()))
        if self.settings.loss.loss_type == "dpo" and scores.reference_logprobs is not None:
            gains = (scores.logprobs.detach() - scores.reference_logprobs).sum(1)
            tally.add("margin", gains[0::2] - gains[1::2])
        for name, mean in trl_bridge.take_metrics(self.loss):
            tally.add(name, mean.expand(len(padded.trained_places)))  # which weights the mean by its tokens

    @torch.no_grad()
    def forward_without_gradient(self, rows: list[Row], padded: Padded) -> tuple[Tensor | None, Tensor | None]:
        """Returns the reference's logprobs, and the policy's without its dropout, each only if it is needed."""
        reference = undropped = None
        if self.reference:
            with adapter.swapped(self.weights, self.reference):
                reference = self.forward(rows, padded, self.settings.distribution).logprobs
        if self.dropout and self.rows_are_sampled:
            undropped = self.forward(rows, padded, self.settings.distribution).logprobs
        return reference, undropped

    @torch.no_grad()
    def score(
        self, rows: list[Row], folder: str | None = None, distribution: Distribution = UNCHANGED
    ) -> list[list[float]]:
        """Returns the logprobs of each row's trained tokens, or from a reward model its one rating.

        They are under the weights in `folder`, the base model if that is "", or the current weights if it is None.
        """
        if folder is not None:
            if folder != self.cached_folder:
                self.cached_weights = adapter.read(self.base, folder, self.weights)
                self.cached_folder = folder
            with adapter.swapped(self.weights, self.cached_weights):
                return self.score(rows, distribution=distribution)
        by_row: dict[int, list[float]] = {}  # micro-batches take the rows in another order
        for micro_batch, _ in self.micro_batches(rows):
            padded = Padded.of(micro_batch, self.model.device)
            scores = self.forward(micro_batch, padded, distribution)
            if scores.ratings is not None:
                by_row.update(zip(map(id, micro_batch), scores.ratings[:, None].tolist(), strict=True))
                continue
            logprobs = iter(padded.of_trained(scores.logprobs).tolist())
            for row in micro_batch:
                by_row[id(row)] = list(islice(logprobs, sum(row.trained)))
        return [by_row[id(row)] for row in rows]

    def clear_cache(self) -> None:
        self.cached_folder = None
        self.cached_weights = {}

    def micro_batches(self, rows: list[Row]) -> list[tuple[list[Row], int]]:
        """Returns the rows of each forward pass, and the tokens that they take."""
        # Rows that are not packed share nothing, so they go one at a time.
        most = self.tokens_that_fit if self.packed else 0
        return list(packing.micro_batches(rows, TOKEN_BUDGET[self.hardware.device], most))

    def forward(self, rows: list[Row], padded: Padded, distribution: Distribution) -> Scores:
        pulse.beat()
        with self.hardware.autocast():
            if self.settings.loss.loss_type == "reward":
                pad = getattr(self.base.config, "pad_token_id", None)
                conversations = [rating.whole_conversation(row, self.closing, pad) for row in rows]
                zeros = torch.zeros_like(padded.advantages)
                return Scores(
                    zeros, zeros, ratings=rating.rate(self.model.get_base_model(), conversations, self.packed)
                )
            if self.packed:
                logprobs, entropies = packing.score(self.model.get_base_model(), rows, distribution)
                return Scores(padded.spread(logprobs), padded.spread(entropies))
            return plain.score(self.model, padded, distribution)

    def checkpoint_activations(self, wanted: bool) -> None:
        if wanted and not self.model.is_activation_checkpointing:
            self.model.activation_checkpointing_enable({"use_reentrant": False})
        elif self.model.is_activation_checkpointing and not wanted:
            self.model.activation_checkpointing_disable()

    def save(self, folder: Path) -> None:
        """Writes a checkpoint: the trained weights, and the optimizer's state."""
        self.clear_cache()
        try:
            if self.settings.lora_rank:
                self.save_adapter(folder)
            else:
                self.model.save_pretrained(folder)
                self.tokenizer.save_pretrained(folder)
            save_file(self.optimizer.moments(), folder / "optimizer.safetensors")
        except (OSError, SafetensorError) as error:
            shutil.rmtree(folder, ignore_errors=True)  # on a full disk, rltool needs that room to stop cleanly
            raise Refusal(f"{error}; if the disk is full, free some space, and resume", status=507) from error

    def save_adapter(self, folder: Path) -> None:
        adapter.write(self.model, self.weights, folder)

    def save_blank(self, folder: Path) -> None:
        """Saves an adapter of the same shape that changes nothing."""
        with adapter.swapped(self.weights, adapter.read(self.base, "", self.weights)):
            self.save_adapter(folder)

    def load(self, folder: Path | str) -> None:
        """Restores what `save` wrote."""
        adapter.assign(self.weights, adapter.read(self.base, str(folder), self.weights))
        self.optimizer.restore(lora_files.read_tensors(Path(folder, "optimizer.safetensors"), self.base.multimodal))
