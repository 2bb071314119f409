"""A game with its variations and the maker of each move, in the form that the page stores, and its PGN."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import chess
import chess.pgn

from chessmill.app.games import pgn_of
from chessmill.board.boards import checked_board, read_move
from chessmill.errors import InputError

# The comment by which a PGN says that somebody other than the player in its tags makes one colour's moves.
CREDIT = re.compile(r"""(?:White|Black)'s moves from here: "([^"]*)"\.? ?""")
_SAFE_IN_CREDIT = str.maketrans('{}"', "()'")


class Step(NamedTuple):
    """One move of a tree. Node 0 is the start position, and the tree's Nth step leads to node N."""

    parent: int  # the node where the move is made
    move: str  # in UCI
    author: int | None  # an index into `Tree.authors`; None for a variation whose PGN names nobody
    comment: str = ""


@dataclass
class Tree:
    """A game with variations. A step always comes after its parent's."""

    start: str = chess.STARTING_FEN
    tags: dict[str, str | int] = field(default_factory=dict)  # keyed by the games table's column names
    authors: list[str] = field(default_factory=list)  # a person, or a model with its settings
    steps: list[Step] = field(default_factory=list)
    main: int = 0  # the node where the main line ends
    comment: str = ""  # on the start position

    def add(self, parent: int, move: str, author: str | None) -> int:
        """Append a step, and return its node."""
        if author is not None and author not in self.authors:
            self.authors.append(author)
        self.steps.append(Step(parent, move, None if author is None else self.authors.index(author)))
        return len(self.steps)

    def boards(self) -> list[chess.Board]:
        """The position at each node, without its history. Raises `InputError` if the tree is not a game."""
        boards = [checked_board(self.start)]
        for node, step in enumerate(self.steps, 1):
            if step.parent not in range(node) or not (step.author is None or 0 <= step.author < len(self.authors)):
                raise InputError(f"move {node} of this game has no such parent or author")
            board = boards[step.parent].copy(stack=False)
            board.push(read_move(board, step.move))
            boards.append(board)
        if self.main not in range(len(boards)):
            raise InputError("this game's main line ends at a move that it does not have")
        return boards

    def main_line(self) -> list[int]:
        """The nodes of the main line, from the one after the first move."""
        nodes = []
        node = self.main
        while node:
            nodes.append(node)
            node = self.steps[node - 1].parent
        return nodes[::-1]


def _pgn_nodes(tree: Tree, boards: list[chess.Board]) -> chess.pgn.Game:
    """Convert a tree for python-chess, with a comment wherever the maker of a colour's moves changes."""
    game = chess.pgn.Game.from_board(boards[0])
    game.comments = [tree.comment] if tree.comment else []
    main_line = set(tree.main_line())
    nodes: list[chess.pgn.GameNode] = [game]
    # At each node, who a reader of the PGN takes to be moving for each colour.
    credited = [{name: tree.tags.get(name, "?") for name in chess.COLOR_NAMES}]
    for node, step in enumerate(tree.steps, 1):
        parent = nodes[step.parent]
        colour = chess.COLOR_NAMES[boards[step.parent].turn]
        leaves_main_line = node not in main_line and (step.parent == 0 or step.parent in main_line)
        players = {} if leaves_main_line else credited[step.parent]
        comment = step.comment
        if step.author is not None and (author := tree.authors[step.author]) != players.get(colour):
            players = players | {colour: author}
            comment = f"""{colour.title()}'s moves from here: "{author.translate(_SAFE_IN_CREDIT)}". {comment}"""
        add = parent.add_main_variation if node in main_line else parent.add_variation
        nodes.append(add(boards[node].peek(), comment=" ".join(comment.split())))
        credited.append(players)
    return game


def tree_pgn(tree: Tree) -> str:
    """Write a game as PGN, with its variations and comments, and with who made each move.

    The tags name the players of the main line. Any other maker of a move is named in a comment, as is the maker of
    each colour's first move in a variation.
    """
    boards = tree.boards()
    played = boards[0].copy()
    for node in tree.main_line():
        played.push(boards[node].peek())
    tag_section, _, plain_moves = pgn_of(played, tree.tags).partition("\n\n")
    game = _pgn_nodes(tree, boards)
    game.headers["Result"] = plain_moves.split()[-1]
    return f"{tag_section}\n\n{game.accept(chess.pgn.StringExporter(headers=False))}\n\n"
