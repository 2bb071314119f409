"""Analyse the counted games: statistics, each side's best moves, bandit simulations, a ranking and a held-out test.

The result is the content of `report.json`, which docs/how-to/openings.md describes.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import chess
import numpy as np

from chessmill.board.jit import Array
from chessmill.board.moves import UCI_OF_CODE
from chessmill.openings.arms import Arms, arm_moves, choose_arms, grouped, san
from chessmill.openings.bandits import History, algorithms, simulate
from chessmill.openings.choices import common_positions
from chessmill.openings.config import OpeningsConfig
from chessmill.openings.estimates import BEST, Trial, best_first, hold_out, scores, shrink
from chessmill.openings.tally import NO_GAMES, Record, Tally

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Study:
    """The report, and the extra data that its figures need."""

    report: dict[str, Any]  # what `report.json` holds
    histories: dict[str, History] = field(default_factory=dict)  # by algorithm
    # The arms at the top of the ranking: each one's label, and its index in `History.arms`.
    best_seen: dict[str, int] = field(default_factory=dict)


def _statistics(tally: Tally) -> dict[str, Any]:
    start, after = chess.Board(), dict[str, list[tuple[str, Record]]]()
    for key, record in tally.starts.items():
        board = start.copy()
        board.push_uci(UCI_OF_CODE[key >> 16])
        after.setdefault(san(start, key >> 16), []).append((san(board, key & 0xFFFF), record))
    first = grouped((move, record) for move, replies in after.items() for _, record in replies)
    results = sum(first.values(), NO_GAMES).outcomes.sum(axis=0).tolist()
    return {
        "games": sum(results),
        "dropped": dict(sorted(tally.dropped.items())),
        "results": dict(zip(("white", "draw", "black"), results, strict=True)),
        "first_moves": {move: record.games for move, record in first.items()},
        "replies": {move: {reply: record.games for reply, record in grouped(after[move]).items()} for move in first},
        "destinations": dict(zip(chess.SQUARE_NAMES, tally.destinations.tolist(), strict=True)),
    }


def _result(outcomes: Array) -> dict[str, Any]:
    wins, draws, losses = outcomes.tolist()
    games = wins + draws + losses
    rates = {"win_rate": wins / games, "score": float(scores(outcomes))} if games else {"win_rate": None, "score": None}
    return {"games": games, "wins": wins, "draws": draws, "losses": losses, **rates}


def _notes(tally: Tally, arms: Arms, playing: int, config: OpeningsConfig) -> Iterator[str]:
    games, unnamed = sum(record.games for record in tally.openings.values()), tally.openings.get(None, NO_GAMES).games
    if not tally.starts:
        yield "no game is left after the cleaning" if tally.dropped else "there are no games to study"
        return
    if not games:
        yield f"no game starts with {config.line}"
        return
    lacking = (
        "the games have no opening names"
        if unnamed == games
        else f"{unnamed:,} of {games:,} games have no opening name"
    )
    if arms.kind != "moves" and unnamed:
        yield f"{lacking}, and are in no arm; a table of names (--names, openings.names) can name them"
    elif arms.kind == "moves" and config.arms == "auto" and not config.line:
        yield f"{lacking}, so the arms are first moves; a table of names (--names, openings.names) can name them"
    if playing < 2:
        yield f"there is nothing to compare: fewer than two {arms.kind} have {config.min_games:,} games or more"


def _ranking(arms: Arms, playing: Array) -> list[dict[str, Any]]:
    outcomes = arms.outcomes[playing]
    shrunk = shrink(outcomes)
    return [
        {
            "name": arms.labels[playing[at]],
            **_result(outcomes[at]),
            "shrunk_score": float(shrunk.score[at]),
            "low": float(shrunk.low[at]),
            "high": float(shrunk.high[at]),
            "rating_edge": arms.edges[playing[at]],
        }
        for at in best_first(shrunk.score, outcomes)
    ]


def _choices(tally: Tally, config: OpeningsConfig) -> Iterator[dict[str, Any]]:
    """Each common position, with its candidate moves ranked for the side to move.

    They are ranked by the low end of their intervals. A position has too few moves to tell how far to shrink them, so
    by shrunk score a lucky move of a dozen games would often come first.
    """
    for board, arms, fewest in common_positions(tally, config):
        moves = _ranking(arms, np.flatnonzero(arms.outcomes.sum(axis=1) >= fewest))
        yield {
            "line": board.root().variation_san(board.move_stack),
            "colour": arms.colour,
            **_result(arms.outcomes.sum(axis=0)),
            "ranking": sorted(moves, key=lambda move: -move["low"]),
        }


def _held_out(trials: list[Trial], labels: list[str]) -> dict[str, Any]:
    """Average the held-out trials, and list the arms that the first trial picked."""
    summaries, first = [trial.summary() for trial in trials], trials[0]
    picks = [
        {"name": labels[arm], "expected_score": float(score), "in_sample": _result(ours), "held_out": _result(others)}
        for arm, score, ours, others in zip(first.arms, first.expected, first.in_sample, first.held_out, strict=True)
    ]
    means = {key: float(np.mean([summary[key] for summary in summaries])) for key in summaries[0]}
    return {"halvings": len(trials), **means, "picks": picks}


def _bandit(title: str, history: History, labels: list[str]) -> dict[str, Any]:
    final, pulls = history.wins.mean(axis=1), history.wins.shape[1]
    return {
        "title": title,
        "win_rate": float(final.mean()),
        "lowest_win_rate": float(final.min()),
        "highest_win_rate": float(final.max()),
        "last_tenth_win_rate": float(history.wins[:, pulls * 9 // 10 :].mean()),
        "regret": float(history.regret[:, -1].mean()),
        "most_pulled": labels[np.bincount(history.arms.ravel()).argmax()],
    }


def study_openings(tally: Tally, config: OpeningsConfig) -> Study:
    """Run the whole study. A section with too few games is left empty, and the report's `notes` say why."""
    arms, board = choose_arms(tally, config), config.board()
    playing = np.flatnonzero(arms.outcomes.sum(axis=1) >= config.min_games)
    outcomes, labels = arms.outcomes[playing], [arms.labels[arm] for arm in playing]
    report = {
        "format_version": FORMAT_VERSION,
        "settings": asdict(config),
        "notes": list(_notes(tally, arms, len(playing), config)),
        **_statistics(tally),
        "arms": {"kind": arms.kind, "count": len(playing), "too_rare": len(arms.labels) - len(playing)},
        "colour": arms.colour,
        "line": board.root().variation_san(board.move_stack),
        "overall": _result(arms.outcomes.sum(axis=0)),
        "final_win_rate": {},
        "bandits": {},
        "held_out": {},
        "ranking": [],
        "choices": list(_choices(tally, config)),
    }
    if len(playing) < 2:
        return Study(report)
    chosen = algorithms(config.test_periods, config.epsilons)
    histories = {
        key: simulate(one, outcomes, config.pulls, config.runs, config.seed) for key, (_, one) in chosen.items()
    }
    bandits = {key: _bandit(title, histories[key], labels) for key, (title, _) in chosen.items()}
    trials = hold_out(arms.folds, config.min_games, config.seed)
    moves = arm_moves(tally, arms.kind, labels)
    ranking = [row | {"moves": moves.get(row["name"], "")} for row in _ranking(arms, playing)]
    report |= {
        "final_win_rate": {key: bandit["win_rate"] for key, bandit in bandits.items()},
        "bandits": bandits,
        "held_out": {method: _held_out(some, arms.labels) for method, some in trials.items()},
        "ranking": ranking,
    }
    return Study(report, histories, {row["name"]: labels.index(row["name"]) for row in ranking[:BEST]})
