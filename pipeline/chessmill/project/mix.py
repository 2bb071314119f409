"""`source=mix`: several sources, each with a share of the training rows.

It is here and not in `sources`, because it builds its parts from their sections of the settings. `games.mix` says how
the parts travel through the later stages.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from chessmill.dataset.config import SampleConfig
from chessmill.engine.find import stockfish_identity
from chessmill.errors import require
from chessmill.fingerprints.code import code_fingerprint
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.games.config import FilterConfig
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.mix import MixPart, naming_part
from chessmill.project.params import build, build_chosen
from chessmill.runtime.targets import TARGET, target_of
from chessmill.sources.base import Credit, FetchContext, Source, SourceSize
from chessmill.sources.fetched import Fetched
from chessmill.sources.registry import SOURCES
from chessmill.storage.files import remove
from chessmill.storage.work import work_folder

_SECTIONS = {"ingest": IngestConfig, "filter": FilterConfig, "sample": SampleConfig}  # a part may differ in these
_PART_NAME = re.compile(r"[a-z][a-z0-9_-]*")  # it also names a folder
_EXAMPLE = "+source.parts.lichess.weight=70 +source.parts.selfplay.weight=30"


def _differences(section: str, values: Any) -> dict[str, Any]:
    """Check the settings that a part has for another stage, and return them with their proper types."""
    checked: object = build(_SECTIONS[section], section, values)
    return {key: getattr(checked, key) for key in sorted(values)}


def _build_part(name: str, values: Any, max_games: int | None) -> tuple[Source, MixPart]:
    require(isinstance(values, Mapping), f"there is only {values!r}, where a section is needed, as in {_EXAMPLE}")
    settings = dict(values)
    weight = settings.pop("weight", 1)
    require(
        type(weight) in (int, float) and 0 < weight < math.inf,
        f"the weight is {weight!r}; give a number above 0, or remove the part",
    )
    sections = {section: _differences(section, settings.pop(section, {})) for section in _SECTIONS}
    require("max_rows" not in sections["sample"], "sample.max_rows cannot differ; the weights divide the run's own")
    source = build_chosen(SOURCES, "source", settings if TARGET in settings else {"name": name} | settings)
    require(not isinstance(source, MixSource), "there is another mix; list its parts beside the others")
    if max_games:
        source.max_games = min(max_games, source.max_games or max_games)
    return source, MixPart(weight, source.table, source.max_games, **sections)


def _dependencies(source: Source, locations: Locations) -> Dependencies:
    return Dependencies(modules=[type(source).__module__]) | source.identity(locations)


def _work_key(source: Source, locations: Locations) -> list[Any]:
    """Return everything that decides a part's files. Its weight and the other parts do not."""
    found = _dependencies(source, locations)
    engine = stockfish_identity() if found.stockfish else None
    return [target_of(source), asdict(source), code_fingerprint(found.modules), found.hashes(), found.facts, engine]


def _fetch_part(source: Source, context: FetchContext) -> Fetched:
    """Fetch a part in a folder that outlives the run, so that any later mix finds the games that it generated."""
    key = _work_key(source, context.locations)
    with work_folder(context.locations.work, "downloads", key) as folder:
        try:
            return source.fetch(replace(context, folder=folder))
        finally:
            if _work_key(source, context.locations) != key:  # a model or some code changed while the games were played
                remove(folder)


@dataclass
class MixSource(Source):
    """Several sources. `max_games` limits each of them.

    Each of `parts` holds the settings of a source, whose `name` defaults to the part's own. It may also have a
    `weight`, and under `ingest`, `filter` and `sample` the settings of those stages that differ for it.
    """

    name: str = "mix"
    parts: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.parts, f"source=mix needs parts: add, for example, {_EXAMPLE}")
        self._sources: dict[str, Source] = {}
        self._mix: dict[str, MixPart] = {}
        for name in sorted(self.parts):  # DVC ignores the order of the keys, so the result must not depend on it
            require(_PART_NAME.fullmatch(name), f"{name!r} cannot name a part; use lower-case letters, digits, - and _")
            with naming_part(name):
                self._sources[name], self._mix[name] = _build_part(name, self.parts[name], self.max_games)

    @property
    def table(self) -> str:  # type: ignore[override]
        """`games` if every row will have a whole game behind it, and otherwise `positions`."""
        return "games" if all(part.table == "games" for part in self._mix.values()) else "positions"

    @property
    @not_fingerprinted
    def needs_network(self) -> bool:
        return any(source.needs_network for source in self._sources.values())

    def fetch(self, context: FetchContext) -> Fetched:
        mixed = Fetched([], mix=self._mix)
        for name, source in self._sources.items():
            with naming_part(name):
                fetched = _fetch_part(source, context)
            mixed.files.extend(fetched.files)
            mixed.part_of_file.extend([name] * len(fetched.files))
            mixed.caps.extend(f"in {name}, {cap}" for cap in fetched.caps)
        return mixed

    @not_fingerprinted
    def identity(self, locations: Locations) -> Dependencies:
        total = Dependencies()
        for name, source in self._sources.items():
            with naming_part(name):
                found = _dependencies(source, locations)
            inputs = {f"{name}: {label}": digest for label, digest in found.inputs.items()}
            facts = {f"{name}: {label}": fact for label, fact in found.facts.items()}
            total |= replace(found, inputs=inputs, facts=facts)
        return total

    @not_fingerprinted
    def columns(self) -> frozenset[str]:
        """Return the columns that every part fills, and `pgn_score` if any does, as most games lack it anyway."""
        columns = [source.columns() for source in self._sources.values()]
        return frozenset.intersection(*columns) | (frozenset.union(*columns) & {"pgn_score"})

    @not_fingerprinted
    def size(self, locations: Locations) -> SourceSize:
        sizes = [(source.size(locations), source.table) for source in self._sources.values()]
        rows = sum(size.rows for size, _ in sizes)
        positions = sum(size.rows * (size.plies if table == "games" else 1) for size, table in sizes)
        return SourceSize(
            rows if self.table == "games" else positions,
            sum(size.fetched_bytes for size, _ in sizes),
            any(size.guessed for size, _ in sizes),
            sum(size.seconds or 0 for size, _ in sizes) or None,
            positions / max(rows, 1),
        )

    @not_fingerprinted
    def credit(self) -> Credit:
        """Credit every part. The mix has a licence only if all its parts have the same."""
        credits = {name: source.credit() for name, source in self._sources.items()}
        licences = {credit.licence for credit in credits.values()}
        text = " ".join(f"Source `{name}`: {credit.text}" for name, credit in credits.items())
        return Credit(text, licences.pop() if len(licences) == 1 else None)
