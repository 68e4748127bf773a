"""Each algorithm's loss against a value worked out by hand, and those on data against TRL's own forward pass."""

import math

import pytest
import tiny
import torch
from datasets import Dataset
from peft import LoraConfig, PeftModel, get_peft_model
from test_learner import LOSS, SETTINGS, batch_of, episodes, moved_learner
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification
from trl import DPOConfig, DPOTrainer, RewardConfig, RewardTrainer, SFTConfig, SFTTrainer

from rltool_worker.learn.learner import Learner
from rltool_worker.learn.padded import Padded, Scores
from rltool_worker.learn.trl_bridge import common_config
from rltool_worker.protocol import Refusal

LN2 = math.log(2)


def by_hand(base, **settings):
    """Two rows of ten episodes and 300 tokens, whose logprobs are all -1.

    The first has the advantage 1, and ratios of 2 and 1. The second has -1, and a ratio of 1/2.
    The reference gives each token a logprob of -1 + ln 2.
    """
    batch = batch_of([([1], [2, 3], [1, 1], 1.0), ([1], [4], [1], -1.0)])
    batch.rows[0].old_logprobs, batch.rows[1].old_logprobs = [-1 - LN2, -1], [-1 + LN2]
    rows = Padded.of(batch.rows, torch.device("cpu"))
    mask = rows.trained.float()
    scores = Scores(-mask, mask, (LN2 - 1) * mask)
    return moved_learner(base, **settings).loss.micro_batch_loss(rows, scores, batch).item()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        pytest.param({}, -(1.2 + 1 - 0.8) / 300, id="grpo"),
        pytest.param({"beta": 0.5}, (-1.4 + 0.5 * 3 * (2 - LN2 - 1)) / 300, id="grpo with kl"),
        pytest.param({"epsilon_high": 0.28}, -(1.28 + 1 - 0.8) / 300, id="dapo"),
        pytest.param({"loss_type": "dr_grpo"}, -(1.2 + 1 - 0.8) / (10 * 50), id="dr-grpo"),
        pytest.param(
            {"loss_type": "grpo", "importance_sampling_level": "sequence", "epsilon": 0.6, "epsilon_high": 0.6},
            -(math.sqrt(2) - 0.5) / 10,
            id="gspo",
        ),
        pytest.param({"loss_type": "cispo", "epsilon_high": 1.5}, (1.5 + 1 - 0.5) / 300, id="cispo"),
        pytest.param({"loss_type": "luspo"}, -(1.2 + 1 - 0.8) / 10, id="rloo"),
        pytest.param({"loss_type": "sft"}, 3 / 300, id="sft and rft"),
        # The margin is -2 ln 2 + ln 2, and -ln sigmoid(-ln 2) is ln 3. The pair is one of five.
        pytest.param({"loss_type": "dpo", "beta": 1}, math.log(3) / 5, id="dpo"),
    ],
)
def test_the_loss_is_the_one_worked_out_by_hand(tiny_base, settings, expected):
    assert by_hand(tiny_base(), **settings) == pytest.approx(expected, rel=1e-5)


def gradient(learner):
    return torch.cat([weight.grad.flatten() for weight in learner.weights.values()])


@pytest.mark.parametrize("loss_type", ["grpo", "dr_grpo", "luspo", "cispo", "sft"])
def test_the_size_of_a_micro_batch_does_not_change_the_update(tiny_base, loss_type):
    whole, parted = (moved_learner(tiny_base(), loss_type=loss_type, epsilon_high=2) for _ in range(2))
    parted.tokens_that_fit = 80
    for learner in (whole, parted):
        learner.accumulate(batch_of(episodes()))
    assert (gradient(whole) - gradient(parted)).norm() < 1e-4 * gradient(whole).norm()


def stock_model(base, folder):
    return PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base.folder), folder, is_trainable=True)


def assert_same_gradient(learner, stock, scale=1.0):
    expected = dict(stock.named_parameters())
    for name, weight in learner.weights.items():
        assert weight.grad.norm() > 0
        torch.testing.assert_close(weight.grad, expected[name].grad * scale, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("family", ["granitemoehybrid", "lfm2"])
def test_sft_equals_stock_trl(tiny_base, tmp_path, family):
    learner = moved_learner(tiny_base(family), loss_type="sft")
    learner.save(tmp_path)
    batch = batch_of(episodes())
    stats = learner.accumulate(batch)

    rows = [
        {"input_ids": r.tokens, "labels": [t if on else -100 for t, on in zip(r.tokens, r.trained, strict=True)]}
        for r in batch.rows
    ]
    model = stock_model(tiny_base(family), tmp_path).train()
    config = SFTConfig(**common_config(model), router_aux_loss_coef=0.0)
    trainer = SFTTrainer(model, config, processing_class=tiny.tokenizer(), train_dataset=Dataset.from_list(rows))
    loss = trainer.compute_loss(model, trainer.data_collator(rows), num_items_in_batch=300)
    loss.backward()
    assert stats.loss == pytest.approx(loss.item(), rel=1e-5)
    assert_same_gradient(learner, model)
    assert -sum(map(sum, learner.score(batch.rows))) / 300 == pytest.approx(loss.item(), rel=1e-5)
    assert [len(scores) for scores in learner.score(batch.rows)] == [sum(row.trained) for row in batch.rows]


@pytest.mark.parametrize("family", ["llama", "lfm2"])
def test_dpo_equals_stock_trl(tiny_base, tmp_path, family):
    learner = moved_learner(tiny_base(family), loss_type="dpo", beta=0.1)
    learner.save(tmp_path)
    pairs = [([9, 8, 7], [1, 2, 3], [1, 4]), ([5, 6], [7], [8, 9, 1])]
    rows = [(p, c, [1] * len(c), 1.0) for p, *replies in pairs for c in replies]
    stats = learner.accumulate(batch_of(rows, loss_type="dpo"))

    model = stock_model(tiny_base(family), tmp_path).train()
    config = DPOConfig(**common_config(model), beta=0.1)
    data = Dataset.from_list([{"prompt": "a", "chosen": "b", "rejected": "c"}])
    trainer = DPOTrainer(model, args=config, processing_class=tiny.tokenizer(), train_dataset=data)
    model.delete_adapter("ref")  # which leaves the base as the reference
    rows = [dict(zip(["prompt_ids", "chosen_ids", "rejected_ids"], pair, strict=True)) for pair in pairs]
    loss = trainer.compute_loss(model, trainer.data_collator(rows))
    loss.backward()
    assert stats.loss == pytest.approx(loss.item() * 4 / 10, rel=1e-4)
    assert 0.1 * stats.margin == pytest.approx(trainer._metrics["train"]["rewards/margins"][0], rel=1e-3)
    assert_same_gradient(learner, model, 4 / 10)


@pytest.mark.parametrize("family", ["llama", "qwen3_moe"])
def test_a_reward_model_equals_stock_trl_on_a_stock_classifier(tiny_base, tmp_path, family):
    learner = moved_learner(tiny_base(family), loss_type="reward")
    learner.save(tmp_path)
    pairs = [([9, 8, 7], [11, 12, 13], [11, 14]), ([5, 6], [7], [8, 9, 11])]
    batch = batch_of([(p, c, [1] * len(c), 1.0) for p, *replies in pairs for c in replies], loss_type="dpo")
    stats = learner.accumulate(batch)

    base = AutoModelForSequenceClassification.from_pretrained(tiny_base(family).folder, num_labels=1)
    model = PeftModel.from_pretrained(base, tmp_path, is_trainable=True).train()
    data = Dataset.from_list([{"chosen": "a", "rejected": "b"}])
    config = RewardConfig(**common_config(model))
    trainer = RewardTrainer(model, args=config, processing_class=tiny.tokenizer(), train_dataset=data)
    rows = [{"chosen_ids": p + chosen, "rejected_ids": p + rejected} for p, chosen, rejected in pairs]
    loss = trainer.compute_loss(model, trainer.data_collator(rows))
    loss.backward()
    assert stats.loss == pytest.approx(loss.item() * 4 / 10, rel=1e-4)
    assert stats.pair_accuracy == trainer._metrics["train"]["accuracy"][0]
    expected = {name.replace(".modules_to_save.default", ""): weight for name, weight in model.named_parameters()}
    for name, weight in learner.weights.items():
        torch.testing.assert_close(weight.grad, expected[name].grad * 4 / 10, rtol=1e-3, atol=1e-5)

    # Its head comes back with the rest, both to start from and to resume.
    started = Learner(tiny_base(family), tiny.tokenizer(), learner.settings.model_copy(update={"init": str(tmp_path)}))
    resumed = Learner(tiny_base(family), tiny.tokenizer(), learner.settings)
    assert resumed.score(batch.rows) == [[0]] * 4
    resumed.load(tmp_path)
    assert started.score(batch.rows) == resumed.score(batch.rows) == learner.score(batch.rows)


@pytest.mark.parametrize(("precision", "quant"), [("fp32", "none"), ("bf16", "none"), ("fp32", "4bit")])
def test_kl_is_measured_against_the_adapter_that_training_starts_from(tiny_base, tmp_path, precision, quant):
    base, batch = tiny_base("llama", precision, quant), batch_of(episodes())
    first = moved_learner(base, beta=0.1)
    assert first.accumulate(batch).kl > 0.01
    first.save(tmp_path)

    second = Learner(base, tiny.tokenizer(), first.settings.model_copy(update={"init": str(tmp_path)}))
    assert second.score(batch.rows) == first.score(batch.rows)
    assert second.update(batch).kl == 0
    assert second.update(batch).kl > 0


def test_an_adapter_made_by_peft_continues_with_its_own_shape(tiny_base, tmp_path):
    def start(**lora):
        model = AutoModelForCausalLM.from_pretrained(tiny_base().folder)
        get_peft_model(model, LoraConfig(**lora)).save_pretrained(tmp_path, save_embedding_layers=False)
        return Learner(tiny_base(), tiny.tokenizer(), SETTINGS.model_copy(update={"init": str(tmp_path)}))

    learner = start(r=2, lora_alpha=3, lora_dropout=0.5, target_modules=["q_proj"], init_lora_weights=False)
    assert (learner.effective_settings().lora_rank, learner.effective_settings().lora_alpha, len(learner.weights)) == (
        2,
        3,
        4,
    )
    rows = batch_of(episodes()).rows
    assert learner.score(rows) == learner.score(rows)
    with pytest.raises(Refusal, match="LM head"):
        start(target_modules=["lm_head"])


def test_the_learner_reports_the_settings_that_trl_holds(tiny_base):
    changed = {"loss_type": "grpo", "beta": 0.3, "epsilon": 0.1, "importance_sampling_level": "sequence"}
    learner = moved_learner(tiny_base(), **changed)
    assert learner.effective_settings().loss == LOSS.model_copy(update=changed)
    learner.loss.epsilon_low = 0.5
    assert learner.effective_settings().loss.epsilon == 0.5


@pytest.mark.parametrize("has_moved", [False, True])
def test_a_log_ratio_of_100_gives_a_finite_gradient(tiny_base, has_moved):
    learner, batch = moved_learner(tiny_base(), beta=0.1), batch_of(episodes())
    for row in batch.rows:
        row.logprobs = [-105.0] * len(row.tokens)
        row.old_logprobs = [-105.0] * sum(row.trained) if has_moved else None
    assert math.isfinite(learner.accumulate(batch).grad_norm)
