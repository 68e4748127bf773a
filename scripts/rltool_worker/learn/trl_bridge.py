"""The one module that imports TRL. Its trainers supply only compute_loss, and get logprobs in place of a forward pass.

TRL has no public way to compute a loss outside its own loop, so this module relies on the names below.
Check each of them when TRL is upgraded.

Private methods and attributes:
    _get_per_token_logps_and_entropies   overridden, so that GRPOTrainer takes our logprobs and runs no model
    _prepare_dataset                     overridden, so that the trainers on pairs do not tokenize a placeholder
    _metrics                             the only place where compute_loss leaves the KL and the clipped fraction

Undocumented, though without an underscore:
    current_gradient_accumulation_steps  a divisor of the loss, which only TRL's own loop sets
    beta, precompute_ref_logps           set after construction, so that TRL keeps no reference model of its own
    epsilon_low and the other settings   read back, so that rltool can check what the trainer really uses
    accelerator.gather and its kin       replaced, since all the metrics that compute_loss reads back pass through them
    disable_dropout_in_model             what TRL's trainers call, so that logprobs are repeatable
    the keys of compute_loss's inputs, and the fields of the fused LM head's output
"""

import copy
import math
import tempfile
from types import SimpleNamespace
from typing import Any, Protocol

import torch
from datasets import Dataset
from peft import PeftModel
from torch import Tensor
from trl.trainer.dpo_config import DPOConfig
from trl.trainer.dpo_trainer import DPOTrainer
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer
from trl.trainer.reward_config import RewardConfig
from trl.trainer.reward_trainer import RewardTrainer
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer
from trl.trainer.utils import disable_dropout_in_model

from ..protocol import Batch, LossSettings
from .padded import Padded, Scores

MAX_IMPORTANCE_RATIO = 3.0  # TRL's bound for the same correction under vLLM
MAX_LOG_RATIO = 20  # the losses take the exponential of a log ratio, which must stay finite
TOKEN_MEAN_LOSSES = {"dapo", "cispo"}  # TRL averages the other losses over a micro-batch's rows
# TRL's name for a metric, and its name in UpdateStats.
METRIC_NAMES = {"kl": "kl", "clip_ratio/region_mean": "clipped", "cispo_clip_ratio": "clipped"}


class Loss(Protocol):
    """One of TRL's trainers, cut down to its loss."""

    _metrics: dict[str, Any]  # by mode and then by name, a value for each call of compute_loss
    accelerator: Any

    def micro_batch_loss(self, rows: Padded, scores: Scores, batch: Batch) -> Tensor:
        """Returns the rows' part of the batch's loss. The parts of all micro-batches add up to the whole."""

    def effective_settings(self) -> dict[str, Any]:
        """Returns the settings that the trainer really uses, under the names of LossSettings."""


class Unread(Tensor):
    """A tensor that feeds only TRL's metrics. Neither of these makes Python wait for a GPU, as they otherwise would."""

    def item(self) -> Any:
        return self.as_subclass(Tensor).detach()

    def __getitem__(self, index: Any) -> Tensor:
        is_mask = isinstance(index, Tensor)
        return self if is_mask else super().__getitem__(index)


def leave_metrics_unread(loss: Loss) -> None:
    """The metrics that rltool keeps are reduced, and stay on the device. The others are gathered, and become ones."""

    def ones(tensor: Tensor) -> Tensor:
        return torch.ones(tensor.shape)

    loss.accelerator.reduce = lambda tensor, **_: tensor.as_subclass(Unread)
    loss.accelerator.gather = ones
    loss.accelerator.gather_for_metrics = ones


def take_metrics(loss: Loss) -> list[tuple[str, Tensor]]:
    """Returns the last micro-batch's metrics by their names in UpdateStats, and makes the trainer forget them."""
    logged = loss._metrics["train"]
    metrics = [(METRIC_NAMES[name], values[-1]) for name, values in logged.items() if name in METRIC_NAMES]
    logged.clear()  # only TRL's own loop empties it
    return metrics


def disable_dropout(model: Any) -> None:
    disable_dropout_in_model(model)


def stand_in_model(trained: Tensor, scores: Scores) -> Any:
    """Returns a function that answers as a model with TRL's fused LM head would, from scores that are known."""
    outputs = SimpleNamespace(
        log_probs=scores.logprobs,
        entropy=scores.entropies,
        label_mask=trained,
        # These two feed only metrics that rltool does not keep.
        is_top1=torch.zeros_like(trained),
        mean_logits=torch.zeros_like(scores.entropies).as_subclass(Unread),
    )
    return lambda **_: outputs


def common_config(model: Any) -> dict[str, Any]:
    return {
        "output_dir": tempfile.gettempdir(),
        "use_cpu": model.device.type == "cpu",
        "bf16": False,
        "activation_checkpointing": False,
        "report_to": "none",
    }


def grpo_arguments(model: Any, tokenizer: Any, settings: LossSettings) -> dict[str, Any]:
    """TRL demands a reward and data, though neither is used."""
    config = GRPOConfig(
        **common_config(model),
        router_aux_loss_coef=0.0,
        per_device_train_batch_size=2,
        num_generations=2,
        loss_type=settings.loss_type,
        epsilon=settings.epsilon,
        epsilon_high=settings.epsilon_high,
        importance_sampling_level=settings.importance_sampling_level,
        max_completion_length=settings.max_completion_length,
        use_bias_correction_kl=False,
    )
    return {
        "model": model,
        "args": config,
        "processing_class": tokenizer,
        "reward_funcs": lambda completions, **_: [0.0] * len(completions),
        "train_dataset": Dataset.from_dict({"prompt": ["", ""]}),
    }


class PolicyLoss(GRPOTrainer):
    """GRPO and its variants, which differ in `loss_type`."""

    def __init__(self, model: Any, tokenizer: Any, settings: LossSettings) -> None:
        super().__init__(**grpo_arguments(model, tokenizer, settings))
        self.beta = settings.beta  # given earlier, TRL would add a reference adapter of its own
        self.current_gradient_accumulation_steps = 1  # only TRL's own loop sets it

    def micro_batch_loss(self, rows: Padded, scores: Scores, batch: Batch) -> Tensor:
        logprobs = scores.logprobs.detach()
        old_logprobs = logprobs if rows.old_logprobs is None else rows.old_logprobs.maximum(logprobs - MAX_LOG_RATIO)
        # The sampler's arithmetic differs a little from the learner's. TRL corrects for that only under use_vllm, so
        # the truncated importance ratio goes into the advantages. The loss's own ratio has only the policy's movement.
        log_ratio = (old_logprobs - rows.sampler_logprobs).nan_to_num(0.0)
        advantages = rows.advantages * log_ratio.clamp(max=math.log(MAX_IMPORTANCE_RATIO)).exp()

        # To TRL each episode is a one-token prompt and a completion, whose mask picks the trained tokens.
        # It reads no ids, since it asks for the scores through the method below.
        self.scores = Scores(rows.by_episode(scores.logprobs), rows.by_episode(scores.entropies))
        trained = rows.by_episode(rows.trained.long())
        inputs = {
            "prompt_ids": trained[:, :1],
            "prompt_mask": trained[:, :1],
            "completion_ids": trained,
            "completion_mask": trained,
            "advantages": rows.by_episode(advantages),
            "old_per_token_logps": rows.by_episode(old_logprobs),
            "num_items_in_batch": logprobs.new_full((), batch.sampled_tokens),
        }
        if scores.reference_logprobs is not None:
            reference_logprobs = scores.reference_logprobs.minimum(logprobs + MAX_LOG_RATIO)
            inputs["ref_per_token_logps"] = rows.by_episode(reference_logprobs)
        loss: Tensor = self.compute_loss(self.model, inputs)
        if self.loss_type in TOKEN_MEAN_LOSSES:
            return loss
        return loss * len(trained) / batch.episodes

    def _get_per_token_logps_and_entropies(self, *_: Any, **__: Any) -> tuple[Tensor, Tensor, None]:
        return self.scores.logprobs, self.scores.entropies, None

    def effective_settings(self) -> dict[str, Any]:
        names = ["loss_type", "beta", "epsilon_high", "importance_sampling_level", "max_completion_length"]
        return {"epsilon": self.epsilon_low, **{name: getattr(self, name) for name in names}}


class ImitationLoss(SFTTrainer):
    """Supervised fine-tuning: the negative log-likelihood of the trained tokens."""

    def __init__(self, model: Any, tokenizer: Any, _: LossSettings) -> None:
        config = SFTConfig(
            **common_config(model),
            router_aux_loss_coef=0.0,
            loss_type="nll",
            dataset_kwargs={"skip_prepare_dataset": True},
        )
        data = Dataset.from_dict({"input_ids": [[0]], "labels": [[0]]})
        super().__init__(model=model, args=config, processing_class=tokenizer, train_dataset=data)

    def micro_batch_loss(self, rows: Padded, scores: Scores, batch: Batch) -> Tensor:
        model = stand_in_model(rows.trained, scores)
        inputs = {"attention_mask": rows.attention_mask}
        loss: Tensor = self.compute_loss(model, inputs, num_items_in_batch=batch.sampled_tokens)
        return loss

    def effective_settings(self) -> dict[str, Any]:
        return {"loss_type": "sft"}


class PreferenceLoss(DPOTrainer):
    """DPO. Each pair is the chosen row, then the rejected one."""

    def __init__(self, model: Any, tokenizer: Any, settings: LossSettings) -> None:
        config = DPOConfig(**common_config(model), router_aux_loss_coef=0.0, beta=settings.beta)
        data = Dataset.from_dict({"prompt": ["a"], "chosen": ["b"], "rejected": ["c"]})
        # The learner keeps the reference. Given none, TRL would add an adapter, or load a second model.
        ref_model = None if isinstance(model, PeftModel) else copy.copy(model)
        super().__init__(model=model, ref_model=ref_model, args=config, processing_class=tokenizer, train_dataset=data)
        if ref_model is None:
            model.delete_adapter("ref")
        self.precompute_ref_logps = True

    def _prepare_dataset(self, dataset: Any, *_: Any, **__: Any) -> Any:
        return dataset

    def micro_batch_loss(self, rows: Padded, scores: Scores, batch: Batch) -> Tensor:
        assert scores.reference_logprobs is not None
        reference = scores.reference_logprobs.sum(1)
        inputs = {
            "input_ids": chosen_first(rows.ids),
            "attention_mask": chosen_first(rows.attention_mask),
            "completion_mask": torch.nn.functional.pad(chosen_first(rows.trained).long(), (1, 0)),
            "ref_chosen_logps": reference[0::2],
            "ref_rejected_logps": reference[1::2],
        }
        ordered = Scores(chosen_first(scores.logprobs), chosen_first(scores.entropies))
        loss: Tensor = self.compute_loss(stand_in_model(chosen_first(rows.trained), ordered), inputs)
        return loss * len(rows.ids) / batch.episodes

    def effective_settings(self) -> dict[str, Any]:
        return {"loss_type": "dpo", "beta": self.beta}


class RatingLoss(RewardTrainer):
    """A reward model's loss: -log sigmoid(chosen - rejected). Each pair is the chosen row, then the rejected one."""

    def __init__(self, model: Any, tokenizer: Any, _: LossSettings) -> None:
        model.config.num_labels = 1
        data = Dataset.from_dict({"chosen": ["a"], "rejected": ["b"]})
        config = RewardConfig(**common_config(model))
        super().__init__(model=model, args=config, processing_class=tokenizer, train_dataset=data)

    def _prepare_dataset(self, dataset: Any, *_: Any, **__: Any) -> Any:
        return dataset

    def micro_batch_loss(self, rows: Padded, scores: Scores, batch: Batch) -> Tensor:
        assert scores.ratings is not None
        outputs = SimpleNamespace(logits=chosen_first(scores.ratings)[:, None])
        loss: Tensor = self.compute_loss(lambda **_: outputs, {"attention_mask": rows.attention_mask})
        return loss * len(rows.ids) / batch.episodes

    def effective_settings(self) -> dict[str, Any]:
        return {"loss_type": "reward"}


def chosen_first(pairs: Tensor) -> Tensor:
    """TRL takes all the chosen rows, and then all the rejected ones."""
    return torch.cat([pairs[0::2], pairs[1::2]])


def build_loss(model: Any, tokenizer: Any, settings: LossSettings) -> Loss:
    trainers: dict[str, Any] = {"sft": ImitationLoss, "dpo": PreferenceLoss, "reward": RatingLoss}
    loss: Loss = trainers.get(settings.loss_type, PolicyLoss)(model, tokenizer, settings)
    leave_metrics_unread(loss)
    return loss
