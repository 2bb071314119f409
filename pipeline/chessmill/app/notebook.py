"""Show boards, attention and games in progress in a notebook, with no server.

Each object draws itself when it is the last value of a cell.
"""

from dataclasses import dataclass
from typing import Any, Self

import chess
import chess.pgn
import chess.svg

from chessmill.app.attention import NO_ATTENTION, attention_view, kind_of, layer_numbers
from chessmill.app.games import checked_king, ending, pgn_of, read_games
from chessmill.board.boards import read_move, replay
from chessmill.errors import InputError
from chessmill.models.model import Model
from chessmill.play.player import NO_LIMITS, Limits, Player
from chessmill.runtime.pages import page_templates

_SIZE = 360
_ARROW = "#0067a3"
_HEAT = "#d54800"
_PLAIN_SQUARES = {"square light": "#f6f5f2", "square dark": "#e2e1dd"}


@dataclass(frozen=True, repr=False)
class Picture:
    """A drawn board. A notebook shows its `html`, and a terminal its `text`."""

    svg: str  # the board alone, to save as a file
    html: str  # the board with the notes beside it
    text: str  # for a terminal

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return self.text


def _board_of(game: chess.Board | str) -> chess.Board:
    if isinstance(game, chess.Board):
        return game.copy()
    records, problems = read_games(game.encode())
    if problems or len(records) > 1:
        raise InputError(problems[0] if problems else f"the PGN has {len(records)} games; give one")
    return replay(records[0].start, records[0].moves)


def _picture(board: chess.Board, lines: list[str], drawing: dict[str, Any], **beside: object) -> Picture:
    drawing = {"lastmove": board.peek() if board.move_stack else None, "check": checked_king(board)} | drawing
    svg = str(chess.svg.board(board, size=_SIZE, **drawing))
    template = page_templates(__package__).get_template("picture.html.jinja")
    html = template.render(svg=svg, fen=board.fen(), lines=lines, **beside)
    return Picture(svg, html, "\n".join([str(board), *lines]))


def _shade(colour: str, opacity: float) -> str:
    return f"{colour}{round(255 * opacity):02x}"


def _status(board: chess.Board) -> str:
    return ending(board) or f"{chess.COLOR_NAMES[board.turn].title()} to move"


def show_board(game: chess.Board | str, model: Model | None = None, top: int = 5, flipped: bool = False) -> Picture:
    """Draw a position, with a model's likeliest moves as arrows and its value.

    Args:
        game: A board, a FEN, or the PGN of one game.
        model: The model to ask. Without one, only the position is drawn.
        top: How many of the model's moves to show.
        flipped: Whether Black is at the bottom.

    Returns:
        The picture.

    Raises:
        InputError: `game` is not one valid position or game.
    """
    board = _board_of(game)
    lines, arrows = [_status(board)], []
    if model is not None:
        (prediction,) = model.predict_games([board])
        if prediction.value is not None:
            lines.append(f"Value: {(1 + (prediction.value if board.turn else -prediction.value)) / 2:.0%} for White")
        for uci, probability in list(prediction.moves.items())[:top]:
            move = chess.Move.from_uci(uci)
            lines.append(f"{board.san(move)} {probability:.1%}")
            colour = _shade(_ARROW, 0.2 + 0.7 * probability / max(prediction.moves.values()))
            arrows.append(chess.pgn.Arrow(move.from_square, move.to_square, color=colour))
    return _picture(board, lines, {"arrows": arrows, "orientation": not flipped})


def show_attention(
    game: chess.Board | str,
    model: Model,
    layer: int | None = None,
    head: int | None = None,
    query: int | str | None = None,
    flipped: bool = False,
) -> Picture:
    """Draw where a model attends in a position.

    Args:
        game: A board, a FEN, or the PGN of one game.
        model: The model to inspect.
        layer: Which of the layers that have attention, counting from 1. The default is the last.
        head: The head, counting from 1. The default is the mean of the layer's heads.
        query: A token's number or a square's name, such as `e4`. The default is the token that chooses the move.
        flipped: Whether Black is at the bottom.

    Returns:
        The picture. If the network has no attention, it says so.

    Raises:
        InputError: `game` is not valid, or the network has no such layer, head or query.
    """
    board = _board_of(game)
    if (view := attention_view(model, board, layer, head, query)) is None:
        return _picture(board, [NO_ATTENTION], {"orientation": not flipped})
    squares, weights, asked = view.squares, view.weights, view.tokens[view.query]
    numbers, _ = layer_numbers(model, view)
    heads = f"head {view.head}" if view.head else "mean of the heads"
    lines = [
        f"Layer {numbers[view.layer - 1]}, {heads}, query {view.query}: {asked.text!r}",
        ", ".join(f"{kind} {share}" for kind, share in view.percentages.items()),
        *([view.warning] if view.warning else []),
    ]
    drawing = {
        "fill": {
            square: _shade(_HEAT, 0.9 * weight / squares.max()) for square, weight in enumerate(squares) if weight
        },
        "arrows": [chess.pgn.Arrow(square, square, color=_ARROW) for square in asked.squares],
        "colors": _PLAIN_SQUARES,
        "lastmove": None,
        "orientation": not flipped,
    }
    tokens = [
        (token.text, kind_of(token), weight, _shade(_HEAT, 0.8 * weight / weights.max()))
        for token, weight in zip(view.tokens, weights, strict=True)
    ]
    return _picture(board, lines, drawing, tokens=tokens)


class Game:
    """A game in progress, between you and a player or between two players.

    Args:
        white: The player of White, or None for you.
        black: The player of Black, or None for you.
        start: A board, FEN or PGN to continue from.
        limits: How long a player that searches may think about each move.

    >>> Game().play("e4").play("c5").undo().board.peek()
    Move.from_uci('e2e4')
    """

    def __init__(
        self,
        white: Player | None = None,
        black: Player | None = None,
        start: chess.Board | str = chess.STARTING_FEN,
        limits: Limits = NO_LIMITS,
    ) -> None:
        self.board = _board_of(start)
        self._limits = limits
        self._players = {chess.WHITE: white, chess.BLACK: black}
        self._names = {"white": white.name if white else "Human", "black": black.name if black else "Human"}
        self._first_ply = len(self.board.move_stack)
        if None in self._players.values():
            self._reply()

    @property
    def over(self) -> bool:
        return ending(self.board) is not None

    @property
    def pgn(self) -> str:
        return pgn_of(self.board, self._names)

    def _reply(self) -> None:
        if (player := self._players[self.board.turn]) and not self.over:
            self.board.push(player.choose([self.board], self._limits)[0].move)

    def play(self, move: str | None = None) -> Self:
        """Make your move, and let the other player reply.

        Args:
            move: Your move, in SAN or UCI. In a game between two players, leave it out to see one more move.

        Returns:
            This game, so that a notebook draws it.

        Raises:
            InputError: The move is not legal, it is not your turn, or the game is over.
        """
        if self.over:
            raise InputError(f"the game is over: {ending(self.board)}")
        yours = self._players[self.board.turn] is None
        if yours == (move is None):
            raise InputError("it is your turn; give a move" if yours else "it is not your turn; call play() instead")
        if move is not None:
            self.board.push(read_move(self.board, move))
        self._reply()
        return self

    def undo(self) -> Self:
        """Take back your last move and its reply. In a game between two players, take back one move."""
        board = self.board.copy()
        while len(board.move_stack) > self._first_ply:
            board.pop()
            if self._players[board.turn] is None or all(self._players.values()):
                self.board = board
                break
        return self

    def picture(self) -> Picture:
        moves = self.board.root().variation_san(self.board.move_stack)
        flipped = self._players[chess.WHITE] is not None and self._players[chess.BLACK] is None
        lines = [" – ".join(self._names.values()), _status(self.board), moves]
        return _picture(self.board, lines, {"orientation": not flipped})

    def _repr_html_(self) -> str:
        return self.picture().html

    def __repr__(self) -> str:
        return self.picture().text
