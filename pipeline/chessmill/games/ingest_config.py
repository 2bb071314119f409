"""The settings of the `ingest` stage and of `chessmill ingest`."""

from dataclasses import dataclass, field

from chessmill.errors import require_choice

_POINTS_OF_VIEW = ("white", "mover", "side_to_move")  # the last two mean the same
_CHOICES = {
    "date_order": ("dmy", "mdy"),
    "point_of_view": _POINTS_OF_VIEW,
    "score_unit": ("centipawns", "pawns", "value", "probability", "percent", "stockfish"),
    "result_point_of_view": _POINTS_OF_VIEW,
}


@dataclass
class IngestConfig:
    """Answers to the questions that a file can leave open. If one is needed and not given, nothing is guessed."""

    allow_truncated: bool = False  # read a truncated archive up to where it ends
    date_order: str | None = None  # dmy or mdy, for dates such as 01/02/2024
    columns: dict[str, str] = field(default_factory=dict)  # for tables: maps chessmill's column names to the file's
    point_of_view: str | None = None  # for positions: whose advantage a positive score is, white or side_to_move
    score_unit: str | None = None  # for positions: centipawns, pawns, value, probability, percent or stockfish
    result_point_of_view: str | None = None  # for positions: whose result a number is, white or side_to_move
    check_scores: bool = True  # refuse a unit or a point of view that the format or the data contradicts

    def __post_init__(self) -> None:
        for key, choices in _CHOICES.items():
            if getattr(self, key) is not None:
                require_choice(f"ingest.{key}", getattr(self, key), choices)
