"""The built-in server's loop: admit requests, decode a token for each, and hand back those that end."""

import random
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from ..model import full_weights
from ..model.base import Base
from ..protocol import Refusal, Sampling
from .decoders import BatchDecoder, Decoder, PlainDecoder, Sequence
from .projection import Lora, Projections

MAX_BATCH = {"cpu": 64, "mps": 64, "cuda": 256}


class Sampler:
    """Only `request` may be called from another thread than the one that steps."""

    def __init__(self, base: Base, stop_ids: set[int]) -> None:
        self.base = base
        self.base_name = base.name
        self.stop_ids = stop_ids
        self.vocab_size = base.config.vocab_size
        self.max_batch = MAX_BATCH[base.hardware.device]
        self.build(base)
        # The policy versions, by name. A Path is a fully trained model, which is read when it is first asked for.
        self.adapters: dict[str, Lora | Path] = {base.name: {}}
        self.in_use: Lora | Path | None = None
        self.waiting: list[Sequence] = []

    def build(self, base: Base) -> None:
        model = base.load()
        self.built_from = base.folder
        self.projections = Projections(model, merge=base.fast and base.plan.merge)
        self.decoder: Decoder = (
            BatchDecoder(model, base.plan.kv_bytes, self.max_batch) if base.fast else PlainDecoder(model)
        )

    def use(self, version: Lora | Path) -> None:
        """Switches to another policy version. No sequence may be running."""
        if isinstance(version, Path):
            base = replace(self.base, folder=version)
            lora: Lora = {}
        else:
            base = self.base
            lora = version
        if base.folder != self.built_from:
            self.build(base)
        self.projections.use(lora)
        self.decoder.clear_cache()
        self.in_use = version

    def request(self, prompt: list[int], sampling: Sampling) -> Sequence:
        """Checks a request and returns its sequence, which starts once it is added to `waiting`."""
        limit = self.decoder.max_length
        if len(prompt) >= limit:
            raise Refusal(f"the prompt has {len(prompt)} tokens, and the maximum context length is {limit}")
        if not all(0 <= token < self.vocab_size for token in prompt):
            raise Refusal(f"the prompt has an id outside the vocabulary of {self.vocab_size}")
        max_length = min(limit, len(prompt) + sampling.max_tokens)
        rng = random.Random(sampling.seed)
        return Sequence(sampling.model, list(prompt), max_length, sampling.temperature, rng, sampling.top_p)

    def load_adapter(self, name: str, folder: Path) -> None:
        if name in self.adapters:
            raise Refusal(f"an adapter named {name} is already loaded")
        self.adapters[name] = folder if full_weights.is_model(folder) else self.projections.read(folder)

    def unload_adapter(self, name: str) -> None:
        if name == self.base_name or name not in self.adapters:
            raise Refusal(f"no adapter named {name} is loaded", status=404)
        del self.adapters[name]

    def release_memory(self) -> None:
        """Gives the memory of the merged weights and the pages to the learner, until the next request."""
        if not self.decoder.running:
            self.projections.drop()
            self.decoder.clear_cache()
            self.in_use = None

    @property
    def busy(self) -> bool:
        return bool(self.waiting or self.decoder.running)

    @torch.inference_mode()
    def step(self) -> None:
        self.admit()
        if not self.decoder.running:
            return
        ready, logits = self.decoder.step()
        if not ready:
            return
        for row, sequence in enumerate(ready):
            if sequence.top_p < 1:
                keep_nucleus(logits[row], sequence.temperature, sequence.top_p)
        temperatures = [sequence.temperature for sequence in ready]
        uniforms = [sequence.rng.random() for sequence in ready]
        tokens, logprobs = draw(logits, temperatures, uniforms)
        for sequence, token, logprob in zip(ready, tokens, logprobs, strict=True):
            sequence.tokens.append(token)
            sequence.logprobs.append(logprob)
            if sequence.listener:
                sequence.listener()
            if token in self.stop_ids or len(sequence.tokens) == sequence.max_length or sequence.abandoned:
                self.decoder.finish(sequence)
                sequence.done.set_result(None)

    def admit(self) -> None:
        """Starts the waiting sequences that the decoder has room for, in the order in which they came."""
        for sequence in list(self.waiting):
            lora = self.adapters.get(sequence.adapter)
            if sequence.abandoned:
                self.waiting.remove(sequence)
                sequence.done.set_exception(Refusal("the client has hung up"))
                continue
            if lora is None:
                self.waiting.remove(sequence)
                sequence.done.set_exception(Refusal(f"the model {sequence.adapter} does not exist", status=404))
                continue
            if lora is not self.in_use:
                if self.decoder.running:
                    return  # a turn finishes on the version that it began with
                self.use(lora)
            if self.decoder.admit(sequence):
                self.waiting.remove(sequence)


def keep_nucleus(logits: Tensor, temperature: float, top_p: float) -> None:
    """Rules out all but the fewest likeliest tokens whose probabilities add up to top_p."""
    probabilities = (logits.float() / max(temperature, 1e-4)).softmax(-1)
    ranked, order = probabilities.sort(descending=True)
    mass_before = ranked.cumsum(-1) - ranked
    logits[order[mass_before >= top_p]] = -torch.inf


def draw(logits: Tensor, temperatures: list[float], uniforms: list[float]) -> tuple[list[int], list[float]]:
    """Draws a token for each row by inverting its distribution, so a seed gives the same draw in any batch.

    Temperature 0 is greedy. As in vLLM, the logprobs are those before temperature.
    """
    probabilities = logits.softmax(-1, dtype=torch.float32)
    temperature, uniform = torch.tensor([temperatures, uniforms], device=logits.device)[:, :, None]
    if any(temperatures):
        tempered = probabilities
        if set(temperatures) - {0, 1}:  # otherwise a second softmax would change nothing
            tempered = (logits / temperature.clamp(min=1e-4)).softmax(-1)
        cumulative = tempered.cumsum(-1)
        # Rounding leaves the total a little off 1. The floor keeps a draw of 0 from picking an impossible token.
        threshold = (uniform * cumulative[:, -1:]).clamp(min=1e-30)
        tokens = torch.searchsorted(cumulative, threshold)
        if 0 in temperatures:
            greedy = probabilities.max(-1, keepdim=True).indices
            tokens = torch.where(temperature == 0, greedy, tokens)
    else:
        tokens = probabilities.max(-1, keepdim=True).indices
    logprobs = probabilities.gather(1, tokens)[:, 0].clamp(min=1e-37).log()
    return tokens[:, 0].tolist(), logprobs.tolist()
