"""Making a new process quick to start."""

import sys


class _NoPandas:
    """An import hook that pretends that pandas is not installed."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ImportError(name)


def skip_pandas() -> None:
    """Keep Arrow from importing pandas, which saves half a second in every process.

    Arrow imports pandas when it builds its first array, only to check whether the input is a Series. If that import
    fails, it tries again only in `to_pandas` and `from_pandas`. Code that needs pandas can still import it.
    """
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(finder)
