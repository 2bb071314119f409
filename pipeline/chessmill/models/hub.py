"""Downloading a model named `hf:OWNER/NAME` from the Hugging Face Hub.

Only a name with that prefix causes a download, so a mistyped path can never load a stranger's repository.
"""

from pathlib import Path

from chessmill.errors import DownloadError, InputError
from chessmill.storage.manifest import MANIFEST

HUB_PREFIX = "hf:"


def is_on_hub(model_dir: str | Path) -> bool:
    return str(model_dir).startswith(HUB_PREFIX)


def split_name(model_dir: str | Path) -> tuple[str, str | None]:
    """Split `hf:OWNER/NAME[@REVISION]` into the repository and the revision, which may be None."""
    repository, _, revision = str(model_dir).removeprefix(HUB_PREFIX).lstrip("/").partition("@")
    return repository, revision or None


def download_model(model_dir: str | Path) -> Path:
    """Download a model into the Hugging Face cache, and return its folder. A cached model also loads offline."""
    from huggingface_hub import errors, hf_hub_download, snapshot_download

    repository, revision = split_name(model_dir)
    try:
        # The manifest comes first, so that a large repository that is not a chessmill model is refused at once.
        # The cache names the manifest's folder after the commit.
        commit = Path(hf_hub_download(repository, MANIFEST, revision=revision)).parent.name
        return Path(snapshot_download(repository, revision=commit))
    except errors.HFValidationError as error:
        raise InputError(f"{model_dir} names no repository; write hf:OWNER/NAME or hf:OWNER/NAME@REVISION") from error
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
        raise InputError(f"the Hub has no {model_dir}; check the name, or `hf auth login` if it is private") from error
    except errors.RemoteEntryNotFoundError as error:
        raise InputError(f"{model_dir} is not a chessmill model: it has no {MANIFEST}") from error
    except Exception as error:  # the Hub's client also raises its HTTP library's errors
        cause = (str(error).strip() or repr(error)).splitlines()[0].rstrip(".")
        raise DownloadError(f"cannot download {model_dir}: {cause}") from error
