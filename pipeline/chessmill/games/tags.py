"""Normalise tag values, as people write them, into the columns of the games table.

Ratings, results, time controls, dates and times all have many spellings. Each function here maps a column of
strings row by row. For speed, the Python code runs once per distinct value and not once per game.
"""

import calendar
import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.games.config import SPEEDS

_UNKNOWN = pa.array(["", "?", "??", "???", "-"])
_STANDARD_VARIANTS = ("", "standard", "standardchess", "chess", "normal", "classical", "fromposition")
_TEXTS = (
    "white",
    "black",
    "white_title",
    "black_title",
    "event",
    "site",
    "round",
    "termination",
    "eco",
    "opening",
)
_MAX_RATING = 4999

_RESULT_SPELLINGS = {
    "1-0": ("1-0", "+--", "+-", "+/-", "1-o"),
    "0-1": ("0-1", "--+", "-+", "-/+", "o-1"),
    "1/2-1/2": ("1/2-1/2", "1/2", "0.5-0.5", "0,5-0,5", ".5-.5", "=-=", "=", "draw"),
    "*": ("*", "0-0", "---", "-/-"),  # both players forfeited
}
_RESULT_OF = {spelling: result for result, spellings in _RESULT_SPELLINGS.items() for spelling in spellings}
_RESULT_LETTERS = str.maketrans({"½": "1/2", " ": None, "\xa0": None} | dict.fromkeys(":‐‑‒–—−", "-"))

# Lichess's speed classes, by the seconds that a player has for 40 moves: https://lichess.org/faq#time-controls
_SPEED_LIMITS = (30, 180, 480, 1500, 86_400)
_ESTIMATED_MOVES = 40
_PERIOD = re.compile(r"(?:\d{1,3}/)?\*?(\d{1,9}(?:\.\d+)?)(?:\+(\d{1,9}(?:\.\d+)?))?(?::.*)?")
# A time control is in minutes if the first clock lies between these multiples of its base time, plus two increments.
# The range is wide around 60 because a player may arrive late or be given extra time.
_MINUTES_RANGE = (15, 120)

_MONTH_NAMES = "january february march april may june july august september october november december"
_LATE_YEAR = re.compile(r"(?<=\s)\d{4}(?=\s*$)")  # as in `Mon Jan 15 12:30:00 CET 2024`
_CLOCK_TIME = re.compile(r"(?<![\d:])(\d\d?):([0-5]\d)(?::([0-5]\d))?(?:[.,]\d+)?\s*([ap]m)?", re.IGNORECASE)
_AMBIGUOUS = "ambiguous"
_CENTURY_PIVOT = 69  # as POSIX reads two-digit years


def map_distinct(column: pa.Array, function: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
    """Apply `function` to each value of a column, calling it once per distinct value. A null stays null."""
    encoded = column.dictionary_encode()
    return pa.array([function(text) for text in encoded.dictionary.to_pylist()], kind).take(encoded.indices)


def texts(column: pa.Array) -> pa.Array:
    """Trim each text, and replace placeholders such as `?` with null."""
    trimmed = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(trimmed, _UNKNOWN), None, trimmed)


@functools.lru_cache(maxsize=1 << 14)
def _rating(text: str) -> int | None:
    match = re.fullmatch(r"\+?(\d[,.'’\s]\d{3}|\d{1,5})(?:[.,](?:\d\d?|0+))?\s*[?*pP]?", text.strip())
    rating = int(re.sub(r"\D", "", match[1])) if match else 0
    return rating if 0 < rating <= _MAX_RATING else None


def ratings(column: pa.Array) -> pa.Array:
    """Parse ratings as int16. `1500?`, `1,500` and `1500.0` are 1500; `?`, `0` and `unrated` are null."""
    return map_distinct(column, _rating, pa.int16())


def _result(text: str) -> str | None:
    return _RESULT_OF.get(text.strip().lower().translate(_RESULT_LETTERS))


def results(column: pa.Array) -> pa.Array:
    """Convert each text to one of `schema.RESULTS`, or to null if it is not a result."""
    return map_distinct(column, _result, pa.string())


def _first_period(time_control: str) -> tuple[float, float]:
    """The base time and increment of a time control's first period, or zeros if it cannot be read."""
    period = _PERIOD.fullmatch(time_control.replace(" ", ""))
    return (float(period[1]), float(period[2] or 0)) if period else (0, 0)


def _speed(time_control: str, unit_seconds: int = 1) -> str | None:
    if time_control.strip() == "-" or re.search(r"\bdays?\b", time_control):
        return SPEEDS[-1]
    base, increment = _first_period(time_control)
    seconds = unit_seconds * base + _ESTIMATED_MOVES * increment
    return SPEEDS[sum(seconds >= limit for limit in _SPEED_LIMITS)] if seconds else None


def speeds(time_controls: pa.Array) -> pa.Array:
    """Classify PGN time controls, given in seconds, as one of `config.SPEEDS`. `-` is correspondence."""
    return map_distinct(time_controls, _speed, pa.string())


def speeds_by_clocks(time_controls: pa.Array, clocks: pa.Array) -> pa.Array:
    """Like `speeds`, but read the base time as minutes where a game's clocks show that it is.

    PGN prescribes seconds, but over-the-board events often write `90+30` for 90 minutes plus 30 seconds per move.

    Args:
        time_controls: Each game's TimeControl tag.
        clocks: Each game's list of the seconds left after each move, as in the games table.
    """
    offsets = clocks.offsets.to_numpy()
    first_clock = np.zeros(len(clocks), np.float32)  # the higher of the two players' first clocks
    for ply in range(2):
        rows = np.flatnonzero(np.diff(offsets) > ply)
        seconds = clocks.values.take(offsets[rows] + ply).fill_null(0).to_numpy()
        first_clock[rows] = np.maximum(first_clock[rows], seconds)
    periods = map_distinct(time_controls.fill_null(""), _first_period, pa.list_(pa.float64(), 2))
    base, increment = periods.flatten().to_numpy().reshape(-1, 2).T
    lowest, highest = (multiple * base + 2 * increment for multiple in _MINUTES_RANGE)
    in_minutes = (lowest < first_clock) & (first_clock <= highest)
    if not in_minutes.any():
        return speeds(time_controls)
    as_minutes = map_distinct(time_controls, functools.partial(_speed, unit_seconds=60), pa.string())
    return pc.if_else(in_minutes, as_minutes, speeds(time_controls))


def _time(text: str) -> str | None:
    if not (match := _CLOCK_TIME.search(text)):
        return None
    hour = int(match[1])
    if match[4]:
        hour = hour % 12 + (12 if match[4].lower() == "pm" else 0)
    return f"{hour:02d}:{match[2]}:{match[3] or '00'}" if hour < 24 else None


def times(column: pa.Array) -> pa.Array:
    """Extract the first time of day from each text, as `HH:MM:SS`. The text may also hold a date."""
    usual = pc.match_substring_regex(column, r"^([01]\d|2[0-3]):[0-5]\d:[0-5]\d$")
    return pc.if_else(usual, column, map_distinct(pc.if_else(usual, None, column), _time, pa.string()))


def _known_part(year: int, month: int = 0, day: int = 0) -> str | None:
    if not 1000 <= year <= 2999:
        return None
    if not 1 <= month <= 12:
        return str(year)
    return f"{year}-{month:02d}" + (f"-{day:02d}" if 1 <= day <= calendar.monthrange(year, month)[1] else "")


def _named_month(text: str) -> int:
    """The number of the month that a text names, or 0."""
    if not (words := re.findall("[a-z]{3,}", text.lower())):
        return 0
    names = enumerate(_MONTH_NAMES.split(), 1)
    return next((month for month, name in names if any(map(name.startswith, words))), 0)


def _full_year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) != 2 else year + (1900 if year >= _CENTURY_PIVOT else 2000)


def _date(text: str, date_order: str | None) -> str | None:
    if clock_time := _CLOCK_TIME.search(text):
        text, late_year = text[: clock_time.start()], _LATE_YEAR.search(text, clock_time.end())
        if late_year and not re.search(r"\d{4}", text):
            text += f" {late_year[0]}"
    fields = [field if field.isdecimal() else "0" * len(field) for field in re.findall(r"[0-9?]{1,9}", text)]
    if len(fields) == 1 and len(fields[0]) == len("YYYYMMDD"):
        fields = [fields[0][:4], fields[0][4:6], fields[0][6:]]
    if not 1 <= len(fields) <= 3:
        return None
    if len(fields[0]) != 4 and len(fields[-1]) == 2 and len(fields) > 1 and int(fields[0]) and not date_order:
        return _AMBIGUOUS  # which field is the year?
    year, rest = (fields[0], fields[1:]) if len(fields[0]) == 4 else (fields[-1], fields[:-1])
    numbers = [int(field) for field in rest]
    if month := _named_month(text):
        has_year = numbers or len(year) == 4  # the number in `Jan 15` may be a day
        return _known_part(_full_year(year), month, *numbers[:1]) if has_year else None
    if len(fields[0]) == 4 or len(numbers) < 2:
        return _known_part(int(year), *numbers)
    first, second = numbers
    if date_order is None and first != second and max(numbers) <= 12 and int(year):
        return _AMBIGUOUS
    day_first = first > 12 or (second <= 12 and date_order != "mdy")
    return _known_part(_full_year(year), *((second, first) if day_first else (first, second)))


def dates(column: pa.Array, date_order: str | None) -> tuple[pa.Array, pa.Array]:
    """Parse dates. `date_order` is `dmy`, `mdy` or None, and says how to read a date such as `01/02/2024`.

    Returns:
        Each date as `YYYY-MM-DD`, or as much of that as is known, and a mask of the ambiguous dates, which are null.
    """
    read = map_distinct(column, lambda text: _date(text, date_order), pa.string())
    ambiguous = pc.equal(read, _AMBIGUOUS).fill_null(False)
    return pc.if_else(ambiguous, None, read), ambiguous


def ambiguous_date_detail(text: str) -> str:
    """The `detail` of a rejection with the reason `ambiguous_date`."""
    return f"the date {text[:40]!r} can be read in more than one way; give --date-order dmy or mdy (ingest.date_order)"


def normalise(raw: Mapping[str, pa.Array], date_order: str | None) -> tuple[dict[str, pa.Array], pa.Array]:
    """Normalise string columns that are named as in the games table, and add `speed`.

    `result` and `start_fen` are not handled here, because they are checked while the moves are replayed.

    Returns:
        The columns, and a mask of the rows whose date is ambiguous.
    """
    columns = {name: texts(raw[name]) for name in _TEXTS if name in raw}
    columns |= {name: ratings(raw[name]) for name in ("white_elo", "black_elo") if name in raw}
    if "time" in raw:
        columns["time"] = times(raw["time"])
    if "time_control" in raw:
        controls = map_distinct(raw["time_control"], lambda text: text.strip(" ?") or None, pa.string())
        columns |= {"time_control": controls, "speed": speeds(controls)}
    rows = len(next(iter(raw.values())))
    columns["date"], ambiguous = dates(raw.get("date", pa.nulls(rows, pa.string())), date_order)
    return columns, ambiguous


def are_variants(names: pa.Array) -> pa.Array:
    """Whether each Variant tag names a game other than standard chess."""
    return map_distinct(names, lambda name: re.sub(r"[\W_]", "", name.lower()) not in _STANDARD_VARIANTS, pa.bool_())
