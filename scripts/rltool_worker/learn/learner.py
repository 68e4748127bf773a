"""Applies one of TRL's losses to a LoRA adapter, or to all weights. It knows no reward and no advantage."""

import gc
import math
import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from .. import pulse
from ..model import allocator
from ..model.base import Base
from ..protocol import Batch, LearnerSettings, Refusal, Row, UpdateStats
from . import adapter, packing, trl_bridge
from .trl_bridge import Padded, Scores

TOKEN_BUDGET = {"cpu": 1024, "mps": 1024, "cuda": 8192}
TRL_METRICS = {"kl": "kl", "clip_ratio/region_mean": "clipped", "cispo_clip_ratio": "clipped"}
FILLER = Row(tokens=[0, 0], trained=[False, True], advantages=[0, 0], logprobs=[None, None])


@dataclass
class Tally:
    """What one rank's rows came to."""

    loss: float = 0.0
    checkpointed: bool = False
    per_token: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


class Learner:
    def __init__(self, base: Base, tokenizer: Any, settings: LearnerSettings) -> None:
        self.base, self.hardware, self.settings = base, base.hardware, settings
        self.packed = base.fast and settings.lora_rank > 0  # the packed pass gives the LM head no gradient
        self.tokenizer = tokenizer
        self.last_read: tuple[str, adapter.Weights] | None = None  # a score asks for one folder many times
        self.sharded, self.pairs = base.sharded, settings.loss.loss_type == "dpo"
        self.tokens_that_fit = base.plan.tokens_that_fit(settings.lora_rank)
        self.model = adapter.adapted(base, settings)
        self.weights = {name: p for name, p in self.model.named_parameters() if p.requires_grad}
        start = {name: weight.data.float() for name, weight in self.weights.items()}
        self.loss = trl_bridge.build(self.model, tokenizer, settings.loss)
        adapter.assign(self.weights, start)  # TRL narrows the adapter of a quantised model
        # The reference is the policy that training starts from. A new adapter changes nothing, so it is then the base.
        self.reference = {name: weight.clone() for name, weight in start.items()} if settings.loss.beta else None
        self.optimizer = torch.optim.AdamW(self.weights.values(), betas=(0.9, 0.99), weight_decay=0.0)

    def held(self) -> LearnerSettings:
        """The settings as PEFT and TRL hold them, for rltool to compare with what it sent."""
        held: dict[str, Any] = {"loss": self.settings.loss.model_copy(update=self.loss.held())}
        if self.settings.lora_rank:
            lora = self.model.peft_config["default"]
            held |= {"lora_rank": lora.r, "lora_alpha": lora.lora_alpha}
        return self.settings.model_copy(update=held)

    def update(self, batch: Batch) -> UpdateStats:
        self.last_read = None
        stats = self.accumulate(batch)
        if not math.isfinite(stats.grad_norm + stats.loss):
            return stats.model_copy(update={"loss": 0.0, "grad_norm": 0.0, "skipped": True})  # JSON has no NaN
        self.optimizer.param_groups[0]["lr"] = batch.learning_rate
        self.optimizer.step()
        return stats

    def accumulate(self, batch: Batch) -> UpdateStats:
        """Leaves the batch's clipped gradient on the adapter. Its divisors are the whole batch's, so shares add up."""
        ranks = self.hardware.ranks
        shares = packing.deal(batch.rows, ranks.count, self.pairs)

        def own_share() -> Tally:
            while (tally := self.take_share(shares, batch)) is None:
                gc.collect()  # frees the pass that ran out of memory
            return tally

        tallies = ranks.gather(own_share)
        ranks.sum_gradients(self.weights.values())
        figures = {name for tally in tallies for name in tally.per_token}
        means = {name: torch.tensor([x for t in tallies for x in t.per_token[name]]).nanmean() for name in figures}
        return UpdateStats(
            loss=sum(tally.loss for tally in tallies),
            grad_norm=torch.nn.utils.clip_grad_norm_(self.weights.values(), self.settings.max_grad_norm).item(),
            activation_checkpointing=any(tally.checkpointed for tally in tallies),
            memory_gb=self.hardware.used_bytes() / 1e9,
            skipped=False,
            **{name: mean.item() for name, mean in means.items() if mean.isfinite()},
        )

    def take_share(self, shares: list[list[Row]], batch: Batch) -> Tally | None:
        """Back-propagates this rank's rows. Out of memory, it halves the micro-batch and gives up."""
        self.optimizer.zero_grad()
        tally, own = Tally(), list(self.micro_batches(shares[self.hardware.ranks.rank], self.pairs))
        for rows, tokens in own:
            too_long = tokens > self.tokens_that_fit
            self.checkpoint_activations(too_long)
            try:
                self.backward(rows, batch, tally)
            except RuntimeError as error:
                if self.sharded or not allocator.ran_out(error):  # the other shards are in the middle of a pass
                    raise
                if too_long:
                    raise Refusal(
                        f"one episode of {tokens} tokens does not fit in memory, even with activation checkpointing; "
                        "lower --max-tokens or --max-turns, or use --quant 4bit or a smaller --model"
                    ) from error
                self.tokens_that_fit = tokens // 2
                return None
            tally.checkpointed |= too_long
        if self.sharded:  # every pass needs every rank's weights
            for _ in range(max(len(list(self.micro_batches(share, self.pairs))) for share in shares) - len(own)):
                torch.autograd.backward(0 * self.scores_with_reference([FILLER])[1].logprobs.sum())
        return tally

    def backward(self, rows: list[Row], batch: Batch, tally: Tally) -> None:
        padded, scores = self.scores_with_reference(rows)
        loss = self.loss.share(padded, scores, batch)
        torch.autograd.backward(loss)

        tally.loss += loss.item()
        entropies = scores.entropies.detach()[padded.trained].tolist()
        tally.per_token["entropy"] += entropies
        tally.per_token["logprob_gap"] += (scores.logprobs.detach() - padded.sampler)[padded.trained].abs().tolist()
        for name, values in self.loss._metrics["train"].items():
            if name in TRL_METRICS:
                tally.per_token[TRL_METRICS[name]] += [values[-1]] * len(entropies)
        self.loss._metrics["train"].clear()  # only TRL's own loop empties it

    def scores_with_reference(self, rows: list[Row]) -> tuple[Padded, Scores]:
        padded, reference = Padded.of(rows, self.model.device), None
        if self.reference:
            with torch.no_grad(), adapter.swapped(self.weights, self.reference):
                reference = self.scores(rows, padded).logprobs
        return padded, replace(self.scores(rows, padded), reference=reference)

    @torch.no_grad()
    def score(self, rows: list[Row], folder: str | None = None) -> list[list[float]]:
        """Returns the logprobs of each row's trained tokens, under a saved adapter if one is named."""
        if folder is not None:
            if self.last_read is None or self.last_read[0] != folder:
                self.last_read = folder, adapter.read(self.base, folder, self.weights)
            with adapter.swapped(self.weights, self.last_read[1]):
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
        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.hardware.precision == "bf16"):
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
        self.last_read = None
        state = self.optimizer.state
        moments = {f"{name}.{key}": t for name, p in self.weights.items() for key, t in state.get(p, {}).items()}
        try:
            if self.settings.lora_rank:
                # Left to decide about the embeddings, PEFT would ask the Hub at every save.
                self.model.save_pretrained(folder, save_embedding_layers=False)
                (folder / "README.md").unlink()  # PEFT's blank form for a model card
            else:
                self.model.save_pretrained(folder)
                self.tokenizer.save_pretrained(folder)
            save_file(moments, folder / "optimizer.safetensors")
        except (OSError, SafetensorError) as error:
            shutil.rmtree(folder, ignore_errors=True)  # on a full disk, rltool needs that room to stop cleanly
            raise Refusal(f"{error}; if the disk is full, free some space, and resume", status=507) from error

    def save_blank(self, folder: Path) -> None:
        """Saves an adapter of the same shape that changes nothing."""
        with adapter.swapped(self.weights, adapter.read(self.base, "", self.weights)):
            self.model.save_pretrained(folder, save_embedding_layers=False)

    def load(self, folder: Path | str) -> None:
        adapter.assign(self.weights, adapter.read(self.base, str(folder), self.weights))
        places = {name: place for place, name in enumerate(self.weights)}
        state: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
        for key, moment in load_file(Path(folder, "optimizer.safetensors")).items():
            name, _, kind = key.rpartition(".")
            state[places[name]][kind] = moment.clone()  # or it would keep a pruned file mapped
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": state})
