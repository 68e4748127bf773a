"""Imports a user's environment, and starts a process for each episode. Run as: environments FILE_OR_MODULE CLASS.

Each line of standard input is {"start": KEY, "port": PORT} or {"end": KEY}.
"""

from __future__ import annotations

import gc
import json
import multiprocessing
import sys
from contextlib import suppress

from ..parent import Parent
from . import episode, reward_source
from .faults import failure

# A fork takes a millisecond, and shares the imported modules' memory. Elsewhere than on Linux it is not safe, so each
# episode imports them again.
PROCESSES = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


def allow_many_files() -> None:
    """Each episode in flight takes two descriptors here."""
    if sys.platform != "win32":
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):  # macOS has a lower limit than it states
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def main() -> None:
    parent = Parent()
    source, name = sys.argv[1:]
    try:
        episode.load_factory(source, name)
    except Exception as error:
        parent.send(**failure(error))
        return
    allow_many_files()
    gc.freeze()  # or each episode's collector would walk, and so copy, all that has been imported
    parent.send(files=reward_source.loaded_files(source, []))
    running = {}
    for line in sys.stdin:
        request = json.loads(line)
        if "start" in request:
            key = request["start"]
            arguments = (source, name, request["port"], key)
            running[key] = PROCESSES.Process(target=episode.run, args=arguments)  # type: ignore[attr-defined]
            running[key].start()
        elif request["end"] in running:
            process = running.pop(request["end"])
            process.kill()
            multiprocessing.active_children()  # which reaps those that have ended, and waits for none


if __name__ == "__main__":
    main()
