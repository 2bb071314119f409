"""The table of results, as Markdown, and its place in the docs."""

import importlib.metadata
import platform
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from chessmill.engine.find import find_stockfish
from chessmill.engine.uci import Engine
from chessmill.runtime.console import say
from chessmill.runtime.resources import usable_cores
from chessmill.storage.files import write_text


class Row(NamedTuple):
    """One measurement: our figure (`rate`), what it is compared with (`beside`, `its_rate`), and the outcome."""

    work: str
    rate: float | None
    result: str
    target: str
    met: bool | None  # None if there is no target, or it could not be measured
    beside: str = ""
    its_rate: float | None = None

    def __str__(self) -> str:
        target = self.target + (", **missed**" if self.met is False else "")
        return line([self.work, rounded(self.rate), self.beside, rounded(self.its_rate), self.result, target])


def compared(work: str, ours: float, beside: str, theirs: float | None, least: float) -> Row:
    """`theirs` is None for a peer that is not installed."""
    if theirs is None:
        return Row(work, ours, "not installed", f"{least}x", None, beside)
    ratio = ours / theirs
    return Row(work, ours, f"{ratio:.{0 if ratio >= 20 else 2}f}x", f"{least}x", ratio >= least, beside, theirs)


def told(rows: Iterable[Row]) -> list[Row]:
    """Show the rows now, so that a later failure does not lose them."""
    found = list(rows)
    for row in found:
        say(str(row))
    return found


def rounded(number: float | None, digits: int = 3) -> str:
    return "" if number is None else f"{float(f'{number:.{digits}g}'):,.12g}"


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def markdown(rows: Iterable[Row]) -> str:
    head = ["| Work | chessmill | Beside | Its rate | Result | Target |", "|---|--:|---|--:|--:|--:|"]
    return "\n".join([*head, *map(str, rows)])


def hardware() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    with Engine([find_stockfish()]) as engine:
        versions = [f"{name} {importlib.metadata.version(name)}" for name in ("torch", "chess")]
        software = ", ".join([f"Python {platform.python_version()}", *versions, engine.name])
    return f"{usable_cores()} cores of {processor}, under {platform.system()}, with {software}"


def write_into(page: Path, text: str, marker: str = "make bench") -> None:
    """Replace what stands between the page's comment `marker` and the next comment `end`."""
    marked = re.compile(rf"(?<=<!-- {re.escape(marker)} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    changed, count = marked.subn(lambda _: f"{text}\n", page.read_text("utf-8"), count=1)
    if not count:
        raise SystemExit(f"{page} has no lines `<!-- {marker} -->` and `<!-- end -->` to write between")
    write_text(page, changed)
