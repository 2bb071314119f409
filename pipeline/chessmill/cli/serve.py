"""`chessmill serve`: play and inspect models in the browser."""

from pathlib import Path
from typing import Annotated

import typer

from chessmill.errors import require_extra


def serve(
    model_dirs: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL_DIR...", help="Model folders, Leela weights files (.pb.gz), exp:NAME or hf:OWNER/NAME."
        ),
    ],
    dataset: Annotated[
        list[Path] | None,
        typer.Option(help="A model's data/dataset folder, if it is not found automatically. Repeatable."),
    ] = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Anyone who reaches it can use it.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes any free one.")] = 8000,
) -> None:
    """Play models, analyse positions and see attention, in the browser."""
    require_extra("app", "chessmill serve", "starlette", "uvicorn", "pydantic")
    from chessmill.app.listen import listen, run

    with listen(host, port) as listener:  # before the slow loading of models, so that a busy port fails at once
        from chessmill.app.server import open_app

        with open_app(model_dirs, dataset or [], listener) as app:
            run(app, listener)
