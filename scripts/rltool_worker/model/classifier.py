"""Loads a reward model as its users do: as one of Hugging Face's sequence classifiers."""

from pathlib import Path
from typing import Any

from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
    AutoConfig,
    AutoModelForSequenceClassification,
    PreTrainedModel,
)
from transformers.modeling_layers import GenericForSequenceClassification

from ..protocol import Refusal
from . import lora_files


def family_without_classifier(config: Any) -> Any:
    """Returns the class that a family's models derive from, if transformers has no classifier for that family."""
    if type(config) in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING or type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        return None
    writer: Any = MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    return next(parent for parent in writer.__mro__[1:] if issubclass(parent, PreTrainedModel))


def load(folder: Path, adapter: str, trusted: bool, **options: Any) -> Any:
    """Returns the classifier in a folder, or a base model with an adapter that has a head."""
    loader: Any = AutoModelForSequenceClassification
    family = family_without_classifier(AutoConfig.from_pretrained(folder, trust_remote_code=trusted))
    if family:
        loader = type("RewardModel", (GenericForSequenceClassification, family), {})
    if adapter:
        options["num_labels"] = 1
    model, found = loader.from_pretrained(
        folder, use_safetensors=True, trust_remote_code=trusted, output_loading_info=True, **options
    )
    if hasattr(model, "score"):  # in bf16, close ratings would tie
        model.score.float().register_forward_pre_hook(lambda _, inputs: inputs[0].float())
    if adapter:
        lora_files.read_config(Path(adapter), may_rate=True)  # for its refusal
        return lora_files.with_adapter(model, Path(adapter)).eval()
    if found["missing_keys"]:  # transformers would fill them in at random
        raise Refusal("it is no sequence classifier; name one, or train a reward model with --algo rm")
    if model.config.num_labels > 2:
        raise Refusal(f"it has {model.config.num_labels} classes, and a reward needs one score, or two classes")
    return model.eval()


def rating_of(model: Any, inputs: Any) -> float:
    """Takes one conversation. Of two classes, the rating is the log-odds of the second."""
    logits = model(**{name: ids.to(model.device) for name, ids in inputs.items()}).logits[0].float()
    return float(logits[0] if len(logits) == 1 else logits[1] - logits[0])
