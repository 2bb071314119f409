"""The functions that `import chessmill` offers: the commands' own work, with tables and dicts in place of files."""

import os
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import chess
import pyarrow as pa

from chessmill.board.boards import replay
from chessmill.board.fen import read_positions, write_fens
from chessmill.board.jit import Array
from chessmill.board.moves import UCI_OF_CODE
from chessmill.dataset.config import SPLITS
from chessmill.errors import InputError, require, require_choice
from chessmill.evaluation.puzzles import puzzle_report, solve_puzzles
from chessmill.evaluation.strength import match_report
from chessmill.executors.local import LocalExecutor
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.tables.puzzles import read_puzzles
from chessmill.play import spec, style
from chessmill.play.book import choose_openings
from chessmill.play.match import play_match
from chessmill.play.player import Player
from chessmill.sources.read_files import read_files
from chessmill.storage.manifest import MANIFEST, read_manifest
from chessmill.storage.parquet import read_part
from chessmill.tracking.saved_model import resolve_model

if TYPE_CHECKING:
    from chessmill.models.model import Model


def _stored(folder: Path, kind: str, table: str, columns: Sequence[str] | None = None) -> pa.Table:
    parts = read_manifest(folder, kind).parts(table)
    if not parts:
        raise InputError(f"{folder} has no {table} rows")
    return pa.concat_tables(read_part(part, columns) for part in parts)


def read_games(*paths: str | Path, max_games: int | None = None, **settings: Any) -> pa.Table:
    """The games of files, folders and globs in any format that `ingest` reads, or of one folder that it wrote.

    `settings` are the fields of `IngestConfig`. A warning counts the games that could not be read.
    """
    require(paths, "read_games needs a file, a folder or a glob")
    require(max_games is None or max_games > 0, f"max_games is {max_games}; it must be 1 or more")
    config = IngestConfig(**settings)
    if len(paths) == 1 and Path(paths[0], MANIFEST).expanduser().is_file():
        return _stored(Path(paths[0]).expanduser(), "games", "games")[:max_games]
    with tempfile.TemporaryDirectory(prefix="chessmill-") as scratch:
        out, work = Path(scratch, "out"), Path(scratch, "work")
        # One worker, as a spawned one would run the caller's script again.
        report = read_files([*map(str, paths)], out, config, LocalExecutor(1), work, leave_out=[], max_games=max_games)
        games = _stored(out, "games", "games")
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in report["reasons"].items())
    notes = [f"some games could not be read ({reasons}); `chessmill ingest` lists them"] * bool(reasons)
    for note in notes + [f"{name} holds no games, and was skipped" for name in report["skipped"]]:
        warnings.warn(note, stacklevel=2)
    return games


def replay_game(game: Mapping[str, Any]) -> chess.Board:
    """The board at the end of a row of the games table, with the game in its `move_stack`."""
    start = game["start_fen"] if isinstance(game["start_fen"], str) else chess.STARTING_FEN  # pandas has NaN for null
    return replay(start, [UCI_OF_CODE[code] for code in game["moves"]])


def read_dataset(folder: str | Path, split: str = "train", columns: Sequence[str] | None = None) -> pa.Table:
    """One split of a dataset, such as `data/dataset`, after checking its checksums."""
    require_choice("split", split, SPLITS)
    rows = _stored(Path(folder).expanduser(), "dataset", split, columns)
    for name in columns or ():
        require(name in rows.column_names, f"{folder} has no column {name!r}; its README.md lists them")
    return rows


def encode_positions(fens: Iterable[str] | pa.Array | pa.ChunkedArray) -> Array:
    """uint8 [N, 73]: the tokens of `fen_tokens` for each FEN. An impossible position raises `InputError`."""
    from chessmill.dataset.encodings.board import BoardEncoding

    if isinstance(fens, str):
        raise TypeError("encode_positions takes a list of FENs, not one string")
    positions = read_positions(fens if isinstance(fens, pa.Array | pa.ChunkedArray) else list(fens))
    return BoardEncoding().encode(pa.table({"fen": write_fens(positions)}))["tokens"].copy()


def load_model(model: str | Path) -> "Model":
    """A model's folder, `exp:NAME` or `hf:OWNER/NAME`, on a CUDA GPU if there is one."""
    return style.load_model(resolve_model(model).expanduser())


def open_player(player: str | Path) -> Player:
    """A player as the commands name it: `data/model,search=tree`, `exp:NAME`, `stockfish,depth=4` or `random`."""
    return spec.open_player(os.fspath(player), resolve_model)


def _seated(player: Player | str | Path) -> AbstractContextManager[Player]:
    """A player that the caller opened stays open."""
    if not isinstance(player, Player | str | Path):
        raise TypeError(f"a {type(player).__name__} is no player; give a model's folder, or what open_player returns")
    return nullcontext(player) if isinstance(player, Player) else open_player(player)


def score_puzzles(
    player: Player | str | Path, csv: str | Path, limit: int | None = 10_000, skip: int = 0
) -> dict[str, Any]:
    """The figures of `chessmill puzzles` for a file in Lichess's format, and under `outcomes` each puzzle's outcome."""
    require(skip >= 0 and (limit is None or limit > 0), "limit must be 1 or more, and skip 0 or more")
    puzzles = read_puzzles(Path(csv).expanduser(), limit, skip)
    with _seated(player) as solver:
        solved = solve_puzzles(solver, puzzles)
    return puzzle_report(puzzles, solved) | {"outcomes": solved}


def score_match(
    first: Player | str | Path, second: Player | str | Path, games: int = 100, seed: int = 0
) -> dict[str, Any]:
    """The figures of `chessmill match`, for the first player, and under `games` the board at the end of each game."""
    require(games > 0 and games % 2 == 0, f"games is {games}; each opening is played twice, so give an even number")
    with _seated(first) as one, _seated(second) as other:
        match = play_match(one, other, games, openings=choose_openings(games // 2, seed))
    return match_report(match) | {"games": match.games}
