"""A tiny random model of each family, against stock transformers and PEFT. RLTOOL_SLOW=1 trains every one."""

import json
import os

import pytest
import tiny
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file
from test_learner import SETTINGS, batch_of, episodes
from test_sampler import drain, random_ids, submit
from transformers import AutoModelForCausalLM

from rltool_worker.export.exporter import Exporter
from rltool_worker.learn.learner import Learner
from rltool_worker.protocol import Export, Refusal, Row
from rltool_worker.sample.sampler import Sampler

TRAINED = list(tiny.ALL) if os.environ.get("RLTOOL_SLOW") else ["gemma3", "qwen3_5", "qwen2_moe", "gemma4"]


@torch.no_grad()
def logprobs_by(model, tokens, sampled):
    """Returns the logprobs of the last tokens, from one whole pass."""
    logits = model(input_ids=torch.tensor([tokens[:-1]])).logits[0, -sampled:]
    return logits.log_softmax(-1)[range(sampled), tokens[-sampled:]].tolist()


def sample_with(base, adapter):
    sampler = Sampler(base, set())
    sampler.load_adapter("v1", adapter)
    sequences = [submit(sampler, random_ids(i, 20 + 9 * i), "v1", max_tokens=6 + i, temperature=1) for i in range(3)]
    drain(sampler)
    return sequences


def export(base, adapter, out, kind):
    out.mkdir()
    job = {"model": str(base.folder), "adapter": str(adapter), "out": str(out), "format": kind, "render": []}
    job |= {"revision": "", "gguf_type": "f16", "quantizer": "", "trust_remote_code": False}
    Exporter(Export(**job, probes=[{"messages": [{"role": "user", "content": "Hello"}]}]), lambda **_: None).run()
    return out


@pytest.mark.parametrize("family", TRAINED)
def test_it_trains_resumes_samples_and_exports(tiny_base, tmp_path, family):
    base = tiny_base(family)
    learner, resumed = (Learner(base, tiny.tokenizer(), SETTINGS) for _ in range(2))
    learner.update(batch_of(episodes()))
    learner.save(tmp_path / "first")
    resumed.load(tmp_path / "first")
    for each in (learner, resumed):
        each.update(batch_of(episodes()))
    assert all(torch.allclose(weight, resumed.weights[name]) for name, weight in learner.weights.items())
    assert all(weight.grad is not None for weight in learner.weights.values())
    assert not any("router" in name or "vision" in name for name in learner.weights)
    saved = tmp_path / "second"
    resumed.save(saved)

    untrained = tiny.stock(base.folder)
    models = [
        PeftModel.from_pretrained(tiny.stock(base.folder), f)
        for f in (saved, export(base, saved, tmp_path / "a", "adapter"))
    ]
    assert sum("lora_" in name for name, _ in models[0].named_parameters()) == len(learner.weights)
    models.append(tiny.stock(export(base, saved, tmp_path / "m", "merged")))
    for sequence in sample_with(base, saved):
        tokens, sampled = sequence.tokens, len(sequence.logprobs)
        trained = [i >= len(tokens) - sampled for i in range(len(tokens))]
        row = Row(tokens=tokens, trained=trained, advantages=[0] * len(tokens), logprobs=[None] * len(tokens))
        for logprobs in [learner.score([row])[0], *(logprobs_by(model, tokens, sampled) for model in models)]:
            assert sequence.logprobs == pytest.approx(logprobs, abs=5e-4)
        assert sequence.logprobs != pytest.approx(logprobs_by(untrained, tokens, sampled), abs=5e-3)


def test_a_long_rope_is_computed_again_where_it_changes(tiny_base):
    base = tiny_base("phi3-longrope")
    sampler, model = Sampler(base, set()), tiny.stock(base.folder)
    sequences = [submit(sampler, random_ids(length, length), max_tokens=12) for length in (10, 72, 76, 80, 90)]
    drain(sampler)
    for sequence in sequences:
        ends = range(len(sequence.tokens) - 11, len(sequence.tokens) + 1)
        expected = [logprobs_by(model, sequence.tokens[:end], 1)[0] for end in ends]
        assert sequence.logprobs == pytest.approx(expected, abs=2e-4)


def test_a_long_sequence_is_not_starved_by_short_ones(tiny_base):
    sampler = Sampler(tiny_base("phi3-longrope"), set())
    submit(sampler, [1], max_tokens=3)
    long = submit(sampler, random_ids(0, 90), max_tokens=3)
    for i in range(10):
        submit(sampler, [i], max_tokens=3)
        sampler.step()
    assert long.done.done()


def test_the_padded_path_decodes_a_batch_and_computes_a_groups_prompt_once(tiny_base):
    sampler, shapes = Sampler(tiny_base("lfm2"), set()), []
    sampler.decoder.model.get_input_embeddings().register_forward_hook(lambda _, ids, __: shapes.append(ids[0].shape))
    for seed in range(8):
        submit(sampler, random_ids(seed // 4, 30), max_tokens=2 + seed // 4, temperature=1, seed=seed)
    drain(sampler)
    assert shapes == [(2, 30), (8, 1), (4, 1)]


def test_an_adapter_for_the_text_only_class_of_qwen3_5_still_applies(tiny_base, tmp_path):
    base, folder = tiny_base("qwen3_5"), tmp_path / "adapter"
    lora = LoraConfig(
        r=SETTINGS.lora_rank, lora_alpha=SETTINGS.lora_alpha, target_modules="all-linear", init_lora_weights=False
    )
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(base.folder), lora)
    model.save_pretrained(folder)
    assert not any("language_model" in name for name in load_file(folder / "adapter_model.safetensors"))
    sequence = sample_with(base, folder)[0]
    expected = pytest.approx(logprobs_by(model, sequence.tokens, 6), abs=5e-4)
    assert sequence.logprobs == expected
    assert logprobs_by(tiny.stock(export(base, folder, tmp_path / "m", "merged")), sequence.tokens, 6) == expected
    learner = Learner(base, tiny.tokenizer(), SETTINGS.model_copy(update={"init": str(folder)}))
    assert logprobs_by(learner.model, sequence.tokens, 6) == expected


@pytest.mark.parametrize(
    "settings",
    [
        {"init_lora_weights": "pissa"},
        {"init_lora_weights": "pissa_niter_4"},
        {"init_lora_weights": "olora"},
        {"alora_invocation_tokens": [1]},
        {"use_dora": True},
    ],
)
def test_an_adapter_that_is_no_plain_lora_is_refused_before_it_changes_the_base(tiny_base, tmp_path, settings):
    base = tiny_base()
    Learner(base, tiny.tokenizer(), SETTINGS).save(tmp_path)
    config = tmp_path / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | settings))
    with pytest.raises(Refusal, match="only plain LoRA"):
        Learner(base, tiny.tokenizer(), SETTINGS.model_copy(update={"init": str(tmp_path)}))
    with pytest.raises(Refusal, match="only plain LoRA"):
        Sampler(base, set()).load_adapter("v1", tmp_path)
    assert all(map(torch.equal, base.shared_model.parameters(), tiny.stock(base.folder).parameters()))
