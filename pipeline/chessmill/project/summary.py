"""Turning the stages' reports into the lines that `chessmill run` and `chessmill report` print."""

from collections.abc import Iterator, Mapping
from typing import Any

Report = Mapping[str, Any]


_ASKED_WITH = {
    "shuffled_ratings": "shuffled ratings",
    "unknown_ratings": "no ratings",
    "told_result": "the game's result told in advance",
}
_POSITIONS = {"all": "test positions", "unseen": "positions that no training row has"}


def _interval(figure: Mapping[str, float], style: str) -> str:
    ends = f" ({figure['low']:{style}} to {figure['high']:{style}})" if "low" in figure else ""
    return f"{figure['mean']:{style}}{ends}"


def _imitation(report: Report) -> Iterator[str]:
    if found := report.get("conditioning"):
        yield f"the played move's loss is {_interval(found['loss'], '.3f')} with true ratings"
        for name, added in found["added_loss"].items():
            yield f"  {_interval(added, '+.4f')} with {_ASKED_WITH[name]}"
    for name, found in report.get("fine_tuning", {}).items():
        styles = {"before": ".1%", "after": ".1%", "change": "+.1%"}
        yield f"match with the played move in {found['rows']:,} {_POSITIONS[name]}, from {found['games']:,} games:"
        yield "  " + ", ".join(f"{when} {_interval(found['match'][when], style)}" for when, style in styles.items())


def describe(stage: str, report: Report) -> Iterator[str]:
    """Yield lines that say what a stage did, and name every limit that cut its data."""
    if report.get("enabled") is False:
        return
    if "rows_out" in report:
        dropped = ", ".join(f"{reason} {count:,}" for reason, count in report["dropped"].items())
        line = f"{report['rows_in']:,} in, {report['rows_out']:,} out" + (f" (dropped: {dropped})" if dropped else "")
        if report.get("analysed") or report.get("reused"):
            line += f"; {report['analysed']:,} positions analysed, {report['reused']:,} reused"
        yield f"{stage}: {line}"
    if "files" in report and stage == "download":
        yield f"download: {report['files']:,} file(s), {report['bytes'] / 1e6:,.1f} MB"
    if "parameters" in report:
        yield f"train: {report['parameters']:,} parameters, {report['samples']:,} samples in {report['seconds']:,.0f} s"
    if "validation_loss" in report:
        yield f"train: validation loss {report['validation_loss']:.4f}"
    for resumed in report.get("resumed_under_other_code", []):
        yield f"train: resumed after step {resumed['step']:,} under other code ({'; '.join(resumed['changes'])})"
    if "kept_step" in report:
        yield "train: kept the weights of step {kept_step:,} of {steps:,}, by validation loss".format(**report)
    if report.get("test", {}).get("rows") == 0:
        yield f"{stage}: there are no test positions; use more games, or raise sample.test_share"
    for name in ("best_move", "played_move"):
        if f"{name}_accuracy" in report.get("test", {}):
            share, rows = report["test"][f"{name}_accuracy"], report["test"]["rows"]
            rows = report["test"].get(f"{name}_accuracy_rows", rows)
            yield f"{stage}: finds the {name.replace('_', ' ')} in {share:.1%} of {rows:,} test positions"
    yield from (f"{stage}: {line}" for line in _imitation(report))
    if "puzzle_accuracy" in report:
        first = report.get("puzzles_skipped", 0) + 1
        span = f"puzzles {first:,} to {first + report['puzzles'] - 1:,}"
        yield f"{stage}: solves {report['puzzle_accuracy']:.1%} of {span}, with no search"
    if overlap := report.get("puzzle_overlap", {}).get("puzzles_in_train"):
        yield f"{stage}: {overlap:,} of those puzzles have a position that is in the training data"
    if "vs_random" in report:
        yield "{}: {wins} wins, {draws} draws and {losses} losses against a random mover".format(
            stage, **report["vs_random"]
        )
    if "vs_random_written" in report:
        yield (
            "{}: {wins} wins, {draws} draws and {losses} losses when it writes its moves freely; {predicted:,} of"
            " {total:,} moves were its own, and {known:,} were in positions known from training"
        ).format(stage, **report["vs_random_written"])
    for level in (*report.get("ladder", []), *report.get("opponents", [])):
        yield "{}: {wins} wins, {draws} draws and {losses} losses against {opponent}, from openings".format(
            stage, **level
        )
    if rating := report.get("ladder_rating"):
        from chessmill.evaluation.intervals import Rating  # here, as it loads SciPy

        interval = Rating(rating["elo"], rating["low"], rating["high"]).format(signed=True)
        yield f"{stage}: its rating from games is {interval}, where Stockfish at one node is 0"
    yield from (f"{stage}: {note}" for note in report.get("notes", []))
    for cap in report.get("caps", []):
        yield f"{stage}: capped: {cap}"


def summarise(reports: Mapping[str, Report]) -> str:
    return "\n".join(line for stage, report in reports.items() for line in describe(stage, report))
