"""Starts the worker: reads its settings, loads the model, reports its port and serves."""

import socket
import sys
from importlib.metadata import version
from pathlib import Path
from threading import Thread

import uvicorn

from . import download, hardware
from .models import Base
from .parent import Parent, exit_with_parent
from .protocol import Refusal, Settings
from .routes import application
from .worker import Worker


def serve(parent: Parent, settings: Settings) -> None:
    chosen = hardware.choose(settings.device, settings.precision)
    folder = download.fetch(settings.model, lambda done, total: parent.send(download={"done": done, "total": total}))
    worker = Worker(Base.open(settings.model, folder, chosen))

    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(application(worker, settings.token), log_level="warning"))
    Thread(target=server.run, args=([listener],), daemon=True).start()
    info = {
        "revision": "" if Path(settings.model).is_dir() else folder.name,
        "device": chosen.device,
        "precision": chosen.precision,
        "fast_path": worker.base.fast,
        "max_batch": worker.sampler.max_batch,
        "tool_format": worker.chat.native_format or "",
        "libraries": {name: version(name) for name in ["torch", "transformers", "trl", "peft"]},
    }
    parent.send(port=listener.getsockname()[1], info=info)
    worker.run()


def main() -> None:
    parent = Parent()
    settings = Settings.model_validate_json(sys.stdin.readline())
    Thread(target=exit_with_parent, daemon=True).start()
    try:
        serve(parent, settings)
    except Refusal as refusal:
        parent.send(refusal=str(refusal))
        sys.exit(2)


if __name__ == "__main__":
    main()
