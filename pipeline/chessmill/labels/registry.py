"""The built-in teachers, by the `annotate.name` that chooses each."""

from chessmill.labels.teacher import Teacher
from chessmill.runtime.targets import Registry

TEACHERS: Registry[Teacher] = Registry(
    Teacher,
    {
        "stockfish": "chessmill.labels.stockfish.StockfishTeacher",
        "engine": "chessmill.labels.any_engine.EngineTeacher",
        "model": "chessmill.models.teacher.ModelTeacher",
        "pgn_evals": "chessmill.labels.from_games.PgnEvalsTeacher",
        "none": "chessmill.labels.from_games.NoTeacher",
    },
)
