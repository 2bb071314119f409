"""What a source hands to `ingest`, and the names that it gives to files."""

import re
from collections.abc import Container
from dataclasses import dataclass, field

from chessmill.storage.inputs import InputFile

_LONGEST_NAME_BYTES = 120


@dataclass(frozen=True)
class Fetched:
    files: list[InputFile]  # in reading order
    caps: list[str] = field(default_factory=list)  # a sentence for each cap that cut the data


def safe_name(text: str) -> str:
    """One component of a path, from text that anyone may have chosen. A long one keeps its end."""
    plain = re.sub(r"[^\w.-]+", "_", text).replace(".partial", "_partial")
    return plain.encode()[-_LONGEST_NAME_BYTES:].decode(errors="ignore").strip(".-") or "file"


def free_name(folder: str, name: str, taken: Container[str]) -> str:
    """`folder/name`, or `folder-2/name` and so on where that is taken."""
    candidate, number = f"{folder}/{name}", 1
    while candidate in taken:
        number += 1
        candidate = f"{folder}-{number}/{name}"
    return candidate
