"""Loads Hugging Face's own model classes, with attention that the caller lays out.

On the fast path tokens go in as one flat row, and a Layout says which of them see each other.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import AttentionInterface, AutoConfig, AutoModelForCausalLM

from .hardware import Hardware
from .protocol import Refusal

FAST_FAMILIES = {"llama", "qwen2", "qwen3", "granite", "granitemoehybrid"}


class Layout(Protocol):
    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Takes and returns tensors of shape [tokens, heads, head size]."""


def laid_out_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, *, scaling: float, layout: Layout, **_: Any
) -> tuple[Tensor, None]:
    query, key, value = (states[0].transpose(0, 1) for states in (query, key, value))
    return layout.attend(module.layer_idx, query, key, value, scaling)[None], None


AttentionInterface.register("rltool", laid_out_attention)


@dataclass(frozen=True)
class Base:
    """A base model on disk. The server and the learner each load their own copy."""

    name: str
    folder: Path
    hardware: Hardware
    config: Any
    fast: bool

    @classmethod
    def open(cls, name: str, folder: Path, hardware: Hardware) -> "Base":
        if not (folder / "config.json").exists() or not any(folder.glob("*.safetensors")):
            raise Refusal(f"{name} is not a model: it needs config.json and weights in .safetensors files")
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False).get_text_config()
        return cls(name, folder, hardware, config, has_fast_path(config))

    def load(self) -> Any:
        model: Any = AutoModelForCausalLM.from_pretrained(
            self.folder,
            dtype=self.hardware.dtype,
            attn_implementation="rltool" if self.fast else None,
            use_safetensors=True,
            trust_remote_code=False,
        )
        model.name_or_path = self.name  # PEFT writes it into adapters, which must not name a cache folder
        return model.to(self.hardware.device).requires_grad_(False)


def has_fast_path(config: Any) -> bool:
    """Every layer must be full attention, with no experts and positions that ignore the row's length."""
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
    ids, position_ids = torch.tensor([tokens, positions], device=model.device).split(1)
    states: Tensor = model.model(input_ids=ids, position_ids=position_ids, use_cache=False, layout=layout)[0]
    return states[0]


def logit_scale(config: Any) -> float:
    """Granite divides its logits after the LM head."""
    return 1 / float(getattr(config, "logits_scaling", 1))


def shared_length(a: list[int], b: list[int]) -> int:
    """The length of the longest common prefix."""
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
