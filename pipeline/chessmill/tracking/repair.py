"""Discarding damaged outputs, so that DVC builds them again.

A file in `data/` is a link into DVC's cache, so damaging it damages the cached copy too. DVC trusts read-only cached
files without checking them, so it would link the damaged file again, even after `dvc repro --force`.
"""

from pathlib import Path

from chessmill.project.folder import Project
from chessmill.runtime.console import progress
from chessmill.tracking.cache import Cache, cached_folders, md5


def _discard_if_damaged(file: Path, cached: Path, digest: str) -> bool:
    """Delete whichever of an output file and its cached copy does not match `digest`, and return whether any did."""
    bad = [cached] if cached.is_file() and md5(cached) != digest else []
    if file.is_file():
        linked = cached.is_file() and file.samefile(cached)
        is_damaged = bool(bad) if linked else md5(file) != digest
        if is_damaged:
            bad.insert(0, file)
    for path in bad:
        path.unlink(missing_ok=True)
    return bool(bad)


def discard_damaged(project: Project, *, thorough: bool) -> list[Path]:
    """Delete each output file that no longer has the hash in `dvc.lock`, also from the cache, and list them.

    Without `thorough`, only the cached files that are newer than their folder's listing are read, which is quick.
    """
    cache, suspects, damaged = Cache.of(project), {}, []
    for folder, folder_digest in cached_folders(project).items():
        listing = cache.path(folder_digest)
        if not listing.is_file():
            continue
        if _discard_if_damaged(listing, listing, folder_digest.removesuffix(".dir")):
            damaged.append(folder)
        for file, digest in cache.files(folder, folder_digest).items():
            if thorough or cache.written_later(digest, folder_digest):
                suspects[file] = digest
    if not suspects:
        return damaged
    with progress("Checking files", len(suspects)) as advance:
        for file, digest in suspects.items():
            if _discard_if_damaged(file, cache.path(digest), digest):
                damaged.append(file)
            advance(1)
    return damaged
