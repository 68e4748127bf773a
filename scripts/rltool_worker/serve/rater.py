"""Rates conversations by a reward model. Run as: rater SETTINGS. Each line of input is a list of conversations."""

import json
import sys
from typing import Any

import torch
from huggingface_hub import constants as hub_constants
from transformers import AutoTokenizer

from ..model import classifier, download, hardware
from ..model.architecture import read_config
from ..model.round_trip import open_chat
from ..parent import Parent
from ..protocol import Conversation, Refusal, RewardModel
from ..startup import hide_package


class Rater:
    def __init__(self, settings: RewardModel) -> None:
        trusted = settings.trust_remote_code
        folder = download.fetch(settings.model, lambda _done, _total: None, revision=settings.revision)
        hub_constants.HF_HUB_OFFLINE = True
        config = read_config(settings.model, folder, trusted).get_text_config()
        chosen = hardware.choose(settings.device, settings.precision)
        dtype = torch.bfloat16 if chosen.precision == "bf16" else torch.float32  # fp16 may overflow
        self.model = classifier.load(folder, settings.adapter, trusted, dtype=dtype, device_map={"": chosen.device})
        self.tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=trusted)
        self.chat = open_chat(folder, trusted) if self.tokenizer.chat_template else None
        self.context = getattr(config, "max_position_embeddings", sys.maxsize)

    @torch.inference_mode()
    def rate(self, conversation: Conversation) -> float:
        """Each conversation goes alone, so that its rating never depends on the others."""
        return classifier.rating_of(self.model, self.inputs(conversation))

    def inputs(self, conversation: Conversation) -> Any:
        if self.chat:
            ids = self.chat.encode(self.chat.text(conversation, conversation.messages, ended=True))
            return {"input_ids": torch.tensor([ids[-self.context :]])}
        # An encoder, such as BERT, reads the question and the reply as a pair of texts.
        question = [message for message in conversation.messages if message["role"] == "user"][-1]
        return self.tokenizer(
            question["content"],
            conversation.messages[-1]["content"],
            truncation=True,
            max_length=min(self.context, self.tokenizer.model_max_length),
            split_special_tokens=True,
            return_tensors="pt",
        )


def main() -> None:
    parent = Parent()
    settings = RewardModel.model_validate_json(sys.argv[1])
    hide_package("bitsandbytes")  # PEFT would spend seconds importing it
    try:
        rater = Rater(settings)
    except Refusal as refusal:
        parent.send(ready=False)
        for _ in sys.stdin:
            parent.send(refusal=f"cannot use {settings.model}: {refusal}")
        return
    parent.send(ready=True)
    for line in sys.stdin:
        try:
            parent.send(ratings=[rater.rate(Conversation.model_validate(item)) for item in json.loads(line)])
        except Refusal as refusal:
            parent.send(refusal=str(refusal))


if __name__ == "__main__":
    main()
