"""Linear layers for sampling, with an adapter that can be swapped."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from ..model import lora_files
from ..model.architecture import is_multimodal
from ..model.products import onednn_linear
from ..protocol import Refusal

Factors = tuple[Tensor, Tensor]  # A and the scaled B, in fp32
Lora = dict[str, Factors]  # by the layer's name

# Layers that take the same input as another, and so can share one matrix product with it.
SAME_INPUT = {"k_proj": "q_proj", "v_proj": "q_proj", "up_proj": "gate_proj"}
MERGE_CHUNK = 1 << 18  # weights merged at once, which stay in the CPU's cache
# The last bits of an fp32 number, which a shorter one lacks.
CUT_BITS = {torch.bfloat16: 16, torch.float16: 13}
# The fixed noise of `merge`.
DITHER = torch.randint(1 << 16, (MERGE_CHUNK,), dtype=torch.int32, generator=torch.Generator().manual_seed(0))


class Projections:
    """Takes over a model's linear layers. Merging is faster, and takes a second copy of the weights."""

    def __init__(self, model: Any, merge: bool) -> None:
        layers = {name: layer for name, layer in model.named_modules() if isinstance(layer, nn.Linear)}
        self.shapes = {name: (layer.out_features, layer.in_features) for name, layer in layers.items()}
        self.multimodal = is_multimodal(model.config)
        self.device = model.device
        self.replacements: list[MergedLinears | UnmergedLinear] = []
        groups: dict[tuple[str, str], dict[str, nn.Linear]] = defaultdict(dict)
        for name, layer in layers.items():
            if merge:
                parent, _, short_name = name.rpartition(".")
                groups[parent, SAME_INPUT.get(short_name, short_name)][name] = layer
            else:
                unmerged = UnmergedLinear(name, layer, model.dtype)
                self.replacements.append(unmerged)
                model.set_submodule(name, unmerged)
        for group in groups.values():
            merged = MergedLinears(group, model.dtype)
            self.replacements.append(merged)
            for index, name in enumerate(group):
                model.set_submodule(name, MergedOutput(merged, index))

    def use(self, lora: Lora) -> None:
        for replacement in self.replacements:
            replacement.use(lora)

    def drop(self) -> None:
        """Frees what `use` built."""
        for replacement in self.replacements:
            replacement.drop()

    def read(self, folder: Path) -> Lora:
        """Reads a PEFT folder. A tensor that fits no layer is refused, or the base would be served in silence."""
        config = lora_files.read_config(folder)
        tensors = lora_files.read_tensors(folder / "adapter_model.safetensors", self.multimodal)
        divisor = math.sqrt(config["r"]) if config.get("use_rslora") else config["r"]
        scale = config["lora_alpha"] / divisor
        lora: Lora = {}
        for name, shape in self.shapes.items():
            keys = [f"base_model.model.{name}.lora_{side}.weight" for side in "AB"]
            if all(key in tensors for key in keys):
                a, b = (tensors[key].to(self.device, torch.float32, copy=True) for key in keys)
                if (b.shape[0], a.shape[1]) == shape:
                    lora[name] = a, b * scale
                    del tensors[keys[0]], tensors[keys[1]]
        if tensors or not lora:
            raise Refusal(f"{folder} is not a LoRA adapter for this model: no layer takes {next(iter(tensors), 'it')}")
        return lora


class UnmergedLinear(nn.Module):
    """A frozen layer, to whose output the adapter's is added."""

    def __init__(self, name: str, layer: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self.name = name
        self.dtype = dtype
        # Not a submodule: the learner shares a quantised layer, whose weights eval mode would rearrange.
        self.base = layer.train().forward
        self.weight, self.bias = layer.weight, layer.bias  # some architectures read them
        self.factors: Factors | None = None

    def use(self, lora: Lora) -> None:
        self.factors = None
        if self.name in lora:
            a, b = lora[self.name]
            self.factors = (a.to(self.dtype), b.to(self.dtype))

    def drop(self) -> None:
        self.factors = None

    def forward(self, x: Tensor) -> Tensor:
        y = self.base(x)
        if self.factors is None:
            return y
        a, b = self.factors
        return y + linear(linear(x, a), b)


class MergedLinears:
    """Layers that take the same input, as one product with the adapter in its weight."""

    def __init__(self, layers: dict[str, nn.Linear], dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.bases = {name: layer.weight.detach() for name, layer in layers.items()}
        self.sizes = [len(weight) for weight in self.bases.values()]
        biases = [layer.bias.detach() for layer in layers.values() if layer.bias is not None]
        self.bias = torch.cat(biases) if biases else None
        self.drop()

    def use(self, lora: Lora) -> None:
        self.drop()
        bases = {name: weight.to(self.dtype) for name, weight in self.bases.items()}
        parts = [merge(weight, *lora[name]) if name in lora else weight for name, weight in bases.items()]
        self.weight = prepacked(torch.cat(parts) if len(parts) > 1 else parts[0])

    def drop(self) -> None:
        self.weight = torch.empty(0)
        self.input: Tensor | None = None
        self.outputs: tuple[Tensor, ...] = ()

    def output(self, x: Tensor, index: int) -> Tensor:
        """Returns one layer's output. The first to be asked computes the product, and the others take their parts."""
        if len(self.sizes) == 1:
            return self.product(x)
        if x is not self.input:
            self.input = x
            self.outputs = self.product(x).split_with_sizes(self.sizes, -1)
        output = self.outputs[index]
        if index == len(self.sizes) - 1:
            # That was the last part. If they were kept, every layer would hold a prompt's activations.
            self.input = None
            self.outputs = ()
        return output

    def product(self, x: Tensor) -> Tensor:
        multiply = onednn_linear if self.weight.is_mkldnn else linear
        return multiply(x, self.weight, self.bias)


class MergedOutput(nn.Module):
    """Stands in the model for one of the layers of a MergedLinears."""

    def __init__(self, merged: MergedLinears, index: int) -> None:
        super().__init__()
        self.merged = merged
        self.index = index

    def forward(self, x: Tensor) -> Tensor:
        return self.merged.output(x, self.index)


def merge(weight: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Returns weight + b @ a.

    Early updates are below a bf16 weight's rounding step, and rounding to the nearest would erase them.
    Adding a fixed noise to the bits that are cut off rounds up in proportion, which keeps them on average.
    """
    if weight.dtype == torch.float32:
        return torch.addmm(weight, b, a)
    rows = MERGE_CHUNK // weight.shape[1]
    cut_bits = CUT_BITS[weight.dtype]
    dither = DITHER.to(weight.device) >> (16 - cut_bits)
    merged = torch.empty_like(weight)
    for out, base, part in zip(merged.split(rows), weight.split(rows), b.split(rows), strict=True):
        exact = base.float().addmm_(part, a)
        bits = exact.view(torch.int32).view(-1)
        bits.add_(dither[: exact.numel()])
        bits.bitwise_and_(-1 << cut_bits)
        out.copy_(exact)
    return merged


def prepacked(weight: Tensor) -> Tensor:
    """Lays the weight out for oneDNN, which doubles the speed of small batches on a CPU."""
    if weight.device.type != "cpu":
        return weight
    try:
        packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, 32)
    except (AttributeError, RuntimeError):  # a private operator, and absent from some builds
        return weight
    return packed
