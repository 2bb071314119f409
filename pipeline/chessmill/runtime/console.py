"""Messages and progress bars. Both go to standard error, so that standard output holds only results."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LOG_SECONDS = 20


def say(message: str) -> None:
    """Print a message as plain text, so that brackets in a user's file name are never taken for markup."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: float | None, done: float = 0) -> Iterator[Callable[[float], None]]:
    """Show a progress bar during the block, and yield a function that advances it by an amount.

    If standard error is not a terminal, a line is printed now and then instead.

    Args:
        label: The title of the bar.
        total: The amount at which the work is complete, or None if that is unknown.
        done: The amount that an earlier run has already completed.
    """
    if sys.stderr.isatty():
        from rich import progress as bars
        from rich.console import Console

        with bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(elapsed_when_finished=True),
            console=Console(stderr=True),
            refresh_per_second=4,
        ) as bar:
            task = bar.add_task(label, total=total, completed=int(done))
            yield lambda amount: bar.advance(task, amount)
        return

    logged = time.monotonic()

    def advance(amount: float) -> None:
        nonlocal done, logged
        done += amount
        if time.monotonic() - logged >= _LOG_SECONDS:
            logged = time.monotonic()
            say(f"{label}: {done / total:.0%}" if total else f"{label}: {done:,.0f}")

    yield advance
