"""Scoring all of a position's legal moves in one pass of a language model.

The moves' texts share the prompt, and often their first tokens, so they form a prefix tree. The tree is laid out as a
single sequence. An attention mask and position ids then make each token see exactly what it would in its own text.
"""

from typing import NamedTuple

import numpy as np

from chessmill.board.jit import Array
from chessmill.dataset.encodings.text import NO_TOKEN


class Tree(NamedTuple):
    """The sequence for one position: the prompt, and then one token for each distinct prefix of a completion.

    T is the sequence's length, M the number of moves, and L the length of the longest completion.
    """

    tokens: Array  # [T]
    places: Array  # [T]: the position ids, which are each token's index in its own text
    sees: Array  # bool [T, T]: the attention mask; a token sees the prompt, its ancestors and itself
    readers: Array  # [M, L]: the token whose output predicts each completion token, where 0 is the prompt's last


class MoveTrees:
    """The prefix tree of every possible move. `completions` is the table that `TextEncoding` has under that name."""

    def __init__(self, completions: Array) -> None:
        nodes: dict[tuple[int, ...], int] = {(): 0}  # each prefix's number; a parent's is lower than its children's
        self._paths = np.zeros_like(completions)
        for code in np.flatnonzero(completions[:, 0] != NO_TOKEN):
            tokens = completions[code][completions[code] != NO_TOKEN].tolist()
            for depth in range(len(tokens)):
                self._paths[code, depth] = nodes.setdefault(tuple(tokens[:depth]), len(nodes))
        self._tokens = np.array([start[-1] if start else NO_TOKEN for start in nodes])
        self._depths = np.array([len(start) for start in nodes])
        depths = range(completions.shape[1])
        self._ancestors = np.array([[nodes[start[:depth]] for depth in depths] for start in nodes])

    def of(self, prompt: Array, moves: Array) -> Tree:
        """The sequence for a prompt's tokens and the codes of its legal moves."""
        paths = self._paths[moves]
        length = len(prompt)
        nodes = np.union1d(paths, [0])
        branches = nodes[1:]
        depths = self._depths[branches]
        sees = np.tri(length + len(branches), dtype=bool)
        sees[length:, length:] = self._ancestors[branches][:, depths] == branches
        places = np.concatenate([np.arange(length), length - 1 + depths])
        return Tree(np.concatenate([prompt, self._tokens[branches]]), places, sees, nodes.searchsorted(paths))
