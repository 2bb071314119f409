"""Running Scid's own interpreter to export a base."""

import os
import re
import select
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from chessmill.errors import InputError
from chessmill.games.decoding import decode_text
from chessmill.hints import SCID
from chessmill.runtime.console import progress

STEM = "base"  # the base is copied to this fixed name, so that no user's path is ever read as Tcl code

_PROGRAM = "CHESSMILL_SCID"
_SILENCE_SECONDS = 600
_CANNOT_OPEN, _CANNOT_LOAD = 3, 4

# The script prints the number of games and then each game, all separated by zero bytes, which Tcl strings never hold.
# It exports game by game, because `sc_filter export` reports success even on a truncated base. The `identity`
# encoding, which Tcl 9 lacks, passes the stored bytes through; otherwise Tcl would read Windows-1252 as Latin-1.
SCRIPT = f"""
fconfigure stdout -buffering full -translation lf
proc emit {{text}} {{
    if {{[catch {{fconfigure stdout -encoding identity}}]}} {{fconfigure stdout -encoding utf-8}}
    puts -nonewline $text
    fconfigure stdout -encoding utf-8
    puts -nonewline [binary format x]
}}
set codec [expr {{[file exists {STEM}.si5] ? "SCID5" : "SCID4"}}]
if {{[catch {{sc_base open $codec {STEM}}} base]}} {{
    if {{$codec ne "SCID4" || [catch {{sc_base open {STEM}}} base]}} {{exit {_CANNOT_OPEN}}}
}}
set games [sc_base numGames $base]
emit $games
for {{set number 1}} {{$number <= $games}} {{incr number}} {{
    if {{[catch {{
        sc_game load $number
        emit [sc_game pgn -tags 1 -comments 1 -variations 1 -width 1000000]
    }}]}} {{exit {_CANNOT_LOAD}}}
}}
exit 0
"""

_TAG = re.compile(r'^(\[\S+ ")(.*)("\])$', re.M)


def _clean(game: bytes) -> bytes:
    """Turn an exported game into strict PGN in UTF-8. A base stores names as imported, so a game may mix encodings."""
    tags, gap, moves = decode_text(game).partition("\n\n")
    tags = _TAG.sub(lambda tag: tag[1] + tag[2].replace("\\", "\\\\").replace('"', '\\"') + tag[3], tags)
    return f"{tags}{gap}{moves.rstrip()}\n\n".encode()


def find_scid() -> str:
    """`CHESSMILL_SCID`, or Scid's interpreter on the PATH or where Debian puts it."""
    if named := os.environ.get(_PROGRAM):
        if program := shutil.which(named):
            return str(Path(program).absolute())
        raise InputError(f"{_PROGRAM} is {named!r}, which is no program; set it to the path of tkscid")
    folders = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/games", "/usr/local/games"])
    for name in ("tkscid", "tcscid"):
        if program := shutil.which(name, path=folders):
            return str(Path(program).absolute())
    raise InputError(f"reading a SCID base needs Scid's tkscid; {SCID.hint}")


def _records(output: IO[bytes], name: str) -> Iterator[bytes]:
    rest = b""
    while select.select([output], [], [], _SILENCE_SECONDS)[0]:
        if not (block := os.read(output.fileno(), 1 << 16)):
            return
        *records, rest = (rest + block).split(b"\0")
        yield from records
    raise InputError(f"Scid stopped answering while it read {name}; check the base in Scid")


def export(program: str, folder: Path, name: str, target: Path) -> None:
    """Write every game of the base in `folder` as PGN. Scid may change that folder."""
    (folder / "export.tcl").write_text(SCRIPT)
    environment = {key: value for key, value in os.environ.items() if key != "DISPLAY"}  # so, no window
    with (
        tempfile.TemporaryFile(dir=folder) as complaints,
        target.open("wb") as file,
        subprocess.Popen(
            [program, "export.tcl"],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=complaints,
        ) as process,
    ):
        assert process.stdout is not None
        try:
            records = _records(process.stdout, name)
            first = next(records, b"")
            total, done = int(first) if first.isdigit() else None, 0
            with progress(f"Exporting {name}", total) as advance:
                for game in records:
                    file.write(_clean(game))
                    done += 1
                    advance(1)
            status = process.wait()
        finally:
            process.kill()
        complaints.seek(0)
        complaint = complaints.readline(200).decode(errors="replace").strip()
    if status == 0 and total and done == total:
        return
    if total == 0:
        raise InputError(f"the SCID base {name} holds no games")
    if total is not None:
        raise InputError(
            f"the SCID base {name} is damaged: Scid cannot read game {done + 1:,} of {total:,}; copy all"
            " three of its files again"
        )
    if status == _CANNOT_OPEN and (folder / f"{STEM}.si5").exists():
        raise InputError(
            f"{program} cannot open {name}: a .si5 base needs Scid 5; set {_PROGRAM} to Scid 5's interpreter,"
            " or export the base as PGN from Scid 5"
        )
    if status == _CANNOT_OPEN:
        raise InputError(
            f"Scid cannot open {name}: it is damaged, too old, or its files belong to different bases; copy"
            " all three again"
        )
    raise InputError(
        f"{program} failed on {name} ({complaint or f'exit status {status}'}); check the base in Scid, and"
        f" that {_PROGRAM}, if set, names tkscid"
    )
