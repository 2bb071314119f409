"""The tests' own server, and clients that ask it for something and do not wait for the answer."""

import json
import threading
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from chessmill.app.listen import listen, server_of


@contextmanager
def serving(app, port=0):
    """Serve `app` on loopback, and yield its address."""
    with listen("127.0.0.1", port) as listener:
        server = server_of(app)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def _connection(url):
    return closing(HTTPConnection(urlsplit(url).netloc, timeout=120))


@contextmanager
def searching(url, model, count):
    """Connections that have each asked for a ten-second search. They are dropped when the block ends."""
    with ExitStack() as stack:
        connections = [stack.enter_context(_connection(url)) for _ in range(count)]
        for connection in connections:
            connection.request("POST", "/api/reply", json.dumps({"model": model, "search": "tree", "seconds": 10}))
        yield connections


@contextmanager
def unfinished_request(url, sent=1):
    """A connection that announces a gigabyte, and stalls after `sent` bytes."""
    with _connection(url) as connection:
        connection.request("POST", "/api/load", b" " * sent, {"Content-Length": str(1 << 30)})
        yield connection
