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

from transformers import AutoModelForCausalLM

from rltool_worker.export import gguf_file
from rltool_worker.model import download
from rltool_worker.model.round_trip import open_chat

MAX_TOKENS = 32  # most replies are longer, so both batches stay full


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
            if not any("listening on" in line for line in server.stderr):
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
    run = work / "run"
    model = work / "model.gguf"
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
    folder = download.fetch(info["options"]["model"], lambda *_: None)
    kind = {"fp32": "f32", "bf16": "bf16"}[info["precision"]]
    gguf_file.write(AutoModelForCausalLM.from_pretrained(folder), open_chat(folder), model, kind)
    ours = sum(step["tokens"] for step in timed) / sum(step["sample_seconds"] for step in timed)
    theirs = max(llama_tokens_a_second(model, steps, ["--flash-attn", fused]) for fused in ("on", "off"))
    print(
        json.dumps({"speedup": ours / theirs, "precision": info["precision"], "rltool": ours, "llama-server": theirs})
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
