"""Taking a pretrained model's files from the Hugging Face Hub or a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chessmill.errors import InputError
from chessmill.storage.inputs import input_files


def local_folder(name: str, base: Path) -> Path | None:
    """The folder that `name` means, or None if it is a name on the Hub."""
    folder = base / Path(name).expanduser()
    if name and folder.is_dir():
        return folder
    if not name or name.startswith((".", "/", "~")) or folder.exists():
        raise InputError(f"encoding.pretrained is {name!r}, which is no folder (relative paths start at {base})")
    return None


def folder_checksums(name: str, base: Path, work: Path) -> dict[str, str]:
    """The checksum of each file in the folder that `name` means. A name on the Hub has none."""
    files = input_files([name], base, work) if local_folder(name, base) else []
    return {file.name: file.checksum for file in files}


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Silence transformers while it reads the model `name`, and turn what it raises into one line."""
    from transformers.utils import logging

    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # the Hub's client, safetensors and tokenizers share no other class
        cause = (str(error).strip() or repr(error)).splitlines()[0].rstrip(".")
        raise InputError(
            f"cannot load {name!r}: {cause}; encoding.pretrained takes a causal language model's Hub name or folder"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
