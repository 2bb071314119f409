"""`annotate=engine`: labels from any UCI engine, such as lc0 or `chessmill uci`.

An engine's name says little about its weights. So its labels are keyed by its program, its arguments and options,
and the content of every file that those name.
"""

import functools
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chessmill.errors import EngineError, require
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.labels.analyse import analyse, start_engine
from chessmill.labels.config import SearchSettings
from chessmill.labels.label import Label
from chessmill.labels.stockfish import SearchTeacher
from chessmill.storage.files import digest_of
from chessmill.storage.inputs import InputFile, content_hash, input_files

_WEIGHTS_OPTION = "WeightsFile"  # lc0's
_FINDS_ITS_OWN_WEIGHTS = "<autodiscover>"
# Settings that name an output of the engine, or tablebases, which are too large to hash.
_NOT_AN_INPUT = re.compile(r"[^=]*(log|cache|syzygy)[^=]*=", re.IGNORECASE)
_OWN_SETTINGS = {"multipv": "annotate.multipv", "hash": "annotate.hash_mb"}


def _is_path(base: Path, text: str) -> bool:
    """Whether a value names a file or folder. `Path.exists` would raise for text that is too long to be a name."""
    return bool(text.strip("./")) and os.path.exists(base / text)  # noqa: PTH110


@functools.cache
def _greeting(
    command: tuple[str, ...], options: tuple[tuple[str, str], ...], search: SearchSettings, cwd: Path, files_hash: str
) -> tuple[dict[str, str], dict[str, str]]:
    """Start the engine as labelling will, and return its identity and its options' defaults.

    `files_hash` only keys the cache, so that the engine is asked again after one of its files has changed.
    """
    with start_engine(command, search, dict(options), cwd) as engine:
        return engine.identity, engine.defaults


@dataclass
class EngineTeacher(SearchTeacher):
    """Any UCI engine. It runs in the project's folder, so relative paths in `args` and `options` start there."""

    name: str = "engine"
    multipv: int | str = 1  # a tree search also lists moves that it never visited, with meaningless scores
    held_out_multipv: int | str = 1
    engine: str | None = None  # a path, or the name of a program on the PATH
    args: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)  # UCI options
    files: list[str] = field(default_factory=list)  # files that the engine reads, but `args` and `options` do not name

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.engine, "annotate=engine needs a program: add annotate.engine=PATH")
        for option in self.options:
            setting = _OWN_SETTINGS.get(option.lower())
            require(setting is None, f"annotate.options has {option}; set {setting} instead")

    def _command(self, locations: Locations) -> list[str]:
        name = str(self.engine)
        program = shutil.which(locations.path(name).absolute()) or (os.sep not in name and shutil.which(name))
        if not program:
            raise EngineError(
                f"annotate.engine is {name!r}, which is not a program that can be run (relative paths start at"
                f" {locations.base})"
            )
        return [program, *self.args]

    def _uci_options(self) -> dict[str, str]:
        return {
            name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in self.options.items()
        }

    def _named_paths(self, locations: Locations) -> list[str]:
        """Return the existing inputs that the arguments and options name."""
        settings = [*(f"{name}={value}" for name, value in self._uci_options().items()), *self.args]
        paths = [text.partition("=")[2] or text for text in dict.fromkeys(settings) if not _NOT_AN_INPUT.match(text)]
        for path in paths:
            require(
                path.rstrip("/") not in ("data/model", "./data/model", "exp:workspace"),
                f"the engine reads {path}, which this run replaces; name its run as exp:NAME, or a copy of it",
            )
        return [path for path in paths if _is_path(locations.base, path)]

    def _named_files(self, locations: Locations) -> list[InputFile]:
        return input_files([*self._named_paths(locations), *self.files], locations.base, locations.work)

    def describe(self, locations: Locations) -> dict[str, str]:
        command = self._command(locations)
        files = self._named_files(locations)
        program_hash = content_hash(Path(command[0]), locations.work)
        files_hash = digest_of([program_hash, [file.checksum for file in files]])
        options = self._uci_options()
        identity, defaults = _greeting(
            tuple(command), tuple(options.items()), self.settings(False), locations.base, files_hash
        )
        require(
            files or defaults.get(_WEIGHTS_OPTION) != _FINDS_ITS_OWN_WEIGHTS,
            f"{identity['name']} would pick its own weights, so its labels could not be told from another network's;"
            f" name the file with +annotate.options.{_WEIGHTS_OPTION}=FILE",
        )
        lower_case = {name.lower(): value for name, value in options.items()}
        return identity | {"files": files_hash, "options": digest_of([self.args, lower_case])}

    def identity(self, locations: Locations) -> Dependencies:
        return Dependencies(self._named_files(locations), {"annotate.engine": digest_of(self.describe(locations))})

    def for_other_machines(self, locations: Locations) -> tuple[Locations, list[Path]]:
        known, files = super().for_other_machines(locations)
        program = Path(self._command(locations)[0])
        return known, [*files, program] if program.is_relative_to(locations.base) else files

    def analyse(self, positions: Sequence[str], held_out: bool, locations: Locations) -> Iterable[Label]:
        return analyse(
            positions, self._command(locations), self.settings(held_out), self._uci_options(), locations.base
        )
