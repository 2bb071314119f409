"""The fingerprint of some code: a hash of each module that it imports, directly or not, and library versions.

Sources are parsed and never imported, so this is quick and does not load torch. Any import statement counts, even
one inside a function. `essence.py` and `infrastructure.py` say what is left out.
"""

import ast
import functools
import importlib.machinery
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import xxhash

from chessmill._released import MOVED_MODULES, MOVED_NAMES
from chessmill.errors import ConfigError
from chessmill.fingerprints.essence import essence
from chessmill.fingerprints.infrastructure import LIBRARIES, is_infrastructure
from chessmill.storage.files import checksum, digest_of, read_json, write_json

_OWN_PACKAGE = "chessmill"
_PAGE_TEMPLATES = "chessmill.runtime.pages.page_templates"
_NATIVE_SOURCES = ("*.cpp", "*.h")  # these count as part of the package whose folder they are in
_NAMES_SHOWN = 3

# The hash and the imports of each source that has been parsed, keyed by its package and content.
_PARSED: dict[str, tuple[str, list[str]]] = {}
_MAX_REMEMBERED_PARSES = 1000


@functools.cache
def _source_of(module: str) -> Path | None:
    """Return the file of a module, or None if there is no such module."""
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
    """Return the hash of some code, which is empty if it has no statement, and the names that it imports."""
    try:
        tree = essence(ast.parse(source, path))
    except SyntaxError as error:
        raise ConfigError(f"{path}, line {error.lineno}, is not valid Python: {error.msg}") from error
    return digest_of(ast.unparse(tree))[:16] if tree.body else "", sorted(set(_imports(tree, package)))


@contextmanager
def remembering_parses(folder: Path) -> Iterator[None]:
    """Save the block's parses in `folder` for later processes. Parsing is most of a run that has nothing to do."""
    rules = [checksum(path) for path in sorted(Path(__file__).parent.glob("*.py"))]
    memo = folder / digest_of([sys.version, rules])
    with suppress(OSError, ValueError):
        _PARSED.update(read_json(memo))
    known = len(_PARSED)
    yield
    if len(_PARSED) > known:
        write_json(memo, dict(list(_PARSED.items())[-_MAX_REMEMBERED_PARSES:]))


def _read(module: str, path: Path) -> tuple[str, frozenset[str]]:
    """Return a module's hash and the names that it imports. The hash covers its templates and C++ sources too."""
    source = path.read_bytes() if path.is_file() else b""
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    key = f"{package} {xxhash.xxh3_128_hexdigest(source)}"
    if key not in _PARSED:
        _PARSED[key] = _parse(source, path, package)
    code, imported = _PARSED[key]
    if _PAGE_TEMPLATES in imported:
        code = digest_of([code, *map(checksum, sorted(path.parent.glob("templates/*.*")))])[:16]
    if path.name == "__init__.py" and (
        native := sorted(one for kind in _NATIVE_SOURCES for one in path.parent.glob(kind))
    ):
        code = digest_of([code, *map(checksum, native)])[:16]
    return code, frozenset(imported)


def _is_users_own(package: str) -> bool:
    """Whether a top-level package is edited in place, as opposed to installed."""
    path = None if package in sys.stdlib_module_names else _source_of(package)
    return path is not None and not {"site-packages", "dist-packages"} & set(path.parts)


@functools.cache
def _version(library: str) -> str:
    """Return a library's version without its build label, so that `2.13.0+cpu` matches a CUDA build of 2.13.0."""
    try:
        return importlib.metadata.version(library).partition("+")[0]
    except importlib.metadata.PackageNotFoundError:
        return "absent"


def _current_module(imported: str) -> str:
    """Return where a module or name of an earlier release is now. Any other name is returned as it is."""
    parent, _, name = imported.rpartition(".")
    if moved := MOVED_NAMES.get(MOVED_MODULES.get(parent, parent), {}).get(name):
        return moved.rpartition(".")[0]
    return MOVED_MODULES.get(imported, imported)


def code_fingerprint(modules: Iterable[str]) -> dict[str, dict[str, str]]:
    """Fingerprint some modules and everything that they import from chessmill or from the user's own packages.

    Returns:
        Under `code`, a hash of each module. Under `libraries`, the version of each library that they use.

    Raises:
        ConfigError: One of `modules` does not exist, or a source is not valid Python.
    """
    waiting = [MOVED_MODULES.get(module, module) for module in modules]
    for module in waiting:
        exists = module.replace(".", "_").isidentifier() and (module in MOVED_NAMES or _source_of(module))
        if not exists:
            raise ConfigError(f"there is no module {module!r}; install it, or put it in pipeline/")
    followed = {_OWN_PACKAGE, *(module.partition(".")[0] for module in waiting)}
    asked_for = set(waiting)
    seen: set[str] = set()
    code: dict[str, str] = {}
    libraries: dict[str, str] = {}
    while waiting:
        module = _current_module(waiting.pop())
        if module in seen or (is_infrastructure(module) and module not in asked_for):
            continue
        seen.add(module)
        top = module.partition(".")[0]
        if top in LIBRARIES:
            libraries[top] = _version(top)
        elif (top in followed or _is_users_own(top)) and (path := _source_of(module)):
            digest, imported = _read(module, path)
            if digest:
                code[module] = digest
            waiting += imported
            if (
                top != _OWN_PACKAGE and _OWN_PACKAGE in imported
            ):  # `chessmill.NAME` loads `api` with no import statement
                waiting.append(f"{_OWN_PACKAGE}.api")
            if "." in module:
                waiting.append(module.rpartition(".")[0])
    return {"code": dict(sorted(code.items())), "libraries": dict(sorted(libraries.items()))}


def users_packages(modules: Iterable[str]) -> list[Path]:
    """Return the folder or file of each top-level package of the user's own that some modules are in or import."""
    packages = {module.partition(".")[0] for module in code_fingerprint(modules)["code"]} - {_OWN_PACKAGE}
    sources = filter(None, map(_source_of, sorted(filter(_is_users_own, packages))))
    return [source.parent if source.name == "__init__.py" else source for source in sources]


def differing_keys(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """Return the keys that only one of two mappings has, or that have different values in them."""
    return [key for key in {**after, **before} if (key in before, before.get(key)) != (key in after, after.get(key))]


def first_few(names: list[str]) -> str:
    """Join the first few names for a message.

    >>> first_few(["a", "b", "c", "d", "e"])
    'a, b, c and 2 more'
    """
    hidden = len(names[_NAMES_SHOWN:])
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {hidden} more" if hidden else "")


def describe_changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """Say how two fingerprints of a stage differ, in phrases such as `code changed: chessmill.training.loop`."""
    changes = []
    for section in differing_keys(before, after):
        if noun := {"inputs": "input", "code": "code", "libraries": "version"}.get(section):
            changes.append(
                f"{noun} changed: {first_few(differing_keys(before.get(section, {}), after.get(section, {})))}"
            )
        else:
            changes.append(f"the {section} changed")
    return changes
