"""What is known about well-known tables of games and positions: their columns, units and points of view.

This module is only data. To support another format, describe it here, and the common readers will apply it.
Column names are written as header keys: in lower case, without spaces or punctuation. A field of a nested record is
named by its whole path, so `players.white.rating` is `playerswhiterating`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Format:
    """A kind of table that some program or site writes."""

    name: str  # for messages, where it follows "the file is"
    signature: str = ""  # the header keys that identify it; empty if its syntax or its cells do
    aliases: Mapping[str, str] = field(default_factory=dict)  # replacements for some of the usual column names


@dataclass(frozen=True)
class GameFormat(Format):
    """A table with one game per row."""

    tags_first: bool = False  # whether the tags of a whole PGN in a cell override the table's other columns
    site_prefix: str = ""  # put before a game's id, this gives the Site tag of the same game as PGN
    terminations: Mapping[str, str] = field(default_factory=dict)  # the Termination tag for each status
    drawn_statuses: tuple[str, ...] = ()  # more statuses that mean a draw when the game has no winner


@dataclass(frozen=True)
class PositionFormat(Format):
    """A file of labelled positions.

    The first of `units` and of `points_of_view` is used when the user sets none. A setting that is not among them
    contradicts the format, and is refused.
    """

    score: str = ""  # the header key of the column to which the unit and point of view apply
    units: tuple[str, ...] = ("centipawns",)
    points_of_view: tuple[str, ...] = ("mover",)
    result_point_of_view: str | None = None  # for results that are written as numbers
    result_scale: tuple[float, float, float] | None = None  # the numbers for a loss, a draw and a win
    ignores_settings: bool = False  # whether the format is so certain that settings and checks do not apply
    mate_range: tuple[int, int] | None = None  # scores in this range count the plies to mate down from its top
    no_score: tuple[str, ...] = ()  # cells that mean "not evaluated"
    evaluations: bool = False  # whether a position has several searches, with one row per line of play in each
    shapes: tuple[str, ...] = ()  # for a table without a header: what its columns hold (see `headerless`), sorted


# The numbers for a loss, a draw and a win.
POINTS = (0.0, 0.5, 1.0)
SIGNED = (-1.0, 0.0, 1.0)
HALF_POINTS = (0.0, 1.0, 2.0)


# What a column that gives the type of each score says.
MATE_WORDS = ("mate", "matein", "m")
CP_WORDS = ("cp", "centipawn", "centipawns")

# Nested records that only group fields. A field in one is also found by its own name: `headers.White` as `white`.
GROUPS = ("headers", "header", "tags", "metadata", "meta", "game", "players")


def _for_both_sides(**aliases: str) -> dict[str, str]:
    """Expand aliases that are written for White into those for both colours."""
    return aliases | {ours.replace("white", "black"): keys.replace("white", "black") for ours, keys in aliases.items()}


GAME_COLUMNS = {
    "moves": "movetext pgn moves an movessan sanmoves movesuci ucimoves san uci transcript movesmove",
    "result": "result gameresult",
    "winner": "winner",
    "start_fen": "startfen initialfen startingfen initialsetup fen",
    "variant": "variant rules",
    "id": "id gameid",
    **_for_both_sides(
        white="whiteusername white whiteid whiteplayer whitename playerswhiteusername playerswhiteuserid"
        " playerswhitename",
        white_elo="whiteelo whiterating playerswhiterating",
        white_title="whitetitle playerswhiteusertitle",
        white_result="whiteresult",
        white_ai_level="playerswhiteailevel",
    ),
    "event": "event tournament",
    "site": "site gameurl url link",
    "round": "round",
    "date": "date utcdate createdat datetime timestamp starttime",
    "time": "utctime time",
    "time_control": "timecontrol",
    "minutes_increment": "incrementcode timeincrement",
    "initial_seconds": "clockinitial",
    "increment_seconds": "clockincrement",
    "speed": "speed timeclass",
    "termination": "termination",
    "status": "victorystatus endtype endreason resultreason gamestatus status reason ending outcome",
    "eco": "eco openingeco openingcode",
    "opening": "opening openingname openingfullname",
    # These two are read only for the fields of the records that they hold.
    "players": "players",
    "clock": "clock",
}

# How a game ended, in the words of Lichess's PGN, so that one `filter.drop_terminations` serves every source.
# See PgnDump.scala in https://github.com/lichess-org/lila. The status `timeout` means that a player left the game.
_LICHESS_TERMINATIONS = {
    **dict.fromkeys(("mate", "resign", "draw", "stalemate", "variantend"), "Normal"),
    **dict.fromkeys(("outoftime", "timeout"), "Time forfeit"),
    "insufficientmaterialclaim": "Insufficient material",
    "unknownfinish": "Unknown",
    "cheat": "Rules infraction",
    **dict.fromkeys(("aborted", "nostart"), "Abandoned"),
    **dict.fromkeys(("created", "started"), "Unterminated"),
}

# https://lichess.org/api#tag/Games
_LICHESS_EXPORT = GameFormat(
    "a Lichess API export",
    "createdat perf status",
    {"centiseconds": "clocks", "ply_cp": "analysiseval", "ply_mate": "analysismate"},
    tags_first=True,
    site_prefix="https://lichess.org/",
    terminations=_LICHESS_TERMINATIONS,
    drawn_statuses=("outoftime", "timeout"),  # the other player had too little material to win
)

GAME_FORMATS = (
    GameFormat("Kaggle's table of Lichess games", "victorystatus", terminations=_LICHESS_TERMINATIONS),
    _LICHESS_EXPORT,
    # People often keep only some of the export's fields.
    replace(_LICHESS_EXPORT, signature="lastmoveat status"),
    replace(_LICHESS_EXPORT, signature="playerswhiteusername playerswhiteuserid status"),
    # https://www.chess.com/news/view/published-data-api. Its `eco` is a URL, and its `fen` is the final position.
    GameFormat(
        "a chess.com export",
        "url pgn timeclass rules",
        {"eco": "", "start_fen": "initialsetup"},
        tags_first=True,
    ),
)

# A game without a winner is a draw if the way it ended contains one of these, other than in "withdraw".
DRAW_WORDS = ("draw", "stalemate", "repetition", "threefold", "fivefold", "insufficient", "agree", "fifty", "50move")

POSITION_COLUMNS = {
    "fen": "fen position epd board fenstring fenbefore",
    "best_move": "bestmove bm best line pv bestmoveuci bestmovesan bestuci enginemove",
    "played_move": "playedmove moveplayed played humanmove",
    "move": "move uci moveuci ucimove movesan san candidate candidatemove",  # `move_rows` decides what this one is
    "rank": "multipv multipvindex multipvrank rank moverank pvrank pvindex pvnumber linenumber",
    "cp": "cp centipawns centipawn scorecp evalcp cpscore evaluationcp",
    "score": "score eval evaluation evalvalue evaluationvalue scorevalue value winprob winprobability",
    "score_type": "scoretype evaltype evaluationtype ismate type kind unit *type *kind *unit *mate *flag *mode",
    "mate": "mate matein evalmate scoremate evaluationmate movestomate matedistance",
    "depth": "depth",
    "knodes": "knodes",
    "scored_moves": "scoredmoves",
    "scores": "scores",
    "result": "result gameresult outcome wdl winner",
    **_for_both_sides(white_elo="whiteelo whiterating"),
    "own_elo": "activeelo activerating",
    "opponent_elo": "opponentelo opponentrating",
    "game_id": "gameid game",
    "ply": "ply moveply",
    "speed": "speed timeclass",
    "time_control": "timecontrol",
    "date": "date utcdate",
    # Tables use these two names for too many things, so they are read only in known formats or by a mapping.
    "clock": "",
    "repetitions": "",
}

# Beside best moves, a column with one of these names is read only if a setting or the format says how.
OPTIONAL_SCORES = ("value", "winprob", "winprobability")

CHESSMILL = PositionFormat(
    "a chessmill dataset",
    "cp mate scoredmoves scores",
    {"clock": "clock", "repetitions": "repetitions"},
    score="cp",
    ignores_settings=True,
)
# https://database.lichess.org/#evals
LICHESS_EVALUATIONS = PositionFormat(
    "Lichess's evaluation database", score="cp", points_of_view=("white",), ignores_settings=True, evaluations=True
)
# Section 16.2 of the PGN standard.
EPD = PositionFormat(
    "EPD",
    score="cp",
    result_point_of_view="white",
    result_scale=POINTS,
    mate_range=(32_001, 32_767),
    no_score=("-32768",),
)
STOCKFISH_NO_SCORE = 32_002
# The text form of Stockfish's training data. Its scores are often in Stockfish's internal unit.
STOCKFISH_PLAIN = PositionFormat(
    "Stockfish's plain training data",
    score="cp",
    units=("centipawns", "stockfish"),
    result_point_of_view="mover",
    result_scale=SIGNED,
    mate_range=(31_754, 32_000),
    no_score=(str(STOCKFISH_NO_SCORE),),
)
BINPACK = replace(STOCKFISH_PLAIN, name="a binpack", units=("stockfish", "centipawns"))
# `FEN | score | result`: https://github.com/jw1912/bulletformat
BULLET_TEXT = PositionFormat(
    "bullet's text format",
    score="score",
    points_of_view=("white",),
    result_point_of_view="white",
    result_scale=POINTS,
    no_score=(str(STOCKFISH_NO_SCORE), str(-STOCKFISH_NO_SCORE)),  # bullet copies a binpack's scores as they are
    shapes=("fen", "number", "points"),
)
BULLET_BINARY = PositionFormat(
    "in bullet's binary format",
    score="cp",
    units=("centipawns", "stockfish"),
    result_point_of_view="mover",
    result_scale=HALF_POINTS,
    no_score=BULLET_TEXT.no_score,
)
# Lines such as `FEN [0.5]`, as used for Texel tuning. The format says nothing about a score after the result.
RESULT_LIST = PositionFormat(
    "a list of positions and results", result_point_of_view="white", result_scale=POINTS, shapes=("fen", "points")
)

POSITION_FORMATS = (
    CHESSMILL,
    PositionFormat(
        "a table of Lichess's evaluations",
        "line depth knodes cp",
        score="cp",
        points_of_view=("white",),
        evaluations=True,
    ),
    # The tables of Maia's authors, https://github.com/CSSLab/maia-chess. They give `#0` for a mate of any length.
    PositionFormat(
        "a table in Maia's layout",
        "board moveply whiteactive",
        {"played_move": "move", "move": "", "speed": "type", "score_type": "", "clock": "clock"},
        score="cp",
        units=("pawns", "centipawns"),
        points_of_view=("white",),
        no_score=("#0", "#-0"),
    ),
    PositionFormat(
        "a table in ChessFormer's layout",
        "fen repetitioncount bestmove score",
        {"repetitions": "repetitioncount"},
        score="score",
        units=("value", "probability", "percent", "pawns", "centipawns"),
        points_of_view=("mover", "white"),
    ),
    BULLET_TEXT,
    # `FEN,score,result`: https://github.com/lucasart/c-chess-cli
    PositionFormat(
        "a sample file of c-chess-cli",
        score="score",
        result_point_of_view="mover",
        result_scale=HALF_POINTS,
        shapes=("fen", "half_points", "number"),
    ),
    RESULT_LIST,
)
