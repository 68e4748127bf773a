"""The choice of a device beside an NVIDIA card, with a scripted nvidia-smi and PCI bus."""

import re
import sys

import pytest
import torch

from rltool_worker.model import hardware, nvidia
from rltool_worker.protocol import Refusal

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or torch.cuda.is_available(), reason="needs Linux, and a PyTorch that has no GPU"
)

WORKS = "echo 'NVIDIA L4, 535.183.01'"
NO_DRIVER = "echo 'it could not communicate with the NVIDIA driver'; exit 9"
MISMATCH = "echo 'Driver/library version mismatch'; exit 18"
CARD, BRIDGE, OTHER_CARD = ("0x10de", "0x030200"), ("0x10de", "0x060400"), ("0x8086", "0x030000")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def build(smi, pci_device):
        device = tmp_path / "bus" / "0000:01:00.0"
        device.mkdir(parents=True)
        for name, value in zip(["vendor", "class"], pci_device, strict=True):
            (device / name).write_text(value + "\n")
        if smi:
            (tmp_path / "nvidia-smi").write_text("#!/bin/sh\n" + smi)
            (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setattr(nvidia, "PCI_DEVICES", device.parent)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    return build


@pytest.mark.parametrize(
    ("smi", "pci_device", "cause"),
    [
        (WORKS, OTHER_CARD, "NVIDIA L4, 535.183.01"),  # as under WSL, whose bus does not list the card
        (MISMATCH, OTHER_CARD, "version mismatch"),
        (NO_DRIVER, CARD, "could not communicate"),
        (None, CARD, "nvidia-smi is missing"),
    ],
)
def test_a_card_that_cannot_be_used_is_refused_with_the_cause(machine, smi, pci_device, cause):
    machine(smi, pci_device)
    for device in ["auto", "cuda"]:
        with pytest.raises(Refusal, match=f"(?s){re.escape(cause)}.*--device cpu"):
            hardware.choose(device, "fp32")
    assert hardware.choose("cpu", "fp32").device == "cpu"


@pytest.mark.parametrize(("smi", "pci_device"), [(None, OTHER_CARD), (None, BRIDGE), (NO_DRIVER, OTHER_CARD)])
def test_a_machine_without_a_card_takes_the_cpu(machine, smi, pci_device):
    machine(smi, pci_device)
    assert hardware.choose("auto", "fp32").device == "cpu"


@pytest.mark.parametrize("visible", ["", "-1"])
def test_hiding_the_cards_chooses_the_cpu(machine, monkeypatch, visible):
    machine(WORKS, CARD)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert hardware.choose("auto", "fp32").device == "cpu"


def test_a_card_that_is_available_but_runs_no_kernel_is_refused(machine, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider")

    machine(WORKS, CARD)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(Refusal, match="no kernel image is available\nMend"):
        hardware.choose("auto", "fp32")
