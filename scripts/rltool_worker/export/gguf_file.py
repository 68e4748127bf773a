"""Writes a Hugging Face model as GGUF, and reads its weights back."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import gguf
import torch
from gguf import GGMLQuantizationType, LlamaFileType, TokenType
from torch import Tensor

from ..model.architecture import has_fast_path
from ..model.chat import Chat
from ..protocol import Refusal

FAMILIES = {"llama", "qwen2", "qwen3", "granite", "granitemoehybrid"}
ARCHITECTURES = {"granitemoehybrid": "granite"}  # without experts or Mamba layers, it is plain Granite
# The parts of a tensor's name in Hugging Face, and in GGUF.
NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{side}_proj": f"attn_{side}" for side in "qkv"},
    **{f"self_attn.{side}_norm": f"attn_{side}_norm" for side in "qk"},
    "shared_mlp.output_linear": "ffn_down",
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}
FUSED = "shared_mlp.input_linear"  # Granite 4's gate and up projections in one matrix, which GGUF keeps apart
# llama.cpp casts activations to their matrix's type. Granite 4's overflow f16, and the model then writes nothing.
# A matrix whose inputs pass this bound is therefore stored in fp32.
SAFE_IN_F16 = 2048
TYPES = {
    "f32": (GGMLQuantizationType.F32, LlamaFileType.ALL_F32),
    "bf16": (GGMLQuantizationType.BF16, LlamaFileType.MOSTLY_BF16),
    "f16": (GGMLQuantizationType.F16, LlamaFileType.MOSTLY_F16),
    "q8_0": (GGMLQuantizationType.Q8_0, LlamaFileType.MOSTLY_Q8_0),
}
WORD_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}%s| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp has each way of splitting text built in, under the name of a model that uses it.
PRE_TOKENIZERS: dict[tuple[str, ...], str] = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (WORD_PATTERN % "", "ByteLevel"): "qwen2",
    (WORD_PATTERN % "{1,3}", "ByteLevel"): "dbrx",
}


def check_writable(config: Any, chat: Chat) -> None:
    positions = {"default", "llama3"} if config.model_type == "llama" else {"default"}
    if (
        config.model_type not in FAMILIES
        or not has_fast_path(config)
        or "sliding_attention" in (getattr(config, "layer_types", None) or [])
        or getattr(config, "position_embedding_type", "rope") != "rope"
        or config.rope_parameters["rope_type"] not in positions
    ):
        raise unwritable("dense Llama, Qwen2, Qwen3 and Granite models with plain or Llama 3's rotary positions")
    pre_tokenizer_name(chat)


def unwritable(covered: str) -> Refusal:
    return Refusal(
        f"rltool writes GGUF only for {covered}; export --format merged, and give that to "
        "llama.cpp's convert_hf_to_gguf.py"
    )


def pre_tokenizer_name(chat: Chat) -> str:
    stored = json.loads(chat.tokenizer.backend_tokenizer.to_str())
    pre_tokenizer = stored["pre_tokenizer"] or {"type": ""}
    sequence = pre_tokenizer.get("pretokenizers", [pre_tokenizer])
    # A step is known by its regular expression, or else by its type.
    steps = tuple(step.get("pattern", {}).get("Regex", step["type"]) for step in sequence)
    if stored["model"]["type"] != "BPE" or steps not in PRE_TOKENIZERS:
        raise unwritable("the byte-level tokenizers of Llama 3, SmolLM2, Qwen and Granite")
    return "llama-bpe" if stored["model"].get("ignore_merges") else PRE_TOKENIZERS[steps]


def architecture(config: Any) -> str:
    return ARCHITECTURES.get(config.model_type, str(config.model_type))


def gguf_name(name: str) -> str:
    for hf_part, gguf_part in NAMES.items():
        name = name.replace(hf_part, gguf_part)
    return name


def gguf_tensors(layer: str, weight: Tensor, config: Any) -> dict[str, tuple[Tensor, torch.Size]]:
    """Returns the GGUF tensors that a weight's rows make, as views of it, and the shape that each is stored in."""
    name = gguf_name(layer)
    if FUSED in name:
        halves = zip(("ffn_gate", "ffn_up"), weight.chunk(2), strict=True)
        return {name.replace(FUSED, half): (part, part.shape) for half, part in halves}
    if ("attn_q." in name or "attn_k." in name) and architecture(config) in {"llama", "granite"}:
        # For these, llama.cpp rotates neighbouring features, and Hugging Face the two halves of a head.
        heads = config.num_attention_heads if "attn_q." in name else config.num_key_value_heads
        return {name: (weight.unflatten(0, (heads, 2, -1)).transpose(1, 2), weight.shape)}
    return {name: (weight, weight.shape)}


def model_tensors(model: Any) -> dict[str, tuple[Tensor, torch.Size]]:
    tensors = {}
    for name, weight in model.named_parameters():
        tensors.update(gguf_tensors(name, weight.data, model.config))
    return tensors


def needing_fp32(peak_inputs: dict[str, float]) -> list[str]:
    return [f"{gguf_name(layer)}.weight" for layer, peak in peak_inputs.items() if peak > SAFE_IN_F16]


def write(model: Any, chat: Chat, path: Path, kind: str, fp32_tensors: Collection[str] = ()) -> None:
    tensor_type, file_type = TYPES[kind]
    out = gguf.GGUFWriter(path, architecture(model.config))
    out.add_file_type(file_type)
    out.add_quantization_version(gguf.GGML_QUANT_VERSION)
    add_shape(out, model)
    add_vocabulary(out, chat, model.config.vocab_size)
    for name, (view, shape) in model_tensors(model).items():
        block_size, _ = gguf.GGML_QUANT_SIZES[tensor_type]
        fills_blocks = len(shape) == 2 and shape[1] % block_size == 0
        stored_type = tensor_type if fills_blocks and name not in fp32_tensors else GGMLQuantizationType.F32
        values = view.reshape(shape).float().numpy()
        out.add_tensor(name, gguf.quantize(values, stored_type), raw_dtype=stored_type)
    finish(out)


def finish(out: gguf.GGUFWriter) -> None:
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def add_shape(out: gguf.GGUFWriter, model: Any) -> None:
    config = model.config
    head_size = model.model.layers[0].self_attn.head_dim
    theta = config.rope_parameters["rope_theta"]
    out.add_vocab_size(config.vocab_size)
    out.add_context_length(config.max_position_embeddings)
    out.add_embedding_length(config.hidden_size)
    out.add_block_count(config.num_hidden_layers)
    out.add_feed_forward_length(getattr(config, "shared_intermediate_size", config.intermediate_size))
    out.add_head_count(config.num_attention_heads)
    out.add_head_count_kv(config.num_key_value_heads)
    out.add_key_length(head_size)
    out.add_value_length(head_size)
    out.add_layer_norm_rms_eps(config.rms_norm_eps)
    out.add_rope_dimension_count(head_size)
    out.add_rope_freq_base(theta)
    if config.rope_parameters["rope_type"] == "llama3":
        # llama.cpp takes Llama 3's scaling as a divisor for each of the plain frequencies.
        plain = theta ** -(torch.arange(0, head_size, 2) / head_size)
        out.add_tensor("rope_freqs.weight", (plain / model.model.rotary_emb.inv_freq).float().numpy())
    if architecture(config) == "granite":
        out.add_attention_scale(config.attention_multiplier)
        out.add_embedding_scale(config.embedding_multiplier)
        out.add_residual_scale(config.residual_multiplier)
        out.add_logit_scale(config.logits_scaling)


def add_vocabulary(out: gguf.GGUFWriter, chat: Chat, size: int) -> None:
    tokenizer = chat.tokenizer
    known = {i: (text, TokenType.NORMAL) for text, i in tokenizer.get_vocab().items()}
    for i, token in tokenizer.added_tokens_decoder.items():
        # Servers hide control tokens, and must see a call's tags to parse it.
        shown = not token.special or token.content.strip("</>") in {"tool_call", "think"}
        known[i] = token.content, TokenType.USER_DEFINED if shown else TokenType.CONTROL
    # The embedding matrix may have more rows than there are tokens, and GGUF needs a token for each.
    texts, types = zip(*(known.get(i, (f"[PAD{i}]", TokenType.UNUSED)) for i in range(size)), strict=True)
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre(pre_tokenizer_name(chat))
    out.add_token_list(list(texts))
    out.add_token_types(list(types))
    out.add_token_merges([" ".join(pair) for pair in merges])
    out.add_add_bos_token(False)  # a chat template that wants one writes it
    out.add_bos_token_id(tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id)
    out.add_eos_token_id(tokenizer.eos_token_id)
    # GGUF has two more fields for tokens that stop a reply: end of turn, and end of message.
    others = sorted(chat.stop_ids - {tokenizer.eos_token_id})
    for add, token in zip((out.add_eot_token_id, out.add_eom_token_id), others, strict=False):
        add(token)
    out.add_chat_template(tokenizer.get_chat_template())


def read_into(model: Any, path: Path) -> None:
    """Replaces every weight by the file's, or by zeros where the file has none."""
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    for weight in model.parameters():
        weight.data.zero_()
    for name, (view, _) in model_tensors(model).items():
        if name in stored:
            values = gguf.dequantize(stored[name].data, stored[name].tensor_type)
            view.copy_(torch.tensor(values).view(view.shape))
