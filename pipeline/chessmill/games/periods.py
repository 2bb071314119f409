"""Dates in settings. A setting such as `filter.since` or `source.until` may name a year, a month or a day."""

import calendar
import re
from datetime import date

from chessmill.errors import ConfigError

_PERIOD = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?|(\d{4})(\d\d)(\d\d)?")


def period(key: str, value: object) -> tuple[date, date]:
    """Return the first and the last day of a year, a month or a day.

    Args:
        key: The name of the setting, for the error message.
        value: YYYY, YYYY-MM or YYYY-MM-DD. The dashes may be left out.

    Raises:
        ConfigError: If the value is not such a date.

    >>> [str(day) for day in period("filter.since", "2024-02")]
    ['2024-02-01', '2024-02-29']
    """
    text = str(value).strip()
    found = _PERIOD.fullmatch(text)
    problem = ConfigError(f"{key} is {text!r}; write YYYY, YYYY-MM or YYYY-MM-DD")
    numbers = [int(number) for number in found.groups() if number] if found else []
    try:
        match numbers:
            case [year]:
                return date(year, 1, 1), date(year, 12, 31)
            case [year, month]:
                return date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1])
            case [year, month, day]:
                return date(year, month, day), date(year, month, day)
    except ValueError:
        raise problem from None
    raise problem
