from chessmill.project.folder import Project
from chessmill.tracking.record import record
from tests.projects import call, new_project


def test_a_run_that_undoes_staged_changes_is_recorded(tmp_path):
    root = new_project(tmp_path / "project")
    (root / "dvc.yaml").write_text("stages: {}\n")
    params, curve = root / "params.yaml", root / "data" / "live" / "old.tsv"
    committed = params.read_text()
    curve.parent.mkdir(parents=True)
    for file in (params, curve):
        file.write_text("earlier: run\n")
    call(root, "git", "add", params, curve)
    params.write_text(committed)
    curve.unlink()

    assert record(Project(root), "again") == "again"
    ref = call(root, "git", "for-each-ref", "--format=%(refname)", "refs/exps/*/*/again").stdout.strip()
    assert call(root, "git", "diff", "--name-only", "HEAD", ref, ":!.dvc").stdout == "dvc.yaml\n"
