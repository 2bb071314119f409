import random

import pytest

from chessmill.games.decoding import decode_text
from tests.games.pgn.test_reader import only, read


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("Łukasz 李".encode(), "Łukasz 李"),
        ("Šoltés €".encode("cp1252"), "Šoltés €"),
        ("Jörg and ".encode() + "Müller".encode("cp1252"), "Jörg and Müller"),
        (b"cut \xe2\x82", "cut â‚"),
        (b"surrogate \xed\xa0\x80", "surrogate í\xa0€"),
        (b"undefined \x81\x9d", "undefined \x81\x9d"),
    ],
)
def test_tags_and_plain_text_are_decoded_alike(data, text):
    assert decode_text(data) == only(b'[White "%s"]\n1. e4 *' % data)["white"] == text


def test_the_compiled_decoder_agrees_on_random_bytes():
    generator = random.Random(0)
    names = [b"a%sz" % bytes(generator.choices(range(0x80, 0x100), k=6)) for _ in range(2000)]
    names = [name for name in names if len(decode_text(name).splitlines()) == 1]  # a tag cannot span lines
    games, _ = read(b"".join(b'[White "%s"]\n1. e4 *\n' % name for name in names))
    assert [game["white"] for game in games] == [decode_text(name) for name in names]


def test_a_message_quotes_mixed_text_correctly():
    _, (rejection,) = read(b'[Event "x"]\n[White J\xc3\xb6rg M\xfcller]\n1. e4 *')
    assert "Jörg Müller" in rejection.detail
