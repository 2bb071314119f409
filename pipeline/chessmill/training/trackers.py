"""Sends a run's curves to TensorBoard, Weights & Biases or MLflow, through accelerate's trackers.

Trackers are chosen by `CHESSMILL_TRACKERS` and not by a setting, so switching one on or off never trains again. For
the same reason, a tracker that fails is dropped with a warning, and training goes on.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chessmill.errors import require_choice, require_extra, require_package
from chessmill.runtime.console import say
from chessmill.storage.files import remove, write_text
from chessmill.storage.work import locked

TRACKERS_VARIABLE = "CHESSMILL_TRACKERS"
TRACKERS = ("tensorboard", "wandb", "mlflow")


def chosen_trackers(also: Iterable[str] = ()) -> tuple[str, ...]:
    """Return the trackers that `CHESSMILL_TRACKERS` or `also` name. Either may separate several by commas.

    Raises:
        ConfigError: A tracker is unknown, or is not installed.
    """
    names = " ".join([os.environ.get(TRACKERS_VARIABLE, ""), *also]).replace(",", " ").split()
    for name in names:
        require_choice("the tracker", name, TRACKERS)
        if name == "tensorboard":
            require_package(name, "the tracker tensorboard")
        else:
            require_extra(name, f"the tracker {name}")
    return tuple(dict.fromkeys(names))


@dataclass(frozen=True)
class Tracking:
    """Which trackers get a run's curves, and what they are told about it."""

    trackers: tuple[str, ...]
    project: str  # W&B's project and MLflow's experiment, unless their own variables name another
    run: str  # the run's name
    folder: Path  # a tracker keeps its local files in the subfolder of its name
    settings: Mapping[str, Any] = field(default_factory=dict)  # by dotted key


@dataclass(frozen=True)
class _Opened:
    """A run in one of accelerate's trackers."""

    tracker: Any
    run_id: str | None = None  # lets a resumed training continue the same run
    samples: float = 0  # how far the curves that it already has go


def _tensorboard(tracking: Tracking, run_id: str | None) -> _Opened:
    return _events(tracking.folder / "tensorboard" / re.sub(r"[/\\]|^\.", "_", tracking.run))  # it may be a branch


def _events(folder: Path) -> _Opened:
    from accelerate.tracking import TensorBoardTracker

    remove(folder)  # a resumed run logs its whole history again
    tracker = TensorBoardTracker(folder.name, folder.parent)
    tracker.start()
    return _Opened(tracker)


def _wandb(tracking: Tracking, run_id: str | None) -> _Opened:
    from accelerate.tracking import WandBTracker

    tracking.folder.mkdir(parents=True, exist_ok=True)
    tracker = WandBTracker(
        os.environ.get("WANDB_PROJECT") or tracking.project,
        name=tracking.run,
        dir=os.environ.get("WANDB_DIR") or tracking.folder,
        id=run_id,
        resume=run_id and "allow",
        settings={"console": "off"},  # it would otherwise capture the progress bar
    )
    tracker.start()
    tracker.store_init_configuration(dict(tracking.settings))
    return _Opened(tracker, tracker.tracker.id, tracker.tracker.summary.get("samples", 0))


def _mlflow(tracking: Tracking, run_id: str | None) -> _Opened:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow
    from accelerate.tracking import MLflowTracker

    store = (tracking.folder / "mlflow").absolute()
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    store.mkdir(parents=True, exist_ok=True)
    with locked(store):  # the points of a sweep must not create the database or the experiment at the same time
        mlflow.set_tracking_uri(uri or f"sqlite:///{store / 'mlflow.db'}")
        artifacts = None if uri else (store / "artifacts").as_uri()
        tracker = MLflowTracker(tracking.project, artifacts, run_id, run_name=tracking.run)
        tracker.start()
    if run_id is None:
        tracker.store_init_configuration(dict(tracking.settings))
    return _Opened(tracker, tracker.tracker.info.run_id, tracker.tracker.data.metrics.get("samples", 0))


_OPENERS = {"tensorboard": _tensorboard, "wandb": _wandb, "mlflow": _mlflow}


def _open(name: str, tracking: Tracking, work: Path | None) -> _Opened:
    """Continue the tracker's run whose id an earlier attempt left in `work`, or else start a new one."""
    note = work / f"{name}-run-id" if work else None
    if note and note.is_file():
        with suppress(Exception):  # the run was deleted, or is in another store
            return _OPENERS[name](tracking, note.read_text())
    opened = _OPENERS[name](tracking, None)
    if note and opened.run_id:
        write_text(note, opened.run_id)
    return opened


class Trackers:
    """The trackers of one run. Use it as a context manager, which ends the run in each of them.

    Args:
        tracking: The trackers to start, if any.
        work: The training's work folder, so that it continues the same runs when it resumes.
        events: A further folder to write TensorBoard's events to.

    Attributes:
        failed: The names of the trackers that did not get every record.
    """

    def __init__(self, tracking: Tracking | None, work: Path | None = None, events: Path | None = None) -> None:
        from accelerate import PartialState

        PartialState()  # accelerate's trackers need it, also outside training
        self.failed: list[str] = []
        self._opened: dict[str, _Opened] = {str(events): _events(events)} if events else {}
        if tracking is not None:
            for name in tracking.trackers:
                with self._dropping_on_failure(name):
                    self._opened[name] = _open(name, tracking, work)

    @contextmanager
    def _dropping_on_failure(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each client raises its own errors, and those of its HTTP or SQL library
            cause = (str(error).strip() or repr(error)).splitlines()[0].rstrip(".")
            say(f"Warning: {name} failed ({cause}); `chessmill track NAME --to {name}` sends a recorded run's curves")
            self.failed.append(name)
            self._opened.pop(name, None)

    def _each(self, action: Callable[[_Opened], object]) -> None:
        for name, opened in list(self._opened.items()):
            with self._dropping_on_failure(name):
                action(opened)

    def log(self, record: Mapping[str, Any]) -> None:
        """Send a training record to each tracker that does not have it yet."""
        values = {name: value for name, value in record.items() if name != "step"}
        self._each(lambda one: record["samples"] > one.samples and one.tracker.log(values, step=record["step"]))

    def __enter__(self) -> "Trackers":
        return self

    def __exit__(self, *exception: object) -> None:
        self._each(lambda one: one.tracker.finish())
