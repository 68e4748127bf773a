"""Writes what llama-server needs in order to sample for training: the base model, and each adapter."""

from pathlib import Path
from typing import Any

import gguf
from peft import LoraConfig
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from ..model.base import Base
from ..model.chat import Chat
from . import gguf_file


def write(base: Base, chat: Chat, adapter: str, folder: Path) -> None:
    """Writes folder/model.gguf: the adapter if one is named, and otherwise the base model."""
    gguf_file.check_writable(base.config, chat)
    folder.mkdir(parents=True, exist_ok=True)
    if adapter:
        write_adapter(Path(adapter), base.config, folder / "model.gguf")
        return
    # Neither type rounds a bf16 weight or overflows, as f16 does. Most CPUs have no bf16.
    kind = "f32" if base.hardware.device == "cpu" else "bf16"
    model = AutoModelForCausalLM.from_pretrained(base.folder, dtype="auto", use_safetensors=True)
    gguf_file.write(model, chat, folder / "model.gguf", kind)


def write_adapter(adapter: Path, config: Any, path: Path) -> None:
    lora: Any = LoraConfig.from_pretrained(str(adapter))
    tensors = load_file(adapter / "adapter_model.safetensors")
    out = gguf.GGUFWriter(path, gguf_file.architecture(config))
    out.add_type(gguf.GGUFType.ADAPTER)
    out.add_string(gguf.Keys.Adapter.TYPE, "lora")
    alpha = lora.lora_alpha
    if lora.use_rslora:
        alpha *= lora.r**0.5  # llama.cpp divides by the rank, and rsLoRA by its root
    out.add_float32(gguf.Keys.Adapter.LORA_ALPHA, alpha)
    for key in tensors:
        if ".lora_B." not in key:
            continue
        layer = key.removeprefix("base_model.model.").replace(".lora_B.", ".")
        a = tensors[key.replace(".lora_B.", ".lora_A.")]
        # B has the layer's rows, so it is split and reordered as they are.
        for name, (b, shape) in gguf_file.gguf_tensors(layer, tensors[key], config).items():
            out.add_tensor(f"{name}.lora_a", a.float().numpy())
            out.add_tensor(f"{name}.lora_b", b.reshape(shape).float().numpy())
    gguf_file.finish(out)
