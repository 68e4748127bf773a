"""Starts the worker: reads its settings, and reports a refusal to its parent."""

import sys
from threading import Thread

from .parent import Parent, exit_with_parent
from .protocol import Refusal, Settings
from .startup import hide_package, long_lived


def main() -> None:
    parent = Parent()
    settings = Settings.model_validate_json(sys.stdin.readline())
    Thread(target=exit_with_parent, daemon=True).start()
    if settings.quant == "none":
        hide_package("bitsandbytes")  # PEFT and TRL would spend seconds importing it
    with long_lived():
        from .service import serve
    try:
        serve(parent, settings)
    except Refusal as refusal:
        parent.send(refusal=str(refusal))
        sys.exit(2)


if __name__ == "__main__":
    main()
