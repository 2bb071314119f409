"""Games with variations go to PGN and back, with python-chess as the oracle."""

import io
import random

import chess
import chess.pgn
import pytest

from chessmill.app import answers
from chessmill.app.tree import Step, Tree, tree_pgn
from chessmill.app.typed import typed_move
from chessmill.errors import InputError

AUTHORS = ["Human", "data/model, search=tree, seconds=1", "a b; (c) ü"]


def random_tree(seed):
    generator = random.Random(seed)
    tree = Tree(generator.choice([chess.STARTING_FEN, "r3k2r/1P6/8/8/8/8/1p6/4K2R b Kkq - 3 20"]), {"white": "Human"})
    for _ in range(40):
        boards = tree.boards()
        parent = generator.choice([len(boards) - 1] * 30 + [*range(len(boards))])
        if moves := sorted(move.uci() for move in boards[parent].legal_moves):
            tree.main = tree.add(parent, generator.choice(moves), generator.choice(AUTHORS))
            tree.steps[-1] = tree.steps[-1]._replace(comment=generator.choice(["", "", "1. e4 (no) 1-0"]))
    return tree


def histories(tree):
    """For each node, the move, author and comment of every step that leads to it."""
    found = [()]
    for step in tree.steps:
        found.append((*found[step.parent], (step.move, tree.authors[step.author], step.comment)))
    return found


def lines_of(node, line=()):
    return [line, *(one for child in node.variations for one in lines_of(child, (*line, child.move.uci())))]


def load(text):
    answer = answers.load(text.encode())
    return Tree(**answer["trees"][0]), answer["omissions"]


def sans_of(tree):
    boards = tree.boards()
    return " ".join(boards[step.parent].san(chess.Move.from_uci(step.move)) for step in tree.steps)


@pytest.mark.parametrize("seed", range(8))
def test_a_tree_survives_download_and_load(seed):
    tree = random_tree(seed)
    text = tree_pgn(tree)
    game = chess.pgn.read_game(io.StringIO(text))
    assert sorted(lines_of(game)) == sorted(tuple(move for move, _, _ in one) for one in histories(tree))
    loaded, omissions = load(text)
    assert sorted(histories(loaded)) == sorted(histories(tree)) and not omissions
    assert histories(loaded)[loaded.main] == histories(tree)[tree.main]


def test_a_name_cannot_break_out_of_its_comment():
    tree = Tree(authors=['x" } 1-0\n[Event "y'], steps=[Step(0, "e2e4", 0, "} e5 {")], main=1)
    loaded, _ = load(tree_pgn(tree))
    assert histories(loaded)[1:] == [(("e2e4", "x' ) 1-0 [Event 'y", "e5"),)]


@pytest.mark.parametrize(
    ("text", "sans", "omission"),
    [
        ("1. e4 $1 c5!? (1... e5 2. Nf3 (2. f4 {:) 0-1}) Nc6 +-) (1...e6) 2. Nf3 *", "e4 c5 e5 Nf3 f4 Nc6 e6 Nf3", ""),
        ("1.e4(1.d4 d5 2.♘f3)e5 2.Nf3 Nc6 ; (not a move\n*", "e4 d4 d5 Nf3 e5 Nf3 Nc6", ""),
        ('[Event "a (b) c"]\n\n1. e4 { [%clk 0:01:00] } e5 *', "e4 e5", ""),
        ("1. e4 e5 2. d4 (2. Sf3 (2. c3) a6) d6 *", "e4 e5 d4 d6", "'Sf3'"),  # python-chess reads the pawn move f3
        ("1. e4 e5 (1... -- 2. d4) *", "e4 e5", "'--'"),
        ("1. e4 d5 2. ed (2. e5) *", "e4 d5 exd5", "variations and comments are left out"),
    ],
)
def test_variations_are_read_or_reported(text, sans, omission):
    tree, omissions = load(text)
    assert sans_of(tree) == sans and len(omissions) == bool(omission) and omission in "".join(omissions)


def test_each_game_gets_its_own_variations_and_comments():
    trees = answers.load(b"A title\n\n1. e5 (1. a3) *\n\n1. d4 {one} (1. c4) *\n\n1. e4 ({or} 1. g3) *\n")["trees"]
    steps = [[(step.move, step.comment) for step in tree["steps"]] for tree in trees]
    assert steps == [[("d2d4", "one"), ("c2c4", "")], [("e2e4", ""), ("g2g3", "or")]]


@pytest.mark.parametrize(
    "tree",
    [
        Tree(steps=[Step(1, "e2e4", None)]),
        Tree(steps=[Step(-1, "e2e4", None)]),
        Tree(steps=[Step(0, "e2e4", 0)]),
        Tree(steps=[Step(0, "e2e5", None)]),
        Tree(main=1),
    ],
)
def test_a_tree_that_is_no_game_is_refused(tree):
    with pytest.raises(InputError):
        tree_pgn(tree)


@pytest.mark.parametrize(
    ("text", "uci", "lacks_piece"),
    [
        ("o-o", "e8g8", False),
        ("0-0-0", "e8c8", False),
        ("F7F6", "f7f6", False),
        ("F6", "f7f6", False),
        ("RH7", "h8h7", False),
        ("kd7!", "e8d7", False),
        ("bxc3", "b4c3", False),
        ("Bxc3", "e5c3", False),
        ("B1=N", "b2b1n", False),
        ("b1", "b2b1q", True),
        ("b2b1", "b2b1q", True),
        ("bxa1+", "b2a1q", True),
    ],
)
def test_a_typed_move_may_be_loose(text, uci, lacks_piece):
    board = chess.Board("r3k2r/5p2/8/4b3/1p6/2P5/1p6/N3K3 b kq - 0 1")
    assert typed_move(board, text) == (chess.Move.from_uci(uci), lacks_piece)
