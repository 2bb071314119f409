"""Reading a player's description, `NAME,KEY=VALUE,...`, as the commands and `evaluate.opponents` take it."""

import os
import re
from pathlib import Path

from chessmill.errors import InputError, require
from chessmill.play.kinds import PLAYER_KINDS, FindModel, PlayerKind
from chessmill.play.player import Player


def _split(spec: str) -> tuple[str, dict[str, str]]:
    """Separate the name from the options. An existing path is a name, even if it has commas."""
    if os.path.exists(spec):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        return spec, {}
    name, *pairs = re.split(r",(?=[^,=/]+=)", spec)
    options = {key.strip(): value for key, _, value in (pair.partition("=") for pair in pairs)}
    require(len({key.lower() for key in options}) == len(pairs), f"the player {spec!r} gives an option twice")
    return name, options


def describe_player(spec: str, find_model: FindModel = Path, base: Path | None = None) -> PlayerKind:
    """Find out which player a description names, without starting it or importing torch.

    Args:
        spec: The description, such as `stockfish,nodes=256`.
        find_model: Turns a name into a path. The commands pass one that understands `exp:` and `hf:`.
        base: The folder where relative paths in the options start, if it is not the current one.

    Raises:
        InputError: No kind of player recognises the name.
    """
    name, options = _split(spec)
    shown_name = options.pop("name", None)
    for kind in PLAYER_KINDS.values():
        if target := kind.locate(name, find_model):
            return kind(name, target, options, shown_name, base)
    *titles, last = (kind.title for kind in PLAYER_KINDS.values())
    hint = "; write options as ,KEY=VALUE" if "," in name else ""
    raise InputError(f"the player {name!r} is not {', '.join(titles)} or {last}{hint}")


def open_player(spec: str, find_model: FindModel = Path) -> Player:
    """Start the player that a description names. Use it in a `with` block.

    Args:
        spec: `random`, `stockfish`, a model's folder, a Leela weights file, a UCI program or the dotted path of a
            `Player` class, followed by any options as `,KEY=VALUE`.
        find_model: Turns a name into a path.

    Raises:
        InputError: The description names no player.
        ConfigError: An option is unknown or out of range.
        EngineError: An engine cannot be started, or refuses an option.

    >>> open_player("random,seed=1,name=Chaos").name
    'Chaos'
    """
    return describe_player(spec, find_model).open()
