"""Reading tables with one game per row, such as Kaggle's `games.csv` and the JSON exports of Lichess and chess.com.

The columns are first put into the form that PGN tags have. The games then pass the same checks as a PGN file's.
"""

import itertools
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.columns import text_buffers
from chessmill.board.hashing import mix_runs
from chessmill.errors import InputError
from chessmill.games import tags
from chessmill.games.batch import Batch, Rejection
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.pgn.characters import folded
from chessmill.games.pgn.replay import replay_spans
from chessmill.games.pgn.tag_section import TagSections, read_tag_sections
from chessmill.games.schema import games_table
from chessmill.games.streams import Member
from chessmill.games.tables.cells import present, symbols, texts, whole_numbers
from chessmill.games.tables.chunks import batch_of, read_chunks, regrouped
from chessmill.games.tables.formats import DRAW_WORDS, GAME_COLUMNS, GAME_FORMATS, GameFormat
from chessmill.games.tables.game_facts import named_speeds, ratings
from chessmill.games.tables.headerless import MOVE
from chessmill.games.tables.layout import Chunk, Layout, header_key, known_format
from chessmill.games.tables.recognise import NUMBERED_MOVE, TAG, USE_POSITIONS
from chessmill.games.tables.text import excerpt
from chessmill.games.tables.timestamps import spelled_out

_BATCH_GAMES = 10_000
_ANY_TABLE = GameFormat("a table")
_TAGS = Layout(GAME_COLUMNS, ("moves",))  # PGN's tag names are among the usual column names
_DRAW = "1/2-1/2"
_WINNERS = {"white": "1-0", "w": "1-0", "black": "0-1", "b": "0-1", "draw": _DRAW, "tie": _DRAW}
_PER_PLY = ("centiseconds", "ply_cp", "ply_mate")


def _annotated(moves: str, centiseconds: str, cps: str, mates: str) -> str:
    """Write lists that have one item per ply into the moves, as the comments that PGN uses for clocks and scores."""
    if TAG.match(moves):
        return moves
    lists = (re.findall(r"[^\s,\[\]]+", items) for items in (centiseconds, cps, mates))
    words = []
    for move, *items in itertools.islice(itertools.zip_longest(moves.split(), *lists), len(moves.split())):
        clock, cp, mate = (int(item) if re.fullmatch(r"-?\d{1,9}", item or "") else None for item in items)
        words.append(move)
        if clock is not None:
            words.append(f"{{[%clk {clock // 360_000}:{clock // 6000 % 60:02d}:{clock % 6000 / 100:05.2f}]}}")
        if mate is not None or cp is not None:
            words.append(f"{{[%eval {f'#{mate}' if cp is None else cp / 100}]}}")
    return " ".join(words)


def _movetexts(chunk: Chunk) -> pa.Array:
    """Return each game as PGN that ends in a line feed."""
    text = texts(chunk.column("moves")).fill_null("")
    listed = pc.match_substring_regex(text, r"""^\[['"]""")  # a list as Python or JSON writes it
    if pc.any(listed).as_py():
        text = pc.if_else(listed, pc.replace_substring_regex(text, r"""[\[\]'",]""", " "), text)
    if pc.any(pc.match_substring(text, ";")).as_py():
        # In PGN a semicolon starts a comment. Before a move in a cell of one line, it is only a separator.
        separated = pc.replace_substring_regex(text, rf";\s*({NUMBERED_MOVE})", r" \1")
        has_lines = pc.match_substring_regex(text, f"\n|^{TAG.pattern}")
        text = pc.if_else(has_lines, pc.replace_substring_regex(text, r"^;\s*(1\.)", r"\1"), separated)
    if any(name in chunk.found for name in _PER_PLY):
        lists = (texts(chunk.column(name)).fill_null("").to_pylist() for name in _PER_PLY)
        text = pa.array(map(_annotated, text.to_pylist(), *lists), pa.string())
    return pc.binary_join_element_wise(text, "", "\n")


def _seconds_increment(code: str) -> str | None:
    """Convert a time control such as `10+5`, in minutes and seconds, to PGN's `600+5`."""
    match = re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?[+|] ?(\d{1,4})", code)
    return f"{round(60 * float(match[1]))}+{int(match[2])}" if match else None


def _time_controls(raw: dict[str, pa.Array]) -> pa.Array:
    seconds = (whole_numbers(raw[name])[0] for name in ("initial_seconds", "increment_seconds"))
    initial, increment = (pa.array(values, from_pandas=True).cast(pa.string()) for values in seconds)
    return pc.coalesce(
        tags.map_distinct(symbols(raw["minutes_increment"]), _seconds_increment, pa.string()),
        raw["time_control"],
        pc.binary_join_element_wise(initial, increment, "+"),
    )


def _colours_results(column: pa.Array) -> pa.Array:
    return tags.map_distinct(column, lambda text: _WINNERS.get(header_key(text)), pa.string())


def _winners_results(raw: dict[str, pa.Array]) -> pa.Array:
    """Return the result that the `winner` column gives, as a colour or as a player's name.

    Text that is neither, or that could mean either side, is passed on unchanged, to be rejected as a bad result.
    """
    winners = raw["winner"]
    results = _colours_results(winners)
    named = [pc.if_else(pc.equal(winners, raw[side]), _WINNERS[side], None) for side in ("white", "black")]
    by_name = pc.if_else(pc.equal(raw["white"], raw["black"]).fill_null(False), None, pc.coalesce(*named))
    differ = pc.not_equal(results, by_name).fill_null(False)
    return pc.coalesce(pc.if_else(differ, None, pc.coalesce(results, by_name)), symbols(winners))


def _implied_results(raw: dict[str, pa.Array], known: GameFormat) -> pa.Array:
    """Return the result that follows from each player's outcome or from how the game ended, where one does."""

    def result_of(name: str, win: str | None = None) -> pa.Array:
        def read(text: str) -> str | None:
            key = header_key(text)
            is_draw = key in known.drawn_statuses or any(word in key.replace("withdraw", "") for word in DRAW_WORDS)
            return win if key in ("win", "won") else _DRAW if is_draw else None

        return tags.map_distinct(raw[name], read, pa.string())

    wins = (result_of("white_result", "1-0"), result_of("black_result", "0-1"))
    stated = pc.coalesce(tags.results(raw["status"]), _colours_results(raw["status"]))  # as `outcome` may have them
    return pc.coalesce(*wins, stated, result_of("status"), result_of("termination"))


def _raw_columns(chunk: Chunk, sections: TagSections, known: GameFormat) -> dict[str, pa.Array]:
    """Return the table's columns as text in the form of PGN tags, merged with the tags in its cells of moves."""
    raw = {name: texts(chunk.column(name)) for name in GAME_COLUMNS if name != "moves"}
    raw |= {name: symbols(raw[name]) for name in ("start_fen", "variant", "date", "id")}
    raw |= {name: ratings(raw[name]) for name in ("white_elo", "black_elo")}
    if chunk.key("start_fen") == "fen":  # beside a whole PGN, a column with this name has the final position
        raw["start_fen"] = pc.if_else(sections.values["Result"].is_valid(), None, raw["start_fen"])
    for side in ("white", "black"):  # Lichess's PGN names its computer players so
        raw[side] = pc.coalesce(
            raw[side], pc.binary_join_element_wise("lichess AI level", raw[f"{side}_ai_level"], " ")
        )
    if known.site_prefix and "id" in chunk.found:
        raw["site"] = pc.binary_join_element_wise(known.site_prefix, raw["id"], "")
        raw["id"] = pa.nulls(len(chunk.lines), pa.string())
    raw["time_control"] = _time_controls(raw)
    raw["result"] = pc.coalesce(
        pc.if_else(symbols(raw["result"]).is_valid(), raw["result"], None), _winners_results(raw)
    )
    names = list(sections.values)
    for ours, index in _TAGS.find(names).items():
        tag = sections.values[names[index]]
        raw[ours] = pc.coalesce(tag, raw[ours]) if known.tags_first else pc.coalesce(raw[ours], tag)
    raw["result"] = pc.coalesce(raw["result"], _implied_results(raw, known))
    status = tags.map_distinct(raw["status"], lambda text: known.terminations.get(header_key(text), text), pa.string())
    raw["termination"] = pc.coalesce(raw["termination"], status)
    raw["date"] = tags.map_distinct(raw["date"], spelled_out, pa.string())
    raw["time"] = pc.coalesce(raw["time"], raw["date"])
    raw["site"] = pc.coalesce(raw["site"], raw["id"])
    return raw


def _with_ids(table: pa.Table, ids: pa.Array) -> pa.Table:
    """Base `game_id` on a row's own id instead of its date and time, which Kaggle rounds in some copies of a game."""
    game_ids = table["line_id"].to_numpy()
    for column in (ids, *(table[name] for name in ("result", "white", "black", "site", "round"))):
        game_ids = mix_runs(game_ids, *text_buffers(column))
    return table.set_column(0, "game_id", pa.array(np.where(present(ids), game_ids, table["game_id"].to_numpy())))


def _refuse_a_row_per_move(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Pass the chunks on, unless the first shows that each row is one move, which would be read as a whole game."""
    for first in itertools.islice(chunks, 1):
        if first.key("moves") in ("san", "uci") and len(first.lines) > 1:
            single = pc.match_substring_regex(texts(first.column("moves")), f"^{MOVE}$")
            if pc.all(single).as_py():
                raise InputError(f"{first.file} has one move per row, not one game; {USE_POSITIONS}")
        yield first
    yield from chunks


def _games(chunk: Chunk, config: IngestConfig) -> Batch:
    known = known_format(GAME_FORMATS, chunk.header, config.columns) or _ANY_TABLE
    original, offsets = text_buffers(_movetexts(chunk))
    text = folded(original.tobytes())
    bounds = offsets.astype(np.int64)
    sections = read_tag_sections(original, text, bounds)
    raw = _raw_columns(chunk, sections, known)
    replay = replay_spans(original, text, sections.stops, bounds[1:], raw["start_fen"], raw["result"])
    columns, ambiguous = tags.normalise(raw, config.date_order)
    by_time_control = tags.speeds_by_clocks(columns["time_control"], replay.columns["clocks"])
    columns["speed"] = pc.coalesce(by_time_control, named_speeds(raw["speed"]))
    variants = tags.are_variants(raw["variant"])
    empty = pc.and_(pc.equal(replay.columns["moves"].value_lengths(), 0), raw["result"].is_null())

    problems = {}  # if a game has several, the last one found here is reported
    for row in pc.indices_nonzero(ambiguous).to_pylist():
        problems[row] = "ambiguous_date", tags.ambiguous_date_detail(raw["date"][row].as_py())
    for row in pc.indices_nonzero(empty).to_pylist():
        problems[row] = "not_a_game", "the row has neither moves nor a result"
    problems |= replay.problems | sections.problems
    for row in pc.indices_nonzero(variants).to_pylist():
        problems[row] = "variant", f"the variant is {excerpt(raw['variant'][row])}, not standard chess"

    kept = np.ones(len(chunk.lines), bool)
    kept[list(problems)] = False
    table = _with_ids(games_table(columns | replay.columns), raw["id"])
    rejected = [Rejection(chunk.file, int(chunk.lines[row]), *problem) for row, problem in problems.items()]
    return batch_of(table.filter(kept), chunk.lines[kept], rejected + chunk.rejected)


def read_game_table(member: Member, config: IngestConfig) -> Iterator[Batch]:
    """Read the games of a table, in batches of about 10,000 with the schema `schema.GAMES`.

    Raises:
        InputError: If no column holds moves, or each row holds only one.
        ConfigError: If `config.columns` does not fit the table.
    """
    layout = Layout(
        GAME_COLUMNS,
        ("moves",),
        config.columns,
        formats=GAME_FORMATS,
        nested=("white", "black", "players", "clock", "opening"),
        advice={"start_fen": USE_POSITIONS},
    )
    chunks = _refuse_a_row_per_move(read_chunks(member, layout, _BATCH_GAMES))
    return regrouped((_games(chunk, config) for chunk in chunks), _BATCH_GAMES)
