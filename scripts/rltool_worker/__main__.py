"""Starts the worker: reads its settings, and reports a refusal to its parent."""

import os
import sys
from threading import Thread

from .parent import Parent, exit_with_parent
from .protocol import Refusal, Settings
from .startup import die_with_torchrun, gc_frozen, hide_package, under_torchrun


def main() -> None:
    die_with_torchrun()
    parent = Parent()
    # Ranks share standard input, so the others get the settings from rank 0 before they watch it.
    is_rank_0 = not under_torchrun() or os.environ.get("RANK", "0") == "0"
    line = sys.stdin.readline() if is_rank_0 else ""
    watch = Thread(target=exit_with_parent, daemon=True)
    if line:
        watch.start()
    with gc_frozen():
        from torch.distributed.elastic.multiprocessing.errors import record  # so that torchrun quotes a traceback

        from .model.ranks import Ranks

        ranks = Ranks.join()
        settings = Settings.model_validate_json(ranks.broadcast(line))
        if not line:
            watch.start()
        if settings.quant == "none":
            hide_package("bitsandbytes")  # PEFT and TRL would spend seconds importing it
        from .serve.service import serve
    try:
        run = record(serve) if under_torchrun() else serve
        run(parent, settings, ranks)
    except Refusal as refusal:
        parent.send(refusal=str(refusal))
        sys.exit(2)


if __name__ == "__main__":
    main()
