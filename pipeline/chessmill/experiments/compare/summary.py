"""A comparison's conclusion in words: which run is best, and whether its lead is more than noise."""

from chessmill.experiments.compare.comparison import Comparison, Verdict
from chessmill.experiments.compare.metrics import Metric
from chessmill.experiments.compare.table import row_labels
from chessmill.runtime.pages import as_text


def _gap(value: float, metric: Metric) -> str:
    return metric.format(abs(value)).replace("%", " points") + " Elo" * metric.is_rating


def _lead(verdict: Verdict, other: str, metric: Metric) -> str:
    lead = f"Its lead of {_gap(verdict.difference or 0, metric)} over {other}"
    if verdict.noise is None:
        return f"{lead} may or may not be noise; train both with more seeds to find out."
    explained = f"which explains gaps of up to {_gap(verdict.noise, metric)}"
    if verdict.outcome == "within noise":
        return f"{lead} could be noise, {explained}."
    caveat = " That rests on one seed, so confirm it with more." * verdict.one_seed
    return f"{lead} is more than noise, {explained}.{caveat}"


def summary(comparison: Comparison) -> list[str]:
    """The conclusion as sentences. The first names the best row, if there is one."""
    metric = comparison.metric
    if metric is None:
        return ["None of these runs has a score."]
    title = as_text(metric.title)
    labelled = list(zip(row_labels(comparison), comparison.rows, strict=True))
    ranked = [(label, row) for label, row in labelled if row.verdict.outcome not in ("other test data", "not scored")]
    baseline = next((pair for pair in ranked if pair[1].verdict.outcome == "baseline"), None)
    peers = [(label, row) for label, row in ranked if row.group.test(metric) == ranked[0][1].group.test(metric)]
    if len(peers) < 2 and len(labelled) > 1:
        reason = "no other row shares the baseline's data" if baseline else "no two rows have it from the same data"
        return [f"These runs cannot be ranked by {title}, because {reason}."]
    name, best = peers[0]
    estimate = best.group.estimate(metric)
    assert estimate is not None
    score = metric.format(estimate.mean)
    if len(peers) == 1:
        return [f"{name} has {title} {score}.", "There is no other configuration to compare it with."]
    sentences = [f"{name} is best, with the {'highest' if metric.higher_is_better else 'lowest'} {title}: {score}."]
    if baseline and baseline[1] is not best:
        sentences.append(_lead(best.verdict, f"the baseline, {baseline[0]},", metric))
    else:
        runner_up, second = peers[1]
        sentences.append(_lead(second.verdict, f"the next, {runner_up},", metric))
        if close := sum(row.verdict.outcome == "within noise" for _, row in peers[2:]):
            sentences.append(f"Its lead over {close} of the rows below that could be noise.")
    if apart := len(labelled) - len(peers):
        sentences.append(f"This leaves out {apart} of the {len(labelled)} rows, for lack of a comparable score.")
    return sentences
