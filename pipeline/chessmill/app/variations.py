"""Read the variations and comments of a pasted PGN game, which the strict reader skips.

python-chess's reader is not used, because it silently reads a word such as `Sf3` as the pawn move f3.
"""

import re
from dataclasses import dataclass, replace

import chess

from chessmill.app.games import Record
from chessmill.app.tree import CREDIT, Tree
from chessmill.board.boards import read_move
from chessmill.errors import InputError

_TOKEN = re.compile(
    r"""
    \[\s*\w+\s*"[^\n]*?"\s*\] | ^%.* | \$\d+ | e\.p\. | \d+\s*(?:\.+|…)  # tags, escapes, glyphs and move numbers
    | \{ (?P<comment> [^}]* ) \} | ; (?P<remark> .* )
    | (?P<word> [()] | (?: [^\s(){};$.] (?! \d+\. ) )* [^\s(){};$.] )  # a word also ends before a move number
    """,
    re.VERBOSE | re.MULTILINE,
)
_COMMAND = re.compile(r"\[%[^\]]*\]")  # a clock, an evaluation or an arrow
_MOVE_LIKE = re.compile(r"[a-hO]|^0-0|^--|^Z0|^0000")  # any other word is a result or a sign such as +-
_PIECE_LETTERS = str.maketrans("♔♕♖♗♘♚♛♜♝♞", "KQRBNKQRBN", "♙♟!?")


@dataclass
class _Line:
    """Where the reader stands in one line of the game."""

    node: int
    board: chess.Board
    players: dict[chess.Color, str]  # who makes each colour's moves, if that is known
    before: "_Line | None" = None  # the same before the last move, which is where a variation starts
    waiting: str = ""  # a comment that comes before the line's first move
    broken: bool = False  # whether the rest of the line is left out


def _players(record: Record) -> dict[chess.Color, str]:
    return {colour: str(record.tags.get(chess.COLOR_NAMES[colour], "?")) for colour in chess.COLORS}


def _plain_tree(record: Record) -> Tree:
    tree = Tree(record.start, record.tags)
    players = _players(record)
    turn = chess.Board(record.start).turn
    for move in record.moves:
        tree.main = tree.add(tree.main, move, players[turn])
        turn = not turn
    return tree


def _comment_on(tree: Tree, line: _Line, comment: str) -> None:
    """Attach a comment to the line's last move, and follow it if it says who makes the moves."""
    if line.before is None:
        line.waiting = f"{line.waiting} {comment}".strip()
        return
    step = tree.steps[line.node - 1]
    if credit := CREDIT.match(comment):
        line.players = line.players | {not line.board.turn: credit[1]}
        tree.steps.pop()
        tree.add(step.parent, step.move, credit[1])
        comment = comment[credit.end() :]
    tree.steps[line.node - 1] = tree.steps[line.node - 1]._replace(comment=f"{step.comment} {comment}".strip())


def _moved(tree: Tree, line: _Line, word: str) -> _Line:
    board = line.board.copy(stack=False)
    board.push(read_move(board, word.translate(_PIECE_LETTERS)))
    node = tree.add(line.node, board.peek().uci(), line.players.get(line.board.turn))
    after = _Line(node, board, line.players, before=replace(line, before=None, waiting=""))
    _comment_on(tree, after, line.waiting)
    return after


def _annotated_tree(record: Record, tokens: list[tuple[str, str]]) -> tuple[Tree, list[str]]:
    tree = Tree(record.start, record.tags)
    problems = []
    lines = [_Line(0, chess.Board(record.start), _players(record))]  # the main line, then each open variation
    for word, comment in tokens:
        line = lines[-1]
        if word == "(":
            players = {} if len(lines) == 1 else (line.before or line).players
            lines.append(replace(line.before or line, players=players, broken=line.broken))
        elif word == ")":
            del lines[max(len(lines) - 1, 1) :]
        elif line.broken:
            continue
        elif comment and len(lines) == 1 and line.node == 0:
            tree.comment = f"{tree.comment} {comment}".strip()
        elif comment:
            _comment_on(tree, line, comment)
        elif _MOVE_LIKE.search(word):
            try:
                lines[-1] = _moved(tree, line, word)
            except InputError as error:
                line.broken = True
                problems.append(f"a variation is cut short, because {error}")
    tree.main = lines[0].node
    return tree, problems


def read_tree(record: Record, text: str) -> tuple[Tree, list[str]]:
    """Add the variations and comments in a game's `text` to the main line that the strict reader found in it.

    Returns:
        The tree, and a sentence for each part of the text that it leaves out.
    """
    tokens = [
        (word, " ".join(_COMMAND.sub("", comment or remark).split())) for comment, remark, word in _TOKEN.findall(text)
    ]
    if not any(word == "(" or comment for word, comment in tokens):
        return _plain_tree(record), []
    tree, problems = _annotated_tree(record, tokens)
    if [tree.steps[node - 1].move for node in tree.main_line()] != record.moves:
        return _plain_tree(record), ["its variations and comments are left out, as its moves are not in usual notation"]
    return tree, problems
