"""The kinds of player that a description such as `stockfish,nodes=256` can name, and their registry.

An instance of a kind is a player that has been described but not yet started. It is cheap to make and can be sent
to a worker process, which opens it. This module does not import torch.
"""

import functools
import math
import os
import random
import re
import shlex
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from chessmill.engine.find import find_stockfish
from chessmill.errors import ChessmillError, ConfigError, require_choice
from chessmill.models.leela import is_leela_file
from chessmill.play.engine_player import EnginePlayer
from chessmill.play.options import constructor_arguments, declared_options, read_flag, take_number
from chessmill.play.player import NO_LIMITS, Limits, Player
from chessmill.play.style import ALPHA_BETA, NO_SEARCH, OUTCOMES, Style, load_model, model_player
from chessmill.runtime.targets import TARGET, Registry, load_class
from chessmill.storage.files import read_json
from chessmill.storage.manifest import read_manifest

if TYPE_CHECKING:
    from chessmill.models.model import Model

FindModel = Callable[[str], Path]

_DEFAULT_ENGINE_LIMITS = Limits(depth=8)
_UCI_ELO_LIMITS = Limits(seconds=0.1)  # a depth limit would hold the higher levels back
# Up to these limits, clearing a large hash table before each move costs more than the table gains.
_SMALL_DEPTH = 12
_SMALL_NODES = 100_000
_NNUE_PACKAGE = "chessmill.models.nnue."
_WORKERS_PER_GPU = 2  # each process needs its own copy of the model and of CUDA's context


@dataclass(frozen=True)
class PlayerKind(ABC):
    """A described player, ready to be opened. `chessmill.play.spec.describe_player` makes these.

    Attributes:
        name: The part of the description before the first option.
        target: What the name refers to: the path of a model or a program, or the dotted path of a class.
        options: The options as the user typed them, without `name=`.
        shown_name: The value of `name=`, which replaces the player's own name.
        base: The folder where relative paths in the options start, if it is not the current one.
    """

    name: str
    target: str
    options: Mapping[str, str]
    shown_name: str | None = None
    base: Path | None = None

    title: ClassVar[str]  # what the error for an unknown player calls this kind
    # Whether an open player carries nothing over from one game to the next, so that it can serve a whole match.
    is_reusable: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def locate(cls, name: str, find_model: FindModel) -> str | None:
        """Return what `name` refers to if it is a player of this kind, and otherwise None."""

    @abstractmethod
    def check(self) -> None:
        """Raise `ConfigError` for any mistake in the options that can be found without starting the player."""

    @abstractmethod
    def modules(self) -> list[str]:
        """Return the modules that decide this player's moves and that are loaded by name, not imported."""

    @abstractmethod
    def _open(self, batch: int, timed: bool) -> Player:
        """Start the player. See `open`."""

    def open(self, batch: int = 0, timed: bool = False) -> Player:
        """Start the player.

        Args:
            batch: The number of the batch of games that it will play. Each batch gets its own random choices, and
                batch 0 gets those of the player's `seed` itself.
            timed: Whether it will play on a clock, which replaces an engine's default limits.
        """
        player = self._open(batch, timed)
        player.name = self.shown_name or player.name
        return player

    def limits(self) -> Limits:
        """Return the depth, node and time limits that the user set. They still apply in a game on a clock."""
        return NO_LIMITS

    def plain_model(self) -> "Model | None":
        """Return the model, if this player is only a model's policy with no options."""
        return None

    def workers(self, cores: int) -> int:
        """Return how many copies of this player should run at once on so many cores."""
        return cores

    def files(self) -> dict[str, Path]:
        """Return the files whose content decides this player's moves, by a label that is the same on any machine."""
        found = {key: Path(self.base or "", text) for key, text in self.options.items()}
        return {key: path for key, path in found.items() if os.path.isfile(path)}  # noqa: PTH113 (long names raise)

    def _located_options(self) -> dict[str, str]:
        """Return a copy of the options in which the paths of files start at `base`."""
        files = PlayerKind.files(self) if self.base else {}
        return {key: str(files.get(key, text)) for key, text in self.options.items()}

    def _titled(self, name: str, *hidden: str) -> str:
        """Append the options to a name, except the `hidden` ones."""
        return name + "".join(f", {key}={text}" for key, text in self.options.items() if key not in hidden)


def _batch_seed(seed: int, batch: int) -> int:
    return random.Random(f"{seed} {batch}").getrandbits(31) if batch else seed


def _take_limits(options: dict[str, str]) -> Limits:
    return Limits(
        depth=take_number(options, "depth", int),
        nodes=take_number(options, "nodes", int),
        seconds=take_number(options, "seconds", float),
    )


class ClassKind(PlayerKind):
    """A subclass of `Player`, named by its dotted path. Its constructor's arguments are its options."""

    title = "the dotted path of a Player class"

    @classmethod
    def locate(cls, name: str, find_model: FindModel) -> str | None:
        return name if re.fullmatch(r"([^\W\d]\w*\.)+[A-Z]\w*", name) else None

    def _arguments(self) -> dict[str, Any]:
        return constructor_arguments(load_class(self.target, Player), self._located_options(), self.name, ["name"])

    def check(self) -> None:
        self._arguments()

    def modules(self) -> list[str]:
        return [self.target.rpartition(".")[0]]

    def _open(self, batch: int, timed: bool) -> Player:
        cls = load_class(self.target, Player)
        arguments = self._arguments()
        if seed := declared_options(cls).get("seed"):
            first_seed = arguments.get("seed", seed.default)
            if isinstance(first_seed, int):
                arguments["seed"] = _batch_seed(first_seed, batch)
        player: Player = cls(**arguments)
        player.name = getattr(player, "name", None) or self._titled(cls.__name__)
        return player


class RandomKind(ClassKind):
    """The player that makes random moves."""

    title = "random"

    @classmethod
    def locate(cls, name: str, find_model: FindModel) -> str | None:
        return "chessmill.play.random_mover.RandomPlayer" if name == "random" else None


class EngineKind(PlayerKind):
    """A UCI program, by its path or its name on the PATH. It takes limits, `args`, and its own UCI options."""

    title = "a program that can be run"
    is_reusable = True

    @classmethod
    def locate(cls, name: str, find_model: FindModel) -> str | None:
        path = os.path.expanduser(name)  # noqa: PTH111 (Path raises for an unknown user)
        return shutil.which(find_model(path).absolute()) or shutil.which(name)

    def _arguments(self) -> list[str]:
        try:
            return shlex.split(self.options.get("args", ""))
        except ValueError as error:
            raise ConfigError(f"the player's args cannot be read: {error}") from error

    def _uci_option(self, name: str) -> str | None:
        """Return the value that the user gave a UCI option. UCI ignores the case of the options' names."""
        return next((text for key, text in self.options.items() if key.lower() == name.lower()), None)

    def _usual_options(self, limits: Limits) -> dict[str, str]:
        """Return the UCI options that are set unless the user sets them."""
        # Without UCI_LimitStrength an engine ignores UCI_Elo, and would be reported at a strength it did not play at.
        return {} if self._uci_option("UCI_Elo") is None else {"UCI_LimitStrength": "true"}

    def check(self) -> None:
        self.limits()
        self._arguments()

    def modules(self) -> list[str]:
        return []

    def files(self) -> dict[str, Path]:
        # An argument may name a file by itself or as `--weights=FILE`.
        named = {word: Path(self.base or "", word.rpartition("=")[2]) for word in self._arguments()}
        arguments = {word: path for word, path in named.items() if os.path.isfile(path)}  # noqa: PTH113
        return {"program": Path(self.target), **arguments, **super().files()}

    def limits(self) -> Limits:
        return _take_limits(dict(self.options))

    def workers(self, cores: int) -> int:
        threads = self._uci_option("Threads") or ""
        return max(1, cores // max(1, int(threads))) if threads.isdecimal() else cores

    def _open(self, batch: int, timed: bool) -> Player:
        options = self._located_options()
        limits = _take_limits(options)
        options.pop("args", None)
        if limits == NO_LIMITS and not timed:
            limits = _DEFAULT_ENGINE_LIMITS if self._uci_option("UCI_Elo") is None else _UCI_ELO_LIMITS
        usual = {key: text for key, text in self._usual_options(limits).items() if self._uci_option(key) is None}
        player = EnginePlayer([self.target, *self._arguments()], limits)
        player.configure(usual | options)
        player.name = self._titled(player.name, "args", "depth", "nodes", "seconds")
        return player


class StockfishKind(EngineKind):
    """The Stockfish that is installed."""

    title = "stockfish"

    @classmethod
    def locate(cls, name: str, find_model: FindModel) -> str | None:
        return find_stockfish() if name == "stockfish" else None

    def _usual_options(self, limits: Limits) -> dict[str, str]:
        is_small = (limits.depth or math.inf) <= _SMALL_DEPTH or (limits.nodes or math.inf) <= _SMALL_NODES
        return super()._usual_options(limits) | ({"Hash": "1"} if is_small else {})


class ModelKind(PlayerKind):
    """A model's folder or a Leela weights file. Its options are those of `Style` and of its search."""

    title = "a model's folder, a Leela weights file"

    @classmethod
    def locate(cls, name: str, find_model: FindModel) -> str | None:
        path = find_model(os.path.expanduser(name))  # noqa: PTH111 (Path raises for an unknown user)
        return str(path) if name and (os.path.isdir(path) or is_leela_file(path)) else None  # noqa: PTH112

    @functools.cached_property
    def model(self) -> "Model":
        """The loaded model, which every player that this process opens from this description shares."""
        return load_model(self.target)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the loaded model out when this is sent to a worker."""
        return {key: value for key, value in vars(self).items() if key != "model"}

    def _classes(self) -> list[str]:
        """Return the dotted paths of the architecture and the encoding, or of what reads a Leela file."""
        if is_leela_file(self.target):
            return ["chessmill.models.leela.reading.read_network"]
        read_manifest(Path(self.target), "model")  # explains a folder that holds no model
        config = read_json(Path(self.target, "config.json"))
        return [config["model"][TARGET], config["encoding"][TARGET]]

    def _usual_search(self) -> str:
        """Return the search for a description that names none. An NNUE has no policy of its own, so it searches."""
        with suppress(ChessmillError, OSError):  # a missing or damaged model is reported when it is loaded
            if self._classes()[0].startswith(_NNUE_PACKAGE):
                return ALPHA_BETA
        return NO_SEARCH

    def style(self) -> Style:
        """Return the options as a `Style`."""
        options = self._located_options()
        result = options.pop("result", None)
        require_choice("result", result or "win", tuple(OUTCOMES))
        limits = _take_limits(options)
        return Style(
            search=options.pop("search") if "search" in options else self._usual_search(),
            temperature=take_number(options, "temperature", float, above=-1),
            depth=limits.depth,
            nodes=limits.nodes,
            seconds=limits.seconds,
            rating=take_number(options, "rating", int),
            outcome=OUTCOMES.get(result or ""),
            decode=options.pop("decode", None),
            avoid_repetition=read_flag("avoid_repetition", options.pop("avoid_repetition", "true")),
            seed=take_number(options, "seed", int, above=-1) or 0,
            options=tuple(options.items()),
        )

    def check(self) -> None:
        self.style()

    def modules(self) -> list[str]:
        search = self.options.get("search", "")
        classes = [search] if "." in search else []
        return [target.rpartition(".")[0] for target in classes + self._classes()]

    def files(self) -> dict[str, Path]:
        if is_leela_file(self.target):
            return {"weights": Path(self.target), **super().files()}
        stored = read_manifest(Path(self.target), "model").all_parts
        return {part.name: part.path for part in stored} | super().files()

    def limits(self) -> Limits:
        return self.style().limits

    def plain_model(self) -> "Model | None":
        return None if self.options else self.model

    def workers(self, cores: int) -> int:
        on_cpu = self.style().search == ALPHA_BETA or next(self.model.network.parameters()).is_cpu
        return cores if on_cpu else min(cores, _WORKERS_PER_GPU)

    def _open(self, batch: int, timed: bool) -> Player:
        style = self.style()
        style = replace(style, seed=_batch_seed(style.seed or 0, batch))
        return model_player(self.model, style, self._titled(self.name, "avoid_repetition"))


# A name belongs to the first kind that recognises it.
PLAYER_KINDS: Registry[PlayerKind] = Registry(
    PlayerKind,
    {
        "random": f"{__name__}.RandomKind",
        "stockfish": f"{__name__}.StockfishKind",
        "model": f"{__name__}.ModelKind",
        "engine": f"{__name__}.EngineKind",
        "class": f"{__name__}.ClassKind",
    },
)
