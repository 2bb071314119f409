"""`chessmill doctor`: checking that everything chessmill needs is installed and works."""

import json
from dataclasses import asdict

import typer

from chessmill.cli.project import AsJson


def doctor(as_json: AsJson = False) -> None:
    """Check the programs, packages and folders, and say how to get what is missing.

    Exits with 1 only if the default experiment could not run.
    """
    from chessmill.cli.checks import findings
    from chessmill.runtime.pages import as_text

    found = []
    for finding in findings():
        found.append(finding)
        if not as_json:
            print(f"{finding.status:8}{finding.name:16}{as_text(finding.detail)}", flush=True)
    failed = [finding.name for finding in found if finding.status == "failed"]
    if as_json:
        print(json.dumps({"ready": not failed, "checks": [*map(asdict, found)]}, indent=2))
    else:
        print(f"\nNot ready: see {', '.join(failed)}." if failed else "\nReady. A note matters only for what it names.")
    raise typer.Exit(bool(failed))
