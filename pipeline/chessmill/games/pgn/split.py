"""Cut a stream of PGN into chunks of whole games, which worker threads then read independently.

Each chunk becomes one shard of the games table. Memory stays bounded whatever the file holds: long runs of blank
space are shortened, and a game that is too large is counted as rejected and skipped.
"""

import re
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from chessmill.board.jit import Array
from chessmill.errors import InputError
from chessmill.games.batch import Rejection
from chessmill.games.pgn.boundaries import count_lines, find_games
from chessmill.games.pgn.characters import folded
from chessmill.games.pgn.tokens import MAX_QUOTED_BYTES
from chessmill.games.streams import HEAD_BYTES, Member

MAX_GAME_BYTES = 8 << 20  # comments and variations included
MAX_GAP_BYTES = 64 << 20  # a file is refused if no game ends within this much text
_BLOCK_BYTES = 1 << 20

# A chunk ends as soon as it reaches one of these sizes.
_CHUNK_PLIES = 600_000
_CHUNK_BYTES = 20 << 20
_CHUNK_GAMES = 50_000

_TAG = rb'\[[ \t]*[A-Za-z]\w*[ \t]*"'
_FIRST_MOVE = rb"(?:1[. ] *)?[NP]?(?:[a-h][12]-?)?[a-h][34][ \r\n]"
_SIGN_OF_PGN = re.compile(rb"%s[^\r\n]*\]|(?:^|[\r\n}])[ \t]*%s" % (_TAG, _FIRST_MOVE))
_BLANKS = bytes(range(ord(" ") + 1))  # the parser treats every control character as a space
_NOT_BLANK = re.compile(rb"[^\0- ]")
# A match ends where a game starts: at a tag that does not follow another tag, or at `1.` after a result.
_NEXT_GAME = re.compile(rb"[^\]\0- ][\0- ]*+(?=%s)|(?:1-0|0-1|/2|\*)[\0- ]++(?=1\. *[A-Za-z])" % _TAG)
_UNFINISHED_CHARACTER = re.compile(rb"(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})\Z")
_OVERLAP_BYTES = 256  # longer than any token that `_NEXT_GAME` must see whole


@dataclass(frozen=True)
class Chunk:
    """The text of some consecutive games of one file."""

    file: str
    data: bytes
    bounds: Array  # game N is `data[bounds[N]:bounds[N + 1]]`
    first_line: int
    rejected: list[Rejection] = field(default_factory=list)  # the game after these, if it is too large to read
    final: bool = True  # whether the file ends here
    cut: bool = False  # whether it ends here because it is truncated
    # For each run of blank lines that was left out of `data`, its index in `data` and its number of lines.
    omitted_lines: list[tuple[int, int]] = field(default_factory=list)


def is_pgn(head: bytes) -> bool:
    """Whether a file that starts with `head` looks like PGN: it has a tag or a first move, or is all one comment."""
    text = folded(head).tobytes()
    long_comment = len(head) >= HEAD_BYTES and text.lstrip()[:1] in b"{;%" and b"\0" not in text
    return long_comment or _SIGN_OF_PGN.search(text) is not None


def _blocks(member: Member, read_ahead: bool) -> Generator[bytes, None, None]:
    """Read the member in blocks of equal size. The last block, and only the last, is shorter."""
    with ThreadPoolExecutor(1) as reader:
        block = member.stream.read(_BLOCK_BYTES)
        while len(block) == _BLOCK_BYTES:
            coming = reader.submit(member.stream.read, _BLOCK_BYTES) if read_ahead else None
            yield block
            block = coming.result() if coming else member.stream.read(_BLOCK_BYTES)
        yield block


def _lines_in(data: bytes) -> int:
    return count_lines(folded(data), 0, len(data))


def _character_end(data: bytes, at: int) -> int:
    """Return `at`, or the start of the UTF-8 character that it would cut in two."""
    unfinished = _UNFINISHED_CHARACTER.search(data, max(at - 3, 0), at)
    return unfinished.start() if unfinished else at


def _shortened(block: bytes) -> tuple[bytes, int]:
    """Replace an entirely blank block with a few bytes that parse alike. Also returns how many lines that drops."""
    if len(block) < 2 or _NOT_BLANK.search(block):
        return block, 0
    inner = block[1:-1]
    middle = b" \n " if b"\n" in inner or b"\r" in inner else b" "
    short = block[:1] + middle + block[-1:]  # either end may be half of a CRLF
    return (short, _lines_in(block) - _lines_in(short)) if len(short) < len(block) else (block, 0)


class _Splitter:
    """One pass over a member, with the text that has been read but not yet found to be whole games."""

    def __init__(self, member: Member, blocks: Iterator[bytes]) -> None:
        self._member = member
        self._blocks = blocks
        self._final = False  # whether the last block has been read
        self._rest = b""
        self._line = 1  # the line on which `_rest` starts
        self._omitted: list[tuple[int, int]] = []  # like `Chunk.omitted_lines`, for `_rest`
        self._gap = 0  # how many bytes have been read since a game last ended

    def _read_block(self) -> None:
        if self._gap > MAX_GAP_BYTES:
            raise InputError(
                f"{self._member.name} has over {MAX_GAP_BYTES >> 20} MB of text in which no game ends, near line"
                f" {self._line:,}; it is damaged or is not PGN, so remove that text or fetch the file again"
            )
        block = next(self._blocks, b"")
        self._final = len(block) < _BLOCK_BYTES
        self._gap += len(block)
        block, omitted = _shortened(block)
        if omitted:
            self._omitted.append((len(self._rest), omitted))
        self._rest += block

    def _consume(self, text: Array, stop: int) -> list[tuple[int, int]]:
        """Drop `_rest[:stop]`, and return the omitted lines within it. `text` is `_rest` folded."""
        passed = [(index, lines) for index, lines in self._omitted if index < stop]
        self._omitted = [(index - stop, lines) for index, lines in self._omitted if index >= stop]
        self._line += count_lines(text, 0, stop) + sum(lines for _, lines in passed)
        self._rest = self._rest[stop:]
        return passed

    def _skip_game(self) -> Rejection:
        """Reject the oversized game at the start of `_rest`, and read on to where the next game starts."""
        detail = f"the game's text is over {MAX_GAME_BYTES >> 20} MB; reading went on at the next game"
        rejection = Rejection(self._member.name, self._line, "too_large", detail)
        # `find_games` has ruled out the start of another game everywhere but in this last stretch.
        earliest = max(len(self._rest) - MAX_QUOTED_BYTES - _OVERLAP_BYTES, 0)
        context = b""  # the last words that were dropped, which may be the end of the game
        while True:
            # Half of a non-breaking space would be taken for a word, and hide the end of the game.
            text = folded(self._rest if self._final else self._rest[: _character_end(self._rest, len(self._rest))])
            searched = context + text.tobytes()
            ends = (match.end() - len(context) for match in _NEXT_GAME.finditer(searched))
            start = next((end for end in ends if end >= earliest), None)
            if start is not None or self._final:
                self._consume(text, len(text) if start is None else start)
                self._gap = 0
                return rejection
            passed = _character_end(self._rest, max(len(text) - _OVERLAP_BYTES, 0))
            dropped = searched[: len(context) + passed]
            words = dropped.rstrip(_BLANKS)
            context = dropped[max(len(words) - _OVERLAP_BYTES, 0) : len(words) + 1]
            self._consume(text, passed)
            self._read_block()
            earliest = 0

    def _next_chunk(self) -> Chunk:
        pieces: list[memoryview] = []
        bounds: list[Array] = []
        omitted: list[tuple[int, int]] = []
        rejected: list[Rejection] = []
        size = plies = games = 0
        first_line = self._line
        final = False
        while not (final or rejected or size >= _CHUNK_BYTES or plies >= _CHUNK_PLIES or games >= _CHUNK_GAMES):
            self._read_block()
            final = self._final
            text = folded(self._rest)
            starts = np.empty(len(text), np.int64)
            count, stop, more_plies = find_games(text, final, starts)
            pieces.append(memoryview(self._rest)[:stop])
            bounds.append(starts[:count] + size)
            omitted += [(size + index, lines) for index, lines in self._consume(text, stop)]
            size += stop
            plies += more_plies
            games += count
            if count:
                self._gap = 0
            if not final and len(self._rest) > MAX_GAME_BYTES:
                rejected.append(self._skip_game())
        cut = final and bool(self._member.cuts)
        data = b"".join(pieces)
        return Chunk(
            self._member.name, data, np.concatenate([*bounds, [size]]), first_line, rejected, final, cut, omitted
        )

    def __iter__(self) -> Iterator[Chunk]:
        while not (chunk := self._next_chunk()).final:
            yield chunk
        yield chunk


def chunks(member: Member, read_ahead: bool = False) -> Iterator[Chunk]:
    """Cut a member into chunks of whole games. Where the cuts fall depends only on its content.

    Args:
        member: The PGN to read.
        read_ahead: Whether to decompress the next block on a second thread.

    Raises:
        InputError: No game ends within `MAX_GAP_BYTES` of text, or the member is damaged.
    """
    with closing(_blocks(member, read_ahead)) as blocks:
        yield from _Splitter(member, blocks)
