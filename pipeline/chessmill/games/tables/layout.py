"""Matching a table's column names to the columns that a reader wants.

A reader describes its columns in a `Layout`, under its own names ("our names"), and gets the rows as `Chunk`s.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import pyarrow as pa

from chessmill.board.jit import Array
from chessmill.errors import ConfigError, InputError
from chessmill.games.batch import Rejection
from chessmill.games.tables.formats import GROUPS, Format
from chessmill.games.tables.text import excerpt

_Format = TypeVar("_Format", bound=Format)
_FURTHER = "#"  # further matches for one of our names are called `move#1`, `move#2` and so on


def header_key(name: str) -> str:
    """Return a column's name without case, spaces or punctuation, which is how names are compared.

    >>> header_key("White Elo"), header_key("white_elo")
    ('whiteelo', 'whiteelo')
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def listed_columns(header: Sequence[str]) -> str:
    """Return the phrase with which error messages list a table's columns."""
    return f"its columns are {excerpt(', '.join(header), 300)}"


def known_format(formats: Sequence[_Format], header: Sequence[str], mapping: Mapping[str, str]) -> _Format | None:
    """Return the first format whose signature is in `header`. Columns that `mapping` ignores do not count."""
    keys = {header_key(name) for name in header} - {header_key(ours) for ours, theirs in mapping.items() if not theirs}
    return next((known for known in formats if known.signature and keys >= set(known.signature.split())), None)


@dataclass(frozen=True)
class Layout:
    """The columns that a reader looks for."""

    # For each of our names, the header keys that mean it, separated by spaces and best first.
    # A key such as `*type` matches any key that ends in `type`.
    aliases: Mapping[str, str]
    required: tuple[str, ...]
    mapping: Mapping[str, str] | None = None  # the user's `ingest.columns`, if the reader has that setting
    # For tables that may lack a header: given a line's cells, returns column names if the line is the first data row.
    implied_header: Callable[[list[str]], list[str] | None] | None = None
    ragged: bool = False  # whether rows may differ in length
    formats: Sequence[Format] = ()  # well-known formats, which may replace some of the aliases
    nested: tuple[str, ...] = ()  # our columns whose text may be a whole record, such as `{'rating': 900}`
    # What to advise when a required column is missing, keyed by another of our columns that the table does have.
    advice: Mapping[str, str] = field(default_factory=dict)
    several: tuple[str, ...] = ()  # our columns for which every match is read, for the reader to choose by content

    def find(self, header: Sequence[str]) -> dict[str, int]:
        """Return the index in `header` of each of our columns that it has.

        A column that the user has mapped to one of our names is not used for any other.
        """
        mapping = self.mapping or {}
        mapped = {ours: header_key(theirs) for ours, theirs in mapping.items()}
        places = {header_key(name): index for index, name in reversed(list(enumerate(header)))}
        free = {key: index for key, index in places.items() if key and key not in mapped.values()}
        for index, name in enumerate(header):
            group, _, inner = name.partition(".")
            if inner and group.casefold() in GROUPS and header_key(name) in free:
                free.setdefault(header_key(inner), index)
        known = known_format(self.formats, header, mapping)
        found = {}
        for ours, aliases in {**self.aliases, **(known.aliases if known else {})}.items():
            if ours not in mapped:
                matches = [index for alias in aliases.split() for index in _matches(alias, free)]
                if matches:
                    found[ours] = matches[0]
                if ours in self.several:
                    further = list(dict.fromkeys(matches))[1:]
                    found |= {f"{ours}{_FURTHER}{place}": index for place, index in enumerate(further, 1)}
            elif mapped[ours] and mapped[ours] in places:
                found[ours] = header.index(mapping[ours]) if mapping[ours] in header else places[mapped[ours]]
        return found

    def bind(self, header: Sequence[str], file: str) -> dict[str, int]:
        """Do the same as `find`, and check the result.

        Raises:
            ConfigError: If the user's mapping names a column that the reader or the file does not have.
            InputError: If a required column is missing, or a wanted one appears twice.
        """
        found = self.find(header)
        mapping = self.mapping or {}
        listed = listed_columns(header)
        for ours, theirs in mapping.items():
            if ours not in self.aliases:
                raise ConfigError(f"ingest.columns has {ours!r}; choose from {', '.join(self.aliases)}")
            if theirs and ours not in found:
                raise ConfigError(f"ingest.columns.{ours} is {theirs!r}, which {file} lacks; {listed}")
        for ours in self.required:
            if ours not in found:
                fix = "" if self.mapping is None else f"; name it in ingest.columns.{ours}"
                advice = "".join(f"; {text}" for other, text in self.advice.items() if other in found)
                raise InputError(f"{file} has no {ours} column; {listed}{fix}{advice}")
        keys = [header_key(name) for name in header]
        for ours, index in found.items():
            twins = [name for name, key in zip(header, keys, strict=True) if key == keys[index]]
            if len(twins) > 1 and _FURTHER not in ours and twins.count(mapping.get(ours, "")) != 1:
                raise InputError(f"{file} has {len(twins)} columns named {header[index]!r}; rename or drop one")
        return found


def _matches(alias: str, places: Mapping[str, int]) -> list[int]:
    if alias.startswith("*"):
        return sorted(index for key, index in places.items() if key.endswith(alias[1:]))
    return [places[alias]] if alias in places else []


@dataclass
class Chunk:
    """Consecutive rows of a table, with only the columns that the reader wants."""

    file: str
    header: Sequence[str]  # the name of every column, as the file spells it
    found: Mapping[str, int]  # for each of our names, its index in `header`
    cells: dict[str, pa.Array]  # the columns by our names; they are text, unless the file format has types
    lines: Array  # the line on which each row starts, from 1; in Parquet or a JSON document, the row's number
    rejected: list[Rejection] = field(default_factory=list)  # lines in this stretch that could not be parsed

    @classmethod
    def of(cls, file: str, cells: dict[str, pa.Array], lines: Array, rejected: Sequence[Rejection] = ()) -> "Chunk":
        """Make a chunk for a file without a header, whose parser gives the columns our own names."""
        return cls(file, list(cells), {name: index for index, name in enumerate(cells)}, cells, lines, list(rejected))

    def key(self, ours: str) -> str:
        """Return the header key of one of our columns, or an empty string if the table lacks it."""
        return header_key(self.name(ours)) if ours in self.found else ""

    def name(self, ours: str) -> str:
        """Return the file's name for one of our columns."""
        return self.header[self.found[ours]]

    def slots(self, ours: str) -> list[str]:
        """Return our names for all the columns that match one of `Layout.several`, best first."""
        return [name for name in self.found if name.partition(_FURTHER)[0] == ours]

    def column(self, ours: str) -> pa.Array:
        """Return one of our columns, or nulls if the table lacks it."""
        return self.cells[ours] if ours in self.cells else pa.nulls(len(self.lines), pa.string())

    def take(self, rows: Array) -> "Chunk":
        """Return the rows with these indices, without the rejected lines."""
        cells = {name: column.take(rows) for name, column in self.cells.items()}
        return Chunk(self.file, self.header, self.found, cells, self.lines[rows])
