"""The table of limits in the manual states the values that the code enforces."""

import pkgutil

from tests.support import ROOT

CONSTANTS = {
    "Layers of archives and compression": "games.streams:MAX_LAYERS",
    "Plies in a game": "games.pgn.problems:MAX_PLIES",
    "A game's text, with its comments": "games.pgn.split:MAX_GAME_BYTES",
    "A comment's text after a line of tags within it": "games.pgn.tokens:MAX_QUOTED_BYTES",
    "Text or blank space in which no game ends": "games.pgn.split:MAX_GAP_BYTES",
    "A line of a table, JSON Lines or EPD": "games.tables.text:_MAX_LINE_BYTES",
    "A CSV row that spans several lines": "games.tables.delimited:_MAX_RECORD_BYTES",
    "The header": "games.tables.delimited:_MAX_HEADER_CHARACTERS",
    "Empty rows, beyond the number of other rows": "games.tables.text:_MAX_EMPTY_ROWS",
    "A JSON document that is not JSON Lines": "games.tables.json_rows:_MAX_DOCUMENT_BYTES",
    "Levels of nesting in JSON": "games.tables.json_rows:MAX_DEPTH",
    "Points in a sweep": "experiments.sweep.grid:MOST_POINTS",
    "A request's body": "app.server:MAX_REQUEST_BYTES",
    "Moves in a request": "app.questions:MAX_PLIES",
    "Seconds per search": "app.questions:MAX_SECONDS",
    "Plies of a fixed-depth search": "app.questions:MAX_DEPTH",
    "Unanswered requests for a model or Stockfish": "app.work:MAX_PENDING",
    "Other unanswered requests": "app.work:MAX_PENDING",
}
UNITS = {"": 1, "KB": 1 << 10, "MB": 1 << 20}


def stated_limits():
    rows = [line for line in (ROOT / "docs/reference/limits.md").read_text().splitlines() if line.startswith("| ")]
    for row in rows[1:]:
        _, name, value, _ = row.split(" | ")
        number, _, unit = value.partition(" ")
        yield name, int(number.replace(",", "")) * UNITS[unit]


def test_each_stated_limit_is_the_one_in_the_code():
    enforced = {name: pkgutil.resolve_name(f"chessmill.{constant}") for name, constant in CONSTANTS.items()}
    assert dict(stated_limits()) == enforced
