"""Downloading a pretrained language model ahead of time, because a cluster's compute nodes may have no network."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from chessmill.dataset.pretrained import local_folder
from chessmill.dataset.pretrained_errors import reading
from chessmill.errors import require_extra


def fetch_pretrained(encoding: Mapping[str, Any], base: Path) -> None:
    """Put the config, tokenizer and weights of `encoding.pretrained` in the Hugging Face cache, where jobs find them.

    Nothing happens if the encoding has no such setting, or if it names a local folder.

    Args:
        encoding: The `encoding` section of a run's settings.
        base: The folder at which relative paths start.

    Raises:
        InputError: The model cannot be downloaded.
    """
    name = encoding.get("pretrained")
    if name is None or local_folder(str(name), base):
        return
    require_extra("gpt2", "encoding.pretrained", "tokenizers", "transformers")
    from transformers import AutoModelForCausalLM, AutoTokenizer

    with reading(name):
        AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        # Loading the model fetches exactly the files that training will ask for, out of all that a repository has.
        AutoModelForCausalLM.from_pretrained(name, trust_remote_code=False)
