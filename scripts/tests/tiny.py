"""Tiny random models of each architecture, with a byte-level tokenizer. Run as: tiny.py FOLDER FAMILY [TEMPLATE]."""

import copy
import re
import sys
from importlib.resources import files
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, PreTrainedTokenizerFast

CHATML = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)

# The real chat templates that TRL ships.
TEMPLATES = {
    file.name.removesuffix(".jinja"): file.read_text(encoding="utf-8")
    for file in (files("trl") / "chat_templates").iterdir()
    if file.name.endswith(".jinja") and "_training" not in file.name
}
CONTROL_TOKEN = re.compile(r'<[|｜][\w▁"]+[|｜]?>|<\w+\|>|<(?:start|end)_of_\w+>|</assistant>|\[/?[A-Z_]{4,}\]')  # noqa: RUF001

WINDOWS = {"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"], "head_dim": 16}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
DELTA_NET = {
    "layer_types": ["linear_attention", "full_attention"],
    "head_dim": 32,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
MAMBA = {"mamba_n_heads": 4, "mamba_d_state": 16, "mamba_chunk_size": 16}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [4.0] * 8, "rope_theta": 1e4}
VISION = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
GEMMA4 = WINDOWS | {"global_head_dim": 32, "hidden_size_per_layer_input": 8, "vocab_size_per_layer_input": 8192}
QWEN_VISION = {"hidden_size": 32, "intermediate_size": 32, "depth": 1, "num_heads": 2, "out_hidden_size": 64}
QWEN_ROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1], "partial_rotary_factor": 0.25}

# Settings beside the common ones. A name is a model type, which a variant's name may follow after a hyphen.
FAST = {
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
    "gemma2": WINDOWS | {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 2.0, "query_pre_attn_scalar": 8},
    "mistral": {"sliding_window": 16},
    "gemma": {"head_dim": 16},
    "gemma3_text": WINDOWS,
    "gemma3": WINDOWS | {"vision_config": VISION | {"image_size": 28, "patch_size": 14}},
    "phi3": {"sliding_window": 40},
    "smollm3": {"no_rope_layer_interval": 2},
    "ministral": WINDOWS,
    "ministral3": {"head_dim": 16},
    "mistral3": {"head_dim": 16, "vision_config": VISION | {"head_dim": 16}},
}
PADDED = {
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "phi3-longrope": {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 80},
    "qwen2_moe": EXPERTS | {"shared_expert_intermediate_size": 32},
    "qwen3_moe": EXPERTS | {"mlp_only_layers": [0]},
    "qwen3_next": EXPERTS | DELTA_NET | {"shared_expert_intermediate_size": 32},
    "qwen3_5": DELTA_NET | {"rope_parameters": QWEN_ROPE, "vision_config": QWEN_VISION},
    "gemma4_text": GEMMA4
    | {"enable_moe_block": True, "num_experts": 4, "top_k_experts": 2, "moe_intermediate_size": 32},
    "gemma4": GEMMA4 | {"pad_token_id": 0, "vision_config": VISION | {"num_key_value_heads": 2, "head_dim": 16}},
    "gpt_oss": WINDOWS | {"num_local_experts": 4, "num_experts_per_tok": 2},
    "granitemoehybrid-mamba": MAMBA | {"layer_types": ["mamba", "attention"], "num_local_experts": 4},
}
ALL = FAST | PADDED
# Those that the slower tests take. They differ in all that the fast path reads, and the last takes the other path.
FAMILIES = ["llama", "qwen2", "qwen3", "granite", "granitemoehybrid", "gemma2", "mistral", "lfm2"]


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


def tokenizer_for(name):
    """Has a real template, with its control tokens as tokens. Only </s> is declared to end a turn."""
    words = tokenizer(TEMPLATES[name])
    words.add_special_tokens({"bos_token": "<s>", "eos_token": "</s>", "pad_token": "</s>"})
    words.add_tokens(sorted(set(CONTROL_TOKEN.findall(TEMPLATES[name]))), special_tokens=True)
    return words


def configure(family, words, **sizes):
    settings = {
        "vocab_size": len(words) + 4,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "initializer_range": 0.1,
        "tie_word_embeddings": False,
        "bos_token_id": None,
        "pad_token_id": None,
        "eos_token_id": words.eos_token_id,
        **copy.deepcopy(ALL[family]),
        **sizes,
    }
    model_type = family.partition("-")[0]
    vision = settings.pop("vision_config", None)
    if vision:
        return AutoConfig.for_model(model_type, text_config=settings, vision_config=vision, tie_word_embeddings=False)
    return AutoConfig.for_model(model_type, **settings)


def users_class(config):
    return AutoModelForImageTextToText if hasattr(config, "vision_config") else AutoModelForCausalLM


def stock(folder):
    """Loads a model as its card tells users to. Only eager attention has Gemma 2's cap."""
    return users_class(AutoConfig.from_pretrained(folder)).from_pretrained(folder, attn_implementation="eager")


def save(folder, family="llama", template=None, stops_soon=False):
    words = tokenizer_for(template) if template else tokenizer()
    config = configure(family, words, max_position_embeddings=4096 if template else 1024)
    torch.manual_seed(0)
    model = users_class(config).from_config(config)
    if stops_soon:
        favour(model, [words.eos_token_id, *words.convert_tokens_to_ids(list("357x"))])
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    return Path(folder)


@torch.no_grad()
def favour(model, tokens):
    """Makes a few tokens likely everywhere, so that a random model sometimes stops, and is sometimes right."""
    model.get_input_embeddings().weight[:, 0] = 8
    model.lm_head.weight[:, 0] = 0
    model.lm_head.weight[tokens, 0] = 1.5 * getattr(model.config, "logits_scaling", 1)


if __name__ == "__main__":
    save(*sys.argv[1:], stops_soon=len(sys.argv) == 3)
