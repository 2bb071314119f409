"""What a source hands to `ingest`, and the names that it gives to files."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path

from chessmill.games.mix import MixPart
from chessmill.storage.files import checksum
from chessmill.storage.inputs import InputFile

_LONGEST_NAME_BYTES = 120


@dataclass(frozen=True)
class Fetched:
    """The files that a source provides."""

    files: list[InputFile]  # in reading order
    caps: list[str] = field(default_factory=list)  # one sentence for each limit, such as max_games, that cut the data
    # Only a mix has these two: its parts by name, and the name of each file's part.
    mix: dict[str, MixPart] = field(default_factory=dict)
    part_of_file: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, *paths: Path) -> "Fetched":
        """Provide files that the source has just written, under their own names."""
        return cls([InputFile(path.name, path, checksum(path)) for path in paths])


def safe_name(text: str) -> str:
    """Turn untrusted text into a safe file name. If it is too long, its end is kept."""
    plain = re.sub(r"[^\w.-]+", "_", text).replace(".partial", "_partial")
    return plain.encode()[-_LONGEST_NAME_BYTES:].decode(errors="ignore").strip(".-") or "file"


def free_name(folder: str, name: str, taken: Container[str]) -> str:
    """Return `folder/name`, or if that is taken the first free one of `folder-2/name`, `folder-3/name` and so on."""
    candidate, number = f"{folder}/{name}", 1
    while candidate in taken:
        number += 1
        candidate = f"{folder}-{number}/{name}"
    return candidate
