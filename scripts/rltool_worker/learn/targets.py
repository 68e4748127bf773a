"""The layers that an adapter is put on."""

from typing import Any

from torch import nn
from transformers.pytorch_utils import Conv1D

from ..model.architecture import is_multimodal
from ..protocol import Refusal

ALL_LINEAR = "all-linear"  # PEFT's word


def peft_targets(model: Any, targets: str) -> dict[str, Any]:
    """Turns names with commas between them into settings of PEFT's LoraConfig."""
    layers = targeted_layers(model, targets)
    multimodal = is_multimodal(model.config)
    if not multimodal and not has_experts(model):
        return {"target_modules": ALL_LINEAR if targets in ("", ALL_LINEAR) else targets.split(",")}
    # By a layer's own name, such as up_proj, PEFT would adapt the experts too. They are most of the weights, and
    # sampling would need a second copy of them. With its parent's name it takes only that layer.
    wanted = [target for target in targets.split(",") if "." in target]
    rest = {name for name in layers if not name.endswith(tuple(wanted))}
    names = sorted({*wanted, *(".".join(name.split(".")[-2:]) for name in rest)})
    return {"target_modules": names, "exclude_modules": r"(?!.*language_model\.).*" if multimodal else None}


def targeted_layers(model: Any, targets: str) -> set[str]:
    """Returns the whole names of the layers. A target that names none is refused, where PEFT would pass over it."""
    body = model.get_decoder() if is_multimodal(model.config) else model
    adaptable = {layer for layer in body.modules() if isinstance(layer, nn.Linear | Conv1D)}
    adaptable.discard(model.get_output_embeddings())
    layers = {name for name, layer in model.named_modules() if layer in adaptable}
    if has_experts(model):
        layers = {name for name in layers if "router" not in name}
    if targets in ("", ALL_LINEAR):
        return layers
    targeted = set()
    for target in targets.split(","):
        named = {name for name in layers if f".{name}".endswith(f".{target}")}
        if not named:
            raise Refusal(
                f"--lora-target-modules names {target}, and the model has no such layer that rltool can adapt; "
                f"choose from: {short_names(layers)}"
            )
        targeted |= named
    return targeted


def has_experts(model: Any) -> bool:
    return any(".experts." in name for name, _ in model.named_parameters())


def short_names(layers: set[str]) -> str:
    return ", ".join(sorted({name.rpartition(".")[2] for name in layers}))
