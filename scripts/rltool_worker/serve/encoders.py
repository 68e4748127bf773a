"""Embeds texts, or scores them against a query. Run as: encoders embed|rerank MODEL."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from ..model.download import fetch
from ..parent import Parent
from ..protocol import Refusal

MAX_TOKENS = 512
POOLING = "1_Pooling/config.json"  # where sentence-transformers says how a model's tokens become one vector


class Encoder:
    def __init__(self, task: str, name: str) -> None:
        folder = fetch(name, lambda _done, _total: None)
        self.reranks = task == "rerank"
        model_class = AutoModelForSequenceClassification if self.reranks else AutoModel
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self.model = model_class.from_pretrained(
                folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise Refusal(f"cannot load {name}: {str(error).splitlines()[0]}") from error
        self.first_token_only = pools_first_token(folder)

    @torch.inference_mode()
    def answer(self, query: str, texts: list[str]) -> dict[str, Any]:
        # A reranker reads the query and a text as one pair.
        inputs = ([query] * len(texts), texts) if self.reranks else (texts,)
        limit = min(MAX_TOKENS, self.tokenizer.model_max_length)
        batch = self.tokenizer(*inputs, padding=True, truncation=True, max_length=limit, return_tensors="pt")
        output = self.model(**batch)
        if self.reranks:
            return {"scores": output.logits[:, 0].tolist()}
        if self.first_token_only:
            return {"vectors": output.last_hidden_state[:, 0].tolist()}
        mask = batch["attention_mask"][..., None]
        means = (output.last_hidden_state * mask).sum(1) / mask.sum(1)
        return {"vectors": means.tolist()}


def pools_first_token(folder: Path) -> bool:
    if not (folder / POOLING).exists():
        return False
    pooling = json.loads((folder / POOLING).read_text())
    if pooling.get("pooling_mode_lasttoken") or pooling.get("pooling_mode_max_tokens"):
        raise Refusal("the worker pools by the mean or the first token; serve this model, and give --embed-server")
    return bool(pooling.get("pooling_mode_cls_token"))


def main() -> None:
    parent = Parent()
    try:
        encoder = Encoder(*sys.argv[1:])
    except Refusal as refusal:
        parent.send(ready=False)
        for _ in sys.stdin:
            parent.send(refusal=str(refusal))
        return
    parent.send(ready=True)
    for line in sys.stdin:
        parent.send(**encoder.answer(**json.loads(line)))


if __name__ == "__main__":
    main()
