"""Games or positions at any URL."""

import os
from collections.abc import Container
from pathlib import Path
from urllib.parse import unquote, urlsplit

from chessmill.errors import require
from chessmill.sources.config import FROM_ENVIRONMENT, UrlConfig, is_web_address
from chessmill.sources.download import Download, downloading
from chessmill.sources.fetched import Fetched, free_name, safe_name
from chessmill.sources.prefix import Prefix, first_records, kept_prefix, starts_with
from chessmill.sources.web import Resource, header_from_environment
from chessmill.storage.inputs import InputFile

_JSON_LINE = b'{"'
_NEEDS_ACCESS = "if it needs a token, name its environment variable in source.token_env"


def locate(url: str, token: str | None = None, taken: Container[str] = ()) -> tuple[Resource, str]:
    """The resource that a setting's URL stands for, and a name for its file that is not in `taken`.

    Of a URL from the environment, neither the label nor the name shows any part.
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


def _token(config: UrlConfig) -> str | None:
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
    """The start of a file like Lichess's evaluation database. Other formats cannot be cut safely."""
    if kept_prefix(download, name, limit) or starts_with(download, _JSON_LINE):
        return first_records(download, name, _JSON_LINE, limit, None)
    return None


def fetch_urls(config: UrlConfig, work: Path) -> Fetched:
    """One file a URL. Those that are already here need no network, unless `refresh` is new."""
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
