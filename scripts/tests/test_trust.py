import json
import os

import pytest
import tiny
import torch
from safetensors.torch import load_file

from rltool_worker.model.base import Base
from rltool_worker.model.hardware import Hardware
from rltool_worker.protocol import Refusal

CPU = Hardware("cpu", "fp32")
OWN_CODE = """
import os
from transformers import LlamaConfig, LlamaForCausalLM
os.environ["OWN_CODE_RAN"] = "yes"
class Config(LlamaConfig):
    model_type = "own"
class Model(LlamaForCausalLM):
    config_class = Config
"""


def test_a_models_own_code_runs_only_when_trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("OWN_CODE_RAN", "no")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder = tiny.save(tmp_path / "own")
    (folder / "own.py").write_text(OWN_CODE)
    config = json.loads((folder / "config.json").read_text())
    config.update(model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"})
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(Refusal, match="--trust-remote-code"):
        Base.open("own", folder, CPU)
    assert os.environ["OWN_CODE_RAN"] == "no"
    assert type(Base.open("own", folder, CPU, trusted=True).load()).__name__ == "Model"
    assert os.environ["OWN_CODE_RAN"] == "yes"


def test_pickled_weights_are_not_loaded(tmp_path):
    folder = tiny.save(tmp_path)
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(Refusal, match=r"no weights in \.safetensors"):
        Base.open("pickled", folder, CPU).load()
