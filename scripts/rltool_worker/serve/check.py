"""Tells rltool doctor what this environment has, and whether a model would fit, without loading its weights."""

import platform
import sys
from importlib.metadata import version
from typing import Any

from ..parent import Parent
from ..protocol import Refusal, Settings
from ..startup import hide_package


def main() -> None:
    parent = Parent()
    settings = Settings.model_validate_json(sys.stdin.readline())
    hide_package("bitsandbytes")
    # Between them `learner` and `service` import every library, so one that does not fit the others fails here.
    from ..learn import learner  # noqa: F401
    from ..model import download, hardware
    from ..model.base import Base
    from . import service  # noqa: F401

    found: dict[str, Any] = {
        "python": platform.python_version(),
        "libraries": {name: version(name) for name in ["torch", "transformers", "trl", "peft"]},
    }
    try:
        chosen = hardware.choose(settings.device, settings.precision, settings.memory_gb)
        found.update(device=chosen.device, precision=chosen.precision, free_gb=chosen.free_bytes() / 1e9)
        folder = download.fetch(settings.model, lambda *_: None, weights=False)
        base = Base.open(settings.model, folder, chosen, settings.quant, settings.trust_remote_code)
        found.update(weights_gb=base.plan.weight_bytes / 1e9, fast_path=base.fast)
    except Refusal as refusal:
        found["refusal"] = str(refusal)
    parent.send(**found)


if __name__ == "__main__":
    main()
