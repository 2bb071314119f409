"""Listing what chessmill stores in a work folder and in DVC's cache, for `chessmill clean`.

Each stored file or folder gets a kind, which says what the user would lose if it were deleted. Only what is
recognised as chessmill's own is listed, because either place may hold the user's files too.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from chessmill.project.folder import STAGES, Project
from chessmill.project.publish import BORROWER, LENT, PUBLISHED, is_borrowed
from chessmill.storage.files import read_json
from chessmill.storage.manifest import MANIFEST
from chessmill.tracking.cache import Cache
from chessmill.tracking.usage import folders_in

# Each kind with its description, the most valuable first. A file that belongs to two kinds counts as the earlier one.
KINDS = {
    "in_use": "the outputs in data/, and those of branches, tags and other projects",
    "labels": "the label store: every position that an engine analysed",
    "models": "the models of experiments and of earlier runs",
    "downloads": "downloaded files, and the raw games of earlier runs",
    "sweeps": "the logs and code of ended sweeps, and the data that a retry would need",
    "unfinished": "the work of stopped stages, from which they would resume",
    "old_data": "earlier runs' games, datasets and tokens, which can be rebuilt",
    "finished": "the work of finished stages, and parsed copies of input files",
}
_KIND_OF_FOLDER = {"model": "models", "raw": "downloads"}  # by the kind in the folder's manifest
_KEY = re.compile(r"[0-9a-f]{24}")  # the name of a resumable work folder
_LABEL_FILE = re.compile(r"_store\.json|[0-9a-z][\w-]*-[0-9a-f]{32}\.(parquet|damaged)")


@dataclass(frozen=True)
class Holding:
    """A stored file or folder."""

    path: Path
    kind: str  # one of `KINDS`


def _keyed(parent: Path) -> list[Path]:
    """Return the folders that `storage.work.work_folder` made. Each is named by a hash and has a lock beside it."""
    folders = (lock.with_suffix("") for lock in sorted(parent.glob("*.lock")))
    return [path for path in folders if _KEY.fullmatch(path.name) and path.is_dir() and not path.is_symlink()]


def _field(path: Path, name: str) -> str | None:
    """Return one value from a JSON file, or None if the file is missing or is not what was expected."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(read_json(path)[name])
    return None


def _stage_work(work: Path) -> Iterator[Holding]:
    for stage in STAGES:
        for folder in _keyed(work / "stages" / stage):
            yield Holding(folder, "finished" if (folder / PUBLISHED).is_file() else "unfinished")
        # Outputs that a project on another disk reaches through temporary symbolic links, until DVC has cached them.
        for output in work.glob(f"{LENT}/*/{stage}"):
            if root := _field(output.parent / BORROWER, "project"):
                yield Holding(output, "in_use" if is_borrowed(output, Project(Path(root))) else "finished")


def work_holdings(work: Path) -> Iterator[Holding]:
    """List what chessmill has stored in a work folder, apart from sweeps."""
    stages = list(_stage_work(work))
    yield from stages
    # A stopped stage resumes from the input files that it has converted or parsed, so those are unfinished work too.
    stopped = {held.path.parent.name for held in stages if held.kind == "unfinished"}
    for name, stage in (("scid", "download"), ("ingested", "ingest")):
        yield from (Holding(folder, "unfinished" if stage in stopped else "finished") for folder in _keyed(work / name))
    for name, kind in (("counts", "finished"), ("downloads", "downloads"), ("models", "models")):
        yield from (Holding(folder, kind) for folder in _keyed(work / name))
    for description in work.glob("labels/*/_store.json"):
        if _field(description, "format_version"):
            # The description comes last, so that a half-deleted label store is still recognised.
            files = sorted(description.parent.iterdir(), key=lambda path: path == description)
            yield from (Holding(file, "labels") for file in files if _LABEL_FILE.fullmatch(file.name))


def cache_holdings(cache: Cache, in_use: set[str], old_data: str) -> list[Holding]:
    """List the cached files that belong to stages' output folders, in an order in which it is safe to delete them.

    A folder is recognised by its manifest and by DVC's list of its files. These come last, so that what an
    interrupted cleaning leaves is recognised again the next time.

    Args:
        cache: The DVC cache.
        in_use: The hashes of the outputs that must stay.
        old_data: The kind to give an output that is not in use, and is neither a model nor raw games.
    """
    ranks = list(KINDS)
    kinds: dict[str, str] = {}  # by the hash of a file or a folder
    spared = set(in_use)
    manifests = set()
    folders = set()
    for folder, files in folders_in(cache):
        manifest = cache.path(files[MANIFEST]) if MANIFEST in files else None
        # This is empty unless chessmill wrote the folder.
        stored_kind = manifest is not None and _field(manifest, "format_version") and _field(manifest, "kind")
        half_deleted = manifest is not None and not manifest.exists()
        if folder in in_use or not (stored_kind or half_deleted):
            spared |= {folder, *files.values()}
        if stored_kind:
            manifests.add(files[MANIFEST])
            folders.add(folder)
            kind = _KIND_OF_FOLDER.get(stored_kind, old_data)
            for digest in (folder, *files.values()):
                kinds[digest] = min(kind, kinds.get(digest, kind), key=ranks.index)
    ordered = sorted(kinds, key=lambda digest: (digest in folders, digest in manifests, digest))
    return [Holding(cache.path(digest), "in_use" if digest in spared else kinds[digest]) for digest in ordered]
