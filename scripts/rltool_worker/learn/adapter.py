"""The model that is trained: a LoRA adapter on the shared base."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from peft.tuners.lora import LoraLayer
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import linear

from ..model import full_weights, lora_files
from ..model.base import Base
from ..model.products import frozen_linear, is_fp32_on_cpu
from ..protocol import LearnerSettings, Refusal
from .targets import peft_targets, short_names, targeted_layers
from .trl_bridge import disable_dropout

Weights = dict[str, Tensor]


def trainable_model(base: Base, settings: LearnerSettings) -> Any:
    """Returns the base with a new or a saved adapter, or at rank 0 a model whose weights are all trained."""
    torch.manual_seed(settings.seed)
    model: Any
    if settings.lora_rank == 0:
        model = full_weights.load(base, settings.init)
    elif settings.init:
        model = with_saved_adapter(base, settings)
    else:
        model = with_new_adapter(base, settings)
    if settings.loss.loss_type == "reward":
        add_head(model, base, settings.init)
    disable_dropout(model)
    for layer in model.modules():
        if isinstance(layer, LoraLayer):
            layer.cast_input_dtype_enabled = False  # autocast casts the fp32 adapter down instead
            if base.fast and base.quant == "none":
                layer.forward = partial(lora_forward, layer, settings.lora_dropout > 0)  # type: ignore[attr-defined]
    if base.sharded:
        from .sharding import shard

        shard(model, base.hardware)
    return model.train()


def with_new_adapter(base: Base, settings: LearnerSettings) -> Any:
    model = base.load()
    alpha: Any = settings.lora_alpha  # PEFT says int, and takes any number
    lora = LoraConfig(
        r=settings.lora_rank,
        lora_alpha=alpha,
        lora_dropout=settings.lora_dropout,
        task_type="CAUSAL_LM",
        **peft_targets(model, settings.lora_target_modules),
    )
    return get_peft_model(model, lora)


def with_saved_adapter(base: Base, settings: LearnerSettings) -> Any:
    # For its refusal, before PEFT can touch the shared weights.
    lora_files.read_config(Path(settings.init), may_rate=settings.loss.loss_type == "reward")
    bare = base.load()
    wanted = targeted_layers(bare, settings.lora_target_modules)
    model = lora_files.with_adapter(bare, Path(settings.init), trainable=True)
    if isinstance(model.get_output_embeddings(), LoraLayer):
        raise Refusal("the adapter of --init also adapts the LM head, which rltool keeps frozen")
    adapted = {name for name, layer in bare.named_modules() if isinstance(layer, LoraLayer)}
    if settings.lora_target_modules and adapted != wanted:
        raise Refusal(
            f"the adapter of --init is on {short_names(adapted)}, which cannot change; leave --lora-target-modules out"
        )
    config = model.peft_config["default"]
    config.base_model_name_or_path = base.name
    config.lora_dropout = settings.lora_dropout
    return model


def add_head(model: Any, base: Base, init: str) -> None:
    """Makes the model a reward model. A new head is all zeros, so it begins by rating all replies alike."""
    head = torch.nn.Linear(base.config.hidden_size, 1, bias=False, device=model.device)
    model.get_base_model().score = head
    head.weight.data = read(base, init, {lora_files.HEAD: head.weight})[lora_files.HEAD]


def lora_forward(layer: Any, has_dropout: bool, x: Tensor) -> Tensor:
    """A LoRA layer's forward pass, in one tensor of the output's size.

    The base's product goes on top of the adapter's, so their sum is rounded once. The other way round,
    as in PEFT, a change below the bf16 rounding step of the base's output is lost.
    """
    rows = x.flatten(0, -2)
    base = layer.base_layer
    a = layer.lora_A["default"].weight.to(x.dtype)
    b = layer.lora_B["default"].weight.to(x.dtype)
    kept = layer.lora_dropout["default"](rows) if has_dropout else rows
    y = linear(kept @ a.T * layer.scaling["default"], b, base.bias)
    if is_fp32_on_cpu(rows):
        y += frozen_linear(rows, base.weight)
    else:
        y.addmm_(rows, base.weight.T)
    return y.view(*x.shape[:-1], -1)


def read(base: Base, folder: str, like: Weights) -> Weights:
    """Returns the values that a folder holds for the weights in `like`. With no folder they give the base model."""
    rates = lora_files.HEAD in like
    if not rates and not any("lora_" in name for name in like):
        return {name: weight.data for name, weight in full_weights.load(base, folder).named_parameters()}
    if not folder:
        return {name: torch.zeros_like(weight) for name, weight in like.items()}
    lora_files.read_config(Path(folder), may_rate=rates)  # for its refusal
    saved = lora_files.read_tensors(Path(folder, "adapter_model.safetensors"), base.multimodal)
    if rates:  # a reward model may start from a policy's adapter, which has no head
        saved.setdefault(lora_files.HEAD, torch.zeros_like(like[lora_files.HEAD]))
    return {name: saved[stored_name(name)].to(weight, copy=True) for name, weight in like.items()}


def write(model: Any, weights: Weights, folder: Path) -> None:
    """Writes a PEFT folder. PEFT's own way searches the whole model, which takes longer than a step on a GPU."""
    config = copy(model.peft_config["default"])
    config.inference_mode = True
    if lora_files.HEAD in weights:
        config.task_type = lora_files.CLASSIFIER
        config.modules_to_save = ["score"]
    config.save_pretrained(str(folder))
    tensors = {stored_name(name): weight.data for name, weight in weights.items()}
    save_file(tensors, folder / "adapter_model.safetensors", {"format": "pt"})


def stored_name(name: str) -> str:
    return name.replace(".default.", ".")


def assign(weights: Weights, values: Weights) -> None:
    for name, weight in weights.items():
        weight.data = values[name]


@contextmanager
def swapped(weights: Weights, values: Weights) -> Iterator[None]:
    """Gives the weights other values for a while, so that one model also serves as the reference or a checkpoint."""
    own = {name: weight.data for name, weight in weights.items()}
    assign(weights, values)
    try:
        yield
    finally:
        assign(weights, own)
