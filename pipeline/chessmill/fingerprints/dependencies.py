"""What a stage's output depends on besides its settings and the outputs of earlier stages."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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
