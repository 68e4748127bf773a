import random
from collections import Counter
from dataclasses import replace
from itertools import product

import pytest
import tiny
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from rltool_worker.model import attention, download, hardware
from rltool_worker.model.base import Base
from rltool_worker.model.round_trip import open_chat
from rltool_worker.protocol import Conversation, Refusal, Sampling
from rltool_worker.sample import pages, projection
from rltool_worker.sample.drawing import draw, keep_nucleus
from rltool_worker.sample.sampler import Sampler


def planned(base, **changes):
    return replace(base, plan=replace(base.plan, **changes))


def submit(sampler, prompt, model=None, **options):
    sequence = sampler.request(prompt, Sampling(model=model or sampler.base_name, **{"temperature": 0, **options}))
    sampler.waiting.append(sequence)
    return sequence


def drain(sampler):
    while sampler.busy:
        sampler.step()


def generate(model, prompt, tokens, stop_ids=None):
    output = model.generate(
        torch.tensor([prompt]),
        attention_mask=torch.ones(1, len(prompt), dtype=torch.long),
        max_new_tokens=tokens,
        do_sample=False,
        eos_token_id=stop_ids,
        pad_token_id=0,
        output_logits=True,
        return_dict_in_generate=True,
    )
    ids = output.sequences[0, len(prompt) :].tolist()
    return ids, [logits[0].log_softmax(-1)[i].item() for logits, i in zip(output.logits, ids, strict=True)]


def assert_equals_generate(sequence, model, tokens, stop_ids=None):
    ids, logprobs = generate(model, sequence.tokens[: -len(sequence.sampled)], tokens, stop_ids)
    assert sequence.sampled == ids
    assert sequence.logprobs == pytest.approx(logprobs, abs=2e-4)


def random_ids(seed, count):
    return random.Random(seed).choices(range(256), k=count)


def adapter(base, folder, seed):
    torch.manual_seed(seed)
    config = LoraConfig(r=4, lora_alpha=8, target_modules="all-linear", init_lora_weights=False)
    model = get_peft_model(tiny.stock(base.folder), config)
    model.save_pretrained(folder)
    return model


@pytest.mark.parametrize(("family", "kernels"), [*product(tiny.ALL, ["cpu"]), *product(tiny.FAMILIES, ["gpu"])])
def test_greedy_batches_equal_generate(tiny_base, monkeypatch, family, kernels):
    if kernels == "gpu":
        monkeypatch.setattr(pages, "BAG_DEVICES", set())
        monkeypatch.setattr(attention, "SHORT_SEGMENT", 0)
    base = tiny_base(family)
    assert base.fast == (family in tiny.FAST)
    sampler, shared = Sampler(base, set()), random_ids(0, 150)
    # Twins, prefixes that end inside and on the edge of a page, one token, and more than a step's allowance.
    prompts = [shared, shared, shared[:64] + [1, 2], shared[:70] + [3], [5], random_ids(1, 600)]
    sequences = [(submit(sampler, prompt, max_tokens=8 + 9 * i), 8 + 9 * i) for i, prompt in enumerate(prompts)]
    for _ in range(12):
        sampler.step()
    sequences.append((submit(sampler, sequences[0][0].tokens + [9, 9], max_tokens=70), 70))  # a next turn, mid-batch
    drain(sampler)
    model = tiny.stock(base.folder)
    for sequence, tokens in sequences:
        assert_equals_generate(sequence, model, tokens)


def test_a_real_model_equals_generate():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    base = Base.open(name, download.fetch(name, lambda *_: None), hardware.choose("cpu", "fp32"))
    chat = open_chat(base.folder)
    sampler = Sampler(base, chat.stop_ids)
    questions = ["What is 2 + 3? Be brief.", "Name the capital of France."]
    prompts = [chat.render(Conversation(messages=[{"role": "user", "content": q}])) for q in questions]
    sequences = [submit(sampler, prompt, max_tokens=16) for prompt in prompts]
    drain(sampler)
    model = AutoModelForCausalLM.from_pretrained(base.folder, dtype=torch.float32)
    for sequence in sequences:
        assert_equals_generate(sequence, model, 16, list(chat.stop_ids))
    assert "Paris" in AutoTokenizer.from_pretrained(base.folder).decode(sequences[1].sampled)


def test_a_group_computes_its_prompt_once(tiny_base):
    sampler, computed = Sampler(tiny_base(), set()), []
    sampler.decoder.model.model.embed_tokens.register_forward_hook(lambda _, ids, __: computed.append(ids[0].numel()))
    for seed in range(4):
        submit(sampler, random_ids(0, 200), max_tokens=5, temperature=1, seed=seed)
    drain(sampler)
    assert sum(computed) == 199 + 4 * 5


@pytest.mark.parametrize(("family", "merge"), [*((family, True) for family in tiny.FAMILIES), ("llama", False)])
def test_each_request_gets_its_own_adapter(tiny_base, tmp_path, family, merge):
    base, prompt = planned(tiny_base(family), merge=merge), random_ids(0, 80)
    sampler = Sampler(base, set())
    models = {base.name: tiny.stock(base.folder)}
    for seed, name in enumerate(["v1", "v2"]):
        models[name] = adapter(base, tmp_path / name, seed)
        sampler.load_adapter(name, tmp_path / name)
    # One prompt for all, so keys and values left by another version would show.
    sequences = [submit(sampler, prompt, name, max_tokens=10) for name in ["v1", base.name, "v2", "v1"]]
    drain(sampler)
    for sequence in sequences:
        assert_equals_generate(sequence, models[sequence.adapter], 10)
    assert len({tuple(s.sampled) for s in sequences}) == 3


def test_two_models_that_take_turns_each_get_a_whole_batch(tiny_base, tmp_path):
    base = tiny_base("llama")
    sampler = Sampler(base, set())
    adapter(base, tmp_path / "v1", 0)
    sampler.load_adapter("v1", tmp_path / "v1")
    for seed, name in enumerate(["v1", base.name] * 3):
        submit(sampler, random_ids(seed, 8), name, max_tokens=4)
    sampler.step()
    assert [sequence.adapter for sequence in sampler.decoder.running] == ["v1"] * 3
    late = submit(sampler, random_ids(9, 8), "v1", max_tokens=4)
    sampler.step()
    assert late in sampler.waiting  # or the base model's requests could wait for ever


def test_releasing_memory_frees_the_merged_weights_and_changes_no_reply(tiny_base, tmp_path):
    sampler, model = Sampler(tiny_base(), set()), adapter(tiny_base(), tmp_path, 0)
    sampler.load_adapter("v1", tmp_path)
    for _ in range(2):
        sequence = submit(sampler, [1, 2, 3], "v1", max_tokens=5)
        sampler.step()
        sampler.release_memory()  # a running turn keeps its keys and values
        drain(sampler)
        assert_equals_generate(sequence, model, 5)
        sampler.release_memory()
        assert not any(layer.weight.numel() for layer in sampler.projections.replacements)


def continue_greedily(models, prompt):
    """Decodes a token with each model in turn, on one cache, as a reply that goes on through updates does."""
    ids, logprobs, cache, new = [], [], None, prompt
    for model in models:
        output = model(input_ids=torch.tensor([new]), cache=cache, use_cache=True)
        logprob, token = output.logits[0, -1].log_softmax(-1).max(0)
        ids.append(token.item())
        logprobs.append(logprob.item())
        cache, new = output.cache, ids[-1:]
    return ids, logprobs


@pytest.mark.parametrize("family", ["llama", "lfm2"])
def test_a_reply_that_follows_updates_goes_on_under_each_and_lends_no_stale_keys(tiny_base, tmp_path, family):
    base, prompt = tiny_base(family), random_ids(0, 100)
    sampler = Sampler(base, set())
    old, new = tiny.stock(base.folder), adapter(base, tmp_path, 0)
    under_way = submit(sampler, prompt, max_tokens=12, follow_updates=True)
    for _ in range(5):
        sampler.step()
    sampler.release_memory()
    sampler.load_adapter("v1", tmp_path)
    if not base.fast:  # there a newcomer has the whole batch computed again, so no key is stale
        drain(sampler)
    late = submit(sampler, prompt, max_tokens=6, follow_updates=True)  # it still names the old version
    drain(sampler)

    ids, logprobs = continue_greedily([old] * 5 + [new] * 7, prompt)
    assert under_way.sampled == ids != generate(old, prompt, 12)[0]
    assert under_way.logprobs == pytest.approx(logprobs, abs=2e-4)
    assert (under_way.moves, late.moves) == ([("v1", 5)], [("v1", 0)])
    assert_equals_generate(late, new, 6)


def test_merging_keeps_an_update_that_is_below_the_rounding_step():
    generator = torch.Generator().manual_seed(0)
    weight = ((torch.rand(700, 1000, generator=generator) * 0.9 + 1.05) * torch.tensor([1, -1] * 500)).bfloat16()
    a, b = torch.full((1, 1000), 0.001), torch.ones(700, 1)
    assert torch.equal((weight + b @ a).bfloat16(), weight)
    change = projection.merge(weight, a, b).float() - weight.float()
    assert set(change.unique().tolist()) == {0, 2**-7}
    assert [change[:, sign::2].mean().item() for sign in (0, 1)] == pytest.approx([0.001, 0.001], rel=0.03)
    assert torch.equal(projection.merge(weight, a, b * 0), weight)


def test_an_adapter_of_another_model_is_refused(tiny_base, tmp_path):
    adapter(tiny_base("granitemoehybrid"), tmp_path, 0)
    with pytest.raises(Refusal, match="not a LoRA adapter for this model"):
        Sampler(tiny_base(), set()).load_adapter("other", tmp_path)


def test_requests_wait_for_the_kv_budget(tiny_base):
    base = planned(tiny_base(), kv_bytes=5 * 64 * 2 * 2 * 32 * 4)  # five pages
    sampler = Sampler(base, set())
    sequences = [submit(sampler, random_ids(i % 2, 70) + [i], max_tokens=30) for i in range(7)]
    most = 0
    while sampler.busy:
        sampler.step()
        most = max(most, len(sampler.decoder.running))
    assert most == 2
    model = tiny.stock(base.folder)
    for sequence in sequences:
        assert_equals_generate(sequence, model, 30)
    held = {page for sequence in sampler.decoder.finished for page in sequence.pages}
    assert sorted([*held, *sampler.decoder.pool.free]) == list(range(5))
    with pytest.raises(Refusal, match="maximum context length is 320"):
        submit(sampler, [1] * 320)


def test_a_seed_gives_the_same_reply_in_any_batch(tiny_base):
    sampler = Sampler(tiny_base(), set())
    alone = submit(sampler, [1, 2, 3], max_tokens=20, temperature=1, seed=7)
    drain(sampler)
    others = [submit(sampler, [1, 2, 3], max_tokens=20, temperature=1, seed=seed) for seed in (6, 7, 8)]
    drain(sampler)
    assert [s.sampled == alone.sampled for s in others] == [False, True, False]


@pytest.mark.parametrize(("temperature", "expected"), [(1, [200, 0, 800]), (2, [333, 0, 667]), (0, [0, 0, 1000])])
def test_draws_follow_the_distribution(temperature, expected):
    logits = torch.tensor([[0.2, 0.0, 0.8]]).log().repeat(1000, 1)
    tokens, _ = draw(logits, [temperature] * 1000, [(i + 0.5) / 1000 for i in range(1000)])
    assert [Counter(tokens)[i] for i in range(3)] == expected


def test_drawing_by_blocks_inverts_the_whole_distribution():
    torch.manual_seed(0)
    logits = (torch.randn(1000) * 3).masked_fill(torch.rand(1000) < 0.5, -torch.inf)
    logits[:300] = logits[900:] = -torch.inf  # whole blocks, at both ends
    uniforms = torch.cat([torch.rand(500), torch.tensor([0, 1 - 1e-9])])
    tokens, logprobs = draw(logits.repeat(502, 1), [1] * 502, uniforms.tolist())
    totals = logits.double().softmax(0).cumsum(0)
    assert logits[tokens].isfinite().all()
    assert (totals[torch.tensor(tokens) - 1] - 1e-6 <= uniforms).all() and (uniforms <= totals[tokens] + 1e-6).all()
    assert logprobs == pytest.approx(logits.log_softmax(0)[tokens].tolist(), abs=1e-5)


@pytest.mark.parametrize(("top_p", "kept"), [(0.1, [1]), (0.6, [1, 2]), (0.9, [0, 1, 2])])
def test_the_nucleus_is_the_fewest_tokens_that_reach_top_p(top_p, kept):
    logits = torch.tensor([0.15, 0.5, 0.3, 0.05]).log()
    keep_nucleus(logits, 1, top_p)
    assert logits.isfinite().nonzero().flatten().tolist() == kept
