"""Shows how a training run is going: on a terminal, in a log file, and to `chessmill sweep status`."""

import os
import sys
import time
from collections import deque
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from chessmill.runtime.console import say
from chessmill.runtime.resources import PROGRESS_VARIABLE
from chessmill.storage.files import write_json

_LINE_SECONDS = 20  # between two lines of a log file
_TICK_SECONDS = 1  # between two readings of the speed
_TICKS_AVERAGED = 30
_BAR_WIDTH = 30


def _figures(record: Mapping[str, Any], split: str) -> dict[str, float]:
    return {name.partition("/")[2]: value for name, value in record.items() if name.startswith(f"{split}/")}


class Display:
    """A context manager that shows the step, the loss, the validation figures, the speed and the time left.

    A terminal gets a bar that is redrawn. A log file gets a line every 20 seconds, and one at the end.

    Args:
        done: The steps that an earlier attempt has taken.
        steps: The run's planned length.
        batch_size: The samples in a step.
    """

    def __init__(self, done: int, steps: int, batch_size: int) -> None:
        self._done = done
        self._steps = steps
        self._batch_size = batch_size
        self._loss: float | None = None
        self._validation: dict[str, float] = {}
        self._ticks: deque[tuple[float, int]] = deque(maxlen=_TICKS_AVERAGED)  # the time and the step of each reading
        self._steps_per_second: float | None = None
        self._last_line = time.monotonic()
        self._live = Live(self, console=Console(stderr=True), redirect_stdout=False) if sys.stderr.isatty() else None

    def __enter__(self) -> "Display":
        if self._done:
            say(f"Resuming after step {self._done:,}")
        if self._live:
            self._live.start()
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        self._write_progress()
        if self._live:
            self._live.stop()
        elif failure is None:
            self._say_line()

    def show(self, record: Mapping[str, Any]) -> None:
        """Take the figures of a logged step."""
        self._loss = record.get("train/loss")
        self._validation = _figures(record, "validation") or self._validation

    def advance(self, done: int, steps: int) -> None:
        """Note that `done` steps are finished, of the `steps` that are now planned."""
        now = time.monotonic()
        self._done = done
        self._steps = steps
        if self._ticks:  # the speed is measured from the end of the first step, which may compile the network
            then, step = self._ticks[0]
            self._steps_per_second = (done - step) / max(now - then, 1e-9)
        if not self._ticks or now - self._ticks[-1][0] >= _TICK_SECONDS:
            self._ticks.append((now, done))
            self._write_progress()
        if not self._live and now - self._last_line >= _LINE_SECONDS:
            self._last_line = now
            self._say_line()

    def _write_progress(self) -> None:
        if path := os.environ.get(PROGRESS_VARIABLE):
            losses = {"loss": self._loss, "validation_loss": self._validation.get("loss")}
            write_json(Path(path), {"step": self._done, "steps": self._steps, **losses})

    def _position(self) -> str:
        return f"{self._done / self._steps:.0%}, step {self._done:,} of {self._steps:,}"

    def _lines(self) -> list[str]:
        """The loss, the speed and the time left, and the newest validation figures, as far as they are known."""
        parts = [] if self._loss is None else [f"loss {self._loss:.4f}"]
        if speed := self._steps_per_second:
            parts.append(f"{speed * self._batch_size:,.0f} samples/s")
            parts.append(f"{timedelta(seconds=round((self._steps - self._done) / speed))} left")
        validation = ", ".join(f"{name} {value:.4f}" for name, value in self._validation.items())
        return [line for line in (", ".join(parts), validation and f"validation: {validation}") if line]

    def _say_line(self) -> None:
        say("; ".join([f"Training: {self._position()}", *self._lines()]))

    def __rich__(self) -> Group:
        bar = Table.grid(padding=(0, 1))
        bar.add_row("Training", ProgressBar(self._steps, self._done, _BAR_WIDTH), self._position())
        return Group(bar, *(Text(f"  {line}") for line in self._lines()))
