"""Linear layers for sampling: base weights packed once, and an adapter that can be swapped."""

import json
import math
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import linear

from .protocol import Refusal

Lora = dict[str, tuple[Tensor, Tensor]]  # a layer's name to its A and its scaled B, both transposed


class Projection(nn.Module):
    """The adapter is never merged: its early updates are smaller than a bf16 weight's rounding step."""

    def __init__(self, layer: nn.Linear, pack: bool) -> None:
        super().__init__()
        self.shape = tuple(layer.weight.shape)
        self.bias = None if layer.bias is None else layer.bias.detach()
        self.weight = prepacked(layer.weight.detach()) if pack else layer.weight.detach()
        self.lora: tuple[Tensor, Tensor] | None = None

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor
        if self.weight.is_mkldnn:
            y = torch.ops.mkldnn._linear_pointwise.default(x, self.weight, self.bias, "none", [], "")
        else:
            y = linear(x, self.weight, self.bias)
        if self.lora:
            y.view(-1, self.shape[0]).addmm_(x.reshape(-1, self.shape[1]).mm(self.lora[0]), self.lora[1])
        return y


def prepacked(weight: Tensor) -> Tensor:
    """Lays the weight out for oneDNN, which doubles the speed of small batches on a CPU."""
    if weight.device.type != "cpu":
        return weight
    try:
        packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, 32)
    except (AttributeError, RuntimeError):  # a private operator, and absent from some builds
        return weight
    return packed


class Projections:
    """Takes over a model's linear layers."""

    def __init__(self, model: Any, pack: bool) -> None:
        self.device, self.dtype = model.device, model.dtype
        self.layers: dict[str, Projection] = {}
        for name in [name for name, layer in model.named_modules() if type(layer) is nn.Linear]:
            self.layers[name] = Projection(model.get_submodule(name), pack)
            model.set_submodule(name, self.layers[name])

    def use(self, lora: Lora) -> None:
        for name, layer in self.layers.items():
            layer.lora = lora.get(name)

    def read(self, folder: Path) -> Lora:
        """Reads a PEFT folder. A tensor that fits no layer is refused, or the base would be served in silence."""
        try:
            config = json.loads((folder / "adapter_config.json").read_text())
            tensors = load_file(folder / "adapter_model.safetensors")
        except FileNotFoundError as error:
            raise Refusal(f"{folder} is not a PEFT adapter: {error}", status=404) from error
        if config.get("rank_pattern") or config.get("alpha_pattern"):
            raise Refusal(f"{folder} has a rank or alpha for each layer; only plain LoRA is served")
        scale = config["lora_alpha"] / (math.sqrt(config["r"]) if config.get("use_rslora") else config["r"])
        lora: Lora = {}
        for name, layer in self.layers.items():
            keys = [f"base_model.model.{name}.lora_{side}.weight" for side in "AB"]
            if all(key in tensors for key in keys):
                a, b = (tensors[key] for key in keys)
                if (b.shape[0], a.shape[1]) == layer.shape:
                    lora[name] = self.transposed(a), self.transposed(b * scale)
                    del tensors[keys[0]], tensors[keys[1]]
        if tensors or not lora:
            raise Refusal(f"{folder} is not a LoRA adapter for this model: no layer takes {next(iter(tensors), 'it')}")
        return lora

    def transposed(self, weight: Tensor) -> Tensor:
        return weight.T.contiguous().to(self.device, self.dtype)
