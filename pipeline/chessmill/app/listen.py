"""Open the server's socket, refuse requests from other web sites, and run the server until it is stopped."""

import asyncio
import errno
import ipaddress
import signal
import socket
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from chessmill.errors import ConfigError
from chessmill.runtime.console import say

_POLL_SECONDS = 0.1
_SHUTDOWN_SECONDS = 5  # how long a stopping server waits for clients to take their last answers


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket. Raises `ConfigError` if the address cannot be used."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ConfigError(f"port {port} is in use; choose another with --port, or any with --port 0") from error
        raise ConfigError(f"cannot listen on {host!r}, port {port}: {error.strerror}; see --host and --port") from error
    # Connections inherit this. Without it, the body of each answer waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False


def _refusal(headers: Mapping[bytes, bytes], local: bool) -> str | None:
    host, origin = (headers.get(name, b"").decode("latin-1") for name in (b"host", b"origin"))
    try:
        if local and not _is_loopback(urlsplit(f"//{host}").hostname):
            return "this server answers only to localhost; start it with --host to serve others"
        if origin and urlsplit(origin).netloc != host:
            return "this server answers only its own pages"
    except ValueError:
        return "the Host or Origin header is malformed"
    return None


def guarded(app: ASGIApp, listener: socket.socket) -> ASGIApp:
    """Wrap `app` so that it refuses requests made by other sites' pages.

    On a loopback address it also refuses any host name that is not local, which prevents DNS rebinding.
    """
    local = _is_loopback(listener.getsockname()[0])

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = _refusal(dict(scope["headers"]), local)
        await (JSONResponse({"error": refusal}, 403) if refusal else app)(scope, receive, send)

    return guard


def server_of(app: ASGIApp) -> uvicorn.Server:
    """A server for `app`. Once it is told to exit, every request sees its client as disconnected, and so stops."""

    async def stoppable(scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_until_exit() -> Message:
            message = asyncio.ensure_future(receive())
            try:
                while not (message.done() or server.should_exit):
                    await asyncio.wait([message], timeout=_POLL_SECONDS)
                return message.result() if message.done() else {"type": "http.disconnect"}
            finally:
                message.cancel()

        await app(scope, receive_until_exit, send)

    config = uvicorn.Config(
        stoppable, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=_SHUTDOWN_SECONDS
    )
    server = uvicorn.Server(config)
    return server


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Serve until Ctrl-C or SIGTERM."""
    host, port = listener.getsockname()[:2]
    if not _is_loopback(host):
        say(f"Anyone who can reach port {port} of this machine can use these models: there is no password.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the caller's clean-up runs
    with suppress(KeyboardInterrupt):
        print(f"Open http://{f'[{host}]' if ':' in host else host}:{port}/ (Ctrl-C stops the server)", flush=True)
        server_of(app).run([listener])
