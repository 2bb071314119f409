"""Downloading one URL to disk with HTTP range requests, so that it resumes after a lost connection or a kill."""

import re
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import httpx

from chessmill.runtime.console import progress
from chessmill.sources.web import Resource, TransientError, is_framed
from chessmill.storage.files import read_json, remove, write_json


@dataclass(frozen=True)
class Version:
    """What a server says of the file that it is sending."""

    etag: str | None = None
    modified: str | None = None
    encoding: str | None = None  # its Content-Encoding
    size: int | None = None

    @classmethod
    def of(cls, response: httpx.Response) -> "Version":
        headers = response.headers
        if response.status_code == httpx.codes.OK:
            size = headers.get("content-length", "")
        else:
            size = headers.get("content-range", "").rpartition("/")[2]
        encoding = headers.get("content-encoding", "").strip().lower()
        etag, modified = (headers.get(name, "") for name in ("etag", "last-modified"))
        return cls(
            etag if etag and etag.isascii() else None,
            modified if modified and modified.isascii() else None,
            None if encoding in ("", "identity") else encoding,
            int(size) if size.isdecimal() else None,
        )

    @property
    def validator(self) -> str | None:
        """The value for an If-Range header. A weak ETag is not used, as it does not promise identical bytes."""
        return self.etag if self.etag and not self.etag.startswith("W/") else self.modified

    def continues(self, earlier: "Version") -> bool:
        """Whether this is the same file as `earlier`, so that their bytes can be joined."""
        same_size = None in (self.size, earlier.size) or self.size == earlier.size
        return same_size and (self.validator, self.encoding) == (earlier.validator, earlier.encoding)

    def unless_unchanged(self) -> dict[str, str]:
        """The headers that ask for the file only if it is no longer this one."""
        if self.etag:
            return {"If-None-Match": self.etag}
        return {"If-Modified-Since": self.modified} if self.modified else {}


class Transfer:
    """A partial download: the first bytes of a resource, exactly as sent. The caller must hold the folder's lock."""

    def __init__(self, resource: Resource, folder: Path) -> None:
        self.resource = resource
        self.path = folder / "incoming"
        self._record = folder / "incoming.json"
        self.version = Version()
        with suppress(FileNotFoundError, ValueError, TypeError):
            self.version = Version(**read_json(self._record))

    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def complete(self) -> bool:
        return self.path.exists() and self.size() == self.version.size

    def discard(self) -> None:
        remove(self.path)
        remove(self._record)
        self.version = Version()

    def extend(self, wanted: int | None = None) -> None:
        """Go on until the file is complete, or holds at least `wanted` bytes."""
        while not self.complete() and (wanted is None or self.size() < wanted):
            self.resource.retrying(lambda: self._request(wanted), self.size)

    def _set_version(self, version: Version) -> None:
        self.version = version
        write_json(self._record, asdict(version))

    def _ends_here(self) -> None:
        self._set_version(replace(self.version, size=self.size()))

    def _request(self, wanted: int | None) -> None:
        held, earlier = self.size(), self.version
        headers = {"Accept-Encoding": "identity"}
        if held and earlier.validator:  # without one, the rest might belong to another file
            headers |= {"Range": f"bytes={held}-", "If-Range": earlier.validator}
        with self.resource.open(headers, (200, 206, 416) if "Range" in headers else (200,)) as response:
            version = Version.of(response)
            if response.status_code == httpx.codes.OK:
                self.discard()
                self._set_version(version)
            elif response.status_code == httpx.codes.PARTIAL_CONTENT:
                start = re.match(r"bytes (\d+)-", response.headers.get("content-range", ""))
                if not (start and int(start[1]) == held and version.continues(earlier)):
                    raise self._start_again()
                if version.size is not None:
                    self._set_version(version)
            elif earlier.size is None and version.size in (held, None):  # a 416: nothing follows these bytes
                self._ends_here()
                return
            else:
                raise self._start_again()
            if self._receive(response, wanted):
                self._check_end(response, held)

    def _start_again(self) -> TransientError:
        self.discard()
        return TransientError("the file changed on the server, so the download starts anew")

    def _receive(self, response: httpx.Response, wanted: int | None) -> bool:
        """Append the body. False if that stopped early, at `wanted` bytes."""
        total = min(filter(None, (wanted, self.version.size)), default=None)
        with self.path.open("ab") as file, progress(self.resource.label, total, self.size()) as advance:
            for block in response.iter_raw():
                file.write(block)
                advance(len(block))
                if wanted is not None and file.tell() >= wanted:
                    return False
        return True

    def _check_end(self, response: httpx.Response, held: int) -> None:
        if self.version.size is None:
            # If only the closed connection marks the end, trust it once two responses have ended at the same byte.
            if not is_framed(response) and self.size() != held:
                raise TransientError("the server does not say how long the file is, so it is asked again")
            self._ends_here()
        elif self.size() > self.version.size:
            raise self._start_again()
        elif self.size() == held < self.version.size:
            raise TransientError("the server sent nothing")
