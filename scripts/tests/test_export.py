import json
import shutil
import socket
import subprocess
from contextlib import contextmanager
from urllib.request import Request, urlopen

import pytest
import tiny
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from rltool_worker.export import gguf_file
from rltool_worker.export.exporter import Exporter
from rltool_worker.model import download
from rltool_worker.model.round_trip import open_chat
from rltool_worker.protocol import Conversation, Export, Refusal

needs_llama = pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama.cpp on the PATH")


def export(tmp_path, family="llama", gain=1, **options):
    base = tiny.save(tmp_path / "base", family)
    weights = load_file(base / "model.safetensors")
    norm = "model.layers.1.post_attention_layernorm.weight"
    save_file({name: w * (gain if name == norm else 1) for name, w in weights.items()}, base / "model.safetensors")
    lora = LoraConfig(r=2, lora_alpha=1, target_modules="all-linear", init_lora_weights=False, task_type="CAUSAL_LM")
    get_peft_model(AutoModelForCausalLM.from_pretrained(base), lora).save_pretrained(tmp_path / "adapter")
    (tmp_path / "out").mkdir()
    job = {
        **{"model": str(base), "adapter": str(tmp_path / "adapter"), "out": str(tmp_path / "out")},
        **{"format": "gguf", "gguf_type": "f16", "quantizer": "llama-quantize", "trust_remote_code": False},
        **{"probes": [{"messages": [{"role": "user", "content": "Hello"}]}], "render": [], "revision": ""},
    }
    return Exporter(Export(**job | options), lambda **_: None).run()


@contextmanager
def llama_server(model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "--model", model, "--port", str(port), "--ctx-size", "512", "--no-warmup"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, errors="replace") as server:
        try:
            assert any("server is listening" in line for line in server.stderr)
            yield lambda route, **body: json.load(
                urlopen(Request(f"http://127.0.0.1:{port}/{route}", json.dumps(body).encode()))
            )
        finally:
            server.kill()


@needs_llama
@pytest.mark.parametrize("family", ["llama", "llama3", "qwen2", "qwen3", "granite", "granitemoehybrid", "loud"])
def test_llama_server_gives_the_trained_models_logprobs(tmp_path, monkeypatch, family):
    if family == "llama3":
        scaling = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "rope_theta": 1e4}
        rope = {"rope_type": "llama3", "original_max_position_embeddings": 64, **scaling}
        monkeypatch.setitem(tiny.ALL, family := "llama", {"rope_parameters": rope})
    if family == "loud":  # its activations overflow f16
        export(tmp_path, gain=1000)
    else:
        export(tmp_path, family)
    trained = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tmp_path / "base"), tmp_path / "adapter")
    prompt = torch.randint(256, (1, 100))
    wanted = trained(prompt).logits[0, -1].log_softmax(-1).tolist()
    with llama_server(tmp_path / "out" / "model.gguf") as post:
        # The bias picks a token that is text, for which the server reports the unbiased distribution.
        reply = post("completion", prompt=prompt[0].tolist(), n_predict=1, n_probs=200, logit_bias=[[64, 100]])
    top = reply["completion_probabilities"][0]["top_logprobs"]
    assert [token["logprob"] for token in top] == pytest.approx([wanted[token["id"]] for token in top], abs=5e-3)


@needs_llama
@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-4.0-350m"])
def test_llama_server_splits_text_as_the_real_tokenizer_does(tmp_path, name):
    chat = open_chat(download.fetch(name, lambda *_: None, weights=False))
    model = AutoModelForCausalLM.from_pretrained(tiny.save(tmp_path))
    model.resize_token_embeddings(len(chat.tokenizer), mean_resizing=False)
    gguf_file.write(model, chat, tmp_path / "model.gguf", "f16")
    text = f"I'LL pay $1234567.89\n\n  for 世界, Grüße!<tool_call>\n{{}}{chat.tokenizer.eos_token}\n"
    with llama_server(tmp_path / "model.gguf") as post:
        assert post("tokenize", content=text, add_special=True)["tokens"] == chat.encode(text)


@pytest.mark.parametrize("kind", ["q8_0", pytest.param("q4_k_m", marks=needs_llama)])
def test_a_quantised_file_is_measured_too(tmp_path, kind):
    assert 1e-5 < export(tmp_path, gguf_type=kind)["distance"] < 0.1
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["model.gguf"]


@pytest.mark.parametrize("options", [{"format": "merged"}, {"gguf_type": "f16"}, {"gguf_type": "q8_0"}])
def test_a_merge_that_drops_the_adapter_fails(tmp_path, monkeypatch, options):
    monkeypatch.setattr(PeftModel, "merge_and_unload", lambda model: model.unload(), raising=False)
    with pytest.raises(Refusal, match="differs from the trained model"):
        export(tmp_path, **options)


def test_another_architecture_is_sent_to_llama_cpps_converter(tmp_path):
    with pytest.raises(Refusal, match="--format merged"):
        export(tmp_path, "mistral")


@pytest.mark.parametrize("kind", ["merged", pytest.param("gguf", marks=needs_llama)])
def test_a_template_without_tools_is_exported_with_the_prompt_of_training(tmp_path, kind):
    call = {"id": "1", "type": "function", "function": {"name": "add", "arguments": {"a": 1}}}
    result = {"role": "tool", "content": "2", "tool_call_id": "1"}
    asked = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go."}]
    probe = {
        "messages": asked + [{"role": "assistant", "content": "So:", "tool_calls": [call, call]}, result, result],
        "tools": [{"type": "function", "function": {"name": "add", "description": "Adds.", "parameters": {}}}] * 2,
    }
    export(tmp_path, format=kind, probes=[probe])
    conversation = Conversation(**probe)
    wanted = open_chat(tmp_path / "base").text(conversation, conversation.messages)
    if kind == "merged":
        assert open_chat(tmp_path / "out").apply_template(probe["messages"], probe["tools"]) == wanted
    else:
        with llama_server(tmp_path / "out" / "model.gguf") as post:
            assert post("apply-template", **probe)["prompt"] == wanted
