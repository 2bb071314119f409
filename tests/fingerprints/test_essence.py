import ast

import pytest

from chessmill.fingerprints.essence import essence

SOURCE = """
import math
import shutil

from chessmill.errors import InputError, require
from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.runtime.console import progress, say

_ADVICE = "try again"
_RATE = 0.5
_SCALE = 2.0
LABEL = "rows"


@not_fingerprinted
def cost(rows):
    return rows * _RATE * shutil.disk_usage(".").free


def loss(rows, executor):
    where = f"in {len(rows)} {LABEL}"
    require(len(rows) > 0, f"no rows {where}")
    total = executor.map(sum, rows, "Adding")
    with progress("Working", len(rows)):
        say(f"the total is {total}")
    if total < 0:
        raise InputError(f"negative; {_ADVICE}")
    note = "capped", MeanSquaredError(True), rows.map(len, True, "fen")
    return math.sqrt(len(rows)) * _SCALE, note
"""


def stripped(source):
    return ast.unparse(essence(ast.parse(source)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("try again", "give up"),
        ('f"negative; {_ADVICE}"', 'f"{total} is below zero; {_ADVICE}"'),
        ("no rows", "nothing"),
        ("in {len", "among {len"),
        ("Adding", "Summing"),
        ("Working", "Busy"),
        ("    if total < 0", "    say('checking')\n    if total < 0"),
        ("_RATE = 0.5", "_RATE = 0.7"),
        ("rows * _RATE", "2 * rows * _RATE"),
        ("import InputError, require", "import InputError, require, require_choice"),
    ],
)
def test_messages_and_marked_functions_do_not_count(old, new):
    assert old in SOURCE and stripped(SOURCE.replace(old, new)) == stripped(SOURCE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("_SCALE = 2.0", "_SCALE = 3.0"),
        ("math.sqrt", "math.log"),
        ("import math", "import cmath as math"),
        ("len(rows) > 0", "len(rows) > 1"),
        ("total < 0", "total < 1"),
        ("executor.map(sum", "executor.map(max"),
        ('"capped"', '"cut"'),
        ("Error(True)", "Error(False)"),
        ('"fen"', '"ply"'),
        ('LABEL = "rows"', 'LABEL = "games"'),  # another module may import it
        ('say(f"the total is {total}")', 'say(f"the total is {(total := 0)}")'),
        ("from chessmill.runtime.console import", "from speech import"),
    ],
)
def test_anything_that_may_change_a_result_counts(old, new):
    assert old in SOURCE and stripped(SOURCE.replace(old, new)) != stripped(SOURCE)
