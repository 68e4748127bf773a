import functools
import os

import pytest
import tiny
from huggingface_hub import constants as hub_constants

from rltool_worker.model.base import Base
from rltool_worker.model.hardware import Hardware
from rltool_worker.model.round_trip import open_chat

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(autouse=True)
def restore_hub_access(monkeypatch):
    """A job that has its model takes its process offline, which would stop a later test's first download."""
    monkeypatch.setattr(hub_constants, "HF_HUB_OFFLINE", hub_constants.HF_HUB_OFFLINE)


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    @functools.cache
    def build(family="llama", precision="fp32", quant="none"):
        folder = tiny.save(tmp_path_factory.mktemp(family), family)
        return Base.open(family, folder, Hardware("cpu", precision), quant)

    return build


@pytest.fixture(scope="session")
def chat_for(tmp_path_factory):
    """Opens one of the real chat templates."""

    @functools.cache
    def build(name, special=()):
        tokenizer = tiny.tokenizer_for(name)
        tokenizer.add_tokens(list(special), special_tokens=True)
        folder = tmp_path_factory.mktemp(name)
        tokenizer.save_pretrained(folder)
        return open_chat(folder)

    return build
