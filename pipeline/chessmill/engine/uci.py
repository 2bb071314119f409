"""A client for UCI engines that sends one search at a time and waits for its answer.

On short searches it costs several times less than python-chess's `chess.engine`, which the tests use as its oracle.
"""

import functools
import os
import re
import select
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import NamedTuple, Self

from chessmill.board.scores import cp_score, mate_score
from chessmill.errors import EngineError

_SCORED_LINE = re.compile(r"\ninfo depth (\d+)\b.* score ((?:cp|mate) -?\d+)( [a-z]+bound|).* pv (\S+)")
# The same four groups from a line whose fields come in any other order. It is slower, so it is tried second.
_SCORED_LINE_IN_ANY_ORDER = re.compile(
    r"\ninfo(?! string)(?=.* depth (\d+)|)(?=.* score ((?:cp|mate) -?\d+)( [a-z]+bound|)).* pv (\S+)"
)
_OPTION = re.compile(r"^option name (.+?) type \w+(?: default ?(.*?))?(?: (?:min|var) .*)?\r?$", re.MULTILINE)
_RANGE = re.compile(r"^option name (.+?) type spin .*?min (-?\d+) max (-?\d+)", re.MULTILINE)
_CHOICE = re.compile(r"^option name (.+?) type (?:check|combo .*?( var .*\S))", re.MULTILINE)
_POLL_SECONDS = 0.05
_QUIT_SECONDS = 1.0  # how long an engine gets to exit by itself before it is killed
# Options whose default value names the engine's network. `chessmill uci` declares the second.
_NETWORK_OPTIONS = ("EvalFile", "ModelChecksum")


class Line(NamedTuple):
    """The first move of one principal variation, and its score."""

    move: str  # in UCI
    score: int  # for the side to move, encoded as in `board.scores`
    depth: int


class Search(NamedTuple):
    """The result of one search."""

    best_move: str  # the move that the engine would play
    lines: list[Line]  # the last set of lines with exact scores, best first


class Scored(NamedTuple):
    """Several lines as parallel lists, which is much cheaper than one `Line` for each when labelling."""

    moves: Sequence[str]
    scores: list[int]
    depths: Sequence[str]  # as the engine wrote them


@functools.lru_cache(1 << 14)
def _score(text: str) -> int:
    unit, value = text.split()
    return cp_score(int(value)) if unit == "cp" else mate_score(int(value))


def last_exact_lines(text: str) -> Scored:
    """Parse an engine's output, and return the last set of lines whose scores are all exact and of one depth.

    A search with a node limit often ends in the middle of an iteration, with a score that is only a bound.
    """
    if " multipv 2 " in text and " multipv 1 " not in text:  # some engines do not number the best line
        text = re.sub(r"\ninfo (?!.*multipv)(.* score .*) pv ", r"\ninfo \1 multipv 1 pv ", text)
    marker = " multipv 1 " if " multipv 1 " in text else " score "
    chosen, end = Scored((), [], ()), len(text)
    while (at := text.rfind(marker, 0, end)) >= 0:
        start = text.rfind("\n", 0, at)
        found = _SCORED_LINE.findall(text, start, end) or [
            (depth or "0", *rest) for depth, *rest in _SCORED_LINE_IN_ANY_ORDER.findall(text, start, end)
        ]
        end = start
        if found:
            depths, scores, bounds, moves = zip(*found, strict=True)
            exact = not any(bounds) and len(set(depths)) == 1
            if exact or not chosen.moves:
                chosen = Scored(moves, list(map(_score, scores)), depths)
            if exact:
                break
    return chosen


class Engine:
    """A running UCI engine. Use it in a `with` block; it also ends when this process does.

    Args:
        command: The program and its arguments.
        patience: After this many seconds of silence the engine is sent `isready`, which it must answer even while it
            searches. If it stays silent for as long again, it counts as hung.
        cwd: The folder to run it in, where relative paths in its arguments and options start.

    Raises:
        EngineError: From any method, if the engine cannot start, crashes or hangs.
    """

    def __init__(self, command: Sequence[str], patience: float = 30, cwd: Path | None = None) -> None:
        self._label, self._patience = command[0], patience
        try:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0, cwd=cwd
            )
        except OSError as error:
            raise EngineError(f"cannot start the engine {self._label}: {error.strerror}") from error
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._poller = select.poll()
        self._poller.register(self._output, select.POLLIN)
        self._unread = b""
        self.send("uci")
        greeting = self._read_through(b"uciok", deadline=time.monotonic() + patience).decode(errors="replace")
        name = re.search(r"^id name (.*\S)", greeting, re.MULTILINE)
        self.name = name[1] if name else "unnamed"
        self.defaults: dict[str, str] = dict(_OPTION.findall(greeting))  # each option's default value
        self.ranges = {option: range(int(low), int(high) + 1) for option, low, high in _RANGE.findall(greeting)}
        self._choices = {
            option: listed.split(" var ")[1:] or ["true", "false"] for option, listed in _CHOICE.findall(greeting)
        }

    @property
    def identity(self) -> dict[str, str]:
        """The engine's name and the names of its default networks. Builds of one version have the same identity."""
        networks = {option: value for option, value in self.defaults.items() if option.startswith(_NETWORK_OPTIONS)}
        return {"name": self.name, **networks}

    def send(self, *commands: str) -> None:
        if not all(command.isprintable() for command in commands):
            raise EngineError(f"a control character cannot be sent to an engine: {commands!r}")
        try:
            self._input.write("\n".join([*commands, ""]).encode())
        except (OSError, ValueError) as error:
            raise self._failure("crashed") from error

    def option_named(self, name: str) -> str | None:
        """Return the engine's own spelling of an option, or None if it has no such option. UCI ignores case."""
        return next((option for option in self.defaults if option.lower() == name.lower()), None)

    def configure_if_declared(self, /, **options: object) -> None:
        """Set those of the options that the engine has, and skip the others."""
        self.configure(**{name: value for name, value in options.items() if self.option_named(name)})

    def configure(self, /, **options: object) -> None:
        """Set options. An unknown option or a value out of range raises `EngineError`; an engine would ignore it."""
        for name, value in options.items():
            option = self.option_named(name)
            if option is None:
                raise EngineError(f"{self.name} has no option {name!r}")
            text, span = str(value), self.ranges.get(option)
            if choices := self._choices.get(option):
                text = next((one for one in choices if one.lower() == text.lower()), "")
                if not text:
                    raise EngineError(f"{option} is {value!r}; {self.name} takes {' or '.join(choices)}")
            if span and not (re.fullmatch("-?[0-9]{1,18}", text) and int(text) in span):
                raise EngineError(f"{option} is {text!r}; {self.name} takes {span[0]} to {span[-1]}")
            self.send(f"setoption name {option} value {text}")

    def search(self, position: str, limit: str, *, fresh: bool = True, stop: Event | None = None) -> Search:
        """Run `position POSITION` and `go LIMIT`. The position must be legal: engines do not check.

        `fresh` clears the engine's memory first, without which a result depends on earlier searches.
        """
        output = self.go(position, limit, fresh=fresh, stop=stop)
        answer = output[output.rindex("bestmove") :].split()
        moves, scores, depths = last_exact_lines(output)
        return Search(answer[1] if len(answer) > 1 else "", list(map(Line, moves, scores, map(int, depths))))

    def go(self, position: str, limit: str, *, fresh: bool = True, stop: Event | None = None) -> str:
        """Run a search like `search`, and return the engine's output unparsed."""
        self.send(*["ucinewgame"] * fresh, f"position {position}", f"go {limit}")
        return self._read_through(b"bestmove", stop=stop).decode(errors="replace")

    def _read_through(self, word: bytes, *, stop: Event | None = None, deadline: float | None = None) -> bytes:
        """The output up to the end of the first line that starts with `word`."""
        output, marker, searched = bytearray(b"\n" + self._unread), b"\n" + word, 0
        silence, asked = 0.0, False
        while (at := output.find(marker, searched)) < 0 or (end := output.find(b"\n", at + 1)) < 0:
            searched = output.rfind(b"\n")
            if deadline is not None and time.monotonic() > deadline:
                raise self._failure("does not answer as a UCI engine")
            if stop is not None and stop.is_set():
                self.send("stop")
                stop = None
            if self._poller.poll(1000 * _POLL_SECONDS):
                block = os.read(self._output.fileno(), 1 << 16)
                if not block:
                    raise self._failure("crashed")
                output += block
                silence, asked = 0.0, False
            elif (silence := silence + _POLL_SECONDS) > self._patience:
                if asked:
                    raise self._failure("stopped answering")
                self.send("isready")
                silence, asked = 0.0, True
        self._unread = bytes(output[end + 1 :])
        return bytes(output[: end + 1])

    def _failure(self, what: str) -> EngineError:
        self.close()
        return EngineError(f"the engine {self._label} {what}")

    def close(self) -> None:
        """Ask the engine to quit, and kill it if it does not. A killed Stockfish 18 leaves files in /dev/shm."""
        with suppress(OSError, ValueError):
            os.set_blocking(self._input.fileno(), False)  # a hung engine's pipe may be full
            self._input.write(b"stop\nquit\n")
        with suppress(OSError):
            self._input.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_QUIT_SECONDS)
        self._output.close()
        self._process.kill()
        self._process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
