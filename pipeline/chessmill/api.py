"""The functions that `import chessmill` offers. They do the commands' work, and return tables and dicts."""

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
    """Read games into memory.

    Args:
        *paths: Files, folders and globs in any format that `chessmill ingest` reads, or one folder that it wrote.
        max_games: Stop after this many games.
        **settings: Settings of the `ingest` stage, such as `date_order="dmy"`.

    Returns:
        The games table, with one row per game. A warning counts the games that could not be read.

    Raises:
        InputError: A path matches no file, or a file cannot be read.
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
    """Turn a row of the games table into the game's final position, with all its moves in `move_stack`.

    >>> replay_game({"start_fen": None, "moves": [1804]}).move_stack
    [Move.from_uci('e2e4')]
    """
    start = game["start_fen"] if isinstance(game["start_fen"], str) else chess.STARTING_FEN  # pandas has NaN for null
    return replay(start, [UCI_OF_CODE[code] for code in game["moves"]])


def read_dataset(folder: str | Path, split: str = "train", columns: Sequence[str] | None = None) -> pa.Table:
    """Read one split of a dataset into memory.

    Args:
        folder: A dataset, such as `data/dataset`.
        split: `train`, `validation` or `test`.
        columns: The columns to read; by default all. The dataset's README.md describes them.

    Raises:
        ChessmillError: The folder is not a dataset, lacks the split or a column, or fails its checksums.
    """
    require_choice("split", split, SPLITS)
    rows = _stored(Path(folder).expanduser(), "dataset", split, columns)
    for name in columns or ():
        require(name in rows.column_names, f"{folder} has no column {name!r}; its README.md lists them")
    return rows


def encode_positions(fens: Iterable[str] | pa.Array | pa.ChunkedArray) -> Array:
    """Encode positions as the tokens that the board networks and their ONNX files take.

    Returns:
        uint8 [N, 73]: the 64 squares, the side to move, castling rights, the en passant square and three counters.

    Raises:
        InputError: A FEN is malformed, or its position is impossible.

    >>> encode_positions(["4k3/8/8/8/8/8/8/R3K3 w Q - 0 1"])[0, :5].tolist()
    [4, 0, 0, 0, 6]
    """
    return _board_records(fens, "none")["tokens"].copy()


def encode_lookahead(fens: Iterable[str] | pa.Array | pa.ChunkedArray, lookahead: str = "full") -> dict[str, Array]:
    """Compute every input of the ONNX file of a squareformer that was trained with `encoding.lookahead`.

    Args:
        fens: The positions.
        lookahead: The model's `encoding.lookahead`, which the file has in its metadata.

    Returns:
        The arrays by the names of the file's inputs: `tokens`, as from `encode_positions`, and unless `lookahead` is
        `none` also `listed_moves` (int16 [N, 64]) and `move_inputs` (uint8 [N, 64, 16]).

    Raises:
        InputError: A FEN is malformed, or its position is impossible.
    """
    from chessmill.dataset.encodings.board import position_fields

    return position_fields(_board_records(fens, lookahead))


def _board_records(fens: Iterable[str] | pa.Array | pa.ChunkedArray, lookahead: str) -> Array:
    from chessmill.dataset.encodings.board import BoardEncoding

    if isinstance(fens, str):
        raise TypeError("give a list of FENs, not one string")
    positions = read_positions(fens if isinstance(fens, pa.Array | pa.ChunkedArray) else list(fens))
    return BoardEncoding(lookahead=lookahead).encode(pa.table({"fen": write_fens(positions)}))


def load_model(model: str | Path) -> "Model":
    """Load a trained model, onto a CUDA GPU if there is one.

    Args:
        model: A model's folder, `exp:NAME` for a recorded run, `hf:OWNER/NAME`, or a Leela weights file.

    Raises:
        ChessmillError: There is no such model, or its files are damaged.
    """
    return style.load_model(resolve_model(model).expanduser())


def open_player(player: str | Path) -> Player:
    """Start a player. Use it in a `with` block, because an engine is a process.

    Args:
        player: A description as the commands take it, such as `data/model,search=tree` or `stockfish,depth=4`.

    Raises:
        ChessmillError: There is no such player, or an option is wrong.

    >>> with open_player("random") as player:
    ...     player.play(chess.Board("k7/8/1K6/8/8/8/8/7Q b - - 0 1")).move
    Move.from_uci('a8b8')
    """
    return spec.open_player(os.fspath(player), resolve_model)


def _seated(player: Player | str | Path) -> AbstractContextManager[Player]:
    """Open a player for one call. One that the caller opened is left open afterwards."""
    if not isinstance(player, Player | str | Path):
        raise TypeError(f"a {type(player).__name__} is no player; give a model's folder, or what open_player returns")
    return nullcontext(player) if isinstance(player, Player) else open_player(player)


def score_puzzles(
    player: Player | str | Path, csv: str | Path, limit: int | None = 10_000, skip: int = 0
) -> dict[str, Any]:
    """Score a player on puzzles.

    Args:
        player: A `Player`, or a description for `open_player`.
        csv: A puzzle file in Lichess's format.
        limit: The most puzzles to try, or None for all.
        skip: How many puzzles to pass over first.

    Returns:
        What `chessmill puzzles --json` prints, and under `outcomes` whether each puzzle was solved.

    Raises:
        ChessmillError: The player or the file cannot be opened.
    """
    require(skip >= 0 and (limit is None or limit > 0), "limit must be 1 or more, and skip 0 or more")
    puzzles = read_puzzles(Path(csv).expanduser(), limit, skip)
    with _seated(player) as solver:
        solved = solve_puzzles(solver, puzzles)
    return puzzle_report(puzzles, solved) | {"outcomes": solved}


def score_match(
    first: Player | str | Path, second: Player | str | Path, games: int = 100, seed: int = 0
) -> dict[str, Any]:
    """Play a match from a book of common openings.

    Args:
        first: A `Player`, or a description for `open_player`. The result is from its point of view.
        second: Its opponent.
        games: An even number, as each opening is played with both colours.
        seed: Chooses the openings.

    Returns:
        What `chessmill match --json` prints, and under `games` the final board of each game.

    Raises:
        ChessmillError: A player cannot be opened, or `games` is odd.
    """
    require(games > 0 and games % 2 == 0, f"games is {games}; each opening is played twice, so give an even number")
    with _seated(first) as one, _seated(second) as other:
        match = play_match(one, other, games, openings=choose_openings(games // 2, seed))
    return match_report(match) | {"games": match.games}
