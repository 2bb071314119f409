"""The dataset card: the README of a dataset folder, laid out as the Hugging Face Hub and `datasets` expect."""

from collections.abc import Mapping
from typing import Any

import pyarrow.parquet as pq
import yaml

from chessmill.dataset.config import CANDIDATES, SPLITS
from chessmill.games.mix import SOURCE_COLUMN
from chessmill.games.rows import COLUMNS
from chessmill.storage.manifest import FORMAT_VERSION, Manifest

_UNKNOWN_TERMS = "The games keep the licence of their source: check it, and credit the source, before publishing."

# A manifest states its source's credit and licence. Folders from earlier releases have only the source's name.
_CREDITS = {
    "lichess": "The games are from the [Lichess open database](https://database.lichess.org), which is under CC0.",
    "selfplay": "Stockfish played the games against itself, for this dataset.",
    "lichess_user": f"The source is one player's page on [Lichess](https://lichess.org). {_UNKNOWN_TERMS}",
    "chesscom": f"The source is one player's page on [Chess.com](https://www.chess.com). {_UNKNOWN_TERMS}",
}
_LICENCES = {"lichess": "cc0-1.0"}  # as the Hub names them
_SIZES = ("1K", "10K", "100K", "1M", "10M", "100M", "1B", "10B", "100B", "1T")
_SOURCE_ROW = "| `{}` | {train_rows:,} | {share:.1%} | {wanted_share:.1%} | {validation_rows:,} | {test_rows:,} |"


def credit(details: Mapping[str, Any]) -> str:
    """Say where a dataset's games and labels come from, given the details of its manifest or of its tokens'."""
    games = details.get("credit") or _CREDITS.get(details.get("source") or "", _UNKNOWN_TERMS)
    engine = (details.get("labels") or {}).get("engine")
    return str(games) + (f" The labels are by {engine['name']}." if engine else "")


def _size_category(rows: int) -> str:
    """Return the Hub's size category for a number of rows, such as `1K<n<10K`."""
    above = max(0, len(str(rows)) - 3)  # the index of the first size that is larger
    return f"{_SIZES[above - 1]}<n<{_SIZES[above]}" if above else "n<1K"


def _header(dataset: Manifest, splits: list[str], rows: int) -> dict[str, Any]:
    licence = dataset.details.get("licence", _LICENCES.get(dataset.details.get("source") or ""))
    config = {
        "config_name": "default",
        # `datasets` keys its cache by this header. Without the hash, it would serve an earlier run's rows.
        "description": f"Content {dataset.digest()}",
        "data_files": [{"split": split, "path": f"{split}/*.parquet"} for split in splits],
    }
    return {
        "pretty_name": "Chess positions",
        **({"license": licence} if licence else {}),
        "size_categories": [_size_category(rows)],
        "tags": ["chess", "chessmill"],
        "configs": [config],
    }


def _sources(dataset: Manifest) -> list[str]:
    """Return the lines of the section on the parts of a mix."""
    if "sources" not in dataset.details:
        return []
    return [
        "## Sources",
        "",
        "| Source | Training rows | Share | Share asked for | Validation rows | Test rows |",
        "|---|--:|--:|--:|--:|--:|",
        *(_SOURCE_ROW.format(name, **part) for name, part in dataset.details["sources"].items()),
        "",
    ]


def _mistakes(dataset: Manifest) -> list[str]:
    """Return a line for each source whose training rows are not a fair sample, because they favour mistakes."""
    return [
        f"The training rows{name and f' of `{name}`'} are the one in {count} whose played move gave most away."
        for name, count in dataset.details.get(CANDIDATES, {}).items()
        if count > 1
    ]


def dataset_card(dataset: Manifest) -> str:
    """Return the text of a dataset's README.md."""
    splits = [split for split in SPLITS if dataset.rows(split)]
    meanings = {name: meaning for name, _, meaning in COLUMNS}
    meanings[SOURCE_COLUMN] = "The part of the mix that the row is from."
    total = sum(part.rows for part in dataset.all_parts)
    columns = [
        f"| `{column.name}` | `{column.type}` | {dataset.details['filled'][column.name] / total:.0%}"
        f" | {meanings.get(column.name, 'Copied from the games table.')} |"
        for column in pq.read_schema(dataset.all_parts[0].path)
    ]
    lines = [
        "---",
        yaml.safe_dump(_header(dataset, splits, total), sort_keys=False) + "---",
        "",
        "# Chess positions",
        "",
        f"Built by chessmill, format version {FORMAT_VERSION}. A row is one occurrence of a position in a game.",
        "A game lies in one split. Unless `sample.drop_seen` was off, no held-out position occurs in a training"
        + (" row." if "sources" in dataset.details else " game."),
        "Each split is shuffled as a whole.",
        *_mistakes(dataset),
        "",
        credit(dataset.details),
        "",
        "```python",
        'datasets.load_dataset("path/to/this/folder")  # or OWNER/NAME on the Hub',
        "```",
        "",
        "| Split | Rows | Shards | Hash |",
        "|---|--:|--:|---|",
        *(f"| {s} | {dataset.rows(s):,} | {len(dataset.parts(s))} | `{dataset.digest(s)}` |" for s in splits),
        "",
        *_sources(dataset),
        "## Columns",
        "",
        "| Column | Type | Filled | Meaning |",
        "|---|---|--:|---|",
        *columns,
        "",
        "Squares count from a1 = 0 to h8 = 63. A promotion is 2 for a knight up to 5 for a queen.",
        "",
        "## Labels",
        "",
        "```yaml",
        yaml.safe_dump(dataset.details.get("labels", {}), sort_keys=False) + "```",
    ]
    return "\n".join(lines) + "\n"
