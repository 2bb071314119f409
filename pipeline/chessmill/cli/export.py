"""`chessmill export`: a project's tables as plain files that owe nothing to DVC's cache."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chessmill.cli.leela import export_leela
from chessmill.dataset.config import SPLITS
from chessmill.errors import InputError, require, require_choice

if TYPE_CHECKING:
    from chessmill.storage.manifest import Manifest

app = typer.Typer(help="Write games, positions and more as plain files.", no_args_is_help=True, rich_markup_mode=None)
app.command("leela")(export_leela)

_FORMATS = ("parquet", "csv", "jsonl", "epd")
_CARD = "README.md"
_SUGGESTION_ROWS = 4096

Dataset = Annotated[Path | None, typer.Option("--from", metavar="DIR", help="A project, or a dataset's folder.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that have the same names.")]


def _stored(folder: Path | None, stage: str, kind: str) -> "Manifest":
    """The named folder, or the stage's output in the project that is named or that the command runs in."""
    from chessmill.project.folder import Project
    from chessmill.storage.manifest import MANIFEST, read_manifest

    if folder is None or (folder / "dvc.yaml").is_file():
        folder = (Project.find() if folder is None else Project(folder)).output(stage)
        if not (folder / MANIFEST).is_file():
            raise InputError(
                f"{folder} is not built; run `chessmill run --until {stage}`, or name a folder with --from"
            )
    return read_manifest(folder, kind)


def _require_free(targets: list[Path], force: bool) -> None:
    """Refuse, before anything is written, to replace a file unasked or to write among a stage's outputs."""
    from chessmill.project.folder import STAGES

    for target in targets:
        for folder in (target.parent.resolve() / target.name).parents:
            is_output = folder.name in (*STAGES.values(), "live") and folder.parent.name == "data"
            if is_output and (folder.parent.parent / "dvc.yaml").is_file():
                raise InputError(f"{folder} is a stage's output, which DVC replaces; choose another --out")
        if target.is_dir():
            raise InputError(f"{target} is a folder, where a file is to go; choose another --out")
        if (target.exists() or target.is_symlink()) and not force:
            raise InputError(f"{target} already exists; choose another --out, or replace it with --force")


@app.command()
def games(
    out: Annotated[Path, typer.Option(help="The file to write: PGN, or EPD if it ends in .epd.")],
    source: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="A project, or what `chessmill ingest` wrote.")
    ] = None,
    filtered: Annotated[bool, typer.Option("--filtered", help="Only the games that a project's filter kept.")] = False,
    force: Force = False,
) -> None:
    """Write the games as PGN, with their tags, clocks and evaluations, or as EPD, a line a move."""
    from chessmill.games.export_epd import write_epd
    from chessmill.games.export_pgn import write_pgn
    from chessmill.runtime.console import progress
    from chessmill.storage.files import by_rename
    from chessmill.storage.parquet import read_part

    require(
        not filtered or source is None or (source / "dvc.yaml").is_file(),
        f"--filtered needs a project, and {source} is none; leave it out",
    )
    write = write_epd if out.suffix.lower() == ".epd" else write_pgn
    require(
        out.suffix.lower() not in (".gz", ".zst", ".bz2", ".xz", ".zip", ".parquet", ".csv", ".jsonl"),
        f"games are written as plain PGN or EPD, so {out.name} would be misnamed; end it in .pgn or .epd",
    )
    stored = _stored(source, "filter" if filtered else "ingest", "games")
    if not stored.parts("games"):
        raise InputError(f"{stored.folder} holds positions and no games; use `chessmill export dataset`")
    _require_free([out], force)
    with (
        by_rename(out) as partial,
        partial.open("w", encoding="utf-8", newline="\n") as file,
        progress("export", stored.rows("games")) as advance,
    ):
        for part in stored.parts("games"):
            advance(write([read_part(part)], file))
    print(f"{stored.rows('games'):,} games written to {out}")


def _copy_shards(stored: "Manifest", splits: list[str], out: Path, force: bool) -> None:
    """Real copies, with a manifest and a card of their own, so that the folder is a dataset like the original."""
    from chessmill.dataset.card import dataset_card
    from chessmill.storage.files import by_rename, write_text
    from chessmill.storage.manifest import MANIFEST, Part, write_manifest
    from chessmill.storage.parquet import read_part

    parts = [part for split in splits for part in stored.parts(split)]
    targets = [out / name for name in (*(part.name for part in parts), _CARD, MANIFEST)]
    _require_free(targets, force)
    if strays := sorted({file for split in SPLITS for file in (out / split).glob("*.parquet")} - set(targets)):
        raise InputError(f"{strays[0]} would be read as part of the dataset; delete it, or choose another --out")
    originals = [part.verified() for part in parts]
    (out / MANIFEST).unlink(missing_ok=True)
    for part, original in zip(parts, originals, strict=True):
        with by_rename(out / part.name) as partial:
            shutil.copyfile(original, partial)
    details = dict(stored.details)
    if len(parts) < len(stored.all_parts):
        details["filled"] = dict.fromkeys(details["filled"], 0)
        for table in map(read_part, parts):
            for name in details["filled"]:
                details["filled"][name] += len(table) - table[name].null_count
    copies = [Part(out, part.name, part.rows, part.checksum) for part in parts]
    write_text(out / _CARD, dataset_card(write_manifest(out, "dataset", copies, details)))


@app.command()
def dataset(
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
    source: Dataset = None,
    format: Annotated[
        str, typer.Option(help="parquet, csv, jsonl or epd; for language models gpt2, prompts or rated-prompts.")
    ] = "parquet",
    split: Annotated[str, typer.Option(help="train, validation, test or all.")] = "all",
    force: Force = False,
) -> None:
    """Write the dataset as Parquet shards with their card, or as one text file a split."""
    from chessmill.dataset.export_text import SUFFIXES, write_examples
    from chessmill.games.export_rows import write_rows
    from chessmill.storage.parquet import read_part

    require_choice("--format", format, (*_FORMATS, *SUFFIXES))
    require_choice("--split", split, (*SPLITS, "all"))
    require(
        out.is_dir() or not (out.exists() or out.suffix.lower().removeprefix(".") in (*_FORMATS, *SUFFIXES.values())),
        f"--out is {out}, but it takes a folder; choose the kind of file with --format",
    )
    stored = _stored(source, "shard", "dataset")
    require(out.resolve() != stored.folder.resolve(), f"{out} is the dataset itself; choose another --out")
    splits = [name for name in SPLITS if split in (name, "all") and stored.rows(name)]
    if not splits:
        raise InputError(f"{stored.folder} has no {split} rows; choose another --split")
    suffix = "" if format == "parquet" else f".{SUFFIXES.get(format, format)}"
    targets = {name: out / f"{name}{suffix}" for name in splits}
    if format == "parquet":
        _copy_shards(stored, splits, out, force)
    else:
        _require_free(list(targets.values()), force)
    write = write_examples if format in SUFFIXES else write_rows
    for name, target in targets.items():
        rows = stored.rows(name) if format == "parquet" else write(map(read_part, stored.parts(name)), target, format)
        print(f"{rows:,} rows written to {target}")


def _split_of(source: Path | None, split: str) -> "Manifest":
    require_choice("--split", split, SPLITS)
    stored = _stored(source, "shard", "dataset")
    if not stored.rows(split):
        raise InputError(f"{stored.folder} has no {split} rows; choose another --split")
    return stored


@app.command()
def suggestions(
    model_dir: Annotated[str, typer.Argument(help="A model's folder, exp:NAME or hf:OWNER/NAME.")],
    out: Annotated[Path, typer.Option(help="The EPD file to write.")],
    source: Dataset = None,
    split: Annotated[str, typer.Option(help="train, validation or test.")] = "test",
    top: Annotated[int, typer.Option(min=1, help="How many moves to rank.")] = 3,
    force: Force = False,
) -> None:
    """Write a dataset's positions as EPD, each with a model's move as pm and its first few, ranked."""
    stored = _split_of(source, split)
    _require_free([out], force)

    from chessmill.dataset.tokenize import filled_columns
    from chessmill.games.export_epd import suggestion_line
    from chessmill.models.model import Model
    from chessmill.runtime.console import progress
    from chessmill.runtime.device import best_device
    from chessmill.storage.files import by_rename
    from chessmill.storage.parquet import read_part
    from chessmill.tracking.saved_model import resolve_model

    model = Model.from_pretrained(resolve_model(model_dir), best_device())
    with (
        by_rename(out) as partial,
        partial.open("w", encoding="utf-8", newline="\n") as file,
        progress("export", stored.rows(split)) as advance,
    ):
        for part in stored.parts(split):
            table = read_part(part, filled_columns(stored, model.network.encoding))
            for rows in (table.slice(start, _SUGGESTION_ROWS) for start in range(0, len(table), _SUGGESTION_ROWS)):
                for fen, prediction in zip(rows["fen"].to_pylist(), model.predict_rows(rows), strict=True):
                    file.write(suggestion_line(fen, prediction.moves, top) + "\n")
                advance(len(rows))
    print(f"{stored.rows(split):,} positions written to {out}")


@app.command()
def snns(
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
    source: Dataset = None,
    per: Annotated[str, typer.Option(help="What each network stands for: a move or a piece.")] = "move",
    split: Annotated[str, typer.Option(help="train, validation or test.")] = "train",
    force: Force = False,
) -> None:
    """Write an SNNS pattern file for each small network, with as many yes as no samples."""
    require_choice("--per", per, ("move", "piece"))
    require(out.is_dir() or not (out.exists() or out.suffix == ".pat"), f"--out is {out}, but it takes a folder")
    stored = _split_of(source, split)

    from chessmill.dataset.encodings.piece_values import HISTORY, PerMove, PerPiece
    from chessmill.dataset.snns import pattern_file, write_patterns
    from chessmill.dataset.tokenize import filled_columns
    from chessmill.runtime.console import say
    from chessmill.storage.parquet import read_part

    history = [*HISTORY] if stored.details["filled"].keys() >= {*HISTORY} else []
    encoding = PerMove() if per == "move" else PerPiece(history)
    targets, columns = [pattern_file(out, name) for name in encoding.networks], filled_columns(stored, encoding)
    _require_free(targets, force)
    if per == "piece" and not history:
        say(
            "Each position assigns its pieces afresh; to follow them, run with encoding.extra_columns=[start_fen,moves]"
        )
    counts = write_patterns(lambda: (read_part(part, columns) for part in stored.parts(split)), encoding, out)
    if not counts:
        raise InputError(f"no network has both a yes and a no among the {split} rows; they need played or best moves")
    for name in set(encoding.networks) - set(counts):
        pattern_file(out, name).unlink(missing_ok=True)  # an earlier export's would pass for this one's
    print(f"{sum(counts.values()):,} patterns for {len(counts):,} of {len(targets):,} networks written to {out}")
