"""The encoding of the `gpt2` architecture: one line of text per position, and a tokenizer fitted to those lines.

The format is that of "How to Play Chess Using a GPT-2 Model" (HackerNoon, 2020).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from chessmill.dataset.encodings.text import TextEncoding
from chessmill.errors import require_at_least

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_END = "<|endoftext|>"
_BYTES = 256
_MIN_FREQUENCY = 2  # for a pair of tokens to be merged; as in aitextgen, the library that the article used


@dataclass
class LineEncoding(TextEncoding):
    """Writes `[RESULT] BOARD SIDE - MOVE`. An unknown result, as in play, is written as a win for the side to move."""

    columns = ("fen", "result", "played_move", "best_move")
    separator = " - "
    words = "[]"

    max_length: int = 100
    vocabulary: int = 10_000  # the largest number of distinct tokens

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(_BYTES + 1, "encoding", vocabulary=self.vocabulary)

    def prompt(self, fen: str, rating: int | None = None, result: str | None = None) -> str:
        board, side, _ = fen.split(" ", 2)
        return f"[{result or ('1-0' if side == 'w' else '0-1')}] {board} {side}"

    def make_tokenizer(self, texts: Iterator[str], folder: Path) -> tuple["Tokenizer", str]:
        from tokenizers import ByteLevelBPETokenizer, Tokenizer

        bpe = ByteLevelBPETokenizer()
        bpe.train_from_iterator(texts, self.vocabulary, _MIN_FREQUENCY, show_progress=False, special_tokens=[_END])
        return Tokenizer.from_str(bpe.to_str()), _END
