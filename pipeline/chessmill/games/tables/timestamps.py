"""Dates that a table gives as numbers: Unix time, a spreadsheet's count of days, or digits such as 202401311200."""

import datetime
import math
import re
from decimal import Decimal

from chessmill.games.tables.cells import number

_DAY = 86_400
_UNIX_EPOCH = datetime.datetime(1970, 1, 1)
_SECONDS = (10**8, 10**10)  # 1973 to 2286
_SPREADSHEET_DAYS = re.compile(r"[1-7]\d{4}([.,]\d+)?")  # 1927 to 2119; a bare year has fewer digits
# YYYYMMDDHHMM and perhaps SS. As Unix time, twelve such digits would be in 1976, and fourteen after 2500.
_COMPACT = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])([0-5]\d)([0-5]\d)?")
_SPREADSHEET_DAY_OF_UNIX_EPOCH = 25_569
_SPREADSHEET_STEP = 10_000  # seconds; the precision of Unix time once a spreadsheet has cut it to six digits


def _moment(seconds: float) -> datetime.datetime:
    return _UNIX_EPOCH + datetime.timedelta(seconds=math.floor(seconds))


def _known_part(seconds: float, step: float) -> str:
    """Return as much of the date and time as is certain, given that it was rounded to `step` seconds."""
    if step <= 1:
        return str(_moment(seconds))
    earliest, latest = (_moment(seconds + side * step / 2).isoformat() for side in (-1, 1))
    lengths = map(len, ("YYYY-MM-DD", "YYYY-MM", "YYYY"))
    return next((earliest[:length] for length in lengths if earliest[:length] == latest[:length]), "")


def spelled_out(text: str) -> str:
    """Write a numeric date as `YYYY-MM-DD HH:MM:SS`, or as much of that as is certain. Other text is unchanged.

    Unix time may be in seconds, milliseconds, microseconds or nanoseconds.

    >>> spelled_out("1504210001"), spelled_out("1.50421E+12")
    ('2017-08-31 20:06:41', '2017-08-31')
    """
    if compact := _COMPACT.fullmatch(text):
        return "{}-{}-{} {}:{}:{}".format(*compact.groups("00"))
    if _SPREADSHEET_DAYS.fullmatch(text):
        days = number(text, grouped=False) - _SPREADSHEET_DAY_OF_UNIX_EPOCH
        moment = _moment(round(days * _DAY))
        return str(moment.date() if days.is_integer() else moment)
    value = number(text)
    for per_second in (1, 10**3, 10**6, 10**9):
        if _SECONDS[0] <= (seconds := value / per_second) < _SECONDS[1]:
            if "e" in text.lower():
                step = 10.0 ** int(Decimal(text.removeprefix("'").replace(",", ".")).as_tuple().exponent) / per_second
            else:  # a rounded time keeps its zeros when it is saved again in full
                step = _SPREADSHEET_STEP if seconds % _SPREADSHEET_STEP == 0 and seconds % _DAY else 0
            return _known_part(seconds, step)
    return text
