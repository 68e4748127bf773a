"""TRL's trainers, which supply only compute_loss. Each is handed logprobs in place of a forward pass."""

import copy
import math
import tempfile
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Protocol

import torch
from datasets import Dataset
from peft import PeftModel
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from trl.trainer.dpo_config import DPOConfig
from trl.trainer.dpo_trainer import DPOTrainer
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from ..protocol import Batch, LossSettings, Row

MAX_IMPORTANCE_RATIO = 3.0  # TRL's bound for the same correction under vLLM
TOKEN_MEAN = {"dapo", "cispo"}  # TRL averages the other losses over a micro-batch's rows


@dataclass
class Padded:
    """Rows side by side. Past `ids` and `present`, column i is about token i + 1."""

    ids: Tensor
    present: Tensor
    trained: Tensor
    advantages: Tensor
    sampler: Tensor

    @classmethod
    def of(cls, rows: list[Row], device: torch.device) -> "Padded":
        def padded(columns: list[list[Any]], dtype: torch.dtype) -> Tensor:
            return pad_sequence([torch.tensor(c, dtype=dtype) for c in columns], batch_first=True).to(device)

        return cls(
            padded([row.tokens for row in rows], torch.long),
            padded([[1] * len(row.tokens) for row in rows], torch.long),
            padded([row.trained[1:] for row in rows], torch.bool),
            padded([row.advantages[1:] for row in rows], torch.float),
            padded([[math.nan if p is None else p for p in row.logprobs[1:]] for row in rows], torch.float),
        )


@dataclass
class Scores:
    """Shaped as `Padded.trained`, and 0 where that is false."""

    logprobs: Tensor
    entropies: Tensor
    reference: Tensor | None = None

    def as_model(self, rows: Padded) -> Any:
        """Stands in for a model with TRL's fused head. The blanks feed only metrics that rltool does not keep."""
        outputs = SimpleNamespace(
            log_probs=self.logprobs,
            entropy=self.entropies,
            label_mask=rows.trained,
            is_top1=torch.zeros_like(rows.trained),
            mean_logits=torch.zeros_like(self.entropies),
        )
        return lambda **_: outputs


class Loss(Protocol):
    _metrics: dict[str, dict[str, list[Any]]]

    def share(self, rows: Padded, scores: Scores, batch: Batch) -> Tensor:
        """Returns the rows' share of the batch's loss."""

    def held(self) -> dict[str, Any]:
        """Returns the settings as the trainer holds them."""


def common_config(model: Any) -> dict[str, Any]:
    return {
        "output_dir": tempfile.gettempdir(),
        "use_cpu": model.device.type == "cpu",
        "bf16": False,
        "activation_checkpointing": False,
        "router_aux_loss_coef": 0.0,
        "report_to": "none",
    }


def grpo_arguments(model: Any, tokenizer: Any, settings: LossSettings) -> dict[str, Any]:
    """TRL demands a reward and data, though neither is used."""
    config = GRPOConfig(
        **common_config(model),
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
    def __init__(self, model: Any, tokenizer: Any, settings: LossSettings) -> None:
        super().__init__(**grpo_arguments(model, tokenizer, settings))
        self.beta = settings.beta  # given earlier, TRL would add a reference adapter of its own
        self.current_gradient_accumulation_steps = 1  # only TRL's own loop sets it

    def share(self, rows: Padded, scores: Scores, batch: Batch) -> Tensor:
        self.scores, current = scores, scores.logprobs.detach()
        gap = (current - rows.sampler).nan_to_num(0.0)
        if batch.stale:  # the sampler is the old policy, and the loss's own ratio and clipping see to it
            old, advantages = current - gap.clamp(-20, 20), rows.advantages
        else:  # TRL corrects for the sampler only under use_vllm, so the truncated ratio goes into the advantages
            old, advantages = current, rows.advantages * gap.clamp(max=math.log(MAX_IMPORTANCE_RATIO)).exp()
        # To TRL each row is a one-token prompt and a completion, in which tool_mask picks the trained tokens.
        inputs = {
            "prompt_ids": rows.ids[:, :1],
            "prompt_mask": rows.present[:, :1],
            "completion_ids": rows.ids[:, 1:],
            "completion_mask": rows.present[:, 1:],
            "tool_mask": rows.trained.long(),
            "advantages": advantages,
            "old_per_token_logps": old,
            "num_items_in_batch": torch.tensor(float(batch.sampled_tokens), device=current.device),
        }
        if scores.reference is not None:  # the KL term is an exponential of this difference
            inputs["ref_per_token_logps"] = scores.reference.minimum(current + 20)
        loss: Tensor = self.compute_loss(self.model, inputs)
        return loss if self.loss_type in TOKEN_MEAN else loss * len(rows.ids) / batch.episodes

    def _get_per_token_logps_and_entropies(self, *_: Any, **__: Any) -> tuple[Tensor, Tensor, None]:
        return self.scores.logprobs, self.scores.entropies, None

    def held(self) -> dict[str, Any]:
        names = ["loss_type", "beta", "epsilon_high", "importance_sampling_level", "max_completion_length"]
        return {"epsilon": self.epsilon_low, **{name: getattr(self, name) for name in names}}


class ImitationLoss(SFTTrainer):
    def __init__(self, model: Any, tokenizer: Any, _: LossSettings) -> None:
        config = SFTConfig(**common_config(model), loss_type="nll", dataset_kwargs={"skip_prepare_dataset": True})
        data = Dataset.from_dict({"input_ids": [[0]], "labels": [[0]]})
        super().__init__(model=model, args=config, processing_class=tokenizer, train_dataset=data)

    def share(self, rows: Padded, scores: Scores, batch: Batch) -> Tensor:
        inputs = {"attention_mask": rows.present}
        loss: Tensor = self.compute_loss(scores.as_model(rows), inputs, num_items_in_batch=batch.sampled_tokens)
        return loss

    def held(self) -> dict[str, Any]:
        return {"loss_type": "sft"}


class PreferenceLoss(DPOTrainer):
    """Takes one pair at a time: the chosen row, then the rejected one."""

    def __init__(self, model: Any, tokenizer: Any, settings: LossSettings) -> None:
        config = DPOConfig(**common_config(model), beta=settings.beta)
        data = Dataset.from_dict({"prompt": ["a"], "chosen": ["b"], "rejected": ["c"]})
        # The learner keeps the reference. Given none, TRL would add an adapter, or load a second model.
        stand_in = None if isinstance(model, PeftModel) else copy.copy(model)
        super().__init__(model=model, ref_model=stand_in, args=config, processing_class=tokenizer, train_dataset=data)
        if stand_in is None:
            model.delete_adapter("ref")
        self.precompute_ref_logps = True

    def _prepare_dataset(self, dataset: Any, *_: Any, **__: Any) -> Any:
        return dataset

    def share(self, rows: Padded, scores: Scores, batch: Batch) -> Tensor:
        assert scores.reference is not None
        chosen, rejected = scores.reference.sum(1).chunk(2)
        inputs = {
            "input_ids": rows.ids,
            "attention_mask": rows.present,
            "completion_mask": torch.nn.functional.pad(rows.trained.long(), (1, 0)),
            "ref_chosen_logps": chosen,
            "ref_rejected_logps": rejected,
        }
        loss: Tensor = self.compute_loss(scores.as_model(rows), inputs)
        return loss * len(rows.ids) / batch.episodes

    def held(self) -> dict[str, Any]:
        return {"loss_type": "dpo", "beta": self.beta}


def build(model: Any, tokenizer: Any, settings: LossSettings) -> Loss:
    kinds: dict[str, Any] = {"sft": ImitationLoss, "dpo": PreferenceLoss}
    loss: Loss = kinds.get(settings.loss_type, PolicyLoss)(model, tokenizer, settings)
    return loss
