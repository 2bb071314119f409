"""What a release prints and reads besides files: the keys of its JSON and its environment variables."""

import json
import re
from pathlib import Path

import chessmill
from tests.projects import call

# Each runs in the project that `record_project.py` makes, and none trains.
JSON_COMMANDS = (
    "report",
    "doctor",
    "clean --dry-run",
    "run --dry-run experiment=smoke",
    "compare first second",
    "sweep --dry-run experiment=smoke train.seed=1,2",
    "ingest games.pgn --out ingested",
    "openings games.pgn --out studied",
    "puzzles random --csv puzzles.csv",
    "match exp:first random --games 2",
    "ladder random --games 2",
)

# The keys below these are data, such as the names of modules or the reasons that games were dropped for.
_DATA_MAPPINGS = ("code", "libraries", "dropped", "reasons", "inputs")


def json_keys(value, prefix=""):
    """The dotted path of every key in a JSON value. `[]` stands for the items of a list."""
    if isinstance(value, list):
        return {key for item in value for key in json_keys(item, f"{prefix}[]")}
    if not isinstance(value, dict):
        return set()
    found = {f"{prefix}.{key}" for key in value}
    for key, item in value.items():
        if key not in _DATA_MAPPINGS:
            found |= json_keys(item, f"{prefix}.{key}")
    return found


def printed_keys(project, command):
    """The keys that a command prints with `--json`."""
    done = call(project, "chessmill", *command.split(), "--json", status=None)
    assert done.stdout, done.stderr
    return json_keys(json.loads(done.stdout))


def report_keys(project):
    """The keys of each stage's report, prefixed with the stage's name."""
    reports = sorted((project / "data" / "reports").glob("*.json"))
    return json_keys({path.stem: json.loads(path.read_text()) for path in reports})


def environment_variables():
    """The `CHESSMILL_*` variables that the source names as a whole string, which is how it reads them."""
    sources = Path(chessmill.__file__).parent.rglob("*.py")
    return {name for path in sources for name in re.findall(r'"(CHESSMILL_[A-Z_]+)"', path.read_text())}
