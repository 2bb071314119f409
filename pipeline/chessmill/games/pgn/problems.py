"""The reasons why the PGN kernels reject a game: their numeric codes, and the message that users see for each."""

from chessmill.board.jit import Array
from chessmill.games.decoding import decode_text
from chessmill.games.pgn.characters import ENDS_WORD

MAX_PLIES = 20_000  # the longest game that the rules allow has 17,697

(
    FINE,
    UNREADABLE_MOVE,
    ILLEGAL_MOVE,
    AMBIGUOUS_MOVE,
    NULL_MOVE,
    WRONG_MOVE_NUMBER,
    UNCLOSED_COMMENT,
    UNBALANCED_VARIATION,
    MOVES_AFTER_RESULT,
    RESULT_CONFLICT,
    RESULT_AGAINST_BOARD,
    AMBIGUOUS_RESULT,
    TOO_LONG,
    BAD_TAG,
    REPEATED_TAG,
) = range(15)

# For each code, the `reason` and the template of the `detail` in rejected.jsonl.
EXPLANATIONS = {
    UNREADABLE_MOVE: (
        "unreadable_move",
        "{word!r} at {move} is not algebraic notation with the letters K, Q, R, B and N, or figurines",
    ),
    ILLEGAL_MOVE: ("illegal_move", "{word!r} at {move} is not legal in {fen}"),
    AMBIGUOUS_MOVE: ("ambiguous_move", "{word!r} at {move} fits more than one legal move in {fen}"),
    NULL_MOVE: ("null_move", "the main line has the null move {word!r} at {move}"),
    WRONG_MOVE_NUMBER: (
        "wrong_move_number",
        "the number {word!r} stands at {move}, so moves are missing or repeated",
    ),
    UNCLOSED_COMMENT: ("unclosed_comment", "the comment that opens at {move} has no closing brace"),
    UNBALANCED_VARIATION: ("unbalanced_variation", "a parenthesis at {move} has no partner"),
    MOVES_AFTER_RESULT: ("moves_after_result", "the move {word!r} follows the result"),
    RESULT_CONFLICT: ("result_conflict", "the result is given as {result}, but the moves end in {word!r}"),
    RESULT_AGAINST_BOARD: (
        "result_against_board",
        "the result {result} contradicts the checkmate or stalemate in {fen}",
    ),
    AMBIGUOUS_RESULT: (
        "ambiguous_result",
        "the final {word!r} may be castling or a double forfeit; add the game's result",
    ),
    TOO_LONG: ("too_long", f"the game has more than {MAX_PLIES:,} plies"),
    BAD_TAG: ("bad_tag", 'the tag {line!r} is not of the form [Name "value"]'),
    REPEATED_TAG: ("repeated_tag", "the tag {line!r} contradicts an earlier one of the same name"),
}
_MAX_QUOTED = 60


def quotations(text: Array, at: int) -> dict[str, str]:
    """Quote the original text at an index for `EXPLANATIONS`: the `word` there, and the rest of its `line`."""
    start, stop = at, at + 1
    inside_word = at < len(text) and not ENDS_WORD[text[at]]
    while inside_word and start > max(at - _MAX_QUOTED, 0) and not ENDS_WORD[text[start - 1]]:
        start -= 1
    while stop < min(at + _MAX_QUOTED, len(text)) and not ENDS_WORD[text[stop]]:
        stop += 1
    line = b"".join(text[at : at + _MAX_QUOTED].tobytes().splitlines()[:1])
    return {"word": decode_text(text[start:stop].tobytes()), "line": decode_text(line)}
