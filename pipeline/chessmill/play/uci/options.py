"""The options that the UCI engine offers a GUI, their current values, and the `Style` that they describe."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from chessmill.dataset.config import MAX_RATING
from chessmill.errors import ConfigError, require
from chessmill.play.searches import SEARCH_CLASSES
from chessmill.play.style import DEPTH, OUTCOMES, Style

_EMPTY = "<empty>"  # how UCI writes an empty string
_ANY_RESULT = "any"
_DEFAULT_RATING = 1500
_MOST_LINES = 256  # more than any position has legal moves


@dataclass(frozen=True)
class _Option:
    """One option. It is a number if it has a `span`, a menu if it has `choices`, and otherwise a checkbox or text."""

    name: str
    default: object
    choices: Sequence[str] = ()
    span: range | None = None

    @property
    def default_text(self) -> str:
        return str(self.default).lower() if isinstance(self.default, bool) else str(self.default)

    def __str__(self) -> str:
        if self.span:
            kind = "spin"
            values = f" min {self.span[0]} max {self.span[-1]}"
        elif self.choices:
            kind = "combo"
            values = "".join(f" var {one}" for one in self.choices)
        else:
            kind = "check" if isinstance(self.default, bool) else "string"
            values = ""
        return f"option name {self.name} type {kind} default {self.default_text or _EMPTY}{values}"

    def read(self, text: str) -> str:
        """Check a new value, and return it in the spelling that the option declares."""
        if self.span:
            fits = text.isascii() and text.isdecimal() and len(text) < 10 and int(text) in self.span
            require(fits, f"{self.name} is {text!r}; it takes {self.span[0]} to {self.span[-1]}")
        elif choices := ("true", "false") if isinstance(self.default, bool) else self.choices:
            spellings = {one.lower(): one for one in choices}
            require(text.lower() in spellings, f"{self.name} is {text!r}; choose from {', '.join(choices)}")
            return spellings[text.lower()]
        return "" if text == _EMPTY else text


def _temperature(text: str) -> float | None:
    try:
        temperature = float(text) if text else None
    except ValueError:
        temperature = math.nan
    require(0 <= (temperature or 0) < math.inf, f"Temperature is {text!r}; it takes a number from 0 up, such as 0.5")
    return temperature


class Options:
    """The current values of the engine's options. Their defaults come from `style`."""

    def __init__(self, style: Style) -> None:
        self._style = style
        result = next((name for name, outcome in OUTCOMES.items() if outcome == style.outcome), _ANY_RESULT)
        options = (
            _Option("Search", style.search, tuple(dict.fromkeys([*SEARCH_CLASSES, style.search]))),
            _Option("Temperature", "" if style.temperature is None else style.temperature),
            _Option("Depth", style.depth or style.search_class.default_depth or DEPTH, span=range(1, 33)),
            _Option("MultiPV", 1, span=range(1, _MOST_LINES + 1)),
            _Option("UCI_LimitStrength", style.rating is not None),
            _Option("UCI_Elo", style.rating or _DEFAULT_RATING, span=range(1, MAX_RATING + 1)),
            _Option("Result", result, (_ANY_RESULT, *OUTCOMES)),
            _Option("Decode", style.decode or "free", ("free", "legal")),
            _Option("Seed", 0, span=range(10**9)),
            _Option("Move Overhead", 20, span=range(10_001)),
            _Option("Threads", 1, span=range(1, 1025)),
            _Option("Hash", style.megabytes, span=range(1, 16_385)),
            _Option("Ponder", False),
            _Option("UCI_ShowWDL", False),
            _Option("ModelChecksum", ""),
            _Option("SyzygyPath", ""),  # lichess-bot sets it, and fails on an engine that lacks it
        )
        self._options = {option.name.lower(): option for option in options}
        self._values = {option.name: option.default_text for option in options}

    def declarations(self, model_checksum: str = "") -> Iterator[str]:
        """Return the `option` lines that answer the command `uci`.

        The default of `ModelChecksum` tells a client which weights it is talking to. Setting it has no effect.
        """
        for option in self._options.values():
            yield str(replace(option, default=model_checksum) if option.name == "ModelChecksum" else option)

    def set(self, words: Sequence[str]) -> None:
        """Apply the words that follow `setoption`. If they are invalid, raise `ConfigError` and change nothing."""
        name, _, text = f"{' '.join(words[1:])} ".partition(" value ")
        if words[:1] != ["name"] or not (option := self._options.get(name.strip().lower())):
            raise ConfigError(f"there is no option {name.strip()!r}; write setoption name NAME value VALUE")
        value = option.read(text.strip())
        if option.name == "Temperature":
            _temperature(value)
        self._values[option.name] = value

    def number(self, name: str) -> int:
        """Return the value of a numeric option."""
        return int(self._values[name])

    def is_on(self, name: str) -> bool:
        """Return the value of a checkbox."""
        return self._values[name] == "true"

    @property
    def style(self) -> Style:
        """The style that the current values describe."""
        values = self._values
        search = values["Search"]
        return replace(
            self._style,
            search=search,
            temperature=_temperature(values["Temperature"]),
            depth=self.number("Depth") if SEARCH_CLASSES.load(search).default_depth else None,
            rating=self.number("UCI_Elo") if self.is_on("UCI_LimitStrength") else None,
            outcome=OUTCOMES.get(values["Result"]),
            decode=values["Decode"],
            megabytes=self.number("Hash"),
            seed=self.number("Seed") or None,
            options=self._style.options if search == self._style.search else (),
        )
