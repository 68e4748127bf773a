"""Temperature and top-p, LoRA's targets and dropout, weight decay and the gradient's norm."""

import json

import pytest
import tiny
import torch
from peft import PeftModel
from test_learner import LOSS, SETTINGS, batch_of, episodes, moved_learner, stock_loss_and_gradient
from test_losses import gradient, stock_model
from test_sampler import drain, submit
from transformers import AutoModelForCausalLM, TemperatureLogitsWarper, TopPLogitsWarper

from rltool_worker.learn.learner import Learner
from rltool_worker.model import nucleus
from rltool_worker.protocol import UNCHANGED, Distribution, Refusal
from rltool_worker.sample.sampler import Sampler

PATHS = ["granite", "lfm2"]  # the packed one, with scaled logits, and the plain one


def changed(**changes):
    return SETTINGS.model_copy(update=changes)


def sampled_batch(learner, folder, distribution):
    """Has the sampler draw episodes from the learner's adapter."""
    learner.save(folder)
    sampler = Sampler(learner.base, set())
    sampler.load_adapter("v1", folder)
    options = {"max_tokens": 12, **distribution.model_dump()}
    sequences = [submit(sampler, [1, 2, 3], "v1", seed=seed, **options) for seed in range(4)]
    drain(sampler)
    batch = batch_of([([1, 2, 3], s.sampled, [1] * 12, i - 1.5) for i, s in enumerate(sequences)])
    for row, sequence in zip(batch.rows, sequences, strict=True):
        row.logprobs = [None] * 3 + sequence.logprobs
    return batch


@pytest.mark.parametrize("family", PATHS)
@pytest.mark.parametrize(("temperature", "top_p"), [(0.3, 1), (1, 0.6), (1.7, 0.9), (0.1, 0.95)])
def test_sampler_and_learner_have_the_distribution_of_generate(tiny_base, tmp_path, family, temperature, top_p):
    distribution = Distribution(temperature=temperature, top_p=top_p)
    learner = moved_learner(tiny_base(family), changed(distribution=distribution))
    batch = sampled_batch(learner, tmp_path, distribution)
    stats = learner.accumulate(batch)
    assert stats.logprob_gap < 1e-4

    # The expected logprobs and gradient come from transformers' own warpers, through autograd.
    model = stock_model(tiny_base(family), tmp_path)
    for row in batch.rows:
        ids = torch.tensor(row.tokens)
        logits = TemperatureLogitsWarper(float(temperature))(None, model(ids[None]).logits[0, 2:-1])
        expected = TopPLogitsWarper(top_p)(None, logits).log_softmax(-1)[range(12), ids[3:]]
        assert row.logprobs[3:] == pytest.approx(expected.tolist(), abs=1e-3)
        (-row.advantages[3] * expected.sum() / batch.sampled_tokens).backward()
    stock = dict(model.named_parameters())
    expected = torch.cat([stock[name].grad.flatten() for name in learner.weights])
    assert (gradient(learner) - expected).norm() < 1e-3 * expected.norm()

    learner.settings = SETTINGS
    assert learner.accumulate(batch).logprob_gap > 0.05


@pytest.mark.parametrize("family", PATHS)
def test_a_temperature_gives_the_loss_and_gradient_of_stock_trl(tiny_base, tmp_path, family):
    learner = moved_learner(tiny_base(family), changed(distribution=Distribution(temperature=0.6, top_p=1)))
    learner.save(tmp_path)
    stats = learner.accumulate(batch_of(episodes()))
    loss, gradients, entropy = stock_loss_and_gradient(tiny_base(family), tmp_path, episodes(), temperature=0.6)
    assert (stats.loss, stats.entropy) == pytest.approx((loss, entropy), abs=1e-4)
    for name, expected in gradients.items():
        torch.testing.assert_close(learner.weights[name].grad, expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("rank", [4, 0])
@pytest.mark.parametrize("loss_type", ["dapo", "sft", "dpo"])
def test_tokens_outside_the_nucleus_give_a_finite_update_and_no_kl_at_the_start(tiny_base, rank, loss_type):
    loss = LOSS.model_copy(update={"loss_type": loss_type, "beta": 0 if loss_type == "sft" else 0.1})
    settings = changed(distribution=Distribution(temperature=0.5, top_p=0.1), loss=loss, lora_rank=rank)
    stats = Learner(tiny_base(), tiny.tokenizer(), settings).update(batch_of(episodes()[:6], loss_type=loss_type))
    assert stats.grad_norm > 0 and not stats.kl


def test_the_nucleus_is_the_same_however_few_tokens_are_ranked_at_first(monkeypatch):
    torch.manual_seed(0)
    probabilities = (torch.randn(6, 3000) * torch.arange(1, 7)[:, None]).softmax(-1)
    by_parts = nucleus.nucleus(probabilities, 0.9)
    monkeypatch.setattr(nucleus, "FIRST_RANKED", 3000)
    assert torch.equal(by_parts, nucleus.nucleus(probabilities, 0.9))
    assert by_parts[0].sum() > 1024 and by_parts[-1].sum() < 64
    assert nucleus.nucleus(torch.tensor([0.4, 0.25, 0.25, 0.1]), 0.5).tolist() == [True, True, True, False]


@pytest.mark.parametrize("family", PATHS)
def test_dropout_changes_the_gradient_and_not_the_ratio_to_the_sampler(tiny_base, tmp_path, family):
    plain = moved_learner(tiny_base(family))
    batch = sampled_batch(plain, tmp_path, UNCHANGED)
    dropping = Learner(tiny_base(family), tiny.tokenizer(), changed(init=str(tmp_path), lora_dropout=0.5))
    assert dropping.score(batch.rows) == plain.score(batch.rows)
    plain.accumulate(batch)
    assert dropping.accumulate(batch).logprob_gap < 1e-4
    assert (gradient(dropping) - gradient(plain)).norm() > 0.1 * gradient(plain).norm()


@pytest.mark.parametrize("tokens_that_fit", [1024, 1])  # the second takes activation checkpointing
def test_dropout_gives_the_gradient_of_peft_under_the_same_masks(tiny_base, tmp_path, tokens_that_fit):
    learner = moved_learner(tiny_base(), changed(lora_dropout=0.3), loss_type="sft")
    learner.tokens_that_fit = tokens_that_fit
    learner.save(tmp_path)
    learner.accumulate(batch_of([([1, 2], [3, 4], [1, 1], 1.0)]))

    model = stock_model(tiny_base(), tmp_path).train()
    learner.dropout.begin_update(0)
    log_p = model(torch.tensor([[1, 2, 3]])).logits[0].log_softmax(-1)
    (-(log_p[1, 3] + log_p[2, 4]) / 300).backward()
    stock = dict(model.named_parameters())
    for name, weight in learner.weights.items():
        torch.testing.assert_close(weight.grad, stock[name].grad, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(
    ("loss_type", "changes"),
    [("dapo", {"lora_dropout": 0.3}), ("dpo", {"lora_dropout": 0.3}), ("dapo", {"lora_rank": 0})],
)
def test_a_loaded_learner_drops_and_decays_as_the_saved_one_does(tiny_base, tmp_path, loss_type, changes):
    saved = moved_learner(tiny_base(), changed(weight_decay=0.1, **changes), loss_type=loss_type, beta=0.1)
    batch = batch_of(episodes()[:6], learning_rate=0, loss_type=loss_type)
    norms = [saved.update(batch).grad_norm for _ in range(2)]
    assert (norms[0] != norms[1]) == ("lora_dropout" in changes)  # each update has masks of its own
    saved.save(tmp_path)
    loaded = Learner(tiny_base(), tiny.tokenizer(), saved.settings)
    loaded.load(tmp_path)
    for learner in (loaded, saved):
        learner.update(batch_of(episodes()[:6], loss_type=loss_type))
    assert all(map(torch.equal, loaded.weights.values(), saved.weights.values()))


@pytest.mark.parametrize("rank", [4, 0])
def test_weight_decay_shrinks_matrices_and_no_norm(tiny_base, rank):
    plain, decaying = (moved_learner(tiny_base(), changed(lora_rank=rank, weight_decay=decay)) for decay in (0, 2))
    before = {name: weight.detach().clone() for name, weight in plain.weights.items()}
    for learner in (plain, decaying):
        learner.update(batch_of(episodes(), learning_rate=0.01))
    for name, weight in before.items():
        lost = 0 if "norm" in name else 0.01 * 2 * weight  # AdamW: the rate times the decay
        torch.testing.assert_close(decaying.weights[name], plain.weights[name] - lost)


def test_the_gradient_is_clipped_at_its_norm_and_at_0_not_at_all(tiny_base):
    for limit in (0.01, 0):
        learner = moved_learner(tiny_base(), changed(max_grad_norm=limit))
        stats = learner.accumulate(batch_of(episodes()))
        assert stats.grad_norm > 0.02
        assert gradient(learner).norm().item() == pytest.approx(limit or stats.grad_norm, rel=1e-3)


def test_only_the_targets_are_adapted_in_the_learner_the_sampler_and_peft(tiny_base, tmp_path):
    settings = changed(lora_target_modules="layers.1.mlp.up_proj,v_proj")  # each shares a product with other layers
    learner = moved_learner(tiny_base(), settings)
    assert len(learner.weights) == 2 * 3
    batch = sampled_batch(learner, tmp_path, UNCHANGED)
    assert learner.accumulate(batch).logprob_gap < 1e-4
    saved = json.loads((tmp_path / "adapter_config.json").read_text())
    assert sorted(saved["target_modules"]) == ["layers.1.mlp.up_proj", "v_proj"]
    merged = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(learner.base.folder), tmp_path)
    row = batch.rows[0]
    log_p = merged.merge_and_unload()(torch.tensor([row.tokens])).logits[0].log_softmax(-1)
    assert row.logprobs[3:] == pytest.approx(log_p[range(2, 14), row.tokens[3:]].tolist(), abs=1e-4)

    def go_on(targets):
        return Learner(tiny_base(), tiny.tokenizer(), changed(init=str(tmp_path), lora_target_modules=targets))

    assert go_on("").weights.keys() == go_on(settings.lora_target_modules).weights.keys() == learner.weights.keys()
    with pytest.raises(Refusal, match="is on up_proj, v_proj, which cannot change"):
        go_on("all-linear")


@pytest.mark.parametrize("wrong", ["qkv", "lm_head", "embed_tokens", "mlp", "proj"])
def test_a_target_that_is_no_linear_layer_is_refused_with_those_that_are(tiny_base, wrong):
    with pytest.raises(Refusal, match=f"names {wrong},.*down_proj, gate_proj, k_proj"):
        Learner(tiny_base(), tiny.tokenizer(), changed(lora_target_modules=f"q_proj,{wrong}"))
