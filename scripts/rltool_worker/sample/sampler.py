"""The built-in server's loop: admit requests, decode a token for each, and hand back those that end."""

import random
from dataclasses import replace
from pathlib import Path

import torch

from ..model import fp16, full_weights
from ..model.base import Base
from ..protocol import Refusal, Sampling
from .decoders import Decoder, PagedDecoder, Sequence
from .drawing import draw, keep_nucleus
from .padded_decoder import PaddedDecoder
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
        self.in_use = base.name
        # The adapter in use, which outlives its unloading, and whether the layers have it yet.
        self.lora: Lora = {}
        self.applied = False
        self.waiting: list[Sequence] = []

    def build(self, base: Base) -> None:
        model = base.load()
        self.built_from = base.folder
        self.projections = Projections(model, merge=base.fast and base.plan.merge)
        self.decoder: Decoder
        if base.fast:
            self.decoder = PagedDecoder(model, base.plan.kv_bytes, self.max_batch)
        else:
            self.decoder = PaddedDecoder(model, base.plan, self.max_batch)

    def use(self, name: str) -> None:
        """Switches to another policy version. Running sequences go on under it, with the keys and values they have."""
        version = self.adapters[name]
        base = replace(self.base, folder=version) if isinstance(version, Path) else self.base
        if base.folder != self.built_from:
            self.build(base)
        self.decoder.clear_cache()
        self.in_use = name
        self.lora = {} if isinstance(version, Path) else version
        self.applied = False

    def request(self, prompt: list[int], sampling: Sampling) -> Sequence:
        """Checks a request and returns its sequence, which starts once it is added to `waiting`."""
        limit = self.decoder.max_length
        if len(prompt) >= limit:
            raise Refusal(f"the prompt has {len(prompt)} tokens, and the maximum context length is {limit}")
        if not all(0 <= token < self.vocab_size for token in prompt):
            raise Refusal(f"the prompt has an id outside the vocabulary of {self.vocab_size}")
        max_length = min(limit, len(prompt) + sampling.max_tokens)
        rng = random.Random(sampling.seed)
        follows = sampling.follow_updates
        return Sequence(sampling.model, list(prompt), max_length, sampling.temperature, rng, sampling.top_p, follows)

    def load_adapter(self, name: str, folder: Path) -> None:
        if name in self.adapters:
            raise Refusal(f"an adapter named {name} is already loaded")
        self.adapters[name] = folder if full_weights.is_model(folder) else self.projections.read(folder)

    def unload_adapter(self, name: str) -> None:
        if name == self.base_name or name not in self.adapters:
            raise Refusal(f"no adapter named {name} is loaded", status=404)
        del self.adapters[name]

    def release_memory(self) -> None:
        """Gives the learner the memory of the merged weights, and of all pages but the running sequences'."""
        self.projections.drop()
        self.decoder.clear_cache()
        self.applied = False

    @property
    def busy(self) -> bool:
        return bool(self.waiting or self.decoder.running)

    @torch.inference_mode()
    def step(self) -> None:
        self.follow_newest()
        self.admit()
        if not self.decoder.running:
            return
        if not self.applied:
            self.projections.use(self.lora)
            self.applied = True
        ready, logits = self.decoder.step()
        if not ready:
            return
        if self.base.hardware.precision == "fp16" and not logits.isfinite().all():
            for sequence in ready:
                self.decoder.finish(sequence)
                sequence.done.set_exception(Refusal(fp16.OVERFLOWS))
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

    def follow_newest(self) -> None:
        """Moves the sequences that have asked for it on to the newest adapter, in the middle of a reply if need be."""
        newest = next(reversed(self.adapters))
        if isinstance(self.adapters[newest], Path):  # a whole model has a decoder of its own
            return
        running = self.decoder.running
        moving = [sequence for sequence in self.waiting if sequence.follows]
        if running and newest != self.in_use and all(sequence.follows for sequence in running):
            self.use(newest)
            moving += running
        for sequence in moving:
            sequence.move_to(newest)

    def admit(self) -> None:
        """Starts the waiting sequences that the decoder has room for, in the order in which they came.

        A batch is of one version. A new batch takes all that wait for its version, or else two models that take
        turns, as a policy and a simulated user do, would each run one or two sequences at a time.
        """
        is_new_batch = not self.decoder.running
        for sequence in list(self.waiting):
            if sequence.abandoned:
                self.waiting.remove(sequence)
                sequence.done.set_exception(Refusal("the client has hung up"))
                continue
            if sequence.adapter not in self.adapters:
                self.waiting.remove(sequence)
                sequence.done.set_exception(Refusal(f"the model {sequence.adapter} does not exist", status=404))
                continue
            if sequence.adapter != self.in_use:
                if self.decoder.running and is_new_batch:
                    continue
                if self.decoder.running:
                    return  # they finish on the version that they began with
                self.use(sequence.adapter)
            if self.decoder.admit(sequence):
                self.waiting.remove(sequence)
