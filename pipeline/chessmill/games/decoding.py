"""Turn the bytes of a user's PGN file, table or Scid base into text.

Older chess software writes Windows-1252, and merged files mix that with UTF-8, even within one line. Every
reader of those formats follows the one rule here. New formats should be read as plain UTF-8.
"""

import codecs

# The character for each byte. The five bytes that Windows-1252 leaves undefined become the control characters with
# the same numbers, as in web browsers, so that names which differ in them stay different.
WINDOWS_1252 = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "".join(WINDOWS_1252[byte] for byte in error.object[error.start : error.end]), error.end


codecs.register_error("chessmill.cp1252", _as_windows_1252)


def decode_text(data: bytes) -> str:
    r"""Decode UTF-8, and read each byte that is not valid UTF-8 as Windows-1252. This never fails.

    >>> decode_text(b"J\xc3\xb6rg and M\xfcller")
    'Jörg and Müller'
    """
    return data.decode("utf-8", "chessmill.cp1252")
