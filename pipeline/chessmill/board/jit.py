"""The two decorators that compile functions with numba, and the array type that those functions share.

A compiled function is called a kernel. Its machine code is cached on disk, but numba discards that cache only when
the function's own file changes, so an edit to a function that it calls in another file would leave stale code
behind. The cache folder's name is therefore a hash of every source file that a kernel may call into: the files
with kernels in `board/` and in the kernel's own folder.
"""

import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _cache_folder(source_folder: Path) -> Path:
    import numba

    digest = hashlib.sha256(f"boundscheck={numba.config.BOUNDSCHECK}".encode())
    for folder in (Path(__file__).parent, source_folder):
        for path in sorted(folder.glob("*.py")):
            source = path.read_bytes()
            if b"chessmill.board.jit" in source or path == Path(__file__):
                digest.update(source)
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(numba.config.CACHE_DIR or user_cache / "chessmill" / "numba") / digest.hexdigest()[:16]


def _compile(function: Function, **options: bool) -> Function:
    import numba  # imported late because it is slow to load, and many modules need only `Array`

    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_folder(Path(function.__code__.co_filename).parent))
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))
    finally:
        numba.config.CACHE_DIR = usual


def kernel(function: Function) -> Function:
    """Compile a function that may allocate and return arrays."""
    return _compile(function)


def leaf(function: Function) -> Function:
    """Compile a function that neither allocates nor returns an array. It is faster, as it skips reference counting."""
    return _compile(function, _nrt=False)
