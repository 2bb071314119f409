"""What chessmill keeps in a work folder and in DVC's cache, sorted by what deleting it would cost.

Only what is recognised as chessmill's own is listed, since either folder may hold a user's files too.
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
from chessmill.tracking.commands import git

# Costliest first. A file that belongs to two kinds counts as the first.
KINDS = {
    "in_use": "the outputs in data/, and those of branches, tags and other projects",
    "labels": "the label store: every position that an engine analysed",
    "models": "the models of experiments and of earlier runs",
    "downloads": "downloaded files, and the raw games of earlier runs",
    "sweeps": "ended sweeps' logs and code, and the data that a retry would need",
    "unfinished": "stopped stages, which would resume from it",
    "old_data": "earlier runs' games, datasets and tokens, which can be rebuilt",
    "finished": "the work of finished stages, and parsed copies of input files",
}
_KIND_OF_FOLDER = {"model": "models", "raw": "downloads"}
_KEY = re.compile(r"[0-9a-f]{24}")
_LABEL_FILE = re.compile(r"_store\.json|[0-9a-z][\w-]*-[0-9a-f]{32}\.(parquet|damaged)")
_DIGEST = re.compile(r"\bmd5: ['\"]?([0-9a-f]{32}(?:\.dir)?)")
_RECORDS = ("*dvc.lock", "*.dvc")


@dataclass(frozen=True)
class Holding:
    path: Path  # a file or a folder
    kind: str


def _keyed(parent: Path) -> list[Path]:
    """The folders that `runtime.work.work_folder` made: each is named by a hash, and has a lock beside it."""
    folders = (lock.with_suffix("") for lock in sorted(parent.glob("*.lock")))
    return [path for path in folders if _KEY.fullmatch(path.name) and path.is_dir() and not path.is_symlink()]


def _field(path: Path, name: str) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(read_json(path)[name])
    return None


def _stage_work(work: Path) -> Iterator[Holding]:
    for stage in STAGES:
        for folder in _keyed(work / "stages" / stage):
            yield Holding(folder, "finished" if (folder / PUBLISHED).is_file() else "unfinished")
        for loan in work.glob(f"{LENT}/*/{stage}"):
            if borrower := _field(loan.parent / BORROWER, "project"):
                yield Holding(loan, "in_use" if is_borrowed(loan, Project(Path(borrower))) else "finished")


def work_holdings(work: Path) -> Iterator[Holding]:
    yield from (stages := list(_stage_work(work)))
    stopped = {held.path.parent.name for held in stages if held.kind == "unfinished"}
    for name, stage in (("scid", "download"), ("ingested", "ingest")):
        yield from (Holding(folder, "unfinished" if stage in stopped else "finished") for folder in _keyed(work / name))
    for name, kind in (("counts", "finished"), ("downloads", "downloads"), ("models", "models")):
        yield from (Holding(folder, kind) for folder in _keyed(work / name))
    for description in work.glob("labels/*/_store.json"):
        if _field(description, "format_version"):
            files = sorted(description.parent.iterdir(), key=lambda path: path == description)
            yield from (Holding(file, "labels") for file in files if _LABEL_FILE.fullmatch(file.name))


def digests_in_use(project: Project, refs: tuple[str, ...]) -> set[str]:
    """Every hash in the lock and `.dvc` files of a workspace, and of the commits that `refs` point to."""
    names = git(project.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", *_RECORDS).stdout
    files = {project.root / name for name in (*names.split("\0"), "dvc.lock")}
    texts = [file.read_text("utf-8", "replace") for file in files if file.is_file()]
    commits = git(project.root, "for-each-ref", "--format=%(objectname)", *refs).stdout.split()
    for commit in {"HEAD", *commits}:
        texts.append(git(project.root, "grep", "-h", "--no-color", "md5:", commit, "--", *_RECORDS).stdout)
    return {digest for text in texts for digest in _DIGEST.findall(text)}


def cache_holdings(cache: Cache, in_use: set[str], old_data: str) -> list[Holding]:
    """The cached files of stages' output folders, each before the manifest and the list that identify it.

    `old_data` is the kind for outputs that are not in use and that are neither models nor raw games.
    """
    ranks, kinds, spared, last = list(KINDS), dict[str, str](), set(in_use), set()
    for folder in (digest for digest in cache.digests() if digest.endswith(".dir")):
        files = cache.listing(folder)
        manifest = cache.path(files[MANIFEST]) if MANIFEST in files else None
        ours = manifest is not None and _field(manifest, "format_version") and _field(manifest, "kind")
        if folder in in_use or not (ours or (manifest and not manifest.exists())):
            spared |= {folder, *files.values()}
        if ours:
            last.add(files[MANIFEST])
            for digest in (folder, *files.values()):
                kind = _KIND_OF_FOLDER.get(ours, old_data)
                kinds[digest] = min(kind, kinds.get(digest, kind), key=ranks.index)
    ordered = sorted(kinds, key=lambda digest: (digest.endswith(".dir"), digest in last, digest))
    return [Holding(cache.path(digest), "in_use" if digest in spared else kinds[digest]) for digest in ordered]
