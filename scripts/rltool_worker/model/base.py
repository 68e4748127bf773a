"""Loads Hugging Face's own model classes, with attention that the caller lays out.

On the fast path tokens go in as one flat row, and a Layout says which of them see each other.
"""

import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import CONFIG_MAPPING, AttentionInterface, AutoConfig, AutoModelForCausalLM, BitsAndBytesConfig

from ..protocol import Refusal
from . import memory
from .devices import send
from .hardware import Hardware
from .products import narrow_weights

FAST_FAMILIES = {"llama", "qwen2", "qwen3", "granite", "granitemoehybrid"}


class Layout(Protocol):
    """Says which tokens of a flat row see each other. The sampler and the learner each have one."""

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Takes and returns tensors of shape [tokens, heads, head size]."""


def laid_out_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, *, scaling: float, layout: Layout, **_: Any
) -> tuple[Tensor, None]:
    """The attention function that Hugging Face's layers call on the fast path. It hands the work to the layout."""
    query, key, value = (states[0].transpose(0, 1) for states in (query, key, value))
    return layout.attend(module.layer_idx, query, key, value, scaling)[None], None


AttentionInterface.register("rltool", laid_out_attention)


@dataclass(frozen=True)
class Base:
    """A base model, whose frozen weights the server and the learner share."""

    name: str
    folder: Path
    hardware: Hardware
    config: Any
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
        if fsdp and not has_fast_path(config):
            raise Refusal("--fsdp covers dense Llama, Qwen2, Qwen3 and Granite models; leave it out")
        shards = hardware.ranks.count if fsdp else 1
        plan = memory.plan(name, config, hardware, quant, trusted, shards)
        return cls(name, folder, hardware, config, has_fast_path(config), quant, plan, trusted, fsdp)

    def load(self) -> Any:
        """Returns modules that the caller may change, around the shared weights."""
        if self.sharded:
            return self.read("cpu")
        quantised = [m for m in self.shared_model.modules() if type(m).__module__.startswith("bitsandbytes")]
        # deepcopy takes what is in its memo for already copied, so these are shared.
        memo = {id(shared): shared for shared in [*self.shared_model.parameters(), *quantised]}
        return deepcopy(self.shared_model, memo)

    @cached_property
    def shared_model(self) -> Any:
        """The one copy of the frozen weights. Nothing changes its modules."""
        model = self.read(self.hardware.device)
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

    def read(self, device: str) -> Any:
        if not any(self.folder.glob("*.safetensors")):
            raise Refusal(f"{self.name} has no weights in .safetensors files, and no other kind is loaded")
        model: Any = AutoModelForCausalLM.from_pretrained(
            self.folder,
            dtype=self.hardware.dtype,
            device_map={"": device},
            attn_implementation="rltool" if self.fast else None,
            use_safetensors=True,
            trust_remote_code=self.trust_remote_code,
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


def read_config(name: str, folder: Path, trusted: bool) -> Any:
    if not (folder / "config.json").exists():
        raise Refusal(f"{name} is not a model: it has no config.json")
    stored = json.loads((folder / "config.json").read_text())
    if "auto_map" in stored and stored.get("model_type") not in CONFIG_MAPPING and not trusted:
        raise Refusal(f"{name} needs its own Python code to run; read that code, then give --trust-remote-code")
    config = AutoConfig.from_pretrained(folder, trust_remote_code=trusted)
    if getattr(config, "quantization_config", None):
        raise Refusal(f"{name} is stored quantised; give --model its original, with --quant 4bit or 8bit")
    return config.get_text_config()


def has_fast_path(config: Any) -> bool:
    """Whether a Layout can stand in for the model's attention, which batched decoding and packed training need.

    Every layer must be full attention, with no experts, and with positions that ignore the row's length.
    """
    layers = set(getattr(config, "layer_types", None) or [])
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type")
    return (
        config.model_type in FAST_FAMILIES
        and layers <= {"attention", "full_attention"}
        and not getattr(config, "num_local_experts", 0)
        and rope not in {"dynamic", "longrope"}
    )


def hidden_states(model: Any, tokens: list[int], positions: list[int], layout: Layout) -> Tensor:
    """Runs the model up to its LM head, and returns [tokens, hidden size]."""
    ids, position_ids = send([tokens, positions], model.device).split(1)
    states: Tensor = model.model(input_ids=ids, position_ids=position_ids, use_cache=False, layout=layout)[0]
    return states[0]


def logit_scale(config: Any) -> float:
    """Granite divides its logits after the LM head."""
    return 1 / float(getattr(config, "logits_scaling", 1))


def shared_length(a: Sequence[object], b: Sequence[object]) -> int:
    """The length of the longest common prefix."""
    for i, (x, y) in enumerate(zip(a, b, strict=False)):
        if x != y:
            return i
    return min(len(a), len(b))
