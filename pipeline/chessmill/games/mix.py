"""How the parts of a mixed source (`source=mix`) stay apart from `ingest` to `sample`.

Each part's shards lie in a subfolder of their table, such as `games/NAME/`. The manifest's details say, under `mix`,
how each part differs from the run's settings, so the later stages need not know the `source` section.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import PurePosixPath
from typing import Any

from chessmill.errors import ConfigError, InputError
from chessmill.storage.manifest import Manifest, Part

SOURCE_COLUMN = "source"  # only a mixed dataset has it


@dataclass(frozen=True)
class MixPart:
    """What the stages after `download` need to know about one part of a mix."""

    weight: float = 1  # its share of the training rows, relative to the other parts' weights
    table: str = "games"  # or `positions`
    max_games: int | None = None
    # The settings of these three sections that differ for this part.
    ingest: dict[str, Any] = field(default_factory=dict)
    filter: dict[str, Any] = field(default_factory=dict)
    sample: dict[str, Any] = field(default_factory=dict)


def mix_details(mix: Mapping[str, MixPart]) -> dict[str, Any]:
    """Return the details of a manifest that describe a mix. They are empty for a single source."""
    return {"mix": {name: asdict(part) for name, part in mix.items()}} if mix else {}


def mix_of(manifest: Manifest) -> dict[str, MixPart]:
    """Return the parts of a mix by name, in alphabetical order. A single source has none."""
    return {name: MixPart(**fields) for name, fields in sorted(manifest.details.get("mix", {}).items())}


def part_of(shard: Part) -> str:
    """Return the name of the part that a shard of games or of imported positions is from, or "" outside a mix."""
    return "".join(PurePosixPath(shard.name).parts[1:-1])


@contextmanager
def naming_part(name: str) -> Iterator[None]:
    """Make the block's errors about settings or input say which part they concern, unless `name` is empty."""
    try:
        yield
    except (ConfigError, InputError) as error:
        if not name:
            raise
        raise type(error)(f"in source.parts.{name}, {error}") from error
