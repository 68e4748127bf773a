"""Forks a confined process for each program, and watches over it. A fork is far quicker than starting Python.

The warden hands on a program's pipes and never reads them, so no program finds another's data in its memory.
rltool sends two messages for each program: its pipes, and later "stop". When rltool ends, so does the warden.
"""

from __future__ import annotations

import base64
import contextlib
import errno
import gc
import importlib
import json
import os
import select
import signal
import socket
import time
import traceback
from typing import Any, NoReturn

from rltool_worker.sandbox import guest, kernel, wakeup

CONTROL_FD = 3
RULESET_FD = 4
# These are imported once here, and not by every program.
COMMON_MODULES = ["bisect", "copy", "functools", "heapq", "itertools", "math", "operator", "re", "string", "typing"]


def main(settings: dict[str, Any]) -> None:
    scratch = os.getcwd()
    control = socket.socket(fileno=CONTROL_FD)
    for name in COMMON_MODULES:
        importlib.import_module(name)
    gc.freeze()  # or each child's collector would copy the pages that it shares
    try:
        while pipes := socket.recv_fds(control, 16, 3)[1]:
            child = Child(settings, pipes)
            try:
                child.watch(control)
            finally:
                timed_out = child.end()
                empty_folder(scratch)
            control.send(json.dumps({"timed_out": timed_out}).encode())
    finally:
        os.rmdir(scratch)


class Child:
    """One program's process."""

    def __init__(self, settings: dict[str, Any], pipes: list[int]) -> None:
        self.limits = settings["limits"]
        self.kinds = settings["kinds"]
        self.threads = 0
        self.files = 0
        self.overdue = False
        ours, theirs = socket.socketpair()
        self.pid = os.fork()
        if self.pid == 0:
            run_confined(settings, pipes, theirs)
        theirs.close()
        for pipe in pipes:
            os.close(pipe)
        with ours:
            self.listeners = socket.recv_fds(ours, 16, 1)[1]  # none if it could not be confined

    def watch(self, control: socket.socket) -> None:
        """Answers the filter's requests and keeps the time, until rltool says to stop or has gone."""
        deadline = time.monotonic() + self.limits["wall_seconds"]
        poll = select.poll()
        for fd in [control.fileno(), *self.listeners]:
            poll.register(fd, select.POLLIN)
        while True:
            left = deadline - time.monotonic()
            if left <= 0:
                self.overdue = True
                os.kill(self.pid, signal.SIGKILL)
            for fd, event in poll.poll(None if self.overdue else 1000 * left):
                if fd == control.fileno():
                    control.recv(16)
                    return
                if event & select.POLLIN:
                    with contextlib.suppress(FileNotFoundError):  # a signal has interrupted the call
                        self.answer(fd)
                else:
                    poll.unregister(fd)

    def answer(self, listener: int) -> None:
        """Goes by a call's registers alone, since another thread could change what they point to."""
        request = kernel.next_request(listener)
        kind = self.kinds[str(request.number)]
        if kind == "thread":
            self.threads += 1
            permitted, error = self.threads <= self.limits["threads"], errno.EAGAIN
        elif kind == "file":
            self.files += 1
            permitted, error = self.files <= self.limits["files"], errno.EDQUOT
        else:
            permitted, error = request.first_argument == self.pid, errno.EPERM
        if permitted:
            kernel.permit(listener, request)
        else:
            kernel.refuse(listener, request, error)

    def end(self) -> bool:
        """Kills the process, and returns whether it had run out of time."""
        os.kill(self.pid, signal.SIGKILL)
        _, status, usage = os.wait4(self.pid, 0)
        for listener in self.listeners:
            os.close(listener)
        warned = os.waitstatus_to_exitcode(status) == -signal.SIGXCPU
        return bool(self.overdue or warned or usage.ru_utime + usage.ru_stime >= self.limits["cpu_seconds"])


def run_confined(settings: dict[str, Any], pipes: list[int], warden: socket.socket) -> NoReturn:
    try:
        for standard, pipe in enumerate(pipes):
            os.dup2(pipe, standard)
        kernel.confine(settings["numbers"], RULESET_FD, base64.b64decode(settings["filter"]), warden)
        vars(socket)["socketpair"] = wakeup.pipe_pair
        guest.main(settings)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def empty_folder(name: str, parent: int | None = None) -> None:
    """Also removes folders that have no permissions, or too long a path."""
    os.chmod(name, 0o700, dir_fd=parent)
    folder = os.open(name, os.O_RDONLY, dir_fd=parent)
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            empty_folder(entry.name, folder)
            os.rmdir(entry.name, dir_fd=folder)
        else:
            os.unlink(entry.name, dir_fd=folder)
    os.close(folder)
