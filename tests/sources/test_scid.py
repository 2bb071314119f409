import io
import os
import shutil
import subprocess
import sys
import zipfile

import chess.pgn
import pytest

from chessmill.errors import InputError
from chessmill.games.streams import members
from chessmill.sources import tkscid
from chessmill.sources.files import FilesSource
from chessmill.sources.scid import with_siblings
from chessmill.sources.urls import UrlSource
from chessmill.storage.inputs import input_files
from tests.sources.fetching import fetch
from tests.sources.servers import pgn
from tests.support import shared

pytestmark = pytest.mark.skipif(
    not shutil.which("tkscid", path=f"{os.environ['PATH']}:/usr/games"), reason="needs Scid"
)
KINDS = ("si4", "sg4", "sn4")
GAMES = "".join(pgn(f"game{number}", plies=80) for number in range(20))


def make_base(folder, text, stem="club"):
    """Import PGN with the real Scid."""
    (folder / "in.pgn").write_bytes(text)
    script = "set base [sc_base create SCID4 made]\nsc_base import $base in.pgn\nsc_base close $base\n"
    (folder / "make.tcl").write_text(script)
    subprocess.run([tkscid.find_scid(), "make.tcl"], cwd=folder, stdin=subprocess.DEVNULL, check=True)
    for name in ("in.pgn", "make.tcl"):
        (folder / name).unlink()
    for kind in KINDS:
        (folder / f"made.{kind}").rename(folder / f"{stem}.{kind}")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "own").mkdir()
    make_base(tmp_path / "own", GAMES.encode())
    return tmp_path / "own"


def get(folder, *paths):
    return fetch(FilesSource(paths=list(paths)), folder.parent / "work", folder).files


def games_in(text):
    stream = io.StringIO(text)
    return list(iter(lambda: chess.pgn.read_game(stream), None))


def summary(text):
    return [(game.headers["Site"], game.headers["Result"], list(game.mainline_moves())) for game in games_in(text)]


def pack(folder, names, extra=()):
    with zipfile.ZipFile(folder / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.write(folder / name, f"../bases/{name}")
        for name, text in extra:
            archive.writestr(name, text)


@pytest.mark.parametrize("paths", [["club.si4"], ["club.sg4"], ["club.sn4"], ["club.*"], ["."]])
def test_any_of_the_files_names_the_base_once_and_none_is_touched(folder, paths):
    (folder / "club.stc").write_bytes(b"\0tree cache")
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}
    [file] = get(folder, *paths)
    assert file.name == "scid/club.pgn"
    assert summary(file.path.read_text()) == summary(GAMES)
    assert {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()} == before


def test_siblings_are_added_once(folder, tmp_path):
    named = input_files(["club.sn4", "club.sg4"], folder, tmp_path)
    assert set(with_siblings(named, tmp_path)) == set(input_files(["."], folder, tmp_path))
    assert len(with_siblings(named, tmp_path)) == 3


def test_finding_siblings_loads_nothing_heavy():
    code = "import sys, chessmill.sources.scid; print(*{'httpx', 'numba', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


def test_files_are_told_by_content_and_keep_their_order(folder):
    (folder / "text.si4").write_text(GAMES)
    (folder / "club.si4").rename(folder / "club.index")
    (folder / "club.sg4").rename(folder / "club.SG4")
    (folder / "b").mkdir()
    make_base(folder / "b", pgn("second").encode())
    files = get(folder, "club.index", "text.si4", "b")
    assert [file.name for file in files] == ["scid/club.pgn", "text.si4", "scid-2/club.pgn"]
    assert [len(games_in(file.path.read_text())) for file in files] == [20, 20, 1]


def test_an_export_is_reused_until_any_file_changes(folder, monkeypatch):
    first = get(folder, "club.si4")
    monkeypatch.setenv("CHESSMILL_SCID", str(folder / "absent"))
    assert get(shutil.copytree(folder, folder.with_name("moved")), "club.si4") == first
    with (folder / "club.sg4").open("ab") as file:
        file.write(b"\0")
    with pytest.raises(InputError, match="CHESSMILL_SCID"):
        get(folder, "club.si4")


def test_a_path_is_never_tcl(folder):
    stem = '-[exit 1] $x {"; ü'
    make_base(folder, pgn("odd").encode(), stem)
    [file] = get(folder, f"{stem}.si4")
    assert (file.name, summary(file.path.read_text())) == ("scid/_exit_1_x_ü.pgn", summary(pgn("odd")))


def test_text_comes_out_as_strict_utf8_pgn(folder):
    modern = '[White "Łukasz 李"]\n[Black "Jörg"]\n[Result "1-0"]\n\n1. e4 {[%clk 0:01:00] très} 1-0\n\n'
    legacy = '[Event "The \\"Šach\\" cup"]\n[White "Müller"]\n[Result "0-1"]\n\n1. d4 0-1\n\n'
    mixed = b'[White "\x8aimon"]\n[Black "J\xc3\xb6rg"]\n[Result "0-1"]\n\n1. c4 0-1\n\n'
    make_base(folder, modern.encode() + legacy.encode("cp1252") + mixed)
    text = get(folder, "club.si4")[0].path.read_text(encoding="utf-8")
    first, second, third = games_in(text)
    assert (first.headers["White"], first.next().clock()) == ("Łukasz 李", 60)
    assert "très" in text
    assert '[Event "The \\"Šach\\" cup"]' in text
    assert second.headers["White"] == "Müller"
    assert (third.headers["White"], third.headers["Black"]) == ("Šimon", "Jörg")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("keep", [0, 0.6])
def test_a_truncated_file_is_refused(folder, kind, keep):
    path = folder / f"club.{kind}"
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * keep)])
    with pytest.raises(InputError, match=r"club.si4.* damaged"):
        get(folder, "club.si4")
    assert not [path for path in (folder.parent / "work/scid").rglob("*") if path.stem in ("games", "base")]


def test_a_missing_file_is_named(folder):
    pack(folder, ["club.si4"])
    with pytest.raises(InputError, match=r"in all.zip, .*club.sg4 and .*club.sn4 are missing"):
        get(folder, "all.zip")
    (folder / "club.si4").unlink()
    with pytest.raises(InputError, match=r"club.si4 is missing"):
        get(folder, "club.sg4")


def test_an_empty_base_is_refused(folder):
    make_base(folder, b"")
    with pytest.raises(InputError, match="holds no games"):
        get(folder, "club.si4")


def test_a_version_5_base_that_scid_cannot_open_says_what_to_do(folder):
    for kind in ("si5", "sg5", "sn5"):
        (folder / f"new.{kind}").write_bytes(b"\xff" * 57)
    with pytest.raises(InputError, match=r"needs Scid 5.*export the base as PGN"):
        get(folder, "new.sg5")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo no display >&2; exit 1", "no display"),
        (r"printf '2\0[Event]\0'", "game 2 of 2"),
        ("exec sleep 60", "stopped answering"),
    ],
)
def test_a_scid_that_fails_stops_early_or_hangs(folder, monkeypatch, script, message):
    program = folder.with_name("scid")
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("CHESSMILL_SCID", str(program))
    if "sleep" in script:
        monkeypatch.setattr(tkscid, "_SILENCE_SECONDS", 0.1)
    with pytest.raises(InputError, match=message):
        get(folder, "club.si4")


def test_a_zip_gives_its_bases_and_its_other_games(folder):
    base = [f"club.{kind}" for kind in KINDS]
    extra = [("README", "Our club's games."), ("__MACOSX/._club.si4", "\0"), ("more.txt", pgn("more"))]
    pack(folder, base, extra[:2])
    assert [file.name for file in get(folder, "all.zip")] == ["scid/all/club.pgn"]
    pack(folder, base, extra)
    export, rest = get(folder, "all.zip")
    assert summary(export.path.read_text()) == summary(GAMES)
    assert [member.stream.read().decode() for member in members(rest.path, rest.name)] == [pgn("more")]
    pack(folder, [], extra)
    assert [file.name for file in get(folder, "all.zip")] == ["all.zip"]


def test_a_base_is_downloaded_as_a_zip_or_as_three_urls(folder, server, tmp_path):
    base = [f"club.{kind}" for kind in KINDS]
    pack(folder, base)
    for names in (["all.zip"], base):
        urls = [server.put(f"/{name}", (folder / name).read_bytes()) for name in names]
        [file] = fetch(UrlSource(urls=urls), tmp_path / "work", tmp_path).files
        assert summary(file.path.read_text()) == summary(GAMES)


def test_real_bases(tmp_path):
    paths = [str(shared(f"scid/{name}")) for name in ("five.si4", "res_database.sg4")]
    five, large = fetch(FilesSource(paths=paths), tmp_path, tmp_path).files
    assert summary(five.path.read_text()) == summary(shared("scid/five.pgn").read_text())
    assert large.path.read_text().count("[Event ") == 1339
