"""The layers that an adapter is put on."""

from typing import Any

from torch import nn
from transformers.pytorch_utils import Conv1D

from ..protocol import Refusal

ALL_LINEAR = "all-linear"  # PEFT's word


def target_modules(targets: str) -> str | list[str]:
    """Turns names with commas between them into what PEFT takes."""
    if targets in ("", ALL_LINEAR):
        return ALL_LINEAR
    return targets.split(",")


def targeted_layers(model: Any, targets: str) -> set[str]:
    """Returns the whole names of the layers. A target that names none is refused, where PEFT would pass over it."""
    head = model.get_output_embeddings()
    modules = model.named_modules()
    layers = {name for name, layer in modules if isinstance(layer, nn.Linear | Conv1D) and layer is not head}
    wanted = target_modules(targets)
    if wanted == ALL_LINEAR:
        return layers
    targeted = set()
    for target in wanted:
        named = {name for name in layers if f".{name}".endswith(f".{target}")}
        if not named:
            raise Refusal(
                f"--lora-target-modules names {target}, and the model has no such layer that rltool can adapt; "
                f"choose from: {short_names(layers)}"
            )
        targeted |= named
    return targeted


def short_names(layers: set[str]) -> str:
    return ", ".join(sorted({name.rpartition(".")[2] for name in layers}))
