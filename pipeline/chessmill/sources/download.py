"""Downloads in the work folder: fetched once, checked, and shared by every later run."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import httpx

from chessmill.errors import DownloadError
from chessmill.games.streams import decompressed
from chessmill.runtime.console import say
from chessmill.sources.transfer import Transfer, Version
from chessmill.sources.web import Resource
from chessmill.storage.files import by_rename, checksum, read_json, remove, write_json
from chessmill.storage.inputs import InputFile, content_hash
from chessmill.storage.work import work_folder

_HEAD_BYTES = 4096
_ERROR_PAGE = re.compile(rb'(\xef\xbb\xbf)?\s*(<[!?a-z]|\{\s*"(error|message|code|detail|status)s?")', re.I)
_PLAIN_TEXT = re.compile(rb"[\s -~]*")
_CHESS = re.compile(rb'\[\w+\s+"|\b[KQRBN]?[a-h][1-8]\b|([a-h][1-8]){2}\b|([1-8pnbrqk]{1,8}/){7}', re.I)


def _is_message(head: bytes) -> bool:
    """Whether a file that starts like this is empty, a web page, or a short text with no chess in it."""
    short_text = len(head) < _HEAD_BYTES and _PLAIN_TEXT.fullmatch(head)
    return bool(_ERROR_PAGE.match(head) or (short_text and not _CHESS.search(head)))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _decode(source: Path, target: Path, encoding: str) -> None:
    """Undo a Content-Encoding. Raises `ValueError` if it is unknown or the data end early."""
    with source.open("rb") as file, target.open("wb") as out:
        shutil.copyfileobj(decompressed(file, encoding.removeprefix("x-")), out)


class Download:
    """The folder that holds what has been downloaded from one URL.

    A finished file is named after its checksum and is never changed. `receipt.json` lists these files, and the
    version that the server gave for them.
    """

    def __init__(self, resource: Resource, folder: Path, work: Path) -> None:
        self.resource, self.folder, self._work = resource, folder, work
        self.transfer = Transfer(resource, folder)
        self._receipt: dict[str, Any] = {"files": {}, "version": {}, "refreshes": []}
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            record = read_json(folder / "receipt.json")
            self._receipt = {key: record[key] for key in self._receipt}

    def _save(self) -> None:
        write_json(self.folder / "receipt.json", self._receipt)

    def kept(self, name: str, piece: str = "whole") -> InputFile | None:
        """Return the stored file, or a stored excerpt of it called `piece`. None if it is missing or damaged."""
        digest = self._receipt["files"].get(piece)
        if digest and (self.folder / digest).is_file():
            if content_hash(self.folder / digest, self._work) == digest:
                return InputFile(name, self.folder / digest, digest)
            say(f"The stored copy of {name} is damaged; fetching it again")
            remove(self.folder / digest)
        return None

    def keep(self, path: Path, name: str, piece: str = "whole") -> InputFile:
        """Move a finished file into the folder, and list it in the receipt."""
        if self.transfer.size():
            if not self.transfer.version.continues(Version(**self._receipt["version"])):
                self._forget_files()
            self._receipt["version"] = asdict(self.transfer.version)
        digest = self._receipt["files"][piece] = checksum(path)
        with path.open("rb") as file:
            os.fsync(file.fileno())
        self._save()  # first, so that a kill cannot leave a file that nothing records
        path.replace(self.folder / digest)
        return InputFile(name, self.folder / digest, digest)

    def refresh(self, token: str | None) -> None:
        """If `token` (from `source.refresh`) is new, ask the server again, and drop the files if they changed."""
        if token is None or token in self._receipt["refreshes"]:
            return
        if not (self._receipt["files"] and self.resource.retrying(self._unchanged)):
            self.transfer.discard()
            self._forget_files()
        self._receipt["refreshes"].append(token)
        self._save()

    def _forget_files(self) -> None:
        for digest in self._receipt["files"].values():
            remove(self.folder / digest)
        self._receipt["files"] = {}

    def _unchanged(self) -> bool:
        headers = {"Accept-Encoding": "identity", **Version(**self._receipt["version"]).unless_unchanged()}
        with self.resource.open(headers, (200, 304)) as response:
            return response.status_code == httpx.codes.NOT_MODIFIED

    def whole(self, name: str, sha256: str | None = None) -> InputFile:
        """Return the complete file, and download it first if necessary.

        Raises:
            DownloadError: The server sent an error page, or the file does not match `sha256`.
        """
        if file := self.kept(name):
            return file
        resumed = self.transfer.size() > 0
        self.transfer.extend()
        try:
            return self._finish(name, sha256)
        except DownloadError:
            self.transfer.discard()
            if not resumed:
                raise
        say(f"The bytes of {name} from an earlier run were bad; fetching it again")
        return self.whole(name, sha256)

    def _finish(self, name: str, sha256: str | None) -> InputFile:
        label, path, version = self.resource.label, self.transfer.path, self.transfer.version
        found = _sha256(path) if sha256 else None
        # Some servers call a .gz file's own compression an encoding: then the checksum is of what was sent.
        if version.encoding and not (sha256 and found == sha256):
            path = self.folder / "decoded"
            try:
                with by_rename(path) as partial:
                    _decode(self.transfer.path, partial, version.encoding)
            except ValueError as error:
                raise DownloadError(
                    f"{label} came with a Content-Encoding that cannot be undone ({error});"
                    " run again, or save it with a browser and use source=files"
                ) from error
            found = _sha256(path) if sha256 else None
        with path.open("rb") as file:
            if _is_message(file.read(_HEAD_BYTES)):
                raise DownloadError(
                    f"{label} gave a web page, a message or nothing in place of data; use the link that"
                    " downloads the file itself, with no log-in"
                )
        if found != sha256:
            raise DownloadError(
                f"{label} has the SHA-256 {found}, where {sha256} is expected; run again, and check the"
                " expected value if it recurs"
            )
        finished = self.keep(path, name)
        self.transfer.discard()
        return finished


@contextmanager
def downloading(resource: Resource, work: Path, sha256: str | None = None) -> Iterator[Download]:
    """Lock and open a resource's folder. A URL that is pinned by a checksum has a folder of its own."""
    address = re.sub(r"(?<=://)[^/?#]*@|#.*", "", resource.url)  # changing a password must not repeat the download
    with work_folder(work, "downloads", [address, sha256]) as folder:
        yield Download(resource, folder, work)
