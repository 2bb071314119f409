"""Advice on installing what is missing, shared by `chessmill doctor` and by error messages.

The hint for an extra names the extra's packages instead of `chessmill[extra]`. chessmill is on no package index, so
only that form works for every kind of install: a wheel, a Git URL or a checkout.
"""

import importlib.machinery
import os
import shlex
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass

# A copy of the extras in pyproject.toml. The installed metadata can be out of date in a checkout, so it is not used.
EXTRAS = {
    "app": ("pydantic>=2.7", "starlette>=0.40", "uvicorn>=0.30"),
    "gpt2": ("tokenizers>=0.22", "transformers>=5"),
    "mlflow": ("alembic>=1.13", "mlflow-skinny>=3", "sqlalchemy>=2"),
    "onnx": ("onnx>=1.18", "onnxruntime>=1.22", "onnxscript>=0.5"),
    "ray": ("ray[train]>=2.61",),
    "search": ("optuna>=4",),
    "wandb": ("wandb>=0.19",),
}


@dataclass(frozen=True)
class Program:
    """An external program that chessmill runs, and how to install it."""

    name: str
    page: str  # its official download page
    package: str  # its name in the system's package managers
    managers: tuple[str, ...]  # the package managers that have it
    variable: str | None = None  # the environment variable that can give its path

    @property
    def hint(self) -> str:
        """How to install it on this machine."""
        command = _system_command(self.package, self.managers)
        how = f"install it with `{command}`" if command else f"install it from {self.page}"
        return how + (f", or set {self.variable} to its path" if self.variable else "")

    @property
    def missing(self) -> str:
        return f"{self.name} was not found; {self.hint}"


GIT = Program("Git", "https://git-scm.com/downloads", "git", ("apt-get", "dnf", "brew"))
STOCKFISH = Program(
    "Stockfish", "https://stockfishchess.org/download/", "stockfish", ("apt-get", "dnf", "brew"), "CHESSMILL_STOCKFISH"
)
SCID = Program("Scid", "https://scid.sourceforge.net/", "scid", ("apt-get",), "CHESSMILL_SCID")
SLURM_HINT = "run this on a Slurm login node, or name no cluster"


def _system_command(package: str, managers: tuple[str, ...]) -> str | None:
    manager = next(filter(shutil.which, managers), None)
    if manager in (None, "brew"):
        return manager and f"brew install {package}"
    sudo = "sudo " if os.geteuid() else ""
    refresh = f"{sudo}apt-get update && " if manager == "apt-get" else ""  # a new WSL or container has no lists
    return f"{refresh}{sudo}{manager} install {package}"


def pip_hint(*arguments: str) -> str:
    """How to install packages for this very interpreter, whether or not its environment is activated."""
    # With importlib.util.find_spec, setuptools would notice and switch off its distutils, which torch.compile needs.
    has_pip = importlib.machinery.PathFinder.find_spec("pip") is not None
    by_uv = not has_pip and shutil.which("uv")  # uv's environments have no pip
    start = ["uv", "pip", "install", "--python", sys.executable] if by_uv else [sys.executable, "-m", "pip", "install"]
    return f"run `{shlex.join([*start, *arguments])}`"


def requirements() -> list[str]:
    """The packages that chessmill always needs."""
    import importlib.metadata

    return [one for one in importlib.metadata.requires("chessmill") or [] if ";" not in one]


def unmet(wanted: Iterable[str]) -> list[str]:
    """Return the requirements that are not installed, or are installed in a version that does not fit."""
    import importlib.metadata

    from packaging.requirements import Requirement

    def is_met(requirement: Requirement) -> bool:
        try:
            return requirement.specifier.contains(importlib.metadata.version(requirement.name), prereleases=True)
        except importlib.metadata.PackageNotFoundError:
            return False

    return [one for one in wanted if not is_met(Requirement(one))]
