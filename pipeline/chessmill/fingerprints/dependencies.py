"""What a stage's output depends on besides its settings and the outputs of earlier stages."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from chessmill.errors import require
from chessmill.storage.inputs import InputFile


@dataclass(frozen=True)
class Locations:
    """Where a source or a teacher finds its files."""

    base: Path  # relative paths in the settings start here
    work: Path  # the work folder, for whatever later runs should reuse
    find_model: Callable[[str], Path] = Path  # turns a name such as `exp:NAME` into a path

    def path(self, setting: str | Path) -> Path:
        """Return the file or folder that a setting names."""
        return self.base / Path(setting).expanduser()

    def model(self, setting: str, name: str) -> Path:
        """Return the path of the model that a setting names. Raises `ConfigError` for the one that a run replaces."""
        replaced = f"{setting} is {name}, which this run replaces; name its run as exp:NAME, or a copy of it"
        require(name != "exp:workspace", replaced)
        path = self.path(self.find_model(name))
        require(path.resolve() != self.path("data/model").resolve(), replaced)
        return path

    def knowing(self, *names: str) -> "Locations":
        """Return locations that find these models without the project's Git history, as another machine must."""
        return replace(self, find_model=partial(_known_model, {name: self.find_model(name) for name in names}))


def _known_model(known: Mapping[str, Path], name: str) -> Path:
    return known.get(name, Path(name))


@dataclass(frozen=True)
class Dependencies:
    """Things that DVC cannot watch by itself. A change to any of them reruns the stage.

    `Dependencies()` says that the settings and the code alone decide the output.
    """

    files: Sequence[InputFile] = ()  # the user's files, from `storage.inputs.input_files`
    inputs: Mapping[str, str] = field(default_factory=dict)  # a hash or version of anything else that is read
    modules: Sequence[str] = ()  # code that is loaded by name, which no import statement reveals
    stockfish: bool = False  # whether the stage runs the installed Stockfish
    facts: Mapping[str, Any] = field(default_factory=dict)  # extra JSON values, read from `stage.fingerprint`

    def __or__(self, other: "Dependencies") -> "Dependencies":
        return Dependencies(
            [*self.files, *other.files],
            {**self.inputs, **other.inputs},
            [*self.modules, *other.modules],
            self.stockfish or other.stockfish,
            {**self.facts, **other.facts},
        )

    def hashes(self) -> dict[str, str]:
        """Return the hash of every file and other input, by name."""
        return {file.name: file.checksum for file in self.files} | dict(self.inputs)
