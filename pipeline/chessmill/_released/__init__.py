"""Keeps the import paths of earlier releases working, so that the rest of the package shows only today's design.

`moved.toml` says where each old module and name is now. The other modules here implement released functions that
nothing else in chessmill calls any more. Importing `chessmill` installs the import hook below.
"""

import functools
import importlib
import sys
import tomllib
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

_PREFIX = "chessmill."


def _read_moves() -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    tables = tomllib.loads(Path(__file__).with_name("moved.toml").read_text("utf-8"))
    modules = {_PREFIX + old: _PREFIX + new for old, new in tables["modules"].items()}
    names: dict[str, dict[str, str]] = {}
    for old, new in tables["names"].items():
        module, _, name = (_PREFIX + old).rpartition(".")
        names.setdefault(module, {})[name] = _PREFIX + new
    return modules, names


# The new path of each moved module, and for each module the new path of every name that left it.
MOVED_MODULES, MOVED_NAMES = _read_moves()


def _moved_name(module: str, name: str) -> Any:
    if name not in MOVED_NAMES[module]:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    new_module, _, new_name = MOVED_NAMES[module][name].rpartition(".")
    return getattr(importlib.import_module(new_module), new_name)


def _forward_names(module: ModuleType) -> None:
    vars(module)["__getattr__"] = functools.partial(_moved_name, module.__name__)


class _ForwardingLoader(SourceFileLoader):
    """Loads a module of today that has lost some of its released names."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _forward_names(module)


class _ReleasedPaths:
    """The import hook. It is also the loader of the modules that have no file any more."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in MOVED_MODULES and name not in MOVED_NAMES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            return spec_from_loader(name, self)  # type: ignore[arg-type]
        spec.loader = _ForwardingLoader(name, spec.origin)
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in MOVED_MODULES:
            # Both paths give the same module object, so that patching either one works.
            sys.modules[module.__name__] = importlib.import_module(MOVED_MODULES[module.__name__])
        else:
            _forward_names(module)


def install() -> None:
    """Make the released import paths available."""
    sys.meta_path.insert(0, _ReleasedPaths())
