"""The settings that all sources share, and checks for the kinds of value that several of them take."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from chessmill.errors import require, require_at_least

LICHESS_DATABASE = "https://database.lichess.org"
LICHESS_SITE = "https://lichess.org"
FROM_ENVIRONMENT = "env:"  # `env:NAME` stands for the URL in the environment variable NAME

VARIABLE_NAME = re.compile(r"[A-Z_][A-Z0-9_]*")
_SECRET_PARAMETER = re.compile(r"token|secret|passw|signature|credential|api.?key|^(sig|key|auth|jwt)$", re.I)


def as_list(value: Any) -> list[Any]:
    """Return a setting as a list, whether it was written as one, as a single value or as null."""
    if value is None:
        return []
    return [value] if isinstance(value, str | int | float | date) else list(value)


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def local_paths(value: Any, for_urls: str) -> list[str]:
    """Check `source.paths`, and return it as a list. `for_urls` says what to write instead if it holds a URL."""
    paths = [str(path) for path in as_list(value)]
    require(not any(map(is_web_address, paths)), f"source.paths takes local files; for a URL write {for_urls}")
    return paths


def check_url(key: str, url: str) -> None:
    """Raise `ConfigError` unless the setting `key` is a URL with no secret in it. The message never shows the URL."""
    if url.startswith(FROM_ENVIRONMENT):
        name = url.removeprefix(FROM_ENVIRONMENT)
        require(VARIABLE_NAME.fullmatch(name), f"{key}: after env: write a variable's name, as in env:GAMES_URL")
        return
    require(is_web_address(url), f"{key} takes http:// and https:// URLs; for local files use source.paths")
    parts = urlsplit(url)
    require(
        "@" not in parts.netloc and not any(_SECRET_PARAMETER.search(k) for k, _ in parse_qsl(parts.query)),
        f"{key} has a URL with a password or token, and settings are committed to Git; remove it from"
        " params.yaml, export the URL as GAMES_URL and write env:GAMES_URL in its place",
    )


def checked_base_url(url: str) -> str:
    """Check `source.base_url`, and return it without a trailing slash."""
    require(
        is_web_address(url) and not re.search(r"[@?#]", url),
        "source.base_url must be an http:// or https:// URL with no password and no query",
    )
    return url.rstrip("/")


@dataclass
class SourceConfig:
    """The settings that every source has."""

    name: str  # what reports and cards call the source
    max_games: int | None = None  # stop reading, or downloading, after this many games

    def __post_init__(self) -> None:
        require_at_least(1, "source", max_games=self.max_games)
