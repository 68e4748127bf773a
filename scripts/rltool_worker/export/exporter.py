"""Writes a base model and its adapter in another format, and loads that back to check it."""

import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from huggingface_hub import constants as hub_constants
from transformers import GenerationConfig

from ..model import download, full_weights, hardware, lora_files
from ..model.architecture import is_multimodal, load_model, read_config
from ..model.memory import MIN_SPARE_BYTES, Shape
from ..model.round_trip import open_chat
from ..protocol import Conversation, Export, Refusal
from . import gguf_file
from .probe import Probe
from .tool_template import FOLD_SYSTEM_PROMPT, with_tools

# The most KL divergence from the trained model, in nats a token, that rounding explains.
TOLERANCES = {"adapter": 1e-7, "merged": 1e-7, "f16": 1e-4, "q8_0": 0.05, "q4_k_m": 1.0}


def is_path(name: str, value: Any) -> bool:
    if not isinstance(value, str) or name == "content" or name.endswith("token"):  # a token may begin with "/"
        return False
    is_absolute = PurePosixPath(value).is_absolute() or PureWindowsPath(value).is_absolute()
    return is_absolute or name in {"_name_or_path", "name_or_path"}


def without_paths(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if not is_path(name, value)}


def drop_paths(folder: Path) -> None:
    """The libraries carry over whatever the base model's settings hold, such as where it was trained."""
    for path in folder.glob("*config.json"):
        settings = json.loads(path.read_text(), object_hook=without_paths)
        path.write_text(json.dumps(settings, indent=2, ensure_ascii=False) + "\n")


class Exporter:
    """Each write_ method returns the KL divergence of its export, loaded back, from the trained model."""

    def __init__(self, job: Export, send: Callable[..., None]) -> None:
        self.job = job
        self.send = send
        self.out = Path(job.out)
        self.folder = download.fetch(
            job.model, lambda done, total: send(download={"done": done, "total": total}), revision=job.revision
        )
        hub_constants.HF_HUB_OFFLINE = True  # online, bitsandbytes, which PEFT imports, would fetch a kernel and run it
        self.is_full_model = full_weights.is_model(Path(job.adapter))
        self.config = read_config(job.model, self.folder, job.trust_remote_code)
        self.chat = open_chat(self.folder, job.trust_remote_code)
        if not self.chat.takes_system_prompt:
            self.chat.tokenizer.chat_template = FOLD_SYSTEM_PROMPT + self.chat.tokenizer.get_chat_template()
        if not self.chat.tool_format and job.probes[0].tools:
            self.chat.tokenizer.chat_template = with_tools(self.chat.tokenizer.get_chat_template())
        # A merge in bf16 would round most of a young adapter's change away.
        self.hardware = hardware.choose("cpu", "auto" if job.format == "adapter" else "fp32")

    def run(self) -> dict[str, Any]:
        if self.job.format == "gguf":
            gguf_file.check_writable(self.config, self.chat)
        self.check_memory()

        self.send(status="Asking the trained model the probe prompts")
        if self.is_full_model:
            self.model = self.load(Path(self.job.adapter))
        else:
            self.model = self.with_adapter(self.load(self.folder), self.job.adapter)
        prompts = [self.chat.render(probe) for probe in self.job.probes]
        self.probe = Probe(self.model, prompts, self.chat.stop_ids)
        change = self.distance_of_base()

        self.send(status="Writing the export, and loading it back")
        writers = {"adapter": self.write_adapter, "merged": self.write_merged, "gguf": self.write_gguf}
        distance = writers[self.job.format]()
        return {
            "distance": distance,
            "change": change,
            "stops": self.chat.tokenizer.convert_ids_to_tokens(sorted(self.chat.stop_ids)),
            "replies": [self.chat.decode(ids[0, -length:].tolist()) for ids, length in self.probe.rows],
            "tool_format": self.chat.tool_format,
            "multimodal": is_multimodal(self.config),
            "texts": [self.text(conversation) for conversation in self.job.render],
        }

    def distance_of_base(self) -> float:
        """Returns how far training has moved the model."""
        if self.is_full_model:
            return self.probe.distance(self.load(self.folder))
        with self.model.disable_adapter():
            return self.probe.distance(self.model)

    def merged_model(self) -> Any:
        return self.model if self.is_full_model else self.model.merge_and_unload()

    def save_adapter(self) -> None:
        config = self.model.peft_config["default"]
        base = Path(self.job.model)
        # With "./" a folder's name is never looked up on the Hub, where it may be somebody else's model.
        config.base_model_name_or_path = f"./{base.name}" if base.is_dir() else self.job.model
        config.revision = self.job.revision or None
        self.model.save_pretrained(self.out, save_embedding_layers=False)
        self.chat.tokenizer.save_pretrained(self.out)
        drop_paths(self.out)

    def write_adapter(self) -> float:
        self.save_adapter()
        loaded_back = self.with_adapter(self.model.unload(), str(self.out))
        return self.checked_distance(loaded_back, "adapter")

    def write_merged(self) -> float:
        self.model = self.merged_model()
        # The base's own settings, such as a penalty on repeats, are not those of training.
        self.model.generation_config = GenerationConfig(
            eos_token_id=sorted(self.chat.stop_ids), pad_token_id=self.chat.tokenizer.pad_token_id
        )
        self.model.save_pretrained(self.out)
        self.chat.tokenizer.save_pretrained(self.out)
        for settings in self.folder.glob("*processor_config.json"):  # servers need them for a multimodal model
            shutil.copyfile(settings, self.out / settings.name)
        drop_paths(self.out)
        del self.model  # to make room for the one that is loaded back
        saved = open_chat(self.out, self.job.trust_remote_code)
        same_prompts = all(saved.render(probe) == self.chat.render(probe) for probe in self.job.probes)
        if saved.stop_ids != self.chat.stop_ids or not same_prompts:
            raise Refusal("the saved tokenizer gives other prompts or stop tokens than the model's own", status=500)
        return self.checked_distance(self.load(self.out), "merged")

    def write_gguf(self) -> float:
        model = self.merged_model()
        path = self.out / "model.gguf"
        kind = self.job.gguf_type
        fp32_tensors = gguf_file.needing_fp32(self.probe.peak_inputs(model))
        # Coarser types could hide a lost adapter in their rounding, so each is made from an f16 file that has passed.
        gguf_file.write(model, self.chat, path, "f16", fp32_tensors)
        gguf_file.read_into(model, path)
        distance = self.checked_distance(model, "f16")
        if kind == "f16":
            return distance
        if kind == "q8_0":
            gguf_file.write(model, self.chat, path, kind, fp32_tensors)
        else:
            f16 = path.rename(self.out / "f16.gguf")
            flags = [word for name in fp32_tensors for word in ("--tensor-type", f"{name}=f32")]
            subprocess.run([self.job.quantizer, *flags, f16, path, kind], stdin=subprocess.DEVNULL, check=True)
            f16.unlink()
        gguf_file.read_into(model, path)
        return self.checked_distance(model, kind)

    def checked_distance(self, model: Any, kind: str) -> float:
        distance = self.probe.distance(model)
        if not distance <= TOLERANCES[kind]:  # written so that NaN fails too
            raise Refusal(
                f"loaded back, the {kind} export differs from the trained model by {distance:.2g} nats a token, "
                f"where rounding explains {TOLERANCES[kind]:g}; try a finer --gguf-type, or another --format",
                status=500,
            )
        return distance

    def check_memory(self) -> None:
        itemsize = self.hardware.dtype.itemsize
        if self.job.format == "gguf":
            itemsize += 2  # the f16 file is built in memory
        needed = Shape.of(self.config, self.job.trust_remote_code).weight_bytes(itemsize, "none") + MIN_SPARE_BYTES
        free = self.hardware.free_bytes()
        if needed > free:
            raise Refusal(
                f"this export needs {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free; "
                f"export on a larger machine, or use the PEFT folder {self.job.adapter} as it is"
            )

    def load(self, folder: Path) -> Any:
        return load_model(folder, self.job.trust_remote_code, dtype=self.hardware.dtype)

    def with_adapter(self, base: Any, folder: str) -> Any:
        return lora_files.with_adapter(base, Path(folder)).eval()

    def text(self, conversation: Conversation) -> str:
        try:
            return self.chat.text(conversation, conversation.messages)
        except Refusal:  # Llama 3's template takes one call at a time
            return ""
