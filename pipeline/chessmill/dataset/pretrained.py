"""What `encoding.pretrained` refers to: a local folder, or a language model's name on the Hugging Face Hub.

Stages import this module whatever the architecture, so it must not import transformers, whose version would then be
part of every model's fingerprint. The code that needs transformers is in `pretrained_errors`.
"""

from pathlib import Path

from chessmill.errors import InputError
from chessmill.storage.inputs import input_files


def local_folder(name: str, base: Path) -> Path | None:
    """The folder that `name` refers to, or None if it is a name on the Hub. A relative path starts at `base`."""
    folder = base / Path(name).expanduser()
    if name and folder.is_dir():
        return folder
    if not name or name.startswith((".", "/", "~")) or folder.exists():
        raise InputError(f"encoding.pretrained is {name!r}, which is not a folder (relative paths start at {base})")
    return None


def folder_checksums(name: str, base: Path, work: Path) -> dict[str, str]:
    """The checksum of each file in the folder that `name` refers to. It is empty for a name on the Hub."""
    files = input_files([name], base, work) if local_folder(name, base) else []
    return {file.name: file.checksum for file in files}
