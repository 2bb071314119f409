"""Generating `dvc.yaml` from the table of stages. `make dvc.yaml` runs this module.

`chessmill init` copies the generated file into a new project, which then keeps its own copy.
"""

from collections.abc import Iterator

from chessmill.project.stage_table import STAGE_TABLE, StageSpec

_HEADER = """\
# A stage is given only the params that it lists here. DVC learns of changes to its code, its engine and the
# user's own files through the fingerprint that `prepare` writes for it on every run. `prepare` declares only the
# first stage's, which is enough to make it run first, and keeps `dvc dag` readable. `train` and `evaluate` are
# listed next, because `dvc exp show` orders its columns as this file does.
stages:
  prepare:
    cmd: python pipeline/run.py stage prepare
    always_changed: true
    outs:"""
_PLOTS = """
plots:
  - data/live/plots/metrics: {x: step}"""


def _fingerprint(stage: str) -> str:
    return f"data/fingerprints/{stage}.json"


def _stage_lines(spec: StageSpec) -> Iterator[str]:
    inputs = [f"data/{STAGE_TABLE[earlier].output}" for earlier in spec.reads]
    yield ""
    yield f"  {spec.name}:"
    yield f"    cmd: python pipeline/run.py stage {spec.name}"
    yield f"    deps: [{', '.join([_fingerprint(spec.name), *inputs])}]"
    yield f"    params: [{', '.join(spec.params)}]"
    yield "    outs:"
    if spec.output:
        yield f"      - data/{spec.output}"
    report = f"      - data/reports/{spec.name}.json: {{cache: false}}"
    yield from (f"      - data/{path}: {{cache: false}}" for path in spec.logs)
    if spec.headline:  # its long report would flood `dvc exp show`
        yield from (report, "    metrics:", f"      - data/reports/headline/{spec.name}.json: {{cache: false}}")
    else:  # an uncached output that is no metric keeps a stage out of DVC's run cache until the run is recorded
        yield from ("    metrics:", report)


def pipeline_file() -> str:
    """Return the text of `dvc.yaml`."""
    first = [spec.name for spec in STAGE_TABLE.values() if not spec.reads]
    fingerprints = [f"      - {_fingerprint(stage)}: {{cache: false, persist: true}}" for stage in first]
    headlines_first = sorted(STAGE_TABLE.values(), key=lambda spec: not spec.headline)
    stages = [line for spec in headlines_first for line in _stage_lines(spec)]
    return "\n".join([_HEADER, *fingerprints, *stages, _PLOTS, ""])


if __name__ == "__main__":
    print(pipeline_file(), end="")
