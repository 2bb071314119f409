"""Having a teacher label the sampled rows, and recording who labelled them."""

from pathlib import Path
from typing import Any

from chessmill.executors.base import Executor
from chessmill.fingerprints.dependencies import Locations
from chessmill.labels.config import AnnotateConfig
from chessmill.labels.registry import TEACHERS
from chessmill.labels.teacher import LabelContext, Teacher
from chessmill.storage.manifest import Manifest, write_manifest


def annotate(
    source: Manifest,
    out: Path,
    config: AnnotateConfig,
    executor: Executor,
    work: Path,
    stores: Path,
    locations: Locations | None = None,
) -> dict[str, Any]:
    """Write the rows of `source` with their labels to `out`.

    Args:
        source: The sampled positions.
        out: The folder to write.
        config: The teacher. A plain `AnnotateConfig` stands for the built-in teacher of that name.
        executor: Runs the tasks.
        work: A folder for partial results, so that a killed run can resume.
        stores: The folder of label stores.
        locations: Where the teacher's files are; by default relative to the current folder.

    Returns:
        The stage's report. In it, `analysed` and `reused` count distinct positions.
    """
    teacher = config if isinstance(config, Teacher) else TEACHERS.load(config.name)()
    context = LabelContext(locations or Locations(Path.cwd(), work), out, work, stores, executor)
    labelled = teacher.label(source, context)
    details = {**source.details, "labels": {"annotate": teacher.name, **labelled.details}}
    write_manifest(out, "positions", labelled.shards, details)
    rows = sum(shard.rows for shard in labelled.shards)
    return {"rows_in": rows, "rows_out": rows, "dropped": {}, "analysed": labelled.analysed, "reused": labelled.reused}
