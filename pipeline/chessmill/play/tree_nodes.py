"""The data structure behind the tree search in `tree`, and the numba kernels that work on it.

`gather` descends from the root by the PUCT rule until it has a batch of new leaves. The caller runs the network on
them and passes each result to `open_from_answer`, which updates the statistics on the way back to the root. Mates and
draws are proven as they are found, and the network's outputs are cached.

Every value and state is from the point of view of the node's side to move. Nodes do not store positions: each descent
replays its moves from the root.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import xxhash

from chessmill.board.hashing import position_hash
from chessmill.board.jit import Array, kernel
from chessmill.board.movegen import MAX_MOVES, legal_moves
from chessmill.board.position import BISHOP, HALFMOVES, KNIGHT, PAWN, QUEEN, ROOK, checkers, copy_position, push

ROOT = 0
NO_NODE = -1
# A node's states. It waits until the network has evaluated it, and is then open until its result is proven.
OPEN, WAITING, WON, LOST, DRAWN = range(5)
NODES_USED, EDGES_USED = range(2)  # indices into `Tree.counts`
MAX_PLIES = 200  # a line that goes deeper counts as drawn
_CACHED_MOVES = 64  # a position with more legal moves is not cached
_FIFTY_MOVES = 100  # in plies
_LINE_MULTIPLIER = 0x9E3779B97F4A7C15  # a large odd number, for the rolling hash of a line's moves
_DESCENTS_PER_LEAF = 3  # a batch is cut short after this many descents per leaf, as several may reach the same one

# The defaults of the search's options. They are common values, and have not been tuned.
EXPLORATION = 1.25
# An untried move's value is its parent's, less this times the square root of the tried moves' total prior.
FIRST_VISIT_PENALTY = 0.25
POLICY_TEMPERATURE = 1.2
# Values shrink by up to this share as the fifty-move rule approaches, which makes the winning side seek progress.
_FADE = 0.4

NODE = np.dtype(
    [
        ("total", "f8"),  # the sum of the values of its visits
        ("key", "u8"),  # the hash of its position
        ("cache_key", "u8"),  # the same, or with `Tree.by_line` the hash of the whole game that leads to it
        ("visits", "i4"),
        ("pending", "i4"),  # descents through it in this batch; they count as visits, so that the batch spreads out
        ("parent", "i4"),
        ("first_edge", "i4"),
        ("edges", "i2"),
        ("plies", "i2"),  # to mate, if won or lost
        ("halfmoves", "i2"),  # the fifty-move rule's counter
        ("move", "u2"),  # from its parent
        ("state", "i1"),
    ],
    align=True,
)
EDGE = np.dtype([("prior", "f4"), ("child", "i4"), ("move", "u2")], align=True)
ENTRY = np.dtype([("key", "u8"), ("value", "f4"), ("priors", "f4", (_CACHED_MOVES,))], align=True)


class Tree(NamedTuple):
    """The arrays of a search tree, allocated once and reused for every search."""

    nodes: Array  # of NODE
    edges: Array  # of EDGE; each node's edges are consecutive
    cache: Array  # of ENTRY. It is kept between searches, so the next move regrows the tree with few network calls
    counts: Array  # how many nodes and edges are in use
    waiting: Array  # the indices of the nodes in the current batch
    positions: Array  # and their positions
    by_line: bool = False  # the network reads history, so two lines that reach one position cannot share its output
    exploration: float = EXPLORATION
    first_visit_penalty: float = FIRST_VISIT_PENALTY
    policy_temperature: float = POLICY_TEMPERATURE


def line_key(start_fen: str, moves: Iterable[int]) -> int:
    """The root's cache key in a tree with `by_line`. `_descend` extends it in the same way, one move at a time."""
    key = xxhash.xxh3_64_intdigest(start_fen.encode())
    for move in moves:
        key = (key * _LINE_MULTIPLIER + move) % 2**64
    return key


def line_to(tree: Tree, index: int) -> list[int]:
    """The codes of the moves that lead from the root to a node."""
    moves = []
    while index != ROOT:
        moves.append(int(tree.nodes["move"][index]))
        index = tree.nodes["parent"][index]
    return moves[::-1]


@kernel
def _is_drawn(position: Array, keys: Array) -> bool:
    """Whether a position is drawn by repetition, insufficient material or the fifty-move rule.

    `keys` has the hashes of the positions so far, ending with this one. Twofold repetition counts as a draw.
    """
    last = len(keys) - 1
    for earlier in range(last - 2, max(0, last - position[HALFMOVES]) - 1, -2):
        if keys[earlier] == keys[last]:
            return True
    minors = position[KNIGHT] | position[BISHOP]
    can_mate = position[PAWN] | position[ROOK] | position[QUEEN] | minors & (minors - 1)
    return not can_mate or position[HALFMOVES] >= _FIFTY_MOVES


@kernel
def _mating_move(position: Array, moves: Array) -> int:
    """A move among `moves` that gives checkmate, or 0 if there is none."""
    child = np.empty_like(position)
    replies = np.empty(MAX_MOVES, np.uint16)
    for move in moves:
        copy_position(position, child)
        push(child, move)
        if checkers(child) and not legal_moves(child, replies):
            return int(move)
    return 0


@kernel
def add_node(tree: Tree, parent: int, position: Array, moves: Array, is_drawn: bool) -> int:
    """Add a node with an edge for each of `moves`, and return its index.

    If one of the moves mates, it gets the only edge and the node is won. If the game is over, there are no edges.
    """
    index = tree.counts[NODES_USED]
    tree.counts[NODES_USED] += 1
    node = tree.nodes[index]
    node.total = node.visits = node.pending = node.plies = node.edges = 0
    node.key = node.cache_key = position_hash(position)
    node.halfmoves = min(position[HALFMOVES], _FIFTY_MOVES)
    node.parent = parent
    node.first_edge = tree.counts[EDGES_USED]
    node.state = WAITING
    if not len(moves) or is_drawn:
        node.state = LOST if not len(moves) and checkers(position) else DRAWN
        return int(index)
    mate = _mating_move(position, moves)
    for move in moves:
        if not mate or move == mate:
            edge = tree.edges[node.first_edge + node.edges]
            edge.move = move
            edge.prior = 1
            edge.child = NO_NODE
            node.edges += 1
    tree.counts[EDGES_USED] += node.edges
    if mate:
        node.state = WON
        node.plies = 1
    return int(index)


@kernel
def _prove(tree: Tree, index: int) -> None:
    """Mark a node as won if one of its moves wins, or as drawn or lost if all of its moves have proven results."""
    node = tree.nodes[index]
    state = LOST
    longest = 0
    for edge in tree.edges[node.first_edge : node.first_edge + node.edges]:
        reply = OPEN if edge.child == NO_NODE else tree.nodes[edge.child].state
        if reply == LOST:
            node.state = WON
            node.plies = tree.nodes[edge.child].plies + 1
            return
        if reply == WON:
            longest = max(longest, tree.nodes[edge.child].plies)
        else:
            state = DRAWN if reply == DRAWN and state != OPEN else OPEN
    node.state = state
    node.plies = longest + 1


@kernel
def _back_up(tree: Tree, index: int, value: float) -> None:
    """Count a visit with `value` in a node and all its ancestors. A proven result replaces the value."""
    settled = False
    while index != NO_NODE:
        node = tree.nodes[index]
        if settled and node.state == OPEN:
            _prove(tree, index)
        settled = node.state >= WON
        if settled:
            value = (node.state == WON) - (node.state == LOST)
        node.visits += 1
        node.total += value
        index = node.parent
        value = -value


@kernel
def _open(tree: Tree, index: int, value: float) -> None:
    """Open a node whose edges have their priors, and count its first visit."""
    node = tree.nodes[index]
    node.state = OPEN
    _back_up(tree, index, value * (1 - _FADE * node.halfmoves / _FIFTY_MOVES))


@kernel
def _open_from_cache(tree: Tree, index: int) -> bool:
    """Open a waiting node if the cache has the network's output for it, and return whether it had."""
    node = tree.nodes[index]
    entry = tree.cache[node.cache_key % np.uint64(len(tree.cache))]
    if entry.key != node.cache_key or node.edges > _CACHED_MOVES:
        return False
    for number in range(node.edges):
        tree.edges[node.first_edge + number].prior = entry.priors[number]
    _open(tree, index, entry.value)
    return True


@kernel
def open_from_answer(tree: Tree, index: int, moves: Array, logits: Array, value: float) -> None:
    """Open a waiting node with the network's logits for `moves` and its value, and cache them."""
    node = tree.nodes[index]
    priors = np.full(node.edges, -np.inf)
    for number in range(node.edges):
        for column in range(len(moves)):
            if moves[column] == tree.edges[node.first_edge + number].move:
                priors[number] = logits[column] / tree.policy_temperature
    priors = np.exp(priors - priors.max())
    priors /= priors.sum()
    for number in range(node.edges):
        tree.edges[node.first_edge + number].prior = priors[number]
    if index != ROOT and node.edges <= _CACHED_MOVES:  # the root may be restricted to some of its legal moves
        entry = tree.cache[node.cache_key % np.uint64(len(tree.cache))]
        entry.key = node.cache_key
        entry.value = value
        for number in range(node.edges):
            entry.priors[number] = priors[number]
    _open(tree, index, value)


@kernel
def _best_edge(tree: Tree, index: int) -> int:
    """The edge with the highest PUCT score, among those that are not proven to lose."""
    node = tree.nodes[index]
    tried = 0.0
    for edge in tree.edges[node.first_edge : node.first_edge + node.edges]:
        tried += edge.prior * (edge.child != NO_NODE)
    untried_value = node.total / node.visits - tree.first_visit_penalty * math.sqrt(tried)
    bonus = tree.exploration * math.sqrt(node.visits + node.pending)
    best = node.first_edge
    highest = -np.inf
    for number in range(node.first_edge, node.first_edge + node.edges):
        edge = tree.edges[number]
        value = untried_value
        visits = 0
        if edge.child != NO_NODE:
            child = tree.nodes[edge.child]
            if child.state == WON:
                continue
            visits = child.visits + child.pending
            if child.visits:
                value = 0 if child.state == DRAWN else -child.total / child.visits
        bound = value + bonus * edge.prior / (1 + visits)
        if bound > highest:
            best = number
            highest = bound
    return int(best)


@kernel
def _descend(tree: Tree, position: Array, keys: Array, played: int) -> tuple[int, bool]:
    """Follow the best edges from the root to a node that is not open. Return its index, and whether it is new.

    The moves are played on `position`. Their positions' hashes go into `keys`, after the game's first `played`.
    """
    index = ROOT
    last = played - 1
    while tree.nodes[index].state == OPEN:
        edge = tree.edges[_best_edge(tree, index)]
        push(position, edge.move)
        last += 1
        if edge.child == NO_NODE:
            keys[last] = position_hash(position)
            moves = np.empty(MAX_MOVES, np.uint16)
            is_drawn = last == len(keys) - 1 or _is_drawn(position, keys[: last + 1])
            edge.child = add_node(tree, index, position, moves[: legal_moves(position, moves)], is_drawn)
            child = tree.nodes[edge.child]
            child.move = edge.move
            if tree.by_line:
                child.cache_key = tree.nodes[index].cache_key * np.uint64(_LINE_MULTIPLIER) + np.uint64(edge.move)
            return int(edge.child), True
        index = edge.child
        keys[last] = tree.nodes[index].key
    return index, False


@kernel
def _mark(tree: Tree, index: int, change: int) -> None:
    """Add `change` to the pending descents of a node and all its ancestors."""
    while index != NO_NODE:
        tree.nodes[index].pending += change
        index = tree.nodes[index].parent


@kernel
def has_room(tree: Tree) -> bool:
    """Whether another node fits, however many moves it has."""
    return bool(tree.counts[NODES_USED] < len(tree.nodes) and tree.counts[EDGES_USED] + MAX_MOVES <= len(tree.edges))


@kernel
def gather(tree: Tree, root: Array, history: Array, size: int, most_visits: int) -> int:
    """Collect up to `size` new leaves in `tree.waiting` and `tree.positions`, and return how many there are.

    A leaf whose value comes from the rules or the cache is counted at once, and takes no place in the batch.

    Args:
        root: The root's position.
        history: The hashes of the game's recent positions, ending with the root's.
        most_visits: Stop once the root would have this many visits.
    """
    keys = np.concatenate((history, np.zeros(MAX_PLIES, np.uint64)))
    position = np.empty_like(root)
    marked = np.empty(_DESCENTS_PER_LEAF * size, np.int64)
    marks = count = 0
    while count < size and marks < len(marked) and tree.nodes[ROOT].visits + count < most_visits:
        if tree.nodes[ROOT].state != OPEN or not has_room(tree):
            break
        copy_position(root, position)
        index, is_new = _descend(tree, position, keys, len(history))
        if tree.nodes[index].state != WAITING:
            _back_up(tree, index, 0.0)
        elif not (is_new and _open_from_cache(tree, index)):
            _mark(tree, index, 1)
            marked[marks] = index
            marks += 1
            if is_new:
                tree.waiting[count] = index
                copy_position(position, tree.positions[count])
                count += 1
    for index in marked[:marks]:
        _mark(tree, index, -1)
    return count
