"""Strength from games: the Elo difference in a match, and a rating against a ladder of Stockfish levels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from chessmill.engine.find import find_stockfish
from chessmill.errors import require
from chessmill.evaluation.intervals import Rating, fit_rating
from chessmill.play.book import choose_openings
from chessmill.play.engine_player import EnginePlayer
from chessmill.play.match import Match, play_match
from chessmill.play.player import Limits, Player
from chessmill.play.random_mover import RandomPlayer

# The ladder's levels: Stockfish's node limit, and its rating. One node is 0 by definition. The others were measured
# with Stockfish 15.1, as docs/results/strength.md describes.
LADDER_RATINGS = {1: 0, 256: 156, 1024: 494, 4096: 1070, 16_384: 1477}
LADDER_NODES = tuple(LADDER_RATINGS)
_HOPELESS = 0.1  # after a score below this, no stronger opponent is played
_PAIR_SCORES = (0, 0.25, 0.5, 0.75, 1)
_UCI_ELO_STEP = 300
UCI_ELO_LIMITS = (
    "UCI_Elo is Stockfish's own scale, not a human or an online rating. It was calibrated at 60s+0.6s, not at the"
    " time used here, and differs between versions. Stockfish seeds its mistakes from the clock, so this estimate does"
    " not repeat. The interval covers only the luck of these games."
)


def pair_scores(match: Match) -> list[float]:
    """Return the first player's mean points in the two games of each opening."""
    pairs = (match.points[start : start + 2] for start in range(0, len(match.points), 2))
    return [sum(pair) / len(pair) for pair in pairs]


def elo_difference(match: Match) -> Rating:
    """Return the first player's lead. The two games of an opening count as one result."""
    scores = pair_scores(match)
    return fit_rating([0] * len(scores), scores, paired=True)


def match_report(match: Match) -> dict[str, Any]:
    """Summarise a match from the first player's point of view.

    Returns:
        `wins`, `draws`, `losses` and `score`; the lead as `elo`, `low` and `high`; `pentanomial`, the numbers of pairs
        with 0, 0.5, 1, 1.5 and 2 points; and `counters`, if a player counted anything.
    """
    scores = pair_scores(match)
    report = {
        "wins": match.wins,
        "draws": match.draws,
        "losses": match.losses,
        "score": sum(match.points) / len(match.points),
        **asdict(elo_difference(match)),
        "pentanomial": [scores.count(score) for score in _PAIR_SCORES],
    }
    return report | ({"counters": [dict(counters) for counters in match.counters]} if any(match.counters) else {})


def _ladder_opponents(seed: int) -> Iterator[Player]:
    yield RandomPlayer(seed)
    for nodes in LADDER_NODES:
        yield EnginePlayer([find_stockfish()], Limits(nodes=nodes), Hash=1)


def climb_ladder(player: Player, games: int, seed: int = 0) -> list[dict[str, Any]]:
    """Play the random mover and then each Stockfish level, until the player scores under 10%.

    Args:
        player: The player to measure.
        games: The number of games against each opponent. All the matches use the same openings.
        seed: The seed of the openings and of the random mover.

    Returns:
        For each opponent that was played, its name as `opponent` and the keys of `match_report`.
    """
    openings = choose_openings((games + 1) // 2, seed)
    levels = []
    for opponent in _ladder_opponents(seed):
        with opponent:
            match = play_match(player, opponent, games, openings=openings)
        levels.append({"opponent": opponent.name, **match_report(match)})
        if levels[-1]["score"] < _HOPELESS:
            break
    return levels


def _results(ratings: Sequence[int], levels: Sequence[Mapping[str, Any]]) -> tuple[list[int], list[float]]:
    """Return the opponent's rating and the player's score for every pair of games against some levels."""
    opponents: list[int] = []
    scores: list[float] = []
    for rating, level in zip(ratings, levels, strict=False):
        for score, count in zip(_PAIR_SCORES, level["pentanomial"], strict=True):
            opponents += [rating] * count
            scores += [score] * count
    return opponents, scores


def ladder_rating(levels: Sequence[Mapping[str, Any]]) -> dict[str, Any] | None:
    """Fit one rating to the games against Stockfish that `climb_ladder` played.

    The random mover is left out, because it loses too many games to Stockfish for its own rating to be measured.

    Returns:
        `elo`, its interval from `low` to `high`, the number of `games`, and the `scale`, which names the opponent
        rated 0. Only ratings on the same scale can be compared. `elo` is always finite, so that it can rank players.
        The result is None if the player did not get past the random mover.
    """
    if not (against_stockfish := levels[1:]):
        return None
    opponents, scores = _results(list(LADDER_RATINGS.values()), against_stockfish)
    rating = asdict(fit_rating(opponents, scores, paired=True))
    if rating["elo"] is None:  # every game was lost, or won: rate it as halfway to having drawn one
        scores[-1] = abs(scores[-1] - _PAIR_SCORES[1] / 2)
        rating["elo"] = fit_rating(opponents, scores, paired=True).elo
    return rating | {"games": 2 * len(scores), "scale": against_stockfish[0]["opponent"]}


def estimate_uci_elo(player: Player, games: int, seconds: float, seed: int = 0) -> dict[str, Any]:
    """Fit a rating on Stockfish's `UCI_Elo` scale, by playing its levels upwards until the player scores under 10%.

    Args:
        player: The player to measure.
        games: The number of games against each level.
        seconds: Stockfish's time per move.
        seed: The seed of the openings.

    Returns:
        The `engine`'s name; `elo`, `low` and `high`; each level's match in `rungs`; and a caution in `limits`.
    """
    openings = choose_openings((games + 1) // 2, seed)
    command = [find_stockfish()]
    limits = Limits(seconds=seconds)
    with EnginePlayer(command, limits) as probe:
        require("UCI_Elo" in probe.ranges, f"{probe.name} has no UCI_Elo option")
    ratings = probe.ranges["UCI_Elo"][::_UCI_ELO_STEP]
    levels = []
    for rating in ratings:
        with EnginePlayer(command, limits, Hash=1, UCI_LimitStrength=True, UCI_Elo=rating) as opponent:
            match = play_match(player, opponent, games, openings=openings)
        levels.append({"opponent": f"UCI_Elo {rating}", **match_report(match)})
        if levels[-1]["score"] < _HOPELESS:
            break
    fitted = asdict(fit_rating(*_results(ratings, levels), paired=True))
    return {"engine": probe.name, **fitted, "rungs": levels, "limits": UCI_ELO_LIMITS}
