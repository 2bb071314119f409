"""What a whole Lichess month would cost at the measured rates."""

from benchmarks.commands import GamesToTokens
from benchmarks.table import line, rounded

_GAMES, _POSITIONS = 100e6, 6.6e9
_CORES = 64


def markdown(whole: GamesToTokens, ingest_rate: float, label_rate: float, labelled_bytes: float) -> str:
    """The rates are per core. `labelled_bytes` is what `annotate` and later stages store per position."""
    later = {stage: size / whole.positions for stage, size in whole.stored.items() if stage != "ingest"}
    core_seconds = 2 * (sum(whole.seconds.values()) - whole.seconds["ingest"]) / whole.positions
    added_bytes = labelled_bytes - later["shard"] - later["tokenize"]
    rows = {
        "Ingest": (_GAMES / ingest_rate, _GAMES * whole.stored["ingest"] / whole.games),
        "From there to tokens, with no labels": (_POSITIONS * core_seconds, _POSITIONS * sum(later.values())),
        "Labels for one position in a hundred": (_POSITIONS / 100 / label_rate, _POSITIONS / 100 * added_bytes),
        "Labels for every position": (_POSITIONS / label_rate, _POSITIONS * added_bytes),
    }
    lines = [
        f"**An estimate** from those rates, for a Lichess month of {_GAMES / 1e6:.0f} million games and"
        f" {_POSITIONS / 1e9} billion positions:",
        "",
        f"| Work | Core-hours | Hours on 2 cores | On {_CORES}, at best | Disk added, GB |",
        "|---|--:|--:|--:|--:|",
    ]
    for work, (seconds, size) in rows.items():
        figures = (seconds / 3600, seconds / 3600 / 2, seconds / 3600 / _CORES, size / 1e9)
        lines.append(line([work, *(rounded(figure, 2) for figure in figures)]))
    return "\n".join(lines)
