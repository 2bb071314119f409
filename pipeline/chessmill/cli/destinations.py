"""The check that the `export` commands make on the files that they are about to write."""

from pathlib import Path

from chessmill.errors import InputError


def require_free(targets: list[Path], force: bool) -> None:
    """Check, before writing anything, that no target is in a stage's output or, without `force`, already exists."""
    from chessmill.project.folder import STAGES

    for target in targets:
        for folder in (target.parent.resolve() / target.name).parents:
            is_output = folder.name in (*STAGES.values(), "live") and folder.parent.name == "data"
            if is_output and (folder.parent.parent / "dvc.yaml").is_file():
                raise InputError(f"{folder} is a stage's output, which DVC replaces; choose another --out")
        if target.is_dir():
            raise InputError(f"{target} is a folder, but a file must be written there; choose another --out")
        if (target.exists() or target.is_symlink()) and not force:
            raise InputError(f"{target} already exists; choose another --out, or replace it with --force")
