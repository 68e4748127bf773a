"""Hands freed memory back to the system, and recognises an out-of-memory error."""

import ctypes
import mmap
import platform
import sys
from functools import cache

from torch import Tensor


@cache
def libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def release_free_memory() -> None:
    """rltool tells glibc to keep freed memory, for speed. Gaps that no tensor fits would add up from step to step."""
    if platform.libc_ver()[0] == "glibc":
        libc().malloc_trim(0)


def discard(tensor: Tensor) -> None:
    """Gives a tensor's memory back to the system until it is written again, which loses its values."""
    if tensor.is_cpu and sys.platform == "linux":
        # Only pages that lie wholly inside the tensor, since the others also hold its neighbours.
        start = (tensor.data_ptr() + mmap.PAGESIZE - 1) // mmap.PAGESIZE * mmap.PAGESIZE
        end = tensor.data_ptr() + tensor.nbytes
        length = max(0, end - start) // mmap.PAGESIZE * mmap.PAGESIZE
        libc().madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)


def is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA's allocator has an exception of its own."""
    return any(words in str(error) for words in ("out of memory", "can't allocate memory", "not enough memory"))
