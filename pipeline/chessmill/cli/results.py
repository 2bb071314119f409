"""What the commands that measure players share: naming a player, and printing scores and ratings."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from chessmill.play.kinds import PlayerKind

PLAYER_HELP = (
    "A model's folder, exp:NAME, hf:OWNER/NAME, a Leela weights file, random, stockfish, a UCI program or the dotted"
    " path of a Player class. Options follow after commas: stockfish,nodes=1000"
)
PlayerSpec = Annotated[str, typer.Argument(metavar="PLAYER", help=PLAYER_HELP)]
Seed = Annotated[int, typer.Option(min=0, help="The seed that chooses the openings.")]


def describe(spec: str) -> "PlayerKind":
    """Return the player that a command's argument names, not yet started."""
    from chessmill.play.spec import describe_player
    from chessmill.tracking.saved_model import resolve_model

    return describe_player(spec, resolve_model)


def title(about: Mapping[str, Any]) -> str:
    """Return a player's name, and whether it searched."""
    return f"{about['player']} ({'with' if about['search'] else 'no'} search)"


def rating_text(found: Mapping[str, Any], signed: bool = False) -> str:
    """Write the `elo`, `low` and `high` of a report."""
    from chessmill.evaluation.intervals import Rating

    return Rating(found["elo"], found["low"], found["high"]).format(signed)


def result_text(found: Mapping[str, Any]) -> str:
    """Write a match's wins, draws, losses, score and Elo."""
    counts = "{wins} wins, {draws} draws, {losses} losses".format_map(found)
    return f"{counts}: {found['score']:.1%}, Elo {rating_text(found, signed=True)}"


def listing(heading: str, lines: Sequence[tuple[str, str]]) -> Iterator[str]:
    """Yield a heading and aligned pairs of a label and a text, or nothing if there are no lines."""
    if lines:
        yield f"\n{heading}"
        width = max(len(label) for label, _ in lines)
        yield from (f"  {label:{width}}  {text}" for label, text in lines)


def show(report: Mapping[str, Any], lines: Iterable[str], as_json: bool) -> None:
    """Print a report as JSON, or else its lines of text."""
    from chessmill.runtime.pages import as_text

    text = "\n".join(as_text(line) for block in lines for line in block.split("\n")).lstrip("\n")
    print(json.dumps(report, indent=2) if as_json else f"{text}\n\nRanges are 95% intervals.")
