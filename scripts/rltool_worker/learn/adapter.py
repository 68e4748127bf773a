"""The model that is trained: a LoRA adapter on the shared base."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from peft.tuners.lora import LoraLayer
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import linear
from trl.trainer.utils import disable_dropout_in_model

from ..model import full_weights
from ..model.base import Base
from ..protocol import LearnerSettings, Refusal

Weights = dict[str, Tensor]


def adapted(base: Base, settings: LearnerSettings) -> Any:
    torch.manual_seed(settings.seed)
    model: Any
    if settings.lora_rank == 0:
        model = full_weights.load(base, settings.init)
    elif settings.init:
        model = PeftModel.from_pretrained(base.load(), Path(settings.init), is_trainable=True)
        model.peft_config["default"].base_model_name_or_path = base.name
        if isinstance(model.get_output_embeddings(), LoraLayer):
            raise Refusal("the adapter of --init also adapts the LM head, which rltool keeps frozen")
    else:
        alpha: Any = settings.lora_alpha  # PEFT says int, and takes any number
        lora = LoraConfig(r=settings.lora_rank, lora_alpha=alpha, target_modules="all-linear", task_type="CAUSAL_LM")
        model = get_peft_model(base.load(), lora)
    disable_dropout_in_model(model)
    for layer in model.modules():
        if isinstance(layer, LoraLayer):
            layer.cast_input_dtype_enabled = False  # autocast narrows the fp32 adapter instead
            if base.fast and base.quant == "none":
                layer.forward = partial(add_in_place, layer)  # type: ignore[attr-defined]
    if base.sharded:
        from .sharding import shard

        shard(model, base.hardware)
    return model.train()


def add_in_place(layer: Any, x: Tensor) -> Tensor:
    """A LoRA layer's forward pass, in one tensor of the output's size.

    The base's product goes on top of the adapter's, so their sum is rounded once. The other way round,
    as in PEFT, a change below the bf16 rounding step of the base's output is lost.
    """
    rows, base = x.flatten(0, -2), layer.base_layer
    a, b = (side["default"].weight.to(x.dtype) for side in (layer.lora_A, layer.lora_B))
    y = linear(rows @ a.T * layer.scaling["default"], b, base.bias).addmm_(rows, base.weight.T)
    return y.view(*x.shape[:-1], -1)


def read(base: Base, folder: str, like: Weights) -> Weights:
    """Returns the saved values of the weights that are trained, or with no folder those that give the base model."""
    if not any("lora_" in name for name in like):
        return {name: weight.data for name, weight in full_weights.load(base, folder).named_parameters()}
    if not folder:
        return {name: torch.zeros_like(weight) for name, weight in like.items()}
    saved = load_file(Path(folder) / "adapter_model.safetensors")
    return {name: saved[name.replace(".default.", ".")].to(weight, copy=True) for name, weight in like.items()}


def assign(weights: Weights, values: Weights) -> None:
    for name, weight in weights.items():
        weight.data = values[name]


@contextmanager
def swapped(weights: Weights, values: Weights) -> Iterator[None]:
    own = {name: weight.data for name, weight in weights.items()}
    assign(weights, values)
    try:
        yield
    finally:
        assign(weights, own)
