"""Compute the JSON response to each of the requests in `questions.py`.

Every value and score in a response is from White's point of view.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Event
from typing import Any, TypeAlias

import chess

from chessmill.app import questions
from chessmill.app.attention import NO_ATTENTION, attention_view, board_map, kind_of, layer_numbers, token_keys
from chessmill.app.games import checked_king, ending, pgn_of, read_games_with_texts
from chessmill.app.lines import TABLE_MEGABYTES, best_lines, prepare_lines
from chessmill.app.served import Served
from chessmill.app.tree import tree_pgn
from chessmill.app.typed import typed_move
from chessmill.app.variations import read_tree
from chessmill.app.verdict import Judge
from chessmill.app.work import holding
from chessmill.dataset.config import MAX_RATING
from chessmill.errors import ChessmillError, InputError, require_choice
from chessmill.models.model import Model
from chessmill.play.game import game_result
from chessmill.play.player import Limits
from chessmill.play.searches import SEARCH_CLASSES, searches_for
from chessmill.play.style import AUTO, NO_SEARCH, OUTCOMES, Style, model_player

Answer: TypeAlias = dict[str, Any]


def _searches(model: Model) -> list[str]:
    """The searches to offer for a model. The page starts with the first, so the raw policy goes last."""
    return sorted((name for name in searches_for(model) if name != AUTO), key=lambda name: name == NO_SEARCH)


def _search_fields() -> Answer:
    """For each search, its title in the menu and whether the depth and seconds fields apply to it."""
    return {
        name: {"title": search.title or name, "depth": search.default_depth is not None, "seconds": search.uses_time}
        for name, search in SEARCH_CLASSES.items()
    }


def _player_name(asked: questions.ReplyQuestion) -> str:
    """The model's name with every setting that shapes its move, in the words that `chessmill match` takes."""
    results = {outcome: word for word, outcome in OUTCOMES.items()}
    settings = {
        "search": asked.search,
        "depth": asked.depth,
        "seconds": f"{asked.seconds:g}" if SEARCH_CLASSES[asked.search].uses_time else None,
        "temperature": None if asked.temperature is None else f"{asked.temperature:g}",
        "rating": asked.rating,
        "result": None if asked.outcome is None else results[asked.outcome],
        "decode": asked.decode,
    }
    return ", ".join([asked.model, *(f"{key}={value}" for key, value in settings.items() if value is not None)])


def _counted(served: Served, board: chess.Board) -> Answer:
    """How often each move was played here in the model's training data, or a `note` on why that is unknown."""
    if isinstance(counts := served.counts, str):
        return {"note": f"No counts: {counts}."}
    try:
        if not counts.wait(0.2):
            return {"note": f"Counting {counts.rows:,} training positions…", "pending": True}
        played = counts.at(board)
    except (ChessmillError, OSError, ValueError) as error:
        return {"note": f"No counts: {error}."}
    moves = {move: times for move, times in played.items() if move}
    return {"rows": counts.rows, "seen": sum(played.values()), "moves": moves, "has_base": served.has_base}


def load(data: bytes) -> Answer:
    """Read a FEN or PGN that the user pasted.

    `games` holds each game's main line, and `trees` the same games with their variations. `problems` names the
    games that are left out, and `omissions` the variations.
    """
    games, problems = read_games_with_texts(data)
    trees = []
    omissions = []
    for number, (record, text) in enumerate(games, 1):
        tree, left_out = read_tree(record, text)
        trees.append(vars(tree))
        omissions += [f"in game {number}, {sentence}" for sentence in left_out]
    records = [vars(record) for record, _ in games]
    return {"games": records, "problems": problems, "trees": trees, "omissions": omissions}


def position(asked: questions.PositionQuestion) -> Answer:
    """Everything that the page needs to draw a position and offer its moves."""
    board = asked.board()
    walked = board.root()
    first_ply = walked.ply()
    sans = [walked.san_and_push(move) for move in board.move_stack]
    while asked.ply is not None and len(board.move_stack) > asked.ply:
        board.pop()
    return {
        "fen": board.fen(),
        "pieces": {square: piece.symbol() for square, piece in board.piece_map().items()},
        "turn": chess.COLOR_NAMES[board.turn],
        "legal": {move.uci(): board.san(move) for move in board.legal_moves},
        "check": checked_king(board),
        "ending": ending(board),
        "result": game_result(board) or "*",
        "sans": sans,
        "first_ply": first_ply,
    }


def move(asked: questions.MoveQuestion) -> Answer:
    """Convert a move that the user typed to UCI. A promotion that still lacks its piece has only its two squares."""
    found, lacks_piece = typed_move(asked.board(), asked.text)
    if not lacks_piece:
        return {"move": found.uci()}
    if not asked.ask_promotion:
        raise InputError(f"say which piece the pawn becomes, as in {chess.square_name(found.to_square)}=Q")
    return {"promotion": found.uci().removesuffix("q")}


def pgn(asked: questions.PgnQuestion) -> Answer:
    """Write one line of moves as PGN."""
    return {"pgn": pgn_of(asked.board(), asked.tags)}


def export(asked: questions.TreeQuestion) -> Answer:
    """Write a game with its variations as PGN, for download."""
    return {"pgn": tree_pgn(asked.tree)}


def notation(asked: questions.TreeQuestion) -> Answer:
    """The SAN of each of a tree's steps."""
    boards = asked.tree.boards()
    steps = zip(asked.tree.steps, boards[1:], strict=True)
    return {"sans": [boards[step.parent].san(after.peek()) for step, after in steps]}


class Models:
    """The answers that need a network or Stockfish.

    Each method takes a `stop` event. Once that is set, it ends its search or stops waiting for its turn.
    """

    def __init__(self, served: Sequence[Served], judge: Judge) -> None:
        self._served = {one.name: one for one in served}
        self._judge = judge
        described = [
            {
                "name": one.name,
                "family": type(one.model.network).__name__,
                "parameters": sum(weights.numel() for weights in one.model.network.parameters()),
                "takes_rating": one.model.takes_rating,
                "writes_moves": one.model.network.writes_moves,
                "searches": _searches(one.model),
                "shows_lines": prepare_lines(one.model),
            }
            for one in served
        ]
        limits = {
            "seconds": questions.MAX_SECONDS,
            "depth": questions.MAX_DEPTH,
            "temperature": questions.MAX_TEMPERATURE,
            "rating": MAX_RATING,
        }
        self.about: Answer = {
            "models": described,
            "searches": _search_fields(),
            "limits": limits,
            "start": chess.STARTING_FEN,
            "position": position(questions.PositionQuestion()),
        }

    @contextmanager
    def _model(self, name: str, stop: Event | None) -> Iterator[Model]:
        if name not in self._served:
            raise InputError(f"this server has no model {name!r}; reload the page")
        with holding(self._served[name].lock, stop):
            yield self._served[name].model

    def reply(self, asked: questions.ReplyQuestion, stop: Event | None = None) -> Answer:
        """The move that a model plays, and the name under which the game records it."""
        # `Style` also accepts a dotted path and imports it, which a request must not be able to cause.
        require_choice("search", asked.search, tuple(SEARCH_CLASSES))
        board = asked.board()
        if not any(board.legal_moves):
            raise InputError("the game is over, so there is no move to make")
        settings = asked.model_dump(include={"search", "temperature", "depth", "decode", "rating", "outcome"})
        if SEARCH_CLASSES[asked.search].needs_nnue:
            settings["megabytes"] = TABLE_MEGABYTES
        style = Style(**settings, seed=None)
        with self._model(asked.model, stop) as model, model_player(model, style, asked.model) as player:
            (choice,) = player.choose([board], Limits(seconds=asked.seconds), stop)
        note = f"{asked.model} wrote no legal move, so {board.san(choice.move)} was chosen at random."
        return {
            "move": choice.move.uci(),
            "note": note if choice.counters.get("predicted") == 0 else "",
            "player": _player_name(asked),
        }

    def analysis(self, asked: questions.ModelQuestion, stop: Event | None = None) -> Answer:
        """A model's move probabilities and value, with the counts from its training data."""
        board = asked.board()
        with self._model(asked.model, stop) as model:
            (prediction,) = model.conditioned(asked.rating, asked.outcome).predict_games([board])
        value = prediction.value if board.turn or prediction.value is None else -prediction.value
        counts = _counted(self._served[asked.model], board)
        return {"moves": list(prediction.moves.items()), "value": value, "counts": counts}

    def lines(self, asked: questions.ModelQuestion, stop: Event | None = None) -> Answer:
        """The best lines that an NNUE model's search finds, and the name under which the game records their moves."""
        with self._model(asked.model, stop) as model:
            return best_lines(model, asked.board(), stop) | {"player": f"the search of {asked.model}"}

    def verdict(self, asked: questions.GameQuestion, stop: Event | None = None) -> Answer:
        """Stockfish's score for each legal move."""
        return self._judge.verdict(asked.board(), stop)

    def attention(self, asked: questions.AttentionQuestion, stop: Event | None = None) -> Answer:
        """One query's attention weights, by token and by square."""
        board = asked.board()
        with self._model(asked.model, stop) as model:
            model = model.conditioned(asked.rating, asked.outcome)
            view = attention_view(model, board, asked.layer, asked.head, asked.query, asked.lenient)
        if view is None:
            return {"note": NO_ATTENTION}
        numbers, all_layers = layer_numbers(model, view)
        return {
            **{name: getattr(view, name) for name in ("layers", "layer", "head", "query", "warning")},
            "layer_numbers": numbers,
            "all_layers": all_layers,
            "caveat": model.network.attention_caveat,
            "shares": view.percentages,
            "squares": view.squares.tolist(),
            "heads": (view.rows @ board_map(view.tokens)).round(5).tolist(),
            "tokens": [
                {"text": token.text, "kind": kind_of(token), "squares": token.squares, "weight": weight, "key": key}
                for token, weight, key in zip(view.tokens, view.weights.tolist(), token_keys(view.tokens), strict=True)
            ],
        }
