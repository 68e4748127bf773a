"""Times rltool's sampler against the batched generate that TRL calls, on a small random model of each family.

Run from the scripts folder as: PYTHONPATH=. python tests/bench_families.py [FAMILY...]
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import tiny
import torch
from peft import LoraConfig, get_peft_model
from transformers.utils import logging

from rltool_worker.learn.targets import peft_targets
from rltool_worker.model import hardware
from rltool_worker.model.base import Base
from rltool_worker.protocol import Sampling
from rltool_worker.sample.sampler import Sampler

SIZES = {"hidden_size": 256, "intermediate_size": 768, "vocab_size": 8192, "max_position_embeddings": 1024}
# Every reply has this length. That suits generate, which goes on computing the rows that have ended.
REPLY_TOKENS = 48
PROBLEMS = [random.Random(i).choices(range(256), k=60 + 8 * i) for i in range(8)]
PROMPTS = [prompt for prompt in PROBLEMS for _ in range(4)]


def by_rltool(sampler):
    sampler.decoder.clear_cache()
    sampler.waiting += [sampler.request(prompt, Sampling(model="v1", max_tokens=REPLY_TOKENS)) for prompt in PROMPTS]
    while sampler.busy:
        sampler.step()


def by_generate(model):
    width = max(map(len, PROMPTS))
    ids = torch.tensor([[0] * (width - len(prompt)) + prompt for prompt in PROMPTS], device=model.device)
    mask = torch.tensor([[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in PROMPTS], device=model.device)
    settings = {"max_new_tokens": REPLY_TOKENS, "do_sample": True, "top_k": 0, "eos_token_id": None, "pad_token_id": 0}
    model.generate(input_ids=ids, attention_mask=mask, **settings)


def seconds(work, subject):
    start = time.perf_counter()
    work(subject)
    return time.perf_counter() - start


def compare(family, folder, machine):
    # Phi's long rope begins after the longest reply, as it does for the real model.
    limit = {"original_max_position_embeddings": 512} if family == "phi3-longrope" else {}
    if limit:
        limit["rope_parameters"] = tiny.LONG_ROPE | {"short_factor": [1.0] * 32, "long_factor": [4.0] * 32}
    config = tiny.configure(family, tiny.tokenizer(), **SIZES, **limit)
    tiny.users_class(config).from_config(config).save_pretrained(folder / "base")
    stock = tiny.users_class(config).from_pretrained(folder / "base", dtype=machine.dtype).to(machine.device)
    model = get_peft_model(stock, LoraConfig(r=16, **peft_targets(stock, ""))).eval()
    model.save_pretrained(folder / "adapter")
    sampler = Sampler(Base.open(family, folder / "base", machine), set())
    sampler.load_adapter("v1", folder / "adapter")
    # They take turns, and the faster of two rounds counts.
    rounds = [(seconds(by_rltool, sampler), seconds(by_generate, model)) for _ in range(2)]
    return [min(times) for times in zip(*rounds, strict=True)]


if __name__ == "__main__":
    logging.disable_progress_bar()
    machine = hardware.choose("auto", "auto")
    print(f"{machine.device}, {machine.precision}\n{'family':24} rltool generate speed-up")
    for family in sys.argv[1:] or tiny.ALL:
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = compare(family, Path(folder), machine)
        print(f"{family:24} {ours:5.2f}s {theirs:7.2f}s {theirs / ours:8.1f}")
