"""The base class of the language models' encodings, which turn a position into a prompt and its move into text.

The text that follows the prompt, a separator and the move in UCI, is called the completion.
"""

import string
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import chess
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from chessmill.board.bits import WHITE
from chessmill.board.fen import read_positions, write_fens
from chessmill.board.jit import Array
from chessmill.board.moves import CODE_OF_UCI, CODES, NO_MOVE, UCI_OF_CODE, code_column
from chessmill.board.position import POSITION_SIZE, TURN
from chessmill.dataset.encodings.base import Encoding
from chessmill.errors import require, require_at_least
from chessmill.storage.files import read_json, write_json

if TYPE_CHECKING:
    from tokenizers import Tokenizer

RESULTS = (None, "0-1", "1/2-1/2", "1-0")  # a record's `result` is an index into this
NO_TOKEN = -1
# The files that `fit` writes: the tokenizer, its end token, and the sorted hashes of the training prompts.
_TOKENIZER = "tokenizer.json"
_END = "end.json"
_KNOWN = "known.npy"
_FACTS = [("position", "<i8", (POSITION_SIZE,)), ("move", "<i2"), ("rating", "<i2"), ("result", "i1")]
_TEXT_ROWS = 8192  # how many rows become Python objects at a time


def facts_of(rows: pa.Table) -> Array:
    """What a text is written from, as a structured array with one record per dataset row.

    The fields are the `position`, the `move` (the played one, or else the best), the `rating` of the side to move and
    the game's `result`. The last three are 0 where they are unknown.
    """
    facts = np.zeros(len(rows), _FACTS)
    present = set(rows.column_names)
    facts["position"] = read_positions(rows["fen"])
    for name in ("best_move", "played_move"):
        if name in present:
            codes = code_column(rows[name])
            facts["move"] = np.where(codes, codes, facts["move"])
    is_white = facts["position"][:, TURN] == WHITE
    for name, moves in (("white_elo", is_white), ("black_elo", ~is_white)):
        if name in present:
            facts["rating"][moves] = rows[name].fill_null(0).to_numpy()[moves]
    if "result" in present:
        facts["result"] = pc.index_in(rows["result"].cast(pa.string()), pa.array(RESULTS)).fill_null(0).to_numpy()
    return facts


@dataclass
class TextEncoding(Encoding):
    """A record has the fields of `facts_of`, the tokens of its `prompt`, and their number as `length`.

    A completion's tokens depend only on the move, so they are looked up in the table `completions` and not stored.
    """

    separator: ClassVar[str]  # between the prompt and the move
    words: ClassVar[str]  # all the text that a prompt can contain besides its FEN and numbers

    max_length: int = 128  # the most tokens in a prompt, its completion and the end token together

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, "encoding", max_length=self.max_length)

    @abstractmethod
    def prompt(self, fen: str, rating: int | None = None, result: str | None = None) -> str:
        """The text that asks for a move. `rating` is that of the side to move."""

    @abstractmethod
    def make_tokenizer(self, texts: Iterator[str], folder: Path) -> tuple["Tokenizer", str]:
        """Return the tokenizer and its end token. `texts` are the training texts, which it may be fitted to."""

    @property
    def alphabet(self) -> set[str]:
        """Every character that can occur in a prompt or a completion."""
        return set(f"{string.digits}abcdefgh pnbrqkPNBRQK/w-{self.words}{self.separator}")

    def prompts(self, facts: Array) -> list[str]:
        fens = write_fens(np.ascontiguousarray(facts["position"])).to_pylist()
        told = zip(fens, facts["rating"].tolist(), facts["result"].tolist(), strict=True)
        return [self.prompt(fen, rating or None, RESULTS[result]) for fen, rating, result in told]

    def examples(self, facts: Array) -> Iterator[tuple[str, str]]:
        """The prompt and the completion of each row that has a move."""
        for start in range(0, len(facts), _TEXT_ROWS):
            some = facts[start : start + _TEXT_ROWS]
            for prompt, code in zip(self.prompts(some), some["move"].tolist(), strict=True):
                if code:
                    yield prompt, self.separator + UCI_OF_CODE[code]

    def known_by(self, prompt: str) -> str:
        """The part of a prompt that `knows` compares with the training prompts."""
        return prompt

    def _hashes(self, prompts: Iterable[str]) -> Array:
        return np.fromiter((xxhash.xxh3_64_intdigest(self.known_by(one).encode()) for one in prompts), np.uint64)

    def fit(self, train: Iterable[pa.Table], folder: Path) -> None:
        seen = [self._hashes([])]

        def texts() -> Iterator[str]:
            for table in train:
                for batch in table.to_batches(_TEXT_ROWS):
                    examples = list(self.examples(facts_of(pa.Table.from_batches([batch]))))
                    seen.append(self._hashes(prompt for prompt, _ in examples))
                    yield from map("".join, examples)

        unread = texts()
        tokenizer, end = self.make_tokenizer(unread, folder)
        for _ in unread:  # a pretrained tokenizer reads no texts, but their hashes are still needed
            pass
        tokenizer.save(str(folder / _TOKENIZER), pretty=False)
        write_json(folder / _END, end)
        np.save(folder / _KNOWN, np.unique(np.concatenate(seen)))

    def load(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        self.folder = folder
        self.end_token = str(read_json(folder / _END))
        self.tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
        self.completions = self._completions()

    def _completions(self) -> Array:
        """A table with a row per move code: the completion's tokens and the end token, padded with `NO_TOKEN`."""
        prompt = self.prompt(chess.STARTING_FEN)
        end = self.tokenizer.token_to_id(self.end_token)
        texts = [prompt, *(prompt + self.separator + uci for uci in CODE_OF_UCI)]
        start, *lines = (one.ids for one in self.tokenizer.encode_batch_fast(texts))
        require(
            all(line[: len(start)] == start for line in lines) and len(set(map(tuple, lines))) == len(lines),
            "this tokenizer cannot keep each move separate from its prompt; choose another encoding.pretrained",
        )
        table = np.full((CODES, max(map(len, lines)) - len(start) + 1), NO_TOKEN)
        table[NO_MOVE, 0] = end
        for code, line in zip(CODE_OF_UCI.values(), lines, strict=True):
            table[code, : len(line) - len(start) + 1] = [*line[len(start) :], end]
        return table

    def knows(self, rows: pa.Table) -> Array:
        known = np.load(self.folder / _KNOWN, mmap_mode="r")
        keys = self._hashes(self.prompts(facts_of(rows)))
        found: Array = known.searchsorted(keys, "right") > known.searchsorted(keys)
        return found

    def records(self, facts: Array) -> Array:
        """Tokenize the prompts of `facts_of` some rows, or tokenize records again after changing their fields."""
        token = "<u2" if self.tokenizer.get_vocab_size() <= 1 << 16 else "<u4"
        records = np.zeros(len(facts), [*_FACTS, ("length", "<i2"), ("prompt", token, (self.max_length,))])
        for name, *_ in _FACTS:
            records[name] = facts[name]
        tokens = records["prompt"]
        lengths = records["length"]
        for start in range(0, len(facts), _TEXT_ROWS):
            prompts = self.tokenizer.encode_batch_fast(self.prompts(facts[start : start + _TEXT_ROWS]))
            needed = max(map(len, prompts)) + self.completions.shape[1]
            require(needed <= self.max_length, f"a position takes {needed} tokens; raise encoding.max_length")
            for row, prompt in enumerate(prompts, start):
                tokens[row, : len(prompt)] = prompt.ids
                lengths[row] = len(prompt)
        return records

    def encode(self, rows: pa.Table, device: str = "cpu") -> Array:
        return self.records(facts_of(rows))
