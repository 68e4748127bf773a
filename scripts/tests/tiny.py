"""Tiny random models of each architecture, with a byte-level tokenizer. Run as: tiny.py FOLDER FAMILY."""

import sys
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

CHATML = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)

FAMILIES = {
    "llama": {},
    "qwen2": {},
    "qwen3": {"head_dim": 8},
    "granite": {"logits_scaling": 4.0, "attention_multiplier": 0.1, "embedding_multiplier": 3.0},
    "granitemoehybrid": {
        "layer_types": ["attention", "attention"],
        "num_local_experts": 0,
        "shared_intermediate_size": 96,
        "position_embedding_type": "rope",
        "logits_scaling": 4.0,
        "attention_multiplier": 0.1,
        "mamba_n_heads": 4,
    },
    "mistral": {"sliding_window": 16},  # takes the plain path
}


def tokenizer(template=CHATML):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(
        models.BPE({token: i for i, token in enumerate([*alphabet, "th", "the"])}, [("t", "h"), ("th", "e")])
    )
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    fast = PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<|end|>", pad_token="<|end|>", extra_special_tokens=["<|start|>"]
    )
    fast.chat_template = template
    return fast


def save(folder, family="llama", stops_soon=False):
    words = tokenizer()
    config = AutoConfig.for_model(
        family,
        vocab_size=len(words) + 4,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=1024,
        initializer_range=0.1,
        tie_word_embeddings=False,
        bos_token_id=None,
        pad_token_id=None,
        eos_token_id=words.eos_token_id,
        **FAMILIES[family],
    )
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config)
    if stops_soon:
        favour(model, [words.eos_token_id, *words.convert_tokens_to_ids(list("357x"))])
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    return Path(folder)


@torch.no_grad()
def favour(model, tokens):
    """Makes a few tokens likely everywhere, so that a random model sometimes stops, and is sometimes right."""
    model.model.embed_tokens.weight[:, 0] = 8
    model.lm_head.weight[:, 0] = 0
    model.lm_head.weight[tokens, 0] = 1.5 * getattr(model.config, "logits_scaling", 1)


if __name__ == "__main__":
    save(*sys.argv[1:], stops_soon=True)
