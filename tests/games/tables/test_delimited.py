import csv
import gzip
import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from chessmill.errors import ConfigError, InputError
from chessmill.games.streams import members
from chessmill.games.tables import text
from chessmill.games.tables.chunks import read_chunks
from chessmill.games.tables.layout import Layout

ALIASES = {"name": "playername name", "note": "note"}
PLAIN = 'player_name,age,note\nZoë,31,"a, ""b"""\nAl,7,\n'
ROWS = [("Zoë", 'a, "b"'), ("Al", "")]


def read(tmp_path, content, mapping=None, allow_truncated=False):
    """The rows, their lines, and what was set aside."""
    path = tmp_path / "table"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    rows, lines, rejected = [], [], []
    for member in members(path, "table", allow_truncated):
        for chunk in read_chunks(member, Layout(ALIASES, ("name",), mapping or {}), 2):
            rows += zip(chunk.column("name").to_pylist(), chunk.column("note").to_pylist(), strict=True)
            lines += chunk.lines.tolist()
            rejected += [(rejection.line, rejection.reason) for rejection in chunk.rejected]
    return rows, lines, rejected


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (PLAIN, [2, 3]),
        (PLAIN.rstrip("\n"), [2, 3]),
        (PLAIN.replace("\n", "\r\n"), [2, 3]),
        (PLAIN.replace("\n", "\r"), [2, 3]),
        (PLAIN.encode("utf-8-sig"), [2, 3]),
        (PLAIN.encode("cp1252"), [2, 3]),
        (PLAIN.encode("utf-16"), [2, 3]),
        ('PLAYER NAME ;Age; Note\nZoë;31;"a, ""b"""\nAl;7;\n', [2, 3]),
        ('note\tplayerName\n"a, ""b"""\tZoë\n\tAl\n', [2, 3]),
        ('name, age, note\nZoë, 31, "a, ""b"""\nAl, 7,\n', [2, 3]),
        (',name,note,\n0,Zoë,"a, ""b""",\n1,Al,,\n', [2, 3]),
        ("sep=,\nMy table, 2024\n\nName,,\n" + PLAIN, [6, 7]),
        (PLAIN.replace("\nAl", "\n\n,,\n  \nAl") + ",,\n\n", [2, 6]),
        (PLAIN.replace("\nAl", "\n\ufeffplayer_name,age,note\nAl"), [2, 4]),
        ('[\n{"name": "Zoë", "note": "a, \\"b\\""},\n{"note": "", "name": "Al"}\n]', [2, 3]),
        ('[{"name": "Zoë", "note": "a, \\"b\\""}, {"note": "", "name": "Al"}]', [1, 2]),
        (f"```csv\n{PLAIN}```\n", [3, 4]),
        ('{"name": "Zoë", "note": "a, \\"b\\""}\n\n{"note": "", "name": "Al"}', [1, 3]),
    ],
)
def test_spellings_give_the_same_rows_and_true_lines(tmp_path, content, lines):
    assert read(tmp_path, content) == (ROWS, lines, [])


@pytest.mark.parametrize("bad", ["Bo,1", "Bo,1,x,y", 'Bo,1,"never closed', '"Bo,1,x'])
@pytest.mark.parametrize("block_bytes", [21, 1 << 20])
def test_a_malformed_row_costs_only_itself(tmp_path, monkeypatch, bad, block_bytes):
    monkeypatch.setattr(text, "_BLOCK_BYTES", block_bytes)
    content = PLAIN.replace("note\n", f"note\n{bad}\n") + bad
    assert read(tmp_path, content) == (ROWS, [3, 4], [(2, "malformed_row"), (5, "malformed_row")])


@pytest.mark.parametrize("seed", range(40))
def test_any_written_table_reads_back_across_blocks(tmp_path, monkeypatch, seed):
    generator = random.Random(seed)
    monkeypatch.setattr(text, "_BLOCK_BYTES", generator.randint(16, 200))
    letters = generator.choice(["abc", 'ab,;"\t|é', 'a",\n'])
    rows = [tuple("x" + "".join(generator.choices(letters, k=5)) for _ in "ab") for _ in range(30)]
    written, lines = io.StringIO(), []
    writer = csv.writer(
        written,
        delimiter=generator.choice(",;\t|"),
        quoting=generator.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
        lineterminator=generator.choice(["\n", "\r\n"]),
    )
    for row in [("name", "note"), *rows]:
        lines.append(written.getvalue().count("\n") + 1)
        writer.writerow(row)
    assert read(tmp_path, written.getvalue()) == (rows, lines[1:], [])


def test_each_byte_that_is_not_utf8_is_read_as_windows_1252(tmp_path):
    assert read(tmp_path, b"name,note\nJ\xc3\xb6rg,M\xfcller\x81\n")[0] == [("Jörg", "Müller\x81")]


def test_a_json_key_may_first_appear_in_a_later_block(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 16)
    content = '{"name": "Al"}\n[1]\n{"name": "Bo", "note": ["x", 2]}\n{"name": \n'
    rejected = [(2, "malformed_row"), (4, "malformed_row")]
    assert read(tmp_path, content) == ([("Al", None), ("Bo", "x 2")], [1, 3], rejected)


def test_the_half_row_of_a_truncated_archive_is_set_aside(tmp_path):
    content = gzip.compress(b"name,note\nAl,123\nBo,456\n", compresslevel=0)[:-11]
    assert read(tmp_path, content, allow_truncated=True) == ([("Al", "123")], [2], [(3, "truncated")])


def test_parquet_plain_compressed_and_damaged(tmp_path):
    table = pa.table({"Name": pa.array(["a", "b", "c"]).dictionary_encode(), "note": [b"x", None, b"z"]})
    pq.write_table(table, tmp_path / "source")
    content = (tmp_path / "source").read_bytes()
    expected = ([("a", "x"), ("b", None), ("c", "z")], [1, 2, 3], [])
    assert read(tmp_path, content) == read(tmp_path, gzip.compress(content)) == expected
    with pytest.raises(InputError, match="truncated or damaged Parquet"):
        read(tmp_path, content[:-20])


def test_a_mapping_beats_the_usual_names(tmp_path):
    assert read(tmp_path, "name,Who\nx,Al\n", {"name": "who", "note": "name"})[0] == [("Al", "x")]
    assert read(tmp_path, "name,note\nAl,x\n", {"note": ""})[0] == [("Al", None)]
    assert read(tmp_path, "name,Name\nx,Al\n", {"name": "Name"})[0] == [("Al", None)]


@pytest.mark.parametrize(
    ("content", "mapping", "error", "message"),
    [
        (
            "who;age\nAl;3\n",
            {},
            InputError,
            "no name column; its columns are 'who, age'.*ingest.columns.name",
        ),
        (PLAIN, {"note": "remark"}, ConfigError, "ingest.columns.note is 'remark', which table lacks"),
        (PLAIN, {"colour": "age"}, ConfigError, "'colour'; choose from name, note"),
        ('[{"name": "Al"},]', {}, InputError, "is not valid JSON"),
        ("name,Name\nAl,Bo\n", {}, InputError, "2 columns named 'name'"),
    ],
)
def test_a_header_that_does_not_fit_names_the_fix(tmp_path, content, mapping, error, message):
    with pytest.raises(error, match=message):
        read(tmp_path, content, mapping)
