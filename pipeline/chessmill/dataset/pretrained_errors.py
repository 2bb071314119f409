"""Loading a pretrained language model quietly, with a one-line error if that fails."""

from collections.abc import Iterator
from contextlib import contextmanager

from chessmill.errors import InputError


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Silence transformers while it loads the model `name`, and turn any error into a one-line `InputError`."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    has_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # the Hub's client, safetensors and tokenizers have no narrower error in common
        cause = (str(error).strip() or repr(error)).splitlines()[0].rstrip(".")
        raise InputError(
            f"cannot load {name!r}: {cause}; encoding.pretrained takes a causal language model's Hub name or folder"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
