"""Tunes the C library's memory allocator for programs that allocate large arrays again and again."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h
_KEPT_BYTES = 512 << 20


def keep_freed_memory() -> None:
    """Make glibc and Arrow reuse freed memory. For Arrow, this must be called before it is imported.

    By default they return each large array to the system, and the next one is then mapped in page by page. That takes
    up to a third of the time of a data stage or a training step.
    """
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        libc.mallopt(_M_MMAP_MAX, 0)
