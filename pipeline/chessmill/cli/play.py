"""`chessmill uci`, `play` and `export launcher`: the commands for playing against a model."""

import json
import os
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from chessmill.cli.project import AsJson
from chessmill.errors import ChessmillError, ConfigError, InputError, require, require_choice
from chessmill.storage.files import require_empty

if TYPE_CHECKING:
    from chessmill.play.style import Style

ModelDir = Annotated[
    str, typer.Argument(metavar="MODEL_DIR", help="A model's folder, exp:NAME, hf:OWNER/NAME or a Leela weights file.")
]
Search = Annotated[
    str,
    typer.Option(
        help="none, policy, value, depth, tree, alphabeta, or the dotted path of a Search class."
        " auto is alphabeta for an NNUE, and otherwise tree, or policy with --rating or for a model that has no value."
    ),
]
Temperature = Annotated[
    float | None, typer.Option(help="0 always plays the best move, and 1 samples moves by their probabilities.")
]
Rating = Annotated[int | None, typer.Option(help="The Elo to imitate, for a model that was trained on ratings.")]
Name = Annotated[str, typer.Option(help="The name that the engine gives the GUI.")]


def _project_code() -> list[Path]:
    """Make the current project's `pipeline/` importable and return it, as it may hold an architecture or a search."""
    from chessmill.project.folder import Project

    with suppress(ConfigError):
        return list(Project.find().root.glob("pipeline"))
    return []


def _style(search: str, temperature: float | None, rating: int | None, seed: int | None = None) -> "Style":
    from chessmill.play.style import Style

    _project_code()
    return Style(search, temperature, rating=rating, seed=seed)


def _find(model_dir: str) -> Path:
    if not model_dir.startswith(("exp:", "hf:")):  # `uci` must answer before any heavy library is imported
        return Path(model_dir)
    from chessmill.tracking.saved_model import resolve_model

    return resolve_model(model_dir)


def _fail(error: Exception) -> NoReturn:
    """End the process from the search thread. `sys.exit` would leave the main thread waiting for input."""
    if not isinstance(error, ChessmillError | OSError):
        sys.excepthook(type(error), error, error.__traceback__)
    print(f"chessmill: {error}", file=sys.stderr, flush=True)
    os._exit(1)


def uci(
    model_dir: ModelDir,
    search: Search = "auto",
    temperature: Temperature = None,
    rating: Rating = None,
    name: Name = "chessmill",
) -> None:
    """Run a model as a UCI engine. The flags set the defaults of its UCI options."""
    from chessmill.models.leela import is_leela_file
    from chessmill.play.uci.server import UciServer

    is_local = Path(model_dir).is_file() if is_leela_file(model_dir) else Path(model_dir).is_dir()
    if not is_local and not model_dir.startswith(("exp:", "hf:")):
        raise InputError(
            f"{model_dir} is not a model's folder or a Leela file; for an experiment's model, write exp:{model_dir}"
        )
    with open(sys.stdout.fileno(), "w", encoding="utf-8", errors="replace", closefd=False) as out:
        server = UciServer(name, lambda: _find(model_dir), _style(search, temperature, rating), out, _fail)
        with redirect_stdout(sys.stderr):  # what a library prints must not reach the GUI
            server.serve(line.decode(errors="replace") for line in sys.stdin.buffer)


def play(
    model_dir: ModelDir,
    color: Annotated[str, typer.Option(help="Your colour: white, black or random.")] = "white",
    search: Search = "auto",
    seconds: Annotated[float, typer.Option(help="The time limit of a search, per move.")] = 1.0,
    temperature: Temperature = None,
    rating: Rating = None,
    fen: Annotated[str | None, typer.Option(help="Start from this position.")] = None,
    pgn: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the game to this new file.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The seed of the model's random choices.")] = None,
) -> None:
    """Play a model in the terminal."""
    import random
    from contextlib import ExitStack

    import chess
    import pyarrow as pa

    from chessmill.board.boards import checked_board
    from chessmill.games.export_pgn import write_pgn
    from chessmill.games.schema import GAMES
    from chessmill.play.match import game_row
    from chessmill.play.player import Limits
    from chessmill.play.style import load_model, model_player
    from chessmill.play.terminal import TerminalGame
    from chessmill.storage.files import by_rename

    require_choice("--color", color, ("white", "black", "random"))
    require(0 < seconds <= 3600, f"--seconds is {seconds}; it must be above 0, and at most 3600")
    require(pgn is None or not pgn.exists(), f"{pgn} already exists; choose a new name for --pgn")
    style = _style(search, temperature, rating, seed)
    board = checked_board(fen or chess.STARTING_FEN)
    side = random.Random(seed).random() < 0.5 if color == "random" else color == "white"
    with ExitStack() as stack:
        opponent = stack.enter_context(model_player(load_model(_find(model_dir)), style, model_dir))
        file = pgn and stack.enter_context(stack.enter_context(by_rename(pgn)).open("w", encoding="utf-8"))
        game = TerminalGame(opponent, board, side, Limits(seconds=seconds))
        game.run()
        if file:
            white, black = ("You", model_dir) if side else (model_dir, "You")
            row = game_row(board, event="chessmill play", white=white, black=black, result=game.result)
            write_pgn([pa.Table.from_pylist([row], GAMES)], file)


def launcher(
    model_dir: ModelDir,
    out: Annotated[Path, typer.Option(help="The new or empty folder to write.")],
    search: Search = "auto",
    temperature: Temperature = None,
    rating: Rating = None,
    name: Name = "chessmill",
    as_json: AsJson = False,
) -> None:
    """Write an executable for chess GUIs, with a copy of the model, and a config for lichess-bot."""
    import chess

    from chessmill.play.launcher import BOT_CONFIG, LAUNCHER, write_launcher
    from chessmill.play.style import load_model, model_player

    require_empty(out)
    style = _style(search, temperature, rating)
    folder = _find(model_dir)
    require(folder.resolve() not in out.resolve().parents, f"{out} is inside the model's folder; choose another --out")
    # Play one move now, to find a style that does not fit the model and to compile the kernels before a GUI waits.
    model = load_model(folder)
    for tried in (style, _style("auto", None, None)):
        model_player(model, tried).play(chess.Board(), depth=1)
    flags = {"search": search, "temperature": temperature, "rating": rating, "name": name}
    paths = [Path(path).absolute() for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    arguments = [f"--{key}={one}" for key, one in flags.items() if one is not None]
    modules = [type(part).__module__ for part in (model.network, model.network.encoding)]
    modules += [search.rpartition(".")[0]] if "." in search else []
    write_launcher(folder, out, arguments, list(dict.fromkeys([*paths, *_project_code()])), modules)
    files = {"launcher": str(out.absolute() / LAUNCHER), "lichess_bot_config": str(out.absolute() / BOT_CONFIG)}
    text = "For a chess GUI: {launcher}\nFor lichess-bot: {lichess_bot_config}".format_map(files)
    print(json.dumps(files, indent=2) if as_json else text)
