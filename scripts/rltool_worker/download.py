"""Finds a model's files, in a folder, in the cache or on the Hub."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential
from tqdm import tqdm

from .protocol import Refusal

# Safetensors only: other weight formats are pickles, which can run code.
WEIGHTS = ["*.safetensors"]
SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model", "*.py"]  # the code runs only with --trust-remote-code
BELOW = "[!1]*/*"  # other formats' copies, but not 1_Pooling, which says how an embedding model pools

# The Hub's client raises this error when a listing fails and nothing is cached. A wrong name raises another.
retrying = Retrying(
    retry=retry_if_exception_type(LocalEntryNotFoundError),
    stop=stop_after_attempt(4),
    wait=wait_exponential(),
    reraise=True,
)


def fetch(model: str, report: Callable[[int, int], None], weights: bool = True, revision: str = "") -> Path:
    """Returns the model's folder, and reports the bytes done and expected while it downloads."""
    if Path(model).is_dir():
        return Path(model).resolve()

    class Progress(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            kwargs.pop("name", None)
            super().__init__(*args, **{**kwargs, "disable": False, "mininterval": 0.25})

        def display(self, *_: Any, **__: Any) -> None:
            if self.unit == "B" and self.total and self.n:
                report(int(self.n), int(self.total))

    files = SMALL_FILES + WEIGHTS if weights else SMALL_FILES
    try:
        return Path(
            retrying.wraps(snapshot_download)(
                model, revision=revision or None, allow_patterns=files, ignore_patterns=[BELOW], tqdm_class=Progress
            )
        )
    except (HfHubHTTPError, LocalEntryNotFoundError, ValueError) as error:
        raise Refusal(
            f"cannot get the model {model}: {str(error).strip().splitlines()[0]}\n"
            "Check the name and the network, set HF_TOKEN for a gated model, or name a folder that holds it"
        ) from error
