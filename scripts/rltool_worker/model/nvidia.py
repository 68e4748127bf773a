"""Finds out whether the machine has an NVIDIA card, without PyTorch, which sees only one that it can use."""

import os
import subprocess
import sys
from pathlib import Path

PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA_VENDOR = "0x10de"
DISPLAY_CLASS = "0x03"
# nvidia-smi's exit codes for no device, no loaded driver and no driver library. A cluster's login node gives these too.
NO_DRIVER_CODES = (6, 9, 12)
TIMEOUT_SECONDS = 30


def find_card() -> str:
    """Describes the card. It returns "" if there is none, or if the user has hidden them all."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ""
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(
            query, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        return "nvidia-smi does not answer"
    except OSError:
        if is_on_pci_bus():
            return "nvidia-smi is missing: install its driver, or give the container the card"
        return ""
    first_line = (answer.stdout + answer.stderr).strip().partition("\n")[0]
    if answer.returncode == 0:
        return first_line
    if answer.returncode in NO_DRIVER_CODES and sys.platform == "linux" and not is_on_pci_bus():
        return ""
    return f"nvidia-smi fails: {first_line or answer.returncode}"


def is_on_pci_bus() -> bool:
    """Linux lists a card whether or not it has a driver. NVIDIA also makes bridges and sound devices."""
    return any(
        read(device / "vendor") == NVIDIA_VENDOR and read(device / "class").startswith(DISPLAY_CLASS)
        for device in PCI_DEVICES.glob("*")
    )


def read(file: Path) -> str:
    try:
        return file.read_text().strip()
    except OSError:
        return ""
