"""Exporting a dataset as the text that the language models are trained on, for use with other trainers."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from chessmill.board.bits import WHITE
from chessmill.board.position import TURN
from chessmill.dataset.encodings.gpt2 import LineEncoding
from chessmill.dataset.encodings.gpt2_finetune import PromptEncoding
from chessmill.dataset.encodings.text import RESULTS, facts_of
from chessmill.errors import InputError, require_choice
from chessmill.storage.files import by_rename
from chessmill.storage.parquet import ROW_GROUP_ROWS
from chessmill.storage.spill import database, spill_folder

SUFFIXES = {"gpt2": "txt", "prompts": "prompts.jsonl", "rated-prompts": "rated-prompts.jsonl"}  # by format


def _distinct_lines(tables: Iterable[pa.Table], spill: Path) -> Iterator[str]:
    """Yield the text of each move by a game's winner, without duplicates, in the order of first occurrence."""
    encoding = LineEncoding()
    count = 0
    with database(spill) as connection:
        connection.execute("CREATE TABLE lines (line VARCHAR, place BIGINT)")
        for facts in map(facts_of, tables):
            win = np.where(facts["position"][:, TURN] == WHITE, RESULTS.index("1-0"), RESULTS.index("0-1"))
            lines = pa.array(map("".join, encoding.examples(facts[facts["result"] == win])), pa.string())
            connection.from_arrow(pa.table({"line": lines, "place": count + np.arange(len(lines))})).insert_into(
                "lines"
            )
            count += len(lines)
        connection.execute("SELECT line FROM lines GROUP BY line ORDER BY min(place)")
        while found := connection.fetchmany(ROW_GROUP_ROWS):
            yield from (line for (line,) in found)


def _prompt_lines(tables: Iterable[pa.Table], conditioned: bool) -> Iterator[str]:
    for facts in map(facts_of, tables):
        for prompt, completion in PromptEncoding(conditioned=conditioned).examples(facts):
            yield json.dumps({"prompt": prompt, "completion": completion})


def write_examples(tables: Iterable[pa.Table], path: Path, format: str) -> int:
    """Write dataset rows as training text. Rows with no move are left out.

    Args:
        tables: The rows.
        path: The file to write. It appears only when it is complete.
        format: One of the keys of `SUFFIXES`.

    Returns:
        The number of lines written.

    Raises:
        InputError: If no row has a move that the format can use.
    """
    require_choice("the format", format, tuple(SUFFIXES))
    count = 0
    of_winners = format == "gpt2"
    with by_rename(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        with spill_folder(path.parent) as spill:
            for line in _distinct_lines(tables, spill) if of_winners else _prompt_lines(tables, format != "prompts"):
                file.write(line + "\n")
                count += 1
        if not count:
            wanted = "a winner's move" if of_winners else "a played or best move"
            raise InputError(f"no row for {path.name} has {wanted}; export a dataset of games, or another --format")
    return count
