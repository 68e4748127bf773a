"""Runs one export. The job is a line of standard input."""

import sys
from pathlib import Path
from threading import Thread

import torch
from safetensors import SafetensorError

from ..model import lora_files
from ..parent import Parent, exit_with_parent
from ..protocol import Export, Refusal
from ..startup import hide_package
from .exporter import Exporter
from .reward_model import RewardModelExporter


def main() -> None:
    parent = Parent()
    job = Export.model_validate_json(sys.stdin.readline())
    Thread(target=exit_with_parent, daemon=True).start()
    hide_package("bitsandbytes")  # PEFT would spend seconds importing it
    torch.set_grad_enabled(False)
    try:
        exporter = RewardModelExporter if lora_files.is_reward_model(Path(job.adapter)) else Exporter
        parent.send(result=exporter(job, parent.send).run())
    except Refusal as refusal:
        if refusal.status >= 500:
            parent.send(failure=str(refusal))
        else:
            parent.send(refusal=str(refusal))
    except (OSError, SafetensorError) as error:
        parent.send(failure=f"{error}; if the disk is full, free some space or give another --out")


if __name__ == "__main__":
    main()
