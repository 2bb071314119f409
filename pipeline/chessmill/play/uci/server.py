"""The engine's side of the UCI protocol: it reads a GUI's commands and writes the answers.

The calling thread reads commands and never waits for the model. A second thread loads the model and runs the searches
in order. So `uciok` is sent before torch is imported, and `stop` and `isready` are handled during a search.
"""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event, Lock
from typing import TYPE_CHECKING, TextIO

import chess

from chessmill.errors import ChessmillError
from chessmill.play.player import Choice
from chessmill.play.style import Style
from chessmill.play.uci.commands import Go, read_go, read_position
from chessmill.play.uci.options import Options
from chessmill.storage.files import checksum
from chessmill.storage.manifest import read_manifest

if TYPE_CHECKING:
    from chessmill.play.uci.thinker import Thinker

_NO_MOVE = "bestmove 0000"
_LARGEST_VALUE = 0.9999  # values are clamped to this, about 27 pawns, because 1 would be infinitely many


def info_line(choice: Choice, seconds: float, shows_wdl: bool, rank: int | None = None) -> str:
    """Return the `info` line for a choice that took `seconds`. `rank` is its place among several lines, from 1."""
    from chessmill.board.scores import WIN_SLOPE

    value = choice.value or 0
    nodes = choice.counters.get("nodes", 1)
    centipawns = round(2 * math.atanh(max(-_LARGEST_VALUE, min(value, _LARGEST_VALUE))) / WIN_SLOPE)
    score = f"mate {choice.mate}" if choice.mate else f"cp {choice.centipawns or centipawns}"
    wins = round(500 * (1 + value))  # per thousand games
    wdl = f" wdl {wins} 0 {1000 - wins}" if shows_wdl else ""
    multipv = f" multipv {rank}" if rank else ""
    line = " ".join(move.uci() for move in (choice.move, *choice.line))
    return (
        f"info depth {choice.depth or 1 + len(choice.line)}{multipv} score {score}{wdl}"
        f" nodes {nodes} nps {round(nodes / max(seconds, 0.001))} time {round(1000 * seconds)} pv {line}"
    )


@dataclass
class _Search:
    """The state of one `go` command."""

    go: Go
    board: chess.Board | None
    asked: float = field(default_factory=time.monotonic)
    stop: Event = field(default_factory=Event)
    answers: bool = True  # False once `ponderhit` has handed over to another search
    is_over: bool = False


class UciServer:
    """A UCI engine that plays with one model.

    Args:
        name: The name that the engine gives the GUI.
        find_model: Returns the model's path.
        style: The defaults of the engine's options.
        out: Where the answers are written.
        fail: Receives any error that leaves the engine unable to play.
    """

    def __init__(
        self, name: str, find_model: Callable[[], Path], style: Style, out: TextIO, fail: Callable[[Exception], None]
    ) -> None:
        self._name = name
        self._find_model = find_model
        self._out = out
        self._fail = fail
        self._options = Options(style)
        self._worker = ThreadPoolExecutor(1)
        self._lock = Lock()  # both threads write to `out`
        self._board: chess.Board | None = chess.Board()  # None after a `position` that could not be read
        self._search = _Search(Go(), None, is_over=True)
        self._stops: list[Event] = []  # of the searches that may be running or waiting
        self._thinker: Thinker | None = None
        self._commands: dict[str, Callable[[Sequence[str]], None]] = {
            "uci": self._introduce,
            "isready": self._get_ready,
            "setoption": self._options.set,
            "ucinewgame": self._new_game,
            "position": self._set_position,
            "go": lambda words: self._start(read_go(words), self._board),
            "stop": lambda _: self._stop(),
            "ponderhit": self._hit,
            "debug": lambda _: None,
            "register": lambda _: None,
        }

    def _send(self, *lines: str) -> None:
        with self._lock:
            self._out.write("".join(" ".join(line.split()) + "\n" for line in lines))
            self._out.flush()

    def _tell(self, message: str) -> None:
        self._send(f"info string {message}")

    def _in_turn(self, job: Callable[["Thinker"], None]) -> None:
        """Queue a job for the search thread. It runs with the model loaded, and with the options as they are now."""
        style = self._options.style
        threads = self._options.number("Threads")

        def run() -> None:
            try:
                from chessmill.play.uci.thinker import Thinker

                self._thinker = self._thinker or Thinker(self._find_model(), self._tell)
                self._thinker.prepare(style, threads)
                job(self._thinker)
            except Exception as error:
                self._tell(str(error))
                self._fail(error)

        self._worker.submit(run)

    def _introduce(self, _: Sequence[str]) -> None:
        model_checksum = ""
        with suppress(ChessmillError, OSError):  # a missing or damaged model is reported when it is loaded
            path = self._find_model()
            model_checksum = read_manifest(path, "model").digest() if path.is_dir() else checksum(path)
        options = self._options.declarations(model_checksum)
        self._send(f"id name {self._name}", "id author the chessmill project", *options, "uciok")

    def _get_ready(self, _: Sequence[str]) -> None:
        if self._search.is_over:
            self._in_turn(lambda _: self._send("readyok"))
        else:
            self._send("readyok")

    def _set_position(self, words: Sequence[str]) -> None:
        self._board = None
        self._board = read_position(words)

    def _new_game(self, _: Sequence[str]) -> None:
        self._board = chess.Board()
        self._worker.submit(lambda: self._thinker.forget() if self._thinker else None)

    def _stop(self) -> None:
        while self._stops:
            self._stops.pop().set()

    def _end_search(self) -> None:
        """Stop the last search if it is infinite or pondering. Any other search is left to finish."""
        if self._search.go.waits:
            self._search.stop.set()

    def _start(self, go: Go, board: chess.Board | None) -> None:
        if go.unread:
            self._tell(f"go ignores {' '.join(go.unread)}")
        self._end_search()
        earlier = [] if self._search.is_over else self._stops
        search = self._search = _Search(go, board)
        self._stops = [*earlier, search.stop]
        self._in_turn(lambda thinker: self._answer(thinker, search))

    def _hit(self, _: Sequence[str]) -> None:
        """Handle `ponderhit` by searching again, now on the clock. The search's memory keeps what pondering found."""
        search = self._search
        if search.go.ponder and not search.stop.is_set():
            search.answers = False
            self._start(replace(search.go, ponder=False, unread=[]), search.board)

    def _think(self, thinker: "Thinker", search: _Search) -> list[str]:
        """Run a search, and return its `info` lines followed by its `bestmove` line."""
        board = search.board
        overhead = self._options.number("Move Overhead") / 1000
        lines = self._options.number("MultiPV")
        if board is None:
            return ["info string there is no position to search, as the last one could not be read", _NO_MOVE]
        if not any(board.legal_moves):
            return [f"info depth 0 score {'mate' if board.is_check() else 'cp'} 0", _NO_MOVE]

        def info(choice: Choice) -> list[str]:
            seconds = time.monotonic() - search.asked
            shows_wdl = self._options.is_on("UCI_ShowWDL")
            return [
                info_line(replace(one, counters=choice.counters), seconds, shows_wdl, rank if lines > 1 else None)
                for rank, one in enumerate([choice, *choice.alternatives], 1)
            ]

        limits = replace(search.go.limits(board, overhead, time.monotonic() - search.asked), lines=lines)
        try:
            choice = thinker.think(board.copy(), limits, search.stop, lambda so_far: self._send(*info(so_far)))
        except ChessmillError as error:
            return [f"info string {error}", _NO_MOVE]
        return [*info(choice), f"bestmove {choice.move}" + "".join(f" ponder {reply}" for reply in choice.line[:1])]

    def _answer(self, thinker: "Thinker", search: _Search) -> None:
        *infos, best = self._think(thinker, search)
        self._send(*infos)
        if search.go.waits:
            search.stop.wait()
        search.is_over = True
        if search.answers:
            self._send(best)

    def serve(self, lines: Iterable[str]) -> None:
        """Answer commands until `quit`, which stops any search, or the end of the input, which lets it finish."""
        try:
            for line in lines:
                # The protocol says to skip unknown words and read the rest of the line.
                words = line.lstrip("\ufeff").split()
                at = next((at for at, word in enumerate(words) if word in self._commands or word == "quit"), None)
                if at is None:
                    if words:
                        self._tell(f"unknown command {words[0][:40]!a}")
                elif words[at] == "quit":
                    break
                else:
                    try:
                        self._commands[words[at]](words[at + 1 :])
                    except ChessmillError as error:
                        self._tell(str(error))
            else:
                self._end_search()
                self._worker.shutdown()
        finally:
            self._stop()
            self._worker.shutdown()
