"""Hands freed memory back to the system, and recognises its absence."""

import ctypes
import mmap
import platform
import sys

from torch import Tensor


def close_gaps() -> None:
    """glibc is told to keep freed memory. Gaps that no tensor fits would add up from step to step."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def discard(tensor: Tensor) -> None:
    """Gives a tensor's memory back to the system until it is written again, which loses its values."""
    if tensor.is_cpu and sys.platform == "linux":
        start = tensor.data_ptr() + -tensor.data_ptr() % mmap.PAGESIZE
        length = max(0, tensor.data_ptr() + tensor.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)


def ran_out(error: RuntimeError) -> bool:
    """Only CUDA's allocator has an exception of its own."""
    return any(words in str(error) for words in ("out of memory", "can't allocate memory", "not enough memory"))
