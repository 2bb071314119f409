"""The checks that `chessmill doctor` runs.

Each check imports what it needs itself, so that one broken package does not hide the other problems.
"""

import importlib.metadata
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias, cast

from chessmill import hints
from chessmill.cli.disk import size_text
from chessmill.cli.project import require_work
from chessmill.errors import ChessmillError, ConfigError, require, require_extra, require_package
from chessmill.runtime.resources import CLUSTER_VARIABLE, chosen_device, usable_cores, worker_count

_OLDEST_GIT = (2, 29)  # sweeps use `git fetch --no-write-fetch-head`
_LOW_SPACE = 2e9  # bytes; about what the cpu_hour experiment needs

# A check's name, whether a run requires it to pass, and a function that describes what it found or raises.
_Check: TypeAlias = tuple[str, bool, Callable[[], str]]


@dataclass(frozen=True)
class Finding:
    """The result of one check."""

    name: str
    status: Literal["ok", "note", "failed"]  # a note is about something that only some uses need
    detail: str


class _Note(ChessmillError):
    """Raised by a check of something that works, but less well than it could."""


def _output(*command: str) -> str | None:
    """Return what a command prints, or None if it is missing or fails."""
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout.strip()
    return None


def _platform() -> str:
    require(os.name == "posix", "Windows itself is not supported; run chessmill in WSL (`wsl --install`)")
    return f"{platform.system()} {platform.machine()}, {usable_cores()} core(s), {worker_count()} data worker(s)"


def _packages() -> str:
    if lacking := hints.unmet(hints.requirements()):
        raise ConfigError(f"some are missing or of another version; {hints.pip_hint(*lacking)}")
    return f"chessmill {importlib.metadata.version('chessmill')}, with all that it requires"


def _activation() -> str:
    """`dvc.yaml` calls `python`, and `dvc exp run` imports chessmill, so both must be this environment's."""
    if shutil.which("dvc") and _output("python", "-c", "import sys; print(sys.prefix)") == sys.prefix:
        return "`python` and `dvc` are on the PATH"
    script = Path(sys.prefix, "bin", "activate")
    fix = f"run `. {shlex.quote(str(script))}`" if script.is_file() else "put them there"
    raise ConfigError(f"`dvc repro` needs this `python` and its `dvc` on the PATH; {fix}, or use `chessmill run`")


def _git() -> str:
    # On a new Mac, `git` is a stub that fails.
    version = re.search(r"(\d+)\.(\d+)\S*", _output("git", "--version") or "")
    if version is None:
        raise ConfigError(hints.GIT.missing)
    if (int(version[1]), int(version[2])) < _OLDEST_GIT:
        raise _Note(f"{version[0]} is too old for sweeps, which need {'.'.join(map(str, _OLDEST_GIT))}")
    return version[0]


def _identity() -> str:
    name, address = (_output("git", "config", f"user.{key}") for key in ("name", "email"))
    require(
        name and address,
        "none is set, so `dvc exp run` fails, and `chessmill run` records as chessmill; run"
        " `git config --global user.name NAME && git config --global user.email ADDRESS`",
    )
    return f"{name} <{address}>"


def _dvc() -> str:
    importlib.import_module("dvc.repo.experiments")  # with the Git libraries that it depends on
    return _versions("dvc")


def _torch() -> str:
    import torch

    from chessmill.runtime.device import best_device
    from chessmill.training.devices import choose_precision, device_name

    device = best_device()
    torch.ones(2, device=device).sum().item()  # a build that lacks this GPU's architecture fails only here
    found = f"{torch.__version__} on {device_name(torch.device(device))}, in {choose_precision('auto', device)}"
    # Schedulers set CUDA_VISIBLE_DEVICES in GPU jobs too, so only a value that hides every GPU asks for the CPU.
    gpus_hidden = os.environ.get("CUDA_VISIBLE_DEVICES", "all").strip() in ("", "-1")
    if device == "cpu" and not (chosen_device() or gpus_hidden) and _output("nvidia-smi", "--list-gpus"):
        raise _Note(f"{found}, though there is a GPU; get a build for it from https://pytorch.org/get-started/locally/")
    return found


def _stockfish() -> str:
    from chessmill.engine.find import find_stockfish
    from chessmill.engine.uci import Engine

    with Engine([find_stockfish()]) as engine:
        return f"{engine.identity['name']} at {find_stockfish()}"


def _scid() -> str:
    from chessmill.sources.tkscid import find_scid

    return find_scid()


def _clusters() -> Iterator[_Check]:
    """Yield a check of each back end's client, and one of the cluster file that `CHESSMILL_CLUSTER` names."""
    from chessmill.executors.backend import BACKENDS
    from chessmill.experiments.clusters import backend_class, load_cluster
    from chessmill.project.folder import Project

    name = os.environ.get(CLUSTER_VARIABLE, "")

    def cluster_file() -> str:
        load_cluster(Project.find(), name)
        return f"conf/cluster/{name}.yaml"

    needed = dict.fromkeys(BACKENDS.values(), False)
    if name:
        yield "cluster file", True, cluster_file
        with suppress(ConfigError):  # which the check above reports
            needed[backend_class(Project.find(), name)] = True
    for backend, required in needed.items():
        yield backend.title, required, backend.find_client


def _versions(*packages: str) -> str:
    return ", ".join(f"{package} {importlib.metadata.version(package)}" for package in packages)


def _extra(extra: str, user: str) -> str:
    require_extra(extra, user)
    return _versions(*(requirement.partition(">=")[0] for requirement in hints.EXTRAS[extra]))


def _tensorboard() -> str:
    require_package("tensorboard", "--track tensorboard")
    return _versions("tensorboard")


def _kernels() -> str:
    fix = "set NUMBA_CACHE_DIR to a folder that you can write"
    try:
        from chessmill.board.hashing import position_hashes
    except RuntimeError as error:
        raise ConfigError(f"numba has nowhere to keep compiled kernels; {fix}") from error
    folder = Path(cast(Any, position_hashes).stats.cache_path)
    if folder.name == "__pycache__":  # numba's own fallback
        raise _Note(f"the user's cache folder cannot be written, so kernels go to {folder}; {fix}")
    return str(folder) + ("" if any(folder.glob("*.nbi")) else " is empty, so the first run will also compile")


def _folder(folder: Path, holds_git: bool) -> str:
    from chessmill.storage.filesystem import abilities, nearest_existing

    elsewhere = "use a folder on another disk" if holds_git else "set CHESSMILL_WORK to a folder on another disk"
    try:
        can = abilities(folder)
    except OSError as error:
        raise ConfigError(f"{folder} cannot be written ({error.strerror}); {elsewhere}") from error
    require(can.locks, f"{folder} has no file locks; {elsewhere}")
    require(can.modes or not holds_git, f"{folder} refuses chmod, which Git needs; {elsewhere}, in WSL under ~")
    free = shutil.disk_usage(nearest_existing(folder)).free
    links = " and ".join(kind for kind, has in (("hard", can.hard_links), ("symbolic", can.symbolic_links)) if has)
    found = f"{folder}: {size_text(free)} free, {links or 'no'} links"
    if free < _LOW_SPACE:
        raise _Note(f"{found}; free some space (see `chessmill clean`), or {elsewhere}")
    if not links:
        raise _Note(f"{found}, so outputs are copied and take twice the room")
    return found


def _folders() -> Iterator[_Check]:
    from chessmill.project.folder import Project

    try:
        project = Project.find()
    except ConfigError:
        yield "this folder", False, partial(_folder, Path.cwd(), True)
        return

    def work() -> str:
        require_work(project)
        return _folder(project.work, False)

    yield "project folder", True, partial(_folder, project.root, True)
    yield "work folder", True, work


def _checks() -> Iterator[_Check]:
    yield "platform", True, _platform
    yield "Python", True, lambda: f"{platform.python_version()} at {sys.executable}"
    yield "packages", True, _packages
    yield "PATH", False, _activation
    yield "Git", True, _git
    yield "Git identity", False, _identity
    yield "DVC", True, _dvc
    yield "torch", True, _torch
    yield "Stockfish", True, _stockfish
    yield "Scid", False, _scid
    with suppress(ImportError):  # which the check of the packages has reported
        yield from _clusters()
    yield "app extra", False, partial(_extra, "app", "chessmill serve")
    yield "gpt2 extra", False, partial(_extra, "gpt2", "a language model")
    yield "onnx extra", False, partial(_extra, "onnx", "chessmill export onnx")
    yield "search extra", False, partial(_extra, "search", "chessmill sweep --trials")
    yield "mlflow extra", False, partial(_extra, "mlflow", "--track mlflow")
    yield "wandb extra", False, partial(_extra, "wandb", "--track wandb")
    yield "TensorBoard", False, _tensorboard
    yield "kernel cache", True, _kernels
    with suppress(ImportError):
        yield from _folders()


def findings() -> Iterator[Finding]:
    """Run the checks one by one, and yield the result of each."""
    for name, required, check in _checks():
        try:
            finding = Finding(name, "ok", check())
        except Exception as error:  # a broken library may raise anything as it loads
            detail = str(error) if isinstance(error, ChessmillError) else f"{type(error).__name__}: {error}"
            fails = required and not isinstance(error, _Note)
            finding = Finding(name, "failed" if fails else "note", " ".join(detail.splitlines()))
        yield finding
