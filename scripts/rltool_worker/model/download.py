"""Finds a model's files, in a folder, in the cache or on the Hub."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError, HTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential
from tqdm import tqdm

from ..protocol import Refusal

# Safetensors only: other weight formats are pickles, which can run code.
WEIGHTS = ["*.safetensors"]
SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model", "*.py"]  # the code runs only with --trust-remote-code
# Subfolders hold copies in other formats, and are skipped. 1_Pooling is not: it says how an embedding model pools.
SUBFOLDERS = "[!1]*/*"

NETWORK_ERRORS = (HTTPError, ConnectionError, TimeoutError)


def is_transient(error: BaseException | None) -> bool:
    """Whether asking again could help, as it cannot with a wrong name or a missing token."""
    if isinstance(error, LocalEntryNotFoundError):  # a request failed, and nothing was cached
        return is_transient(error.__cause__)
    if isinstance(error, HfHubHTTPError):
        return error.response.status_code in (408, 429) or error.response.status_code >= 500
    return isinstance(error, NETWORK_ERRORS) and not isinstance(error, OfflineModeIsEnabled)


# The Hub's client retries only some of its requests. Files that are whole are not fetched again.
retrying = Retrying(
    retry=retry_if_exception(is_transient), stop=stop_after_attempt(4), wait=wait_exponential(), reraise=True
)


def fetch(model: str, report: Callable[[int, int], None], weights: bool = True, revision: str = "") -> Path:
    """Returns the model's folder, and reports the bytes done and expected while it downloads."""
    if Path(model).is_dir():
        return Path(model).resolve()

    class Progress(tqdm):
        """A progress bar that draws nothing, and calls `report` instead."""

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            kwargs.pop("name", None)
            super().__init__(*args, **{**kwargs, "disable": False, "mininterval": 0.25})

        def display(self, *_: Any, **__: Any) -> None:
            if self.unit == "B" and self.total and self.n:
                report(int(self.n), int(self.total))

    files = SMALL_FILES + WEIGHTS if weights else SMALL_FILES
    download = retrying.wraps(snapshot_download)
    try:
        folder = download(
            model, revision=revision or None, allow_patterns=files, ignore_patterns=[SUBFOLDERS], tqdm_class=Progress
        )
        return Path(folder)
    except (*NETWORK_ERRORS, LocalEntryNotFoundError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise Refusal(
            f"cannot get the model {model}: {cause}\n"
            "Check the name and the network, set HF_TOKEN for a gated model, or name a folder that holds it"
        ) from error
