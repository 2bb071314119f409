"""`chessmill export`: write games, datasets and models as ordinary files, independent of the project and DVC's cache.

Each command imports what it needs when it runs, so that `--help` stays fast.
"""

import dataclasses
import json
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chessmill.cli.destinations import require_free
from chessmill.cli.leela import export_leela
from chessmill.dataset.config import SPLITS
from chessmill.errors import InputError, require, require_choice

if TYPE_CHECKING:
    from chessmill.storage.manifest import Manifest

app = typer.Typer(help="Write games, datasets and models as files.", no_args_is_help=True, rich_markup_mode=None)
app.command("leela")(export_leela)

_FORMATS = ("parquet", "csv", "jsonl", "epd")
_CARD = "README.md"
_INGESTED = "positions"  # the table that `chessmill ingest --positions` writes, which has no splits
_SUGGESTION_ROWS = 4096

Dataset = Annotated[Path | None, typer.Option("--from", metavar="DIR", help="A project, or a dataset's folder.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that have the same names.")]


def _stored(folder: Path | None, stage: str, kind: str) -> "Manifest":
    """Open what `--from` names: a stored folder itself, or else `stage`'s output in that or the current project."""
    from chessmill.project.folder import Project
    from chessmill.storage.manifest import MANIFEST, read_manifest

    if folder is None or (folder / "dvc.yaml").is_file():
        folder = (Project.find() if folder is None else Project(folder)).output(stage)
        if not (folder / MANIFEST).is_file():
            raise InputError(
                f"{folder} is not built; run `chessmill run --until {stage}`, or name a folder with --from"
            )
    return read_manifest(folder, kind)


@app.command()
def games(
    out: Annotated[Path, typer.Option(help="The file to write: PGN, or EPD if it ends in .epd.")],
    source: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="A project, or what `chessmill ingest` wrote.")
    ] = None,
    filtered: Annotated[bool, typer.Option("--filtered", help="Only the games that a project's filter kept.")] = False,
    force: Force = False,
) -> None:
    """Write the games as PGN, with their tags, clocks and evaluations, or as EPD with one line per move."""
    from chessmill.games.export_epd import write_epd
    from chessmill.games.export_pgn import write_pgn
    from chessmill.runtime.console import progress
    from chessmill.storage.files import by_rename
    from chessmill.storage.parquet import read_part

    require(
        not filtered or source is None or (source / "dvc.yaml").is_file(),
        f"--filtered needs a project, and {source} is not one; leave it out",
    )
    write = write_epd if out.suffix.lower() == ".epd" else write_pgn
    require(
        out.suffix.lower() not in (".gz", ".zst", ".bz2", ".xz", ".zip", ".parquet", ".csv", ".jsonl"),
        f"games are written as plain PGN or EPD, so {out.name} would be misnamed; end it in .pgn or .epd",
    )
    stored = _stored(source, "filter" if filtered else "ingest", "games")
    if not stored.parts("games"):
        raise InputError(f"{stored.folder} holds positions and no games; use `chessmill export dataset`")
    require_free([out], force)
    with (
        by_rename(out) as partial,
        partial.open("w", encoding="utf-8", newline="\n") as file,
        progress("export", stored.rows("games")) as advance,
    ):
        for part in stored.parts("games"):
            advance(write([read_part(part)], file))
    print(f"{stored.rows('games'):,} games written to {out}")


def _copy_shards(stored: "Manifest", splits: list[str], out: Path, force: bool) -> None:
    """Copy the splits' shards, and give them their own manifest and card, so that `out` is a complete dataset."""
    from chessmill.dataset.card import dataset_card
    from chessmill.storage.files import by_rename, write_text
    from chessmill.storage.manifest import MANIFEST, Part, write_manifest
    from chessmill.storage.parquet import read_part

    parts = [part for split in splits for part in stored.parts(split)]
    targets = [out / name for name in (*(part.name for part in parts), _CARD, MANIFEST)]
    require_free(targets, force)
    if strays := sorted({file for split in SPLITS for file in (out / split).glob("*.parquet")} - set(targets)):
        raise InputError(f"{strays[0]} would be read as part of the dataset; delete it, or choose another --out")
    originals = [part.verified() for part in parts]
    (out / MANIFEST).unlink(missing_ok=True)
    for part, original in zip(parts, originals, strict=True):
        with by_rename(out / part.name) as partial:
            shutil.copyfile(original, partial)
    details = dict(stored.details)
    if len(parts) < len(stored.all_parts):  # recount each column's non-null values for the chosen splits
        details["filled"] = dict.fromkeys(details["filled"], 0)
        for table in map(read_part, parts):
            for name in details["filled"]:
                details["filled"][name] += len(table) - table[name].null_count
    copies = [Part(out, part.name, part.rows, part.checksum) for part in parts]
    write_text(out / _CARD, dataset_card(write_manifest(out, "dataset", copies, details)))


def _rows_to_export(source: Path | None, split: str) -> tuple["Manifest", list[str]]:
    """Open a dataset, or what `chessmill ingest --positions` wrote, and name the chosen splits that have rows."""
    from chessmill.storage.manifest import MANIFEST

    require_choice("--split", split, (*SPLITS, "all"))
    is_ingested = source is not None and (source / MANIFEST).is_file() and (source / _INGESTED).is_dir()
    stored = _stored(source, "shard", "games" if is_ingested else "dataset")
    splits = [name for name in (*SPLITS, _INGESTED) if split in (name, "all") and stored.rows(name)]
    if not splits:
        raise InputError(f"{stored.folder} has no {split} rows; choose another --split")
    return stored, splits


@app.command()
def dataset(
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
    source: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="DIR", help="A project, a dataset's folder, or what `ingest --positions` wrote."
        ),
    ] = None,
    format: Annotated[
        str,
        typer.Option(
            help="parquet, csv, jsonl or epd; for language models gpt2, prompts or rated-prompts;"
            " for NNUE trainers binpack, plain, bullet or bullet-text."
        ),
    ] = "parquet",
    split: Annotated[str, typer.Option(help="train, validation, test or all.")] = "all",
    force: Force = False,
    score_unit: Annotated[
        str | None, typer.Option(help="For NNUE trainers: stockfish (a binpack's default) or centipawns (the others').")
    ] = None,
) -> None:
    """Write the dataset as Parquet shards with their card, or as one file per split."""
    from chessmill.dataset.export_text import SUFFIXES, write_examples
    from chessmill.games.export_rows import write_rows
    from chessmill.games.export_training import TRAINING_FORMATS, write_training_data
    from chessmill.storage.parquet import read_part

    suffixes = (
        {name: name for name in _FORMATS} | SUFFIXES | {name: one.suffix for name, one in TRAINING_FORMATS.items()}
    )
    require_choice("--format", format, tuple(suffixes))
    training = TRAINING_FORMATS.get(format)
    require(training or score_unit is None, f"--score-unit is only for {', '.join(TRAINING_FORMATS)}; leave it out")
    require(
        out.is_dir() or not (out.exists() or out.suffix.lower().removeprefix(".") in suffixes.values()),
        f"--out is {out}, but it takes a folder; choose the kind of file with --format",
    )
    stored, splits = _rows_to_export(source, split)
    require(out.resolve() != stored.folder.resolve(), f"{out} is the dataset itself; choose another --out")
    if format == "parquet":
        require(splits != [_INGESTED], f"{stored.folder / _INGESTED} is Parquet already; choose another --format")
        _copy_shards(stored, splits, out, force)
        for name in splits:
            print(f"{stored.rows(name):,} rows written to {out / name}")
        return
    targets = {name: out / f"{name}.{suffixes[format]}" for name in splits}
    require_free(list(targets.values()), force)
    write = write_examples if format in SUFFIXES else write_rows
    for name, target in targets.items():
        tables = map(read_part, stored.parts(name))
        rows = write_training_data(tables, target, format, score_unit) if training else write(tables, target, format)
        print(f"{rows:,} rows written to {target}")
        if training and rows < stored.rows(name):
            print(
                f"{stored.rows(name) - rows:,} rows lack a {training.needs} or their game's result, and were left out"
            )
    if training:
        print(f"The unit of the scores is {score_unit or training.read_as.units[0]}")


def _split_of(source: Path | None, split: str) -> "Manifest":
    """Open the dataset that `--from` names, and check that it has rows in `split`."""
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
    """Write a dataset's positions as EPD, each with a model's best move (pm) and its top moves in order."""
    stored = _split_of(source, split)
    require_free([out], force)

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
def onnx(
    model_dir: Annotated[str, typer.Argument(metavar="MODEL", help="A model's folder, exp:NAME or hf:OWNER/NAME.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write, such as model.onnx.")],
    rating: Annotated[int | None, typer.Option(help="For a rated model: the rating of the player to imitate.")] = None,
    result: Annotated[str | None, typer.Option(help="For a rated model: that player's win, draw or loss.")] = None,
    force: Force = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Write a model as one ONNX file, from position tokens to move logits and the value."""
    from chessmill.play.style import OUTCOMES

    if result is not None:
        require_choice("--result", result, tuple(OUTCOMES))
    require_free([out], force)

    from chessmill.models.model import Model
    from chessmill.models.onnx.export import export_onnx
    from chessmill.tracking.saved_model import resolve_model

    model = Model.from_pretrained(resolve_model(model_dir)).conditioned(rating, OUTCOMES.get(result or ""))
    export = export_onnx(model, out)
    size = out.stat().st_size
    if as_json:
        print(json.dumps({"file": str(out), "bytes": size, **dataclasses.asdict(export)}))
    else:
        print(f"Wrote {out} ({size:,} bytes), from tokens to {' and '.join(export.outputs)}")
        print(f"On {export.checked_positions} positions it is within {export.largest_difference:.1g} of the model")


@app.command()
def nnue(
    model_dir: Annotated[str, typer.Argument(metavar="MODEL", help="A model's folder, exp:NAME or hf:OWNER/NAME.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write, such as network.bin.")],
    force: Force = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Write an NNUE's 16-bit weights in the plain layout that engines trained with bullet load."""
    require_free([out], force)

    from chessmill.models.model import Model
    from chessmill.models.nnue.export import export_nnue
    from chessmill.tracking.saved_model import resolve_model

    export = export_nnue(Model.from_pretrained(resolve_model(model_dir)), out)
    if as_json:
        print(json.dumps({"file": str(out), **dataclasses.asdict(export)}))
    else:
        print(f"Wrote {out} ({export.bytes:,} bytes). The file has no header, so give your engine these settings:")
        print(export.describe())


@app.command()
def snns(
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
    source: Dataset = None,
    per: Annotated[str, typer.Option(help="What each network stands for: a move or a piece.")] = "move",
    split: Annotated[str, typer.Option(help="train, validation or test.")] = "train",
    force: Force = False,
) -> None:
    """Write an SNNS pattern file for each of the parallel networks, with equal numbers of yes and no samples."""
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
    targets = [pattern_file(out, name) for name in encoding.networks]
    columns = filled_columns(stored, encoding)
    require_free(targets, force)
    if per == "piece" and not history:
        say(
            "Pieces are identified from each position alone; to follow them through their games,"
            " run with encoding.extra_columns=[start_fen,moves]"
        )
    counts = write_patterns(lambda: (read_part(part, columns) for part in stored.parts(split)), encoding, out)
    if not counts:
        raise InputError(f"no network has both a yes and a no among the {split} rows; they need played or best moves")
    for name in set(encoding.networks) - set(counts):
        pattern_file(out, name).unlink(missing_ok=True)  # a file from an earlier export would be mistaken for a new one
    print(f"{sum(counts.values()):,} patterns for {len(counts):,} of {len(targets):,} networks written to {out}")
