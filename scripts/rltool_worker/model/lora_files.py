"""Reads a PEFT folder, and refuses one that would not be the same model here as in PEFT."""

import json
import re
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor

from ..protocol import Refusal
from .architecture import is_multimodal

# Each of these settings makes an adapter more than two factors for a layer that apply to every token.
NOT_PLAIN = {
    "alora_invocation_tokens": "an activated LoRA",
    "use_dora": "a DoRA adapter",
    "lora_bias": "an adapter with biases",
    "modules_to_save": "an adapter with whole layers of its own",
    "trainable_token_indices": "an adapter with embeddings of its own",
    "layer_replication": "an adapter that repeats layers",
    "target_parameters": "an adapter of experts or other bare parameters",
    "rank_pattern": "an adapter with a rank for each layer",
    "alpha_pattern": "an adapter with an alpha for each layer",
}
# Any other way to begin, such as PiSSA's or OLoRA's, rewrites the base's weights whenever the adapter is loaded.
LEAVE_THE_BASE = (True, False, "gaussian", "eva", "orthogonal")
# What a multimodal model calls the layers that its text-only class has under the first name.
TEXT_ONLY, MULTIMODAL = "model.layers.", "model.language_model.layers."
PEFT_PREFIX = "base_model.model."
# How PEFT marks an adapter that has a classifier's head, and its name for the head's weight.
CLASSIFIER = "SEQ_CLS"
HEAD = PEFT_PREFIX + "score.weight"
HEAD_NAMES = {"score", "classifier", "pre_classifier"}  # PEFT lists them all, whichever a model has


def is_reward_model(folder: Path) -> bool:
    settings = folder / "adapter_config.json"
    return settings.exists() and json.loads(settings.read_text()).get("task_type") == CLASSIFIER


def read_config(folder: Path, may_rate: bool = False) -> dict[str, Any]:
    try:
        config: dict[str, Any] = json.loads((folder / "adapter_config.json").read_text())
    except FileNotFoundError as error:
        raise Refusal(f"{folder} is not a PEFT adapter: {error}", status=404) from error
    if config.get("task_type") == CLASSIFIER:
        if not may_rate:
            raise Refusal(f"{folder} is a reward model, which writes no replies; pay by it with --reward model:RUN")
        config["modules_to_save"] = set(config.get("modules_to_save") or []) - HEAD_NAMES
    kinds = [kind for setting, kind in NOT_PLAIN.items() if config.get(setting)]
    if config.get("peft_type", "LORA") != "LORA":
        kinds.append(f"an adapter of the type {config['peft_type']}")
    if config.get("init_lora_weights", True) not in LEAVE_THE_BASE:
        kinds.append(f"an adapter that changes its base's weights ({config['init_lora_weights']})")
    if kinds:
        raise Refusal(
            f"{folder} is {kinds[0]}, and rltool trains and serves only plain LoRA; "
            "merge it into its base with PEFT, and give that folder as --model"
        )
    return config


def read_tensors(path: Path, multimodal: bool) -> dict[str, Tensor]:
    """Returns them under the model's names, also if they were saved for its text-only class."""
    try:
        tensors = load_file(path)
    except FileNotFoundError as error:
        raise Refusal(f"{path.parent} is not a whole adapter: {error}", status=404) from error
    if not multimodal:
        return tensors
    return {name.replace(PEFT_PREFIX + TEXT_ONLY, PEFT_PREFIX + MULTIMODAL): tensor for name, tensor in tensors.items()}


def with_adapter(model: Any, folder: Path, trainable: bool = False) -> Any:
    from peft import PeftConfig, PeftModel  # not at the top: it takes seconds, and bitsandbytes may be hidden first

    config: Any = PeftConfig.from_pretrained(str(folder))
    if config.task_type == CLASSIFIER and not hasattr(model, "score"):  # the learner adds the head itself
        config.task_type = "CAUSAL_LM"
        config.modules_to_save = None
    names = None
    if is_multimodal(model.config):
        names = {f"^{TEXT_ONLY}": MULTIMODAL}
        if not isinstance(config.target_modules, str):
            config.target_modules = {re.sub(f"^{TEXT_ONLY}", MULTIMODAL, name) for name in config.target_modules}
    return PeftModel.from_pretrained(model, folder, is_trainable=trainable, config=config, key_mapping=names)
