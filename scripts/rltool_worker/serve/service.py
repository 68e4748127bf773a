"""Loads the model, reports the worker's port and serves."""

import socket
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from threading import Thread

import torch
import uvicorn
from huggingface_hub import constants as hub_constants

from ..model import download, fp16, hardware, memory, sharing
from ..model.base import Base
from ..model.ranks import Ranks
from ..parent import Parent
from ..protocol import Refusal, Settings
from .routes import application
from .worker import Worker


def serve(parent: Parent, settings: Settings, ranks: Ranks) -> None:
    def report_download(done: int, total: int) -> None:
        if ranks.rank == 0:
            parent.send(download={"done": done, "total": total})

    chosen = hardware.choose(settings.device, settings.precision, settings.memory_gb, ranks)
    chosen = replace(chosen, precision=ranks.broadcast(chosen.precision))  # timings differ from rank to rank
    # The small files come first, so that a model that cannot fit is refused before its weights are downloaded.
    folder = download.fetch(settings.model, report_download, weights=False, revision=settings.revision)
    base = Base.open(settings.model, folder, chosen, settings.quant, settings.trust_remote_code, settings.fsdp)
    folder = download.fetch(settings.model, report_download, revision=settings.revision)
    hub_constants.HF_HUB_OFFLINE = True  # online, bitsandbytes, which PEFT imports, would fetch a kernel and run it
    base = fp16.made_safe(replace(base, folder=folder), asked_for=settings.precision == "fp16")
    plan, share = place(base, settings)
    base = replace(base, plan=plan)
    worker = Worker(base, samples=settings.samples and share is None and ranks.rank == 0)
    ranks.gather(lambda: None)  # the port is reported once all have loaded
    if ranks.rank != 0:
        worker.learners.follow()  # never returns: only rank 0 serves HTTP

    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(application(worker, settings.token), log_level="warning"))
    Thread(target=server.run, args=([listener],), daemon=True).start()
    calls = worker.chat.dialect.calls
    info = {
        "revision": "" if Path(settings.model).is_dir() else folder.name,
        "folder": str(folder.absolute()),
        "device": chosen.device,
        "precision": base.hardware.precision,
        "fast_path": worker.base.fast,
        "max_batch": worker.sampler.max_batch if worker.sampler else 0,
        "max_length": worker.max_length,
        "context": worker.context,
        "stop_ids": sorted(worker.chat.stop_ids),
        "ranks": ranks.count,
        "gpus": ranks.gpus if chosen.device == "cuda" else [],
        "share": share and {**asdict(share), "card_bytes": torch.cuda.mem_get_info()[1]},
        "tool_format": worker.chat.tool_format,
        "call_marks": calls.marks if calls else [],
        "libraries": {name: version(name) for name in ["torch", "transformers", "trl", "peft"]},
    }
    parent.send(port=listener.getsockname()[1], info=info)
    worker.run()


def place(base: Base, settings: Settings) -> tuple[memory.Plan, sharing.Share | None]:
    """Returns this rank's plan, and what an engine gets of its card, if one is to run there."""
    ranks = base.hardware.ranks
    has_own_card = not settings.samples and len(ranks.gpus) > ranks.count
    if settings.engine and base.hardware.device == "cuda" and ranks.rank == 0 and not has_own_card:
        free = base.hardware.free_bytes()
        divided = sharing.divide(base.plan, settings.engine, free, base.quant)
        if divided:
            return divided
        if not settings.samples:
            raise Refusal(
                f"the {free / 1e9:.1f} GB that are free on the card do not hold both the learner and --server, "
                "each with its own weights; use --server builtin, --quant 4bit or a smaller --model"
            )
    return base.plan, None
