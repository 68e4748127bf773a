"""Loads Hugging Face's own model classes, with attention that the caller lays out.

On the fast path tokens go in as one flat row, and a Layout says which of them see each other.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import AttentionInterface, BitsAndBytesConfig

from ..protocol import Refusal
from . import memory
from .architecture import has_fast_path, is_multimodal, load_model, read_config
from .attention import Rule
from .devices import send
from .hardware import Hardware
from .products import narrow_weights


class Layout(Protocol):
    """Says which tokens of a flat row see each other. The sampler and the learner each have one."""

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, rule: Rule) -> Tensor:
        """Takes and returns tensors of shape [tokens, heads, head size]."""


def laid_out_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, *, layout: Layout, **options: Any
) -> tuple[Tensor, None]:
    """The attention function that Hugging Face's layers call on the fast path. It hands the work to the layout."""
    query, key, value = (states[0].transpose(0, 1) for states in (query, key, value))
    rule = Rule(options["scaling"], options.get("sliding_window"), options.get("softcap"))
    return layout.attend(module.layer_idx, query, key, value, rule)[None], None


AttentionInterface.register("rltool", laid_out_attention)


@dataclass(frozen=True)
class Base:
    """A base model, whose frozen weights the server and the learner share."""

    name: str
    folder: Path
    hardware: Hardware
    config: Any  # of the language model
    multimodal: bool
    fast: bool  # see has_fast_path
    quant: str
    plan: memory.Plan
    trust_remote_code: bool
    sharded: bool = False  # by FSDP, over the ranks

    @classmethod
    def open(
        cls, name: str, folder: Path, hardware: Hardware, quant: str = "none", trusted: bool = False, fsdp: bool = False
    ) -> "Base":
        """Needs only the folder's config.json, so a model that cannot fit is refused before its download."""
        config = read_config(name, folder, trusted)
        fast = has_fast_path(config)
        multimodal = is_multimodal(config)
        if fsdp and (multimodal or not fast):
            raise Refusal(
                "--fsdp covers only text models whose layers are all attention, without experts; leave it out"
            )
        shards = hardware.ranks.count if fsdp else 1
        plan = memory.plan(name, config, hardware, quant, trusted, shards)
        return cls(name, folder, hardware, config.get_text_config(), multimodal, fast, quant, plan, trusted, fsdp)

    def load(self) -> Any:
        """Returns modules that the caller may change, around the shared weights."""
        if self.sharded:
            return self.read("cpu", self.fast)
        quantised = [m for m in self.shared_model.modules() if type(m).__module__.startswith("bitsandbytes")]
        # deepcopy takes what is in its memo for already copied, so these are shared.
        memo = {id(shared): shared for shared in [*self.shared_model.parameters(), *quantised]}
        return deepcopy(self.shared_model, memo)

    @cached_property
    def shared_model(self) -> Any:
        """The one copy of the frozen weights. Nothing changes its modules."""
        model = self.read(self.hardware.device, self.fast)
        if self.fast and self.quant == "none" and (self.hardware.device, self.hardware.precision) == ("cpu", "fp32"):
            narrow_weights(model)
        return model

    def take_card(self) -> None:
        """Where the learner takes turns with an engine, this brings the frozen weights back to the card."""
        if self.plan.takes_turns:
            for weight, _ in self.weights_at_home:
                weight.data = weight.data.to(self.hardware.device)

    def leave_card(self) -> None:
        for weight, at_home in self.weights_at_home:
            weight.data = at_home
        torch.cuda.empty_cache()

    @cached_property
    def weights_at_home(self) -> list[tuple[Tensor, Tensor]]:
        """Each frozen weight, with its copy in the machine's own memory. It never changes, so is copied only once."""
        weights = []
        for weight in self.shared_model.parameters():
            weight.data = weight.data.cpu()
            weights.append((weight, weight.data))
        return weights

    def read(self, device: str, laid_out: bool) -> Any:
        if not any(self.folder.glob("*.safetensors")):
            raise Refusal(f"{self.name} has no weights in .safetensors files, and no other kind is loaded")
        model = load_model(
            self.folder,
            self.trust_remote_code,
            dtype=self.hardware.dtype,
            device_map={"": device},
            attn_implementation="rltool" if laid_out else None,
            **self.quantisation(),
        )
        model.name_or_path = self.name  # PEFT writes it into adapters, which must not name a cache folder
        if self.quant != "none":
            for weight in model.parameters():
                if weight.is_floating_point():
                    weight.data = weight.data.clone()  # a view would keep the whole file mapped
        return model.requires_grad_(False)

    def quantisation(self) -> dict[str, Any]:
        if self.quant == "none":
            return {}
        config = BitsAndBytesConfig(
            load_in_4bit=self.quant == "4bit",
            load_in_8bit=self.quant == "8bit",
            bnb_4bit_quant_type="nf4",
            bnb_4bit_compute_dtype=self.hardware.dtype,
        )
        return {"quantization_config": config}


def hidden_states(model: Any, tokens: list[int], positions: list[int], layout: Layout) -> Tensor:
    """Runs the model up to its LM head, and returns [tokens, hidden size]."""
    ids, position_ids = send([tokens, positions], model.device).split(1)
    states: Tensor = model.get_decoder()(input_ids=ids, position_ids=position_ids, use_cache=False, layout=layout)[0]
    return states[0]


def shared_length(a: Sequence[object], b: Sequence[object]) -> int:
    """The length of the longest common prefix."""
    for i, (x, y) in enumerate(zip(a, b, strict=False)):
        if x != y:
            return i
    return min(len(a), len(b))
