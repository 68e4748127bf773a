"""Samples a training step's 32 replies in rltool, and the same prompts in llama-server, at the same precision."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

import gguf
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from transformers import AutoTokenizer

MAX_TOKENS = 32  # most replies are longer, so both batches stay full
TENSORS = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "model.layers": "blk",
    "post_attention_layernorm": "ffn_norm",
    "input_layernorm": "attn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{side}_proj": f"attn_{side}" for side in "qkv"},
    "shared_mlp.output_linear": "ffn_down",
}


def write_granite(folder: Path, path: Path, precision: str) -> None:
    """conda-forge ships llama.cpp without its converter."""
    config, out = json.loads((folder / "config.json").read_text()), gguf.GGUFWriter(path, "granite")
    for add, key in [
        (out.add_context_length, "max_position_embeddings"),
        (out.add_embedding_length, "hidden_size"),
        (out.add_block_count, "num_hidden_layers"),
        (out.add_feed_forward_length, "shared_intermediate_size"),
        (out.add_head_count, "num_attention_heads"),
        (out.add_head_count_kv, "num_key_value_heads"),
        (out.add_layer_norm_rms_eps, "rms_norm_eps"),
        (out.add_rope_freq_base, "rope_theta"),
        (out.add_attention_scale, "attention_multiplier"),
        (out.add_embedding_scale, "embedding_multiplier"),
        (out.add_residual_scale, "residual_multiplier"),
        (out.add_logit_scale, "logits_scaling"),
    ]:
        add(config[key])
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("dbrx")
    out.add_token_list(AutoTokenizer.from_pretrained(folder).convert_ids_to_tokens(list(range(config["vocab_size"]))))
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)

    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, weight in load_file(folder / "model.safetensors").items():
        for theirs, ours in TENSORS.items():
            name = name.replace(theirs, ours)
        if "attn_q" in name or "attn_k" in name:  # llama.cpp rotates neighbours, and Hugging Face halves
            weight = weight.unflatten(0, (-1, 2, head_size // 2)).transpose(1, 2).flatten(0, 2)
        names = dict.fromkeys(name.replace("shared_mlp.input_linear", half) for half in ("ffn_gate", "ffn_up"))
        for own, part in zip(names, weight.chunk(len(names)), strict=True):
            if part.dim() == 1 or precision == "fp32":
                out.add_tensor(own, part.float().numpy())
            else:
                out.add_tensor(own, part.view(torch.uint8).numpy(), raw_dtype=gguf.GGMLQuantizationType.BF16)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def llama_tokens_a_second(model: Path, steps: list[list[list[int]]], flags: list[str]) -> float:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def complete(prompt: list[int]) -> Any:
        settings = {"n_predict": MAX_TOKENS, "temperature": 1, "samplers": ["temperature"]}
        body = json.dumps({"prompt": prompt, **settings}).encode()
        return json.load(urlopen(Request(f"http://127.0.0.1:{port}/completion", body)))

    sizes = ["--port", str(port), "--parallel", "32", "--ctx-size", str(32 * 512), "--threads", str(os.cpu_count())]
    server = subprocess.Popen(["llama-server", "--model", model, *sizes, *flags], stderr=subprocess.PIPE, text=True)
    assert server.stderr
    with ThreadPoolExecutor(33) as pool:
        try:
            if not any("server is listening" in line for line in server.stderr):
                sys.exit("llama-server did not start")
            pool.submit(server.stderr.read)
            complete(steps[0][0])  # warms up
            start = time.perf_counter()
            replies = [reply for prompts in steps[1:] for reply in pool.map(complete, prompts)]
            seconds = time.perf_counter() - start
        finally:
            server.kill()
    print("llama-server wrote:", ascii(replies[0]["content"][:200]), file=sys.stderr)
    return float(sum(reply["tokens_predicted"] for reply in replies) / seconds)


def main(work: Path) -> None:
    run, model = work / "run", work / "model.gguf"
    # Replies this short earn nothing, which would stop the run.
    (work / "pay.py").write_text("def pay(completions, **_): return [1.0] * len(completions)")
    train = ["train", "--data", "gsm8k", "--no-eval", "--steps", "2", "--max-tokens", str(MAX_TOKENS), "--out", run]
    train += ["--reward", f"py:{work / 'pay.py'}:pay"]
    subprocess.run([work / "rltool", *map(str, train)], stdout=sys.stderr, check=True)
    info = json.loads((run / "run.json").read_text())
    timed = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()][1:]
    steps = [
        [json.loads(line)["turns"][0]["prompt_ids"] for line in path.read_text().splitlines()]
        for path in sorted(run.glob("episodes/step-*"))
    ]
    write_granite(
        Path(snapshot_download(info["options"]["model"], allow_patterns="config.json")), model, info["precision"]
    )
    ours = sum(step["tokens"] for step in timed) / sum(step["sample_seconds"] for step in timed)
    theirs = max(llama_tokens_a_second(model, steps, ["--flash-attn", fused]) for fused in ("on", "off"))
    print(
        json.dumps({"speedup": ours / theirs, "precision": info["precision"], "rltool": ours, "llama-server": theirs})
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
