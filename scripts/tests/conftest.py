import functools
import os

import pytest
import tiny
from huggingface_hub import constants as hub_constants

from rltool_worker.model.base import Base
from rltool_worker.model.hardware import Hardware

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
