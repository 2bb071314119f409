"""The typed shape of `params.yaml`, which Hydra checks overrides against."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from omegaconf import MISSING, OmegaConf

from chessmill.dataset.config import SampleConfig, ShardConfig
from chessmill.evaluation.config import EvaluateConfig
from chessmill.games.config import FilterConfig
from chessmill.games.ingest_config import IngestConfig
from chessmill.openings.config import OpeningsConfig
from chessmill.project.folder import Project
from chessmill.storage.files import digest_of
from chessmill.training.config import TrainConfig


@dataclass
class Schema:
    """A section typed `Any` has a class for each choice in its group, and `prepare` checks it."""

    source: Any = MISSING
    ingest: IngestConfig = field(default_factory=IngestConfig)
    filter: FilterConfig = field(default_factory=FilterConfig)
    sample: SampleConfig = field(default_factory=SampleConfig)
    annotate: Any = MISSING
    shard: ShardConfig = field(default_factory=ShardConfig)
    encoding: Any = MISSING
    model: Any = MISSING
    train: TrainConfig = field(default_factory=TrainConfig)
    evaluate: EvaluateConfig = field(default_factory=EvaluateConfig)
    openings: OpeningsConfig = field(default_factory=OpeningsConfig)
    conf_hash: str = ""


def conf_hash(conf: Path) -> str:
    """A hash of the files that `params.yaml` is composed from. Clusters are resources, so they do not count."""
    files = {path.relative_to(conf).as_posix(): path for path in conf.rglob("*.yaml") if path.is_file()}
    texts = {
        name: path.read_text("utf-8", "replace")  # line ends may differ between checkouts
        for name, path in files.items()
        if not name.startswith("cluster/")
    }
    return f"conf-{digest_of(texts)[:12]}"


def register(conf: Path | None = None) -> None:
    """Give Hydra the schema, and the resolver that stamps `conf` into what it composes.

    By default that is the current project's. The plugin cannot go by its own place: where chessmill is installed
    from a checkout, Hydra imports the checkout's copy of it.
    """
    from hydra.core.config_store import ConfigStore

    ConfigStore.instance().store(name="schema", node=Schema)
    OmegaConf.register_new_resolver("conf_hash", lambda: conf_hash(conf or Project.find().root / "conf"), replace=True)
