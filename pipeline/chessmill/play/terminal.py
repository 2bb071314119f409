"""`chessmill play`: a game between a person at a terminal and any player."""

import chess
from rich.console import Console
from rich.text import Text

from chessmill.play.game import game_result
from chessmill.play.player import NO_LIMITS, Limits, Player

HELP = "Type a move, such as Nf3 or g1f3, or: moves, hint, undo, resign, quit."
# The colours of a dark and a light square, and the same for the squares of the last move.
_SQUARES = ("#a97a52", "#d9b68c")
_MOVED_SQUARES = ("#aaa23a", "#cdd26a")


def draw_board(board: chess.Board, side: chess.Color, coloured: bool) -> Text:
    """Draw the board as `side` sees it, and mark the last move. Without colour, White's pieces are capital letters."""
    order = range(8) if side == chess.WHITE else range(7, -1, -1)
    moved = (board.peek().from_square, board.peek().to_square) if board.move_stack else ()
    text = Text()
    for rank in reversed(order):
        text.append(f"{rank + 1} ")
        for file in order:
            square = chess.square(file, rank)
            is_light = (file + rank) % 2
            piece = board.piece_at(square)
            if coloured:
                ground = (_MOVED_SQUARES if square in moved else _SQUARES)[is_light]
                solid = chess.Piece(piece.piece_type, chess.BLACK).unicode_symbol() if piece else " "
                text.append(f" {solid} ", f"{'#ffffff' if piece and piece.color else '#000000'} on {ground}")
            else:
                text.append(f" {piece.symbol() if piece else '.'} ")
        text.append("\n")
    return text.append("  " + "".join(f" {chess.FILE_NAMES[file]} " for file in order))


def read_move(board: chess.Board, text: str) -> chess.Move:
    """Parse a legal move in UCI or SAN, or raise `ValueError` with a message for the person."""
    for parse in (board.parse_uci, board.parse_san):
        try:
            if move := parse(text):
                return move
        except chess.AmbiguousMoveError:
            raise ValueError(f"{text} could be more than one move.") from None
        except ValueError:
            continue
    raise ValueError(f"{text!r} is not a legal move.")


def _ending(board: chess.Board) -> str:
    if outcome := board.outcome():
        return outcome.termination.name.lower().replace("_", " ")
    return "fifty moves" if board.halfmove_clock >= 100 else "repetition"


class TerminalGame:
    """A game in which the person plays `side`. Moves are made on `board`, and `result` is `*` until the game ends."""

    def __init__(self, opponent: Player, board: chess.Board, side: chess.Color, limits: Limits = NO_LIMITS) -> None:
        self.board = board
        self.result = "*"
        self._opponent = opponent
        self._side = side
        self._limits = limits
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

    def _show(self) -> None:
        console = self._console
        coloured = bool(console.color_system) and not console.no_color and console.encoding.startswith("utf")
        console.print(Text("\n") + draw_board(self.board, self._side, coloured) + "\n")

    def _list_moves(self) -> None:
        self._console.print("Legal moves:", " ".join(sorted(map(self.board.san, self.board.legal_moves))))

    def _ask(self) -> bool:
        """Read commands until the person makes a move or takes one back. Returns False if they end the game."""
        board = self.board
        say = self._console.print
        while True:
            text = self._console.input(Text("Check! " * board.is_check() + "Your move: ")).strip()
            match text.lower():
                case "quit" | "exit" | "q":
                    return False
                case "resign":
                    self.result = "0-1" if self._side == chess.WHITE else "1-0"
                    say(f"{self.result} by resignation")
                    return False
                case "undo" if len(board.move_stack) >= 2:
                    board.pop()
                    board.pop()
                    return True
                case "undo":
                    say("There is no move of yours to take back.")
                case "moves":
                    self._list_moves()
                case "hint":
                    say(f"It would play {board.san(self._opponent.choose([board], self._limits)[0].move)}.")
                case "" | "help" | "?":
                    say(HELP)
                case _:
                    try:
                        board.push(read_move(board, text))
                    except ValueError as error:
                        say(str(error))
                        self._list_moves()
                    else:
                        return True

    def _reply(self) -> None:
        [choice] = self._opponent.choose([self.board], self._limits)
        expects = "" if choice.value is None else f", and expects to score {(1 + choice.value) / 2:.0%}"
        self._console.print(f"{self._opponent.name} plays {self.board.variation_san([choice.move])}{expects}.")
        self.board.push(choice.move)

    def run(self) -> None:
        """Play until the game ends or the person quits. Ctrl-C and the end of the input also quit."""
        self._console.print(HELP)
        try:
            while not (result := game_result(self.board)):
                if self.board.turn != self._side:
                    self._reply()
                    continue
                self._show()
                if not self._ask():
                    return
        except (EOFError, KeyboardInterrupt):
            self._console.print()
            return
        self.result = result
        self._show()
        self._console.print(f"{result} by {_ending(self.board)}")
