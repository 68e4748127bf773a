"""The Linux calls that Python has no function for. rltool writes the rules, and these apply them."""

from __future__ import annotations

import ctypes
import fcntl
import os
import signal
import socket
import struct
from typing import Any, NamedTuple

LIBC = ctypes.CDLL(None, use_errno=True)

LAST_FD = 2**32 - 1
PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
PR_SET_NO_NEW_PRIVS = 38
CAPABILITY_VERSION_3 = 0x20080522
SECCOMP_SET_MODE_FILTER = 1
SECCOMP_FILTER_FLAG_NEW_LISTENER = 8
SECCOMP_IOCTL_NOTIF_RECV = 0xC0502100
SECCOMP_IOCTL_NOTIF_SEND = 0xC0182101
SECCOMP_USER_NOTIF_FLAG_CONTINUE = 1


def confine(numbers: dict[str, int], ruleset: int, bpf: bytes, warden: socket.socket) -> None:
    """Confines this process for good, and sends the warden the descriptor on which its filter asks for permissions."""

    def call(name: str, *arguments: Any) -> int:
        words = [ctypes.c_long(a) if isinstance(a, int) else a for a in (numbers[name], *arguments)]
        result: int = LIBC.syscall(*words)
        if result < 0:
            raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
        return result

    # Without its capabilities, root cannot raise a limit.
    call("capset", struct.pack("Ii", CAPABILITY_VERSION_3, 0), bytes(24))
    call("prctl", PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    call("prctl", PR_SET_DUMPABLE, 0, 0, 0, 0)
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("landlock_restrict_self", ruleset, 0)
    instructions = ctypes.create_string_buffer(bpf)
    program = struct.pack("HP", len(bpf) // 8, ctypes.addressof(instructions))
    listener = call("seccomp", SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, program)
    socket.send_fds(warden, [b"listener"], [listener])
    warden.close()
    # That includes any that rltool itself has inherited.
    call("close_range", 3, LAST_FD, 0)


class Request(NamedTuple):
    """A system call that waits for permission."""

    id: int
    number: int
    first_argument: int


def next_request(listener: int) -> Request:
    notification = bytearray(80)  # struct seccomp_notif
    fcntl.ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, notification)
    return Request(*struct.unpack_from("=Q8xi12xi", notification))


def permit(listener: int, request: Request) -> None:
    response = struct.pack("=QqiI", request.id, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE)
    fcntl.ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, response)


def refuse(listener: int, request: Request, error: int) -> None:
    fcntl.ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, struct.pack("=QqiI", request.id, 0, -error, 0))
