import io
import json
import random

import chess
import pytest

from chessmill.board.moves import UCI_OF_CODE
from chessmill.errors import ChessmillError
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.streams import Member
from chessmill.games.tables.game_tables import read_game_table
from chessmill.games.tables.positions import read_position_file
from chessmill.games.tables.recognise import is_game_table

FEN = "r3k2r/pppq1ppp/8/8/8/8/PPPQ1PPP/R3K2R b KQkq -"
LINES = [{"cp": 12, "line": "e8h8 a2a3"}, {"mate": 3, "line": "d7d5"}]
POSITIONS = [
    json.dumps({"fen": FEN, "evals": [{"depth": 9, "knodes": 8, "pvs": LINES}]}) + "\n",
    json.dumps({"fen": FEN, "cp": 3, "mate": None, "scored_moves": ["a7a6"], "scores": [3]}) + "\n",
    f"fen,line,depth,knodes,cp,mate\n{FEN},e8h8 a2a3,9,8,12,\n{FEN},d7d5,9,8,,3\n",
    f'fen,best_move,cp,mate,scored_moves,scores\n{FEN},Qd5,4,,"[d7d5 a7a6]",[4 -9]\n',
    f'{FEN} bm O-O Qd5; ce 32766; acd 9; sm a6; hmvc 3; Moves "e8g8 a7a6"; Scores "5 4";\n',
    f"{FEN} 0 9 | -35 | 0.5\n{FEN} 0 9 | 20 | 1.0\n",
    f"{FEN} [0.5]\n",
    f"fen {FEN}\nmove e8g8\nscore 31\nply 9\nresult -1\ne\n",
    f"fen,multipv,move,game_id,white_elo,result,date\n{FEN},1,Qd5,a,1500,1-0,2024-01-02\n{FEN},2,a6,a,1500,1-0,\n",
]
GAMES = 'id,created_at,winner,increment_code,white_rating,moves\na,1.50421E+12,white,5+3,1500,"e4 e5 Nf3"\n'
NOISE = [*",;\"'\n\r\t []{}#-.:0189eEbK/\\", "null", "1e999", "9" * 30, "\xa0", "²", "\\ud800", ""]


def damaged(sample, count=50):
    generator = random.Random(sample)
    for _ in range(count):
        text = sample * generator.randint(1, 2)
        for _ in range(generator.randint(1, 4)):
            at = generator.randrange(len(text) + 1)
            text = text[:at] + generator.choice(NOISE) + text[at + generator.choice([0, 0, 1, 1, 5]) :]
        yield text.encode()


def rows_of(reader, content):
    member = Member("file", io.BufferedReader(io.BytesIO(content)))
    try:
        return [row for batch in reader(member, IngestConfig()) for row in batch.table.to_pylist()]
    except ChessmillError as error:
        assert "\n" not in str(error)
        return []


@pytest.mark.parametrize(
    "sample", POSITIONS, ids=["nested", "jsonl", "flat", "export", "epd", "bullet", "book", "plain", "ranked"]
)
def test_damaged_positions_give_legal_moves_or_a_message(sample):
    rows = [row for content in damaged(sample) for row in rows_of(read_position_file, content)]
    assert rows
    for row in rows:
        moves = {row["best_move"], row["played_move"], *map(UCI_OF_CODE.get, row["scored_moves"] or [])}
        assert moves - {None} <= {move.uci() for move in chess.Board(row["fen"]).legal_moves}
        assert row["cp"] is None or row["mate"] is None


def test_damaged_games_give_legal_moves_or_a_message():
    tables = filter(is_game_table, damaged(GAMES))
    rows = [row for content in tables for row in rows_of(read_game_table, content)]
    assert rows
    for row in rows:
        board = chess.Board()
        for move in row["moves"]:
            assert board.push_uci(UCI_OF_CODE[move])
