"""HTTP requests for all sources: they identify chessmill, keep secrets out of messages, and retry with backoff."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from importlib.metadata import version
from time import sleep
from typing import TypeVar
from urllib.parse import urlsplit

import httpx

from chessmill.errors import ConfigError, DownloadError, require
from chessmill.runtime.console import say

Result = TypeVar("Result")

CONTACT = "CHESSMILL_CONTACT"

_ATTEMPTS = 6  # give up after this many attempts in a row that make no progress
_RATE_LIMIT_SECONDS = 60  # what Lichess asks for after a 429
_LONGEST_WAIT_SECONDS = 900
_TIMEOUT = httpx.Timeout(90, connect=20)
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524)

_certificates = cache(httpx.create_ssl_context)  # loading them is slow, and every request makes a new client

logging.getLogger("httpx").setLevel(logging.WARNING)  # at INFO it logs whole URLs, which may be signed


class TransientError(Exception):
    """An error that a retry may cure, such as a lost connection. `wait` is the pause that the server asked for."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


def header_from_environment(name: str) -> str | None:
    """Return an environment variable for use in a header, or None if it is empty. No message shows its value."""
    value = os.environ.get(name, "").strip()
    require(re.fullmatch(r"[ -~]*", value), f"{name} must be one line of ASCII characters")
    return value or None


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")


def is_framed(response: httpx.Response) -> bool:
    """Whether a cut connection can be told from the end of this response."""
    return "content-length" in response.headers or "transfer-encoding" in response.headers


def _date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def server_time(response: httpx.Response) -> datetime:
    """When the response was sent, by the server's clock if it says."""
    return _date(response.headers.get("date", "")) or datetime.now(UTC)


def _pause(response: httpx.Response) -> float:
    text = response.headers.get("retry-after", "").strip()
    if text.isdecimal():
        return float(text)
    if moment := _date(text):
        return (moment - server_time(response)).total_seconds()
    return _RATE_LIMIT_SECONDS if response.status_code == httpx.codes.TOO_MANY_REQUESTS else 0


@dataclass(frozen=True)
class Resource:
    """A URL and how to ask for it. Messages use `label` alone, because a URL may hold a secret."""

    url: str = field(repr=False)
    label: str
    token: str | None = field(default=None, repr=False)  # not sent on after a redirect to another origin
    advice: Mapping[int, str] = field(default_factory=dict)  # what the user can do, by HTTP status

    @contextmanager
    def open(
        self, headers: Mapping[str, str] | None = None, accept: tuple[int, ...] = (200,)
    ) -> Iterator[httpx.Response]:
        """Make one streamed GET request. A status outside `accept` raises an error. Call this inside `retrying`."""
        contact = header_from_environment(CONTACT)
        agent = f"chessmill/{version('chessmill')}" + (f" (contact: {contact})" if contact else "")
        sent = {"User-Agent": agent, **(headers or {})}
        try:
            if self.token:
                if urlsplit(self.url).scheme != "https" and not is_loopback(self.url):
                    raise ConfigError(f"{self.label}: a token is never sent unencrypted; use an https:// URL")
                sent["Authorization"] = f"Bearer {self.token}"
            with (
                httpx.Client(verify=_certificates(), timeout=_TIMEOUT, follow_redirects=True) as client,
                client.stream("GET", self.url, headers=sent) as response,
            ):
                if response.status_code not in accept:
                    raise self._refusal(response)
                yield response
        # httpx's own messages may quote a URL or a header, so only those of the network are passed on.
        except (httpx.TooManyRedirects, httpx.InvalidURL, httpx.UnsupportedProtocol):
            raise DownloadError(f"{self.label} leads to no file: the URL or a redirect is broken") from None
        except httpx.ConnectError as error:
            raise TransientError(f"no connection ({error})") from None
        except httpx.RequestError as error:
            raise TransientError(f"the transfer broke off ({type(error).__name__})") from None

    def _refusal(self, response: httpx.Response) -> Exception:
        status = response.status_code
        reason = f"the server answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
        if status in _PASSING_STATUSES:
            return TransientError(reason, _pause(response))
        return DownloadError(f"{self.label}: {reason}; {self.advice.get(status, 'check the URL')}")

    def retrying(self, attempt: Callable[[], Result], reached: Callable[[], int] = lambda: 0) -> Result:
        """Call `attempt` until it raises no `TransientError`, with ever longer pauses.

        `reached` measures how far the work has come. An attempt that made progress resets the count of
        failures, so a long download survives any number of lost connections.
        """
        failures, furthest = 0, reached()
        while True:
            try:
                return attempt()
            except TransientError as error:
                failures = 1 if reached() > furthest else failures + 1
                furthest = max(furthest, reached())
                wait = max(error.wait, 2 ** (failures - 1))
                if wait > _LONGEST_WAIT_SECONDS:
                    raise DownloadError(
                        f"{self.label}: {error} and asks for a pause of {wait / 60:,.0f} minutes;"
                        " run again after that to resume"
                    ) from None
                if failures == _ATTEMPTS:
                    raise DownloadError(
                        f"{self.label}: {error}, in {_ATTEMPTS} attempts; check the network and run again to resume"
                    ) from None
                say(f"{self.label}: {error}; trying again in {wait:.0f} s")
                sleep(wait)
