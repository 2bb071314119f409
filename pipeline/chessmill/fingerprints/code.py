"""Fingerprints of code: a module, all that it imports from its own project, and the libraries' versions.

Sources are parsed, never imported, so this is quick and loads no torch. Comments, docstrings and
layout do not count.
"""

import ast
import functools
import importlib.machinery
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash

from chessmill.errors import ConfigError
from chessmill.storage.files import checksum, digest_of, read_json, write_json

_OWN_PACKAGE = "chessmill"

# The libraries whose version can change an output, by import name.
_LIBRARIES = ("accelerate", "chess", "matplotlib", "numba", "numpy", "pyarrow", "tokenizers", "torch", "transformers")
_PAGE_TEMPLATES = "chessmill.runtime.pages.page_templates"

_PARSED: dict[str, tuple[str, list[str]]] = {}  # by package and content
_MOST_PARSES = 1000


@functools.cache
def _source_of(module: str) -> Path | None:
    """The file of a module, or None if there is no such module."""
    parent, _, _ = module.rpartition(".")
    if not parent:
        spec = importlib.util.find_spec(module)
    else:
        package = _source_of(parent)
        if package is None or package.name != "__init__.py":
            return None
        spec = importlib.machinery.PathFinder.find_spec(module.rpartition(".")[2], [str(package.parent)])
    if spec is None:
        return None
    if spec.origin is None and spec.submodule_search_locations:  # a package with no __init__.py
        return Path(next(iter(spec.submodule_search_locations))) / "__init__.py"
    return Path(spec.origin) if spec.origin and spec.origin.endswith(".py") else None


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _parse(source: bytes, path: Path, package: str) -> tuple[str, list[str]]:
    """The hash of some code, and the names that it imports."""
    tree = ast.parse(source, path)
    for node in ast.walk(tree):
        holds_docstring = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if holds_docstring and ast.get_docstring(node, clean=False) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
    return digest_of(ast.unparse(tree))[:16], sorted(set(_imports(tree, package)))


@contextmanager
def remembering_parses(folder: Path) -> Iterator[None]:
    """Keep what is parsed in the block for later processes, as it is most of a run that has nothing to do."""
    memo = folder / digest_of([sys.version, checksum(Path(__file__))])
    with suppress(OSError, ValueError):
        _PARSED.update(read_json(memo))
    known = len(_PARSED)
    yield
    if len(_PARSED) > known:
        write_json(memo, dict(list(_PARSED.items())[-_MOST_PARSES:]))


@functools.cache
def _read(module: str, path: Path) -> tuple[str, frozenset[str]]:
    """The hash of a module's code with the page templates that it fills, and the names that it imports."""
    source = path.read_bytes() if path.is_file() else b""
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    key = f"{package} {xxhash.xxh3_128_hexdigest(source)}"
    if key not in _PARSED:
        _PARSED[key] = _parse(source, path, package)
    code, imported = _PARSED[key]
    if _PAGE_TEMPLATES in imported:
        code = digest_of([code, *map(checksum, sorted(path.parent.glob("templates/*.jinja")))])[:16]
    return code, frozenset(imported)


def _is_users_own(package: str) -> bool:
    """Whether a top-level package is worked on in place, as opposed to installed."""
    path = None if package in sys.stdlib_module_names else _source_of(package)
    return path is not None and not {"site-packages", "dist-packages"} & set(path.parts)


@functools.cache
def _version(library: str) -> str:
    try:
        return importlib.metadata.version(library)
    except importlib.metadata.PackageNotFoundError:
        return "absent"


def code_fingerprint(modules: Iterable[str]) -> dict[str, dict[str, str]]:
    """The hash of each source that `modules` reach, and the version of each library that matters."""
    waiting = list(modules)
    for module in waiting:
        if not module.replace(".", "_").isidentifier() or _source_of(module) is None:
            raise ConfigError(f"there is no module {module!r}; install it, or put it in pipeline/")
    followed = {_OWN_PACKAGE, *(module.partition(".")[0] for module in waiting)}
    code: dict[str, str] = {}
    libraries: dict[str, str] = {}
    while waiting:
        module = waiting.pop()
        top = module.partition(".")[0]
        if top in _LIBRARIES:
            libraries[top] = _version(top)
        elif module not in code and (top in followed or _is_users_own(top)) and (path := _source_of(module)):
            code[module], imported = _read(module, path)
            waiting += imported
            if top != _OWN_PACKAGE and _OWN_PACKAGE in imported:  # its own names load lazily, out of a parser's sight
                waiting.append(f"{_OWN_PACKAGE}.api")
            if "." in module:
                waiting.append(module.rpartition(".")[0])
    return {"code": dict(sorted(code.items())), "libraries": dict(sorted(libraries.items()))}
