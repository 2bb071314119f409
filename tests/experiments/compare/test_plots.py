"""The files that `chessmill compare --plots` saves."""

from xml.etree import ElementTree

import pytest

from chessmill.cli.compare import compare
from tests.experiments.recorded import make_run, new_repository, record_run, seeds

NAME = r"_$nonsense_^{$<b>"


@pytest.mark.slow
def test_plots_are_vector_files_that_name_the_runs(tmp_path, monkeypatch):
    project = new_repository(tmp_path)
    for run in (*seeds("fast", [0.40, 0.41]), make_run("odd", params={"train.lr": NAME})):
        record_run(project, run)
    monkeypatch.chdir(tmp_path)
    for file_format in ("svg", "pdf"):
        compare(plots=tmp_path / "plots", plot_format=file_format)
    curves = [f"{name}-by-training-{x}" for name in ("lr", "validation-loss") for x in ("samples", "time-in-seconds")]
    for name in ("ranking", *curves):
        pdf = (tmp_path / "plots" / f"{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf and b"CreationDate" not in pdf
        svg = tmp_path / "plots" / f"{name}.svg"
        assert ElementTree.parse(svg).getroot().tag.endswith("svg")
        assert "fast-0 +1" in svg.read_text() and "nonsense" in svg.read_text()
