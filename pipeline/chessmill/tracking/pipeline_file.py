"""Generating `dvc.yaml` from the table of stages. `make dvc.yaml` runs this module.

`chessmill init` copies the generated file into a new project, which then keeps its own copy.
"""

from collections.abc import Iterator

from chessmill.project.stage_table import STAGE_TABLE, StageSpec

_HEADER = """\
# A stage is given only the params that it lists here. DVC learns of changes to its code, its engine and the
# user's own files through the fingerprint that `prepare` writes for it on every run.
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
    if spec.output:
        yield "    outs:"
        yield f"      - data/{spec.output}"
        yield from (f"      - data/{folder}: {{cache: false}}" for folder in spec.logs)
    yield "    metrics:"
    yield f"      - data/reports/{spec.name}.json: {{cache: false}}"


def pipeline_file() -> str:
    """Return the text of `dvc.yaml`."""
    fingerprints = [f"      - {_fingerprint(stage)}: {{cache: false, persist: true}}" for stage in STAGE_TABLE]
    stages = [line for spec in STAGE_TABLE.values() for line in _stage_lines(spec)]
    return "\n".join([_HEADER, *fingerprints, *stages, _PLOTS, ""])


if __name__ == "__main__":
    print(pipeline_file(), end="")
