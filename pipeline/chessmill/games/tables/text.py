"""Reading a text file as blocks of whole UTF-8 lines, whatever its encoding and line ends, within stated limits."""

from collections.abc import Iterator

from chessmill.errors import InputError
from chessmill.games.batch import Rejection
from chessmill.games.decoding import decode_text
from chessmill.games.streams import Member

_BLOCK_BYTES = 1 << 22
_MAX_LINE_BYTES = 1 << 25
# How many more empty rows than others a file may have. A spreadsheet can save up to 1,048,576 empty rows.
_MAX_EMPTY_ROWS = 2_000_000
_FILLER = b' \t\v\f,;|"'  # all that an empty row has


def tidy(lines: bytes) -> bytes:
    """Convert text to UTF-8 with line feeds, and remove byte order marks and NULs."""
    if b"\r" in lines:
        lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = lines.replace(b"\0", b"")
    return lines if lines.isascii() else decode_text(lines).replace("\ufeff", "").encode()


class TextBlocks:
    """Iterates once over a file, a few MB at a time. Each block is `tidy` and ends with a line feed.

    Attributes:
        line: The number of the current block's first line.
        cut: After the last block, the unfinished line of a truncated archive, which is not yielded.
    """

    def __init__(self, member: Member) -> None:
        self._member = member
        self._filled_lines = 0
        self.line = 1
        self.cut: list[Rejection] = []

    def __iter__(self) -> Iterator[bytes]:
        name = self._member.name
        rest = b""
        while data := self._member.stream.read(_BLOCK_BYTES):
            text = rest + data
            # A carriage return at the very end may be the first half of a Windows line end.
            end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
            rest = text[end:]
            if len(rest) > _MAX_LINE_BYTES:
                raise InputError(f"{name} has a line of over {_MAX_LINE_BYTES >> 20} MB; save it with one row per line")
            if block := tidy(text[:end]):
                next_line = self.line + block.count(b"\n")
                self._limit_empty_rows(block, next_line - 1)
                yield block
                self.line = next_line
        if rest and self._member.cuts:
            self.cut.append(Rejection(name, self.line, "truncated", "the archive ends within this line"))
        elif rest:
            yield tidy(rest.removesuffix(b"\r")) + b"\n"

    def _limit_empty_rows(self, block: bytes, lines: int) -> None:
        """Refuse a file that is nearly all empty rows, as a tiny archive can be. `lines` counts this block's too."""
        self._filled_lines += len(block.translate(None, _FILLER).split())
        if lines - 2 * self._filled_lines > _MAX_EMPTY_ROWS:
            raise InputError(f"{self._member.name} has over {_MAX_EMPTY_ROWS:,} empty rows; remove them")


def excerpt(text: object, limit: int = 100) -> str:
    """Quote a user's value, and shorten it to fit in a one-line message."""
    shown = str(text)
    return repr(shown if len(shown) <= limit else shown[: limit - 3] + "...")
