"""The table of the pipeline's stages. `dvc.yaml`, the settings' schema, fingerprints and dry runs all follow from it.

To add a stage, write its three functions, add a `StageSpec` here, and run `make dvc.yaml`. Functions and classes are
named by dotted path, so that reading the table imports none of them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class StageSpec:
    """Everything that the rest of chessmill needs to know about one stage."""

    name: str
    reads: tuple[str, ...]  # the earlier stages whose outputs it reads
    output: str | None  # the folder that it writes under `data/`, or None if it writes only a report
    # The sections of the settings that belong to it, each with its dataclass. A section whose class depends on the
    # choice in its config group, such as `source`, has None.
    sections: Mapping[str, str | None]
    run: str  # (Stage) -> Report
    dependencies: str  # (Project, Params, Settings) -> Dependencies; it runs before every stage, so keep it quick
    estimate: str  # (Forecast) -> Cost
    other_params: tuple[str, ...] = ()  # the settings that it reads from other stages' sections
    logs: tuple[str, ...] = ()  # further folders under `data/`, which Git tracks instead of DVC's cache
    is_side_study: bool = False  # no model depends on it, so it is not part of a run's record
    # The few figures of its report that `dvc exp show` lists: each column's name, and its dotted key in the report.
    headline: Mapping[str, str] = field(default_factory=dict)

    @property
    def params(self) -> tuple[str, ...]:
        """All the settings that the stage is given."""
        return (*self.sections, *self.other_params)


# In running order. The side study comes last, so that the model does not wait for it.
_SPECS = (
    StageSpec(
        name="download",
        reads=(),
        output="raw",
        sections={"source": None},
        run="chessmill.stages.download.run",
        dependencies="chessmill.stages.dependencies.download",
        estimate="chessmill.stages.planning.costs.download",
    ),
    StageSpec(
        name="ingest",
        reads=("download",),
        output="games",
        sections={"ingest": "chessmill.games.ingest_config.IngestConfig"},
        run="chessmill.stages.ingest.run",
        dependencies="chessmill.stages.dependencies.none",
        estimate="chessmill.stages.planning.costs.ingest",
        other_params=("source.max_games",),
    ),
    StageSpec(
        name="filter",
        reads=("ingest",),
        output="filtered",
        sections={"filter": "chessmill.games.config.FilterConfig"},
        run="chessmill.stages.filter.run",
        dependencies="chessmill.stages.dependencies.none",
        estimate="chessmill.stages.planning.costs.filter",
    ),
    StageSpec(
        name="sample",
        reads=("filter",),
        output="positions",
        sections={"sample": "chessmill.dataset.config.SampleConfig"},
        run="chessmill.stages.sample.run",
        dependencies="chessmill.stages.dependencies.sample",
        estimate="chessmill.stages.planning.costs.sample",
        other_params=("encoding.extra_columns", "evaluate.dataset"),
    ),
    StageSpec(
        name="annotate",
        reads=("sample",),
        output="annotated",
        sections={"annotate": None},
        run="chessmill.stages.annotate.run",
        dependencies="chessmill.stages.dependencies.annotate",
        estimate="chessmill.stages.planning.costs.annotate",
    ),
    StageSpec(
        name="shard",
        reads=("annotate",),
        output="dataset",
        sections={"shard": "chessmill.dataset.config.ShardConfig"},
        run="chessmill.stages.shard.run",
        dependencies="chessmill.stages.dependencies.shard",
        estimate="chessmill.stages.planning.costs.shard",
        other_params=("source.name",),
    ),
    StageSpec(
        name="tokenize",
        reads=("shard",),
        output="tokens",
        sections={"encoding": None},
        run="chessmill.stages.tokenize.run",
        dependencies="chessmill.stages.dependencies.tokenize",
        estimate="chessmill.stages.planning.costs.tokenize",
    ),
    StageSpec(
        name="train",
        reads=("tokenize",),
        output="model",
        sections={"model": None, "train": "chessmill.training.config.TrainConfig"},
        run="chessmill.stages.train.run",
        dependencies="chessmill.stages.dependencies.train",
        estimate="chessmill.stages.planning.costs.train",
        other_params=("encoding",),
        logs=("live",),
        headline={"validation_loss": "validation_loss", "parameters": "parameters", "train_seconds": "seconds"},
    ),
    StageSpec(
        name="evaluate",
        reads=("train", "shard"),
        output=None,
        sections={"evaluate": "chessmill.evaluation.config.EvaluateConfig"},
        run="chessmill.stages.evaluate.run",
        dependencies="chessmill.stages.dependencies.evaluate",
        estimate="chessmill.stages.planning.costs.evaluate",
        headline={
            "ladder_rating": "ladder_rating.elo",
            "puzzle_accuracy": "puzzle_accuracy",
            "best_move_accuracy": "test.best_move_accuracy",
            "played_move_accuracy": "test.played_move_accuracy",
            "test_loss": "test.loss",
        },
    ),
    StageSpec(
        name="openings",
        reads=("ingest",),
        output="openings",
        sections={"openings": "chessmill.openings.config.OpeningsConfig"},
        run="chessmill.stages.openings.run",
        dependencies="chessmill.stages.dependencies.openings",
        estimate="chessmill.stages.planning.costs.openings",
        is_side_study=True,
    ),
)
STAGE_TABLE = {spec.name: spec for spec in _SPECS}


def upstream(stage: str) -> set[str]:
    """Return the stages whose outputs a stage needs, directly or not.

    >>> sorted(upstream("filter"))
    ['download', 'ingest']
    """
    return {earlier for read in STAGE_TABLE[stage].reads for earlier in (read, *upstream(read))}
