"""The web application behind `chessmill serve`.

It serves one page with its static files, and answers each POST to `/api/NAME` with JSON. `questions.py` describes
the requests, and `answers.py` computes the responses.
"""

import asyncio
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event
from typing import TypeVar

import chess
import chess.svg
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from chessmill.app import answers, questions
from chessmill.app.answers import Answer
from chessmill.app.listen import guarded
from chessmill.app.served import open_models
from chessmill.app.verdict import Judge
from chessmill.app.work import UnavailableError, WorkQueue
from chessmill.errors import ChessmillError

MAX_REQUEST_BYTES = 1 << 20
_DRAIN_SECONDS = 2
_STATIC = Path(__file__).parent / "static"
_MEDIA = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_Question = TypeVar("_Question", bound=BaseModel)


def _fixed(path: str, response: Response, method: str = "GET") -> Route:
    """A route with a constant response. It needs no thread, so it answers even when the server is busy."""

    async def respond(_: Request) -> Response:
        return response

    return Route(path, respond, methods=[method])


def _files() -> Iterator[Route]:
    for file in _STATIC.iterdir():
        if file.suffix in _MEDIA:
            path = "/" if file.name == "index.html" else f"/{file.name}"
            yield _fixed(path, Response(file.read_bytes(), headers=_HEADERS, media_type=_MEDIA[file.suffix]))
    for piece in map(chess.Piece.from_symbol, "PNBRQKpnbrqk"):
        picture = Response(
            chess.svg.piece(piece), headers={"Cache-Control": "max-age=3600"}, media_type="image/svg+xml"
        )
        yield _fixed(f"/pieces/{piece.symbol()}.svg", picture)


async def _read_body(request: Request) -> bytes | None:
    """The request's body, or None if it is too large."""
    body = bytearray()
    blocks = request.stream()
    async for block in blocks:
        body += block
        if len(body) > MAX_REQUEST_BYTES:
            # Read on briefly, because a client that is still sending may miss the answer.
            with suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    async for _ in blocks:
                        pass
            return None
    return bytes(body)


def _posted(name: str, answer: Callable[[bytes, Event], Answer], queue: WorkQueue) -> Route:
    """The route `/api/NAME`. `answer` gets the request's body and its `stop` event."""

    async def respond(request: Request) -> Response:
        try:
            if (body := await _read_body(request)) is None:
                return JSONResponse({"error": f"this is over {MAX_REQUEST_BYTES >> 20} MB; give fewer games"}, 413)
            return JSONResponse(await queue.run(partial(answer, body), request.receive))
        except ValidationError as error:
            first = error.errors()[0]
            return JSONResponse({"error": f"{next(iter(first['loc']), 'the request')}: {first['msg']}"}, 400)
        except (ChessmillError, ClientDisconnect) as error:
            return JSONResponse({"error": str(error)}, 400)
        except UnavailableError as error:
            return JSONResponse({"error": str(error)}, 503)

    return Route(f"/api/{name}", respond, methods=["POST"])


def _api(models: answers.Models) -> list[Route]:
    # Requests that need no model or engine have their own queue, so that the board still works during searches.
    quick_queue = WorkQueue()
    slow_queue = WorkQueue()

    def quick(question: type[_Question], answer: Callable[[_Question], Answer]) -> Route:
        return _posted(answer.__name__, lambda body, _: answer(question.model_validate_json(body)), quick_queue)

    def slow(question: type[_Question], answer: Callable[[_Question, Event], Answer]) -> Route:
        return _posted(answer.__name__, lambda body, stop: answer(question.model_validate_json(body), stop), slow_queue)

    return [
        _fixed("/api/about", JSONResponse(models.about), "POST"),
        _posted("load", lambda body, _: answers.load(body), quick_queue),
        quick(questions.PositionQuestion, answers.position),
        quick(questions.MoveQuestion, answers.move),
        quick(questions.PgnQuestion, answers.pgn),
        quick(questions.TreeQuestion, answers.export),
        quick(questions.TreeQuestion, answers.notation),
        slow(questions.ReplyQuestion, models.reply),
        slow(questions.ModelQuestion, models.analysis),
        slow(questions.ModelQuestion, models.lines),
        slow(questions.GameQuestion, models.verdict),
        slow(questions.AttentionQuestion, models.attention),
    ]


@contextmanager
def open_app(model_dirs: Sequence[str], datasets: Sequence[Path], listener: socket.socket) -> Iterator[ASGIApp]:
    """Load the models and yield the application, to be served on `listener`. See `served.open_models`."""
    with open_models(model_dirs, datasets) as served, closing(Judge()) as judge:
        routes = [*_files(), *_api(answers.Models(served, judge))]
        yield guarded(Starlette(routes=routes), listener)
