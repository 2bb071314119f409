"""The encoding of the `gpt2` architecture: one line of text per position, and a tokenizer fitted to those lines.

The format is that of "How to Play Chess Using a GPT-2 Model" (HackerNoon, 2020).
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import chess

from chessmill.dataset.encodings.text import RESULTS, TextEncoding
from chessmill.errors import require, require_at_least

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_END = "<|endoftext|>"
_BYTES = 256
_MIN_FREQUENCY = 2  # for a pair of tokens to be merged; as in aitextgen, the library that the article used
_SQUARE_LETTERS = "1PNBRQKpnbrqk"  # 1 is an empty square


def _grid_tokenizer(squares_per_token: int) -> "Tokenizer":
    """A tokenizer under which a square has the same place in every line, and each square of a move is one token.

    It spells out the runs of empty squares, so that `3` becomes `111`, and cuts each rank into equal groups. The
    network then need not count through the board's text to find out where a piece stands.
    """
    from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

    groups = [*map("".join, itertools.product(_SQUARE_LETTERS, repeat=squares_per_token))]
    words = [
        _END,
        *(f"[{result}] " for result in RESULTS if result),
        *groups,
        *(f"{group}/" for group in groups),
        *(" w", " b", " -"),
        *(f" {square}" for square in chess.SQUARE_NAMES),
        *chess.SQUARE_NAMES,
        *"nbrq",
    ]
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(dict.fromkeys(words))}))
    in_board = r"(?=\S* [wb]\b)"  # the board is the word before the side to move
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Replace(Regex(f"{run}{in_board}"), "1" * run) for run in range(2, 9)]
    )
    word = rf"\[\S+ | -| [wb]\b| ?[a-h][1-8](?=\w*$)|\w{{{squares_per_token}}}/?|\w"
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(word), "isolated")
    tokenizer.decoder = decoders.Fuse()
    tokenizer.add_special_tokens([_END])
    return tokenizer


@dataclass
class LineEncoding(TextEncoding):
    """Writes `[RESULT] BOARD SIDE - MOVE`. An unknown result, as in play, is written as a win for the side to move."""

    columns = ("fen", "result", "played_move", "best_move")
    separator = " - "
    words = "[]"

    max_length: int = 100
    vocabulary: int = 10_000  # the largest number of distinct tokens
    squares_per_token: int | None = None  # 1 or 2 cuts the board into equal tokens, in place of fitting a BPE

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(_BYTES + 1, "encoding", vocabulary=self.vocabulary)
        require(
            self.squares_per_token in (None, 1, 2),
            f"encoding.squares_per_token is {self.squares_per_token}; give 1, 2 or null",
        )

    def prompt(self, fen: str, rating: int | None = None, result: str | None = None) -> str:
        board, side, _ = fen.split(" ", 2)
        return f"[{result or ('1-0' if side == 'w' else '0-1')}] {board} {side}"

    def make_tokenizer(self, texts: Iterator[str], folder: Path) -> tuple["Tokenizer", str]:
        from tokenizers import ByteLevelBPETokenizer, Tokenizer

        if self.squares_per_token:
            return _grid_tokenizer(self.squares_per_token), _END
        bpe = ByteLevelBPETokenizer()
        bpe.train_from_iterator(texts, self.vocabulary, _MIN_FREQUENCY, show_progress=False, special_tokens=[_END])
        return Tokenizer.from_str(bpe.to_str()), _END
