"""Copying files through Ray's object store, and pointing pickled paths to the copies.

Each node mirrors the project's absolute paths below one temporary folder, so files keep their relative places.
"""

import io
import pickle
import tempfile
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import ray
from filelock import FileLock

from chessmill.storage.files import files_under, remove

_CHUNK_BYTES = 32 << 20


def _node_folder() -> Path:
    context = ray.get_runtime_context()
    return Path(tempfile.gettempdir(), f"chessmill-ray-{context.get_node_id()[:16]}-{context.get_job_id()}")


def node_path(path: Path) -> Path:
    """Return where this node keeps its copy of a path on the project's machine."""
    return _node_folder() / "mirror" / path.relative_to(path.anchor)


def project_path(copy: Path) -> Path:
    """Invert `node_path`."""
    return Path(copy.anchor) / copy.relative_to(node_path(Path(copy.anchor)))


def remove_copies() -> None:
    """Delete all that this job has copied to this node."""
    remove(_node_folder())


@dataclass(frozen=True)
class PackedFile:
    path: Path  # on the project's machine
    mode: int
    chunks: list[Any]  # references into the object store


@dataclass(frozen=True)
class Parcel:
    """Files in the object store. Ray moves their content only to the nodes that unpack them."""

    files: list[PackedFile]
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of(cls, paths: Iterable[Path], in_project: Callable[[Path], Path] = Path.absolute) -> "Parcel":
        """Pack files and folders. `in_project` gives the path on the project's machine for each file."""
        packed = []
        for path in (file for one in paths for file in ([one] if one.is_file() else files_under(one))):
            with path.open("rb") as file:
                chunks = [ray.put(chunk) for chunk in iter(partial(file.read, _CHUNK_BYTES), b"")]
            packed.append(PackedFile(in_project(path), path.stat().st_mode, chunks))
        return cls(packed)

    def adopted(self) -> "Parcel":
        """Return a copy that belongs to this process. Ray drops an object when the process that made it dies."""
        return Parcel([PackedFile(one.path, one.mode, [ray.put(ray.get(c)) for c in one.chunks]) for one in self.files])

    def unpack(self, place: Callable[[Path], Path]) -> None:
        """Write each file to `place(path)`."""
        for packed in self.files:
            target = place(packed.path)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            with target.open("wb") as file:
                for chunk in packed.chunks:
                    file.write(ray.get(chunk))
            target.chmod(packed.mode)

    def unpack_on_node(self) -> None:
        """Make this node's copies, unless another of its processes has done so."""
        folder = _node_folder()
        folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(folder / "lock"):
            if not (folder / self.name).exists():
                self.unpack(node_path)
                (folder / self.name).touch()


def _relocated(path: str, is_folder: bool) -> Path:
    copy = node_path(Path(path))
    if is_folder:
        copy.mkdir(parents=True, exist_ok=True)
    return copy


class _RelocatingPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path) and value.is_absolute():
            return _relocated, (str(value), value.is_dir())
        return NotImplemented


def pickled_for_nodes(value: object) -> bytes:
    """Pickle a value so that its absolute paths point to the copies of whichever node loads it."""
    buffer = io.BytesIO()
    _RelocatingPickler(buffer).dump(value)
    return buffer.getvalue()
