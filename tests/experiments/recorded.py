"""Made-up runs in the files and Git refs of real ones, which take milliseconds. `test_verify.py` has real ones."""

import hashlib
import json

import yaml

from chessmill.project.folder import OUTPUTS, Project
from chessmill.tracking.runs import Run
from tests.projects import call

_FLOW = {"rows_in": 900, "rows_out": 900, "dropped": {}}


def make_run(name, accuracy=0.3, *, seed=0, params=None, test="t1", code="c1", evaluate=None, reports=None):
    """`params` has dotted keys, and `reports` what to add to each stage's."""
    settings = {
        "source": {"name": "files", "paths": ["games.pgn"]},
        "encoding": {"_target_": "encodings.Board"},
        "model": {"_target_": "models.Squareformer", "size": "tiny"},
        "train": {"lr": 0.005, "seed": seed},
        "conf_hash": f"conf-{name}",
    }
    for key, value in (params or {}).items():
        section, _, setting = key.partition(".")
        settings.setdefault(section, {})[setting] = value
    hardware = {"device": "CPU (AVX2)", "precision": "fp32", "processes": 1, "threads": 1}
    made = {stage: dict(_FLOW) for stage in OUTPUTS} | {
        "download": {"files": 1, "caps": []},
        "shard": {**_FLOW, "train_rows": 700, "validation_rows": 100, "test_rows": 100},
        "train": {"parameters": 1000, "samples": 640, "seconds": 2.0, **hardware},
        "evaluate": {"test_hash": test, "test": {"rows": 2000, "loss": 3 - accuracy, "best_move_accuracy": accuracy}},
    }
    made["evaluate"] |= evaluate or {}
    made = {stage: report | (reports or {}).get(stage, {}) for stage, report in made.items()}
    fingerprints = {stage: {"code": {stage: code}, "libraries": {"numpy": "2.4"}} for stage in OUTPUTS}
    fingerprints["download"]["inputs"] = {"games.pgn": "1234"}
    hashes = {stage: f"{stage}.dir" for stage, folder in OUTPUTS.items() if folder}
    commit = hashlib.sha1(name.encode()).hexdigest()
    return Run(name, commit, None, "2026-01-02T03:04:05+00:00", settings, made, fingerprints, hashes)


def seeds(name, accuracies, **settings):
    return [make_run(f"{name}-{seed}", accuracy, seed=seed, **settings) for seed, accuracy in enumerate(accuracies)]


def new_repository(root, subfolder="."):
    (root / subfolder / "conf").mkdir(parents=True)
    (root / subfolder / "dvc.yaml").write_text("stages: {}\n")
    call(root, "git", "init", "--quiet")
    commit(root)
    return Project(root / subfolder)


def commit(folder):
    call(folder, "git", "add", "--all")
    call(folder, "git", "commit", "--quiet", "--allow-empty", "--message", "A commit")
    return call(folder, "git", "rev-parse", "HEAD").stdout.strip()


def write_run(project, run):
    """Leave a run in the workspace, as `dvc repro` does."""

    def write(path, text):
        (project.root / path).parent.mkdir(parents=True, exist_ok=True)
        (project.root / path).write_text(text)
        return {"path": path, "md5": hashlib.md5(text.encode()).hexdigest()}

    stages, earlier = {"prepare": {"outs": []}}, []
    for stage in run.reports:
        folder = OUTPUTS[stage]
        fingerprint = write(f"data/fingerprints/{stage}.json", json.dumps(run.fingerprints[stage]))
        stages["prepare"]["outs"].append(dict(fingerprint))
        output = [{"path": f"data/{folder}", "md5": run.hashes[stage]}] if folder else []
        sections = {"download": ["source"], "train": ["model", "train"]}.get(stage, [])
        stages[stage] = {
            "deps": [fingerprint, *map(dict, earlier)],
            "params": {"params.yaml": {section: run.params[section] for section in sections}},
            "outs": [*output, write(f"data/reports/{stage}.json", json.dumps(run.reports[stage]))],
        }
        earlier = output
    write("dvc.lock", yaml.safe_dump({"schema": "2.0", "stages": stages}))
    write("params.yaml", yaml.safe_dump(run.params, sort_keys=False))
    write(
        "data/live/metrics.json",
        json.dumps({"samples": 0, "seconds": 0, "step": 0, "validation": {"loss": 0}, "lr": 0}),
    )
    logs = {"samples": [320, 640], "seconds": [1.5, 2.0], "validation/loss": [3.5, 2.5], "lr": [0.1, 0.1]}
    for name, (first, second) in logs.items():
        write(f"data/live/plots/metrics/{name}.tsv", f"step\tvalue\r\n10\t{first}\r\n20\t{second}\r\n")


def save_experiment(project, name):
    """Record the workspace under the ref that DVC would give it, and go back to a clean one."""
    base = call(project.root, "git", "rev-parse", "HEAD").stdout.strip()
    made = commit(project.root)
    call(project.root, "git", "update-ref", f"refs/exps/{base[:2]}/{base[2:]}/{name}", made)
    call(project.root, "git", "reset", "--quiet", "--hard", base)
    return made


def record_run(project, run):
    write_run(project, run)
    return save_experiment(project, run.name)
