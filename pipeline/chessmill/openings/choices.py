"""Find the common positions of the first moves, and the moves that each side can choose between there."""

from collections.abc import Iterator

import chess

from chessmill.board.moves import UCI_OF_CODE
from chessmill.openings.arms import Arms, arms_of, grouped, san
from chessmill.openings.config import OpeningsConfig
from chessmill.openings.tally import NO_GAMES, Record, Tally, continuation_moves

RAREST_SHARE = 0.01  # a move that is played in fewer of a position's games is no candidate
_POSITIONS_PER_COLOUR = 8


def _branches(tally: Tally) -> dict[tuple[int, ...], dict[int, Record]]:
    """For each sequence of moves after the configured line, the results of every next move."""
    branches: dict[tuple[int, ...], dict[int, Record]] = {}
    for key, record in tally.continuations.items():
        line = continuation_moves(key)
        for ply, move in enumerate(line):
            moves = branches.setdefault(line[:ply], {})
            moves[move] = moves.get(move, NO_GAMES) + record
    return branches


def common_positions(tally: Tally, config: OpeningsConfig) -> Iterator[tuple[chess.Board, Arms, int]]:
    """Yield the commonest positions in which each colour has a choice, the commonest first.

    With each come its moves as arms for the side to move, and the games that a move needs to be a candidate.
    """
    branches = _branches(tally)
    games = {line: sum(record.games for record in moves.values()) for line, moves in branches.items()}
    wanted = dict.fromkeys(chess.COLORS, _POSITIONS_PER_COLOUR)
    for line in sorted(branches, key=lambda line: (-games[line], line)):
        fewest = max(config.min_games, round(RAREST_SHARE * games[line]))
        if sum(record.games >= fewest for record in branches[line].values()) < 2:
            continue
        board = config.board()
        for code in line:
            board.push_uci(UCI_OF_CODE[code])
        if wanted[board.turn]:
            wanted[board.turn] -= 1
            records = grouped((san(board, code), record) for code, record in branches[line].items())
            yield board, arms_of("moves", chess.COLOR_NAMES[board.turn], records), fewest
        if not any(wanted.values()):
            return
