"""What a model's config.json says: which class loads it, and whether the fast path can run it."""

import json
from pathlib import Path
from typing import Any

from transformers import (
    CONFIG_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
)

from ..protocol import Refusal

FAST_FAMILIES = {
    *("llama", "qwen2", "qwen3", "granite", "granitemoehybrid", "smollm3", "phi3"),
    *("gemma", "gemma2", "gemma3_text", "mistral", "ministral", "ministral3"),
}


def read_config(name: str, folder: Path, trusted: bool) -> Any:
    if not (folder / "config.json").exists():
        raise Refusal(f"{name} is not a model: it has no config.json")
    stored = json.loads((folder / "config.json").read_text())
    if "auto_map" in stored and stored.get("model_type") not in CONFIG_MAPPING and not trusted:
        raise Refusal(f"{name} needs its own Python code to run; read that code, then give --trust-remote-code")
    config = AutoConfig.from_pretrained(folder, trust_remote_code=trusted)
    if getattr(config, "quantization_config", None):
        raise Refusal(f"{name} is stored quantised; give --model its original, with --quant 4bit or 8bit")
    return config


def is_multimodal(config: Any) -> bool:
    """Whether the language model is one part of a larger one, as in Qwen3.5, Gemma 3 and Mistral 3."""
    return config.get_text_config() is not config and type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING


def model_class(config: Any) -> Any:
    """A multimodal model is loaded whole, as its users load it, so that an adapter has their names for its layers."""
    return AutoModelForImageTextToText if is_multimodal(config) else AutoModelForCausalLM


def load_model(folder: Path, trusted: bool, **options: Any) -> Any:
    loader = model_class(AutoConfig.from_pretrained(folder, trust_remote_code=trusted))
    return loader.from_pretrained(folder, use_safetensors=True, trust_remote_code=trusted, **options)


def has_fast_path(config: Any) -> bool:
    """Whether a Layout can stand in for the model's attention, which paged decoding and packed training need.

    Every layer must be attention, with no experts, and with positions that ignore the row's length.
    """
    config = config.get_text_config()
    layers = set(getattr(config, "layer_types", None) or [])
    return (
        config.model_type in FAST_FAMILIES
        and layers <= {"attention", "full_attention", "sliding_attention"}
        and not getattr(config, "num_local_experts", 0)
        and rope_of(config).get("rope_type") not in {"dynamic", "longrope"}
    )


def rope_of(config: Any) -> dict[str, Any]:
    return getattr(config, "rope_parameters", None) or {}


def long_rope_from(config: Any) -> float:
    """Returns the length past which Phi's long rope turns all of a sequence's positions differently."""
    rope = rope_of(config.get_text_config())
    return float(rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else "inf")


def logit_scale(config: Any) -> float:
    """Granite divides its logits after the LM head."""
    return 1 / float(getattr(config, "logits_scaling", 1))


def logit_cap(config: Any) -> float | None:
    """Gemma 2 squeezes its logits, by cap * tanh(logit / cap)."""
    return getattr(config, "final_logit_softcapping", None)
