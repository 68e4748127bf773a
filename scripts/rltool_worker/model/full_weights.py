"""The model that is trained at LoRA rank 0: all its weights, which are saved as a plain Hugging Face folder."""

from pathlib import Path
from typing import Any

import torch

from .architecture import load_model
from .base import Base


def is_model(folder: Path) -> bool:
    """Tells a folder with a full model from one with an adapter."""
    return (folder / "config.json").exists() and not (folder / "adapter_config.json").exists()


def load(base: Base, folder: str) -> Any:
    """Returns a saved model, or with no folder the base. It is in fp32, since bf16 would round most updates away."""
    on_device = {"": base.hardware.device}
    model = load_model(Path(folder or base.folder), base.trust_remote_code, dtype=torch.float32, device_map=on_device)
    for weight in model.parameters():
        weight.data = weight.data.clone()  # a view would keep the file mapped, even once it is deleted
    return model
