"""`source=url`: games at any URL."""

import os
import re
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from chessmill.errors import require
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.sources.base import GAME_COLUMNS, Credit, FetchContext, Source, SourceSize
from chessmill.sources.config import (
    FROM_ENVIRONMENT,
    VARIABLE_NAME,
    as_list,
    check_url,
    is_web_address,
)
from chessmill.sources.download import Download, downloading
from chessmill.sources.fetched import Fetched, free_name, safe_name
from chessmill.sources.prefix import Prefix, first_records, kept_prefix, starts_with
from chessmill.sources.scid import convert_bases
from chessmill.sources.sizes import PGN_GAME_BYTES, unknown_size
from chessmill.sources.web import Resource, header_from_environment
from chessmill.storage.inputs import InputFile

_JSON_LINE = b'{"'
_NEEDS_ACCESS = "if it needs a token, name its environment variable in source.token_env"


@dataclass
class UrlSource(Source):
    """Files of games on a web server. Each is downloaded once."""

    name: str = "url"
    urls: list[str] = field(default_factory=list)  # or `env:NAME` for a URL that holds a secret
    sha256: list[str] = field(default_factory=list)  # one checksum per URL, or none
    token_env: str | None = None  # the environment variable that holds a bearer token for the URLs' host
    refresh: str | None = None  # any new value asks the server again whether the files changed

    def __post_init__(self) -> None:
        super().__post_init__()
        self.urls = [str(url).strip() for url in as_list(self.urls)]
        self.sha256 = [str(digest).strip().lower() for digest in as_list(self.sha256)]
        self.refresh = None if self.refresh is None else str(self.refresh)
        self._require_input()
        for url in self.urls:
            check_url("source.urls", url)
        require(
            len(self.sha256) in (0, len(self.urls))
            and all(re.fullmatch(r"[0-9a-f]{64}", digest) for digest in self.sha256),
            "source.sha256 needs one checksum of 64 hexadecimal digits for each of source.urls, or none",
        )
        require(
            self.token_env is None or VARIABLE_NAME.fullmatch(self.token_env),
            "source.token_env takes the name of an environment variable, such as HF_TOKEN, not the token",
        )

    def _require_input(self) -> None:
        require(self.urls, "source=url needs a URL: add 'source.urls=[https://example.org/games.pgn]'")

    def fetch(self, context: FetchContext) -> Fetched:
        work = context.locations.work
        fetched = fetch_urls(self, work)
        return Fetched(convert_bases(fetched.files, work), fetched.caps)

    @not_fingerprinted
    def identity(self, locations: Locations) -> Dependencies:
        return Dependencies()

    @not_fingerprinted
    def columns(self) -> frozenset[str]:
        return GAME_COLUMNS

    @not_fingerprinted
    def size(self, locations: Locations) -> SourceSize:
        return unknown_size(self.max_games, PGN_GAME_BYTES)

    @not_fingerprinted
    def credit(self) -> Credit:
        return Credit()


def locate(url: str, token: str | None = None, taken: Container[str] = ()) -> tuple[Resource, str]:
    """Return the resource that a URL in the settings stands for, and a file name for it that is not in `taken`.

    A URL written as `env:NAME` may hold a secret, so no part of it appears in the resource's label or the file name.
    """
    advice = {401: _NEEDS_ACCESS, 403: _NEEDS_ACCESS}
    if url.startswith(FROM_ENVIRONMENT):
        variable = url.removeprefix(FROM_ENVIRONMENT)
        hidden = os.environ.get(variable, "").strip()
        require(is_web_address(hidden), f"{url} needs an http:// or https:// URL in the variable {variable}")
        return Resource(hidden, url, token, advice), free_name("env", variable, taken)
    parts = urlsplit(url)
    file_name = safe_name(unquote(parts.path).rstrip("/").rpartition("/")[2])
    return Resource(url, url, token, advice), free_name(safe_name(parts.hostname or ""), file_name, taken)


def _token(config: UrlSource) -> str | None:
    if config.token_env is None:
        return None
    token = header_from_environment(config.token_env)
    require(token, "the environment variable that source.token_env names is not set; export the token in it")
    addresses = [urlsplit(locate(url)[0].url) for url in config.urls]
    require(
        len({(parts.scheme, parts.hostname, parts.port) for parts in addresses}) <= 1,
        "source.token_env would send one token to several hosts; give source.urls of one host",
    )
    return token


def _first_lines(download: Download, name: str, limit: int) -> Prefix | None:
    """Download only the first lines of a JSON-lines file. Returns None for other formats, which cannot be cut."""
    if kept_prefix(download, name, limit) or starts_with(download, _JSON_LINE):
        return first_records(download, name, _JSON_LINE, limit, None)
    return None


def fetch_urls(config: UrlSource, work: Path) -> Fetched:
    """Download one file per URL. A file that is already here needs no network, unless `refresh` has a new value."""
    token = _token(config)
    files: dict[str, InputFile] = {}
    caps = []
    for url, sha256 in dict(zip(config.urls, config.sha256 or [""] * len(config.urls), strict=True)).items():
        resource, name = locate(url, token, files)
        with downloading(resource, work, sha256 or None) as download:
            prefix = None
            if not sha256:
                download.refresh(config.refresh)
                prefix = _first_lines(download, name, config.max_games) if config.max_games else None
            files[name] = prefix.file if prefix else download.whole(name, sha256 or None)
        if prefix and prefix.cut:
            caps.append(f"source.max_games={config.max_games} kept only the first lines of {name}.")
    return Fetched(list(files.values()), caps)
