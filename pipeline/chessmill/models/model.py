"""`Model`: a trained network of any architecture, with the methods to load it, save it and ask it about positions.

A model folder holds `config.json` (the classes and settings of the architecture and its encoding),
`model.safetensors`, any files that the encoding fitted, `predictions.json` (see `recorded.py`), and a manifest with
their checksums.
"""

import copy
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import chess
import numpy as np
import pyarrow as pa
import safetensors.torch
import torch

from chessmill.board.bits import WHITE
from chessmill.board.fen import read_positions, write_fens
from chessmill.board.jit import Array
from chessmill.board.moves import CODE_OF_UCI, UCI_OF_CODE
from chessmill.board.position import TURN
from chessmill.dataset.config import require_rating
from chessmill.dataset.encodings.base import Encoding
from chessmill.dataset.tokenize import FITTED
from chessmill.errors import ConfigError, require
from chessmill.models.family import Attention, Batch, Family
from chessmill.models.hub import download_model, is_on_hub
from chessmill.models.leela import is_leela_file
from chessmill.models.recorded import changed_code, check_predictions, record_predictions
from chessmill.runtime.console import say
from chessmill.runtime.targets import TARGET, load_class, settings_of, target_of
from chessmill.storage.files import by_rename, files_under, link_tree, read_json, write_json, write_text
from chessmill.storage.manifest import FORMAT_VERSION, Part, read_manifest, write_manifest

_CONFIG = "config.json"
_WEIGHTS = "model.safetensors"
_PREDICTIONS = "predictions.json"
_CARD = "README.md"
_BATCH_ROWS = 256


@dataclass(frozen=True)
class Prediction:
    """A network's output for one position.

    Attributes:
        moves: The probability of each legal move, keyed by UCI and sorted with the likeliest first. It is empty if
            the game is over by checkmate or stalemate.
        value: The expected result for the side to move, from -1 to 1. None if the architecture has no value head.
    """

    moves: dict[str, float]
    value: float | None


@dataclass(frozen=True)
class Written:
    """What a language model wrote when it was asked for a move.

    Attributes:
        text: The generated text. It may be an illegal move, or not a move at all.
        known: Whether the position was in the model's training data.
    """

    text: str
    known: bool


def _weights_of(network: Family) -> dict[str, torch.Tensor]:
    """The tensors to save. A tensor that several layers share is saved once, under its first name."""
    named: dict[int, tuple[str, torch.Tensor]] = {}
    for name, tensor in network.stored.state_dict(keep_vars=True).items():
        named.setdefault(id(tensor), (name, tensor))
    return {name: tensor.detach().cpu().contiguous().clone() for name, tensor in named.values()}


def _save_companions(network: Family, folder: Path) -> tuple[dict[str, Any], list[str]]:
    """Write the files that let another library, such as transformers, open the model.

    Returns that library's `config.json`, for merging with chessmill's, and the names of the other files.
    """
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        network.save_companions(scratch)
        names = [file.relative_to(scratch).as_posix() for file in files_under(scratch) if file != scratch / _CONFIG]
        for name in names:
            with by_rename(folder / name) as partial:
                shutil.copyfile(scratch / name, partial)
        return read_json(scratch / _CONFIG) if (scratch / _CONFIG).is_file() else {}, names


def _repetitions(board: chess.Board) -> int:
    """How many times the current position has occurred in the game, up to 3."""
    if not board.is_repetition(2):
        return 1
    return 3 if board.is_repetition(3) else 2


def with_history(rows: pa.Table, start_fens: pa.Array, moves: Sequence[Sequence[int]]) -> pa.Table:
    """Add the columns that say how each row's position arose: its game's first position, and the move codes since."""
    rows = rows.append_column("start_fen", start_fens)
    rows = rows.append_column("moves", pa.array(moves, pa.list_(pa.uint16())))
    return rows.append_column("ply", pa.array(map(len, moves), pa.int16()))


class Model:
    """A network in evaluation mode, ready to predict. Most code gets one from `from_pretrained`.

    Args:
        network: The torch module. It stays available as `model.network`.
        fitted: The folder from which the network's encoding loaded its files, such as a tokenizer, if it has any.

    Example:
        >>> from chessmill.dataset.encodings.board import BoardEncoding
        >>> from chessmill.models.squareformer import Squareformer, SquareformerConfig
        >>> untrained = Model(Squareformer(SquareformerConfig("tiny"), BoardEncoding()))
        >>> [prediction] = untrained.predict(["7k/8/8/8/8/8/r7/7K w - - 0 1"])
        >>> prediction.moves
        {'h1g1': 1.0}
    """

    def __init__(self, network: Family, fitted: Path | None = None) -> None:
        self.network = network.eval()
        self._fitted = fitted
        self._rating: int | None = None
        self._outcome: int | None = None

    @classmethod
    def from_pretrained(cls, folder: str | Path, device: str = "cpu") -> Self:
        """Load a saved model.

        Args:
            folder: A model folder such as `data/model`, a Leela weights file (`.pb.gz`), or
                `hf:OWNER/NAME[@REVISION]` for a model on the Hugging Face Hub.
            device: The torch device to put the network on.

        Raises:
            InputError: There is no such model, or today's code for its architecture does not give the predictions
                that the model was saved with.
            DamagedError: A file does not match its checksum.
            DownloadError: The Hub cannot be reached, and the model is not in its cache.
        """
        if is_on_hub(folder):
            folder = download_model(folder)
        elif is_leela_file(folder) and not Path(folder).is_dir():
            from chessmill.models.leela.reading import read_network

            return cls(read_network(Path(folder)).to(device))
        folder = Path(folder)
        files = [part.verified() for part in read_manifest(folder, "model").all_parts]
        config = read_json(folder / _CONFIG)
        family = load_class(config["model"][TARGET], Family)
        try:
            encoding: Encoding = load_class(config["encoding"][TARGET], Encoding)(**settings_of(config["encoding"]))
            settings = family.config_class(**settings_of(config["model"]))
        except TypeError as error:
            raise changed_code(family, folder, f"has other settings than its classes take ({error})") from error
        family.check_encoding(encoding)  # reports a missing extra clearly, before `load` fails to import it
        encoding.load(folder / FITTED)
        network: Family = family(settings, encoding)
        try:
            safetensors.torch.load_model(network.stored, folder / _WEIGHTS)
        except RuntimeError as error:
            raise changed_code(family, folder, f"has weights that do not fit {family.__name__} as it is now") from error
        if folder / _PREDICTIONS in files:  # a model of an earlier release has none
            check_predictions(network, Model(network)._answer, read_json(folder / _PREDICTIONS), folder)
        return cls(network.to(device), folder / FITTED)

    def _answer(
        self, board: chess.Board, rating: int | None, outcome: int | None
    ) -> tuple[dict[str, float], float | None]:
        [prediction] = (self.conditioned(rating, outcome) if self.takes_rating else self).predict_games([board])
        return prediction.moves, prediction.value

    def _save_predictions(self, folder: Path) -> list[str]:
        """Record what the weights in `folder` predict, and return the names of the files that this wrote.

        The network is built anew, because this one may be on a GPU, compiled, or set up for mixed precision.
        """
        try:
            with torch.random.fork_rng(devices=[]):
                network = type(self.network)(self.network.config, self.network.encoding)
            safetensors.torch.load_model(network.stored, folder / _WEIGHTS)
            write_json(folder / _PREDICTIONS, record_predictions(network, Model(network)._answer))
        except Exception as error:  # the weights are worth saving even if a user's `score_moves` does not work yet
            say(f"Warning: the model cannot predict ({error!r}), so a later change to its answers will go unnoticed")
            return []
        return [_PREDICTIONS]

    def save_pretrained(
        self,
        folder: str | Path,
        card: str | None = None,
        provenance: Mapping[str, Any] | None = None,
        predictions: bool = True,
    ) -> None:
        """Write a model folder that `from_pretrained` can load.

        Args:
            folder: Where to write. It is created if necessary, and files with the same names are replaced.
            card: The text of the model card, `README.md`.
            provenance: What the model was trained on, as JSON values. It is stored in the manifest's `details`.
            predictions: Whether to store a few predictions, which `from_pretrained` checks. Their last digits depend
                on the CPU.
        """
        folder = Path(folder)
        network = self.network
        with by_rename(folder / _WEIGHTS) as partial:
            partial.write_bytes(safetensors.torch.save(_weights_of(network), {"format": "pt"}))
        config, companions = _save_companions(network, folder)
        config |= {
            "format_version": FORMAT_VERSION,
            "model": {TARGET: target_of(network), **asdict(network.config)},
            "encoding": {TARGET: target_of(network.encoding), **asdict(network.encoding)},
        }
        write_json(folder / _CONFIG, config)
        if card is not None:
            write_text(folder / _CARD, card)
        if self._fitted and files_under(self._fitted) and self._fitted.resolve() != (folder / FITTED).resolve():
            link_tree(self._fitted, folder / FITTED)
        fitted = [file.relative_to(folder).as_posix() for file in files_under(folder / FITTED)]
        recorded = self._save_predictions(folder) if predictions else []
        parts = [Part.of(folder, name, 0) for name in (_CONFIG, _WEIGHTS, *companions, *fitted, *recorded)]
        write_manifest(folder, "model", parts, {"provenance": dict(provenance)} if provenance else {})

    @property
    def takes_rating(self) -> bool:
        """Whether the network's input includes the rating of the side to move, so that `conditioned` works."""
        return "white_elo" in self.network.encoding.columns

    @property
    def reads_history(self) -> bool:
        """Whether the network's input depends on the moves that led to a position, as a Leela network's does."""
        return "moves" in self.network.encoding.columns

    def conditioned(self, rating: int | None = None, outcome: int | None = None) -> Self:
        """Make a model that imitates a certain kind of player. It shares this model's weights.

        Args:
            rating: The rating of the player to imitate, or None to leave it unknown.
            outcome: Whether that player goes on to win (1), draw (0) or lose (-1), or None to leave it unknown.

        Raises:
            ConfigError: The model was not trained on ratings and results, or an argument is out of range.
        """
        require(
            self.takes_rating or (rating is None and outcome is None),
            "this model was not trained on ratings and results, so it cannot be asked for one",
        )
        require_rating(rating)
        require(outcome in (None, 1, 0, -1), f"the outcome is {outcome!r}; give 1, 0 or -1")
        model = copy.copy(self)
        model._rating = rating
        model._outcome = outcome
        return model

    def rows_of_positions(self, positions: Array, repetitions: Sequence[int] | Array | None = None) -> pa.Table:
        """Turn positions into dataset rows, which `batches` and `predict_rows` take.

        Args:
            positions: An array [N, POSITION_SIZE], as `board.fen.read_positions` returns.
            repetitions: How many times each position has occurred in its game, counting this time.

        Returns:
            One row per position. The rows include the rating and outcome that `conditioned` set.
        """
        columns = {"fen": write_fens(positions)}
        if repetitions is not None:
            columns["repetitions"] = pa.array(repetitions, pa.int8())
        if self._rating is not None:
            columns["white_elo"] = columns["black_elo"] = pa.repeat(pa.scalar(self._rating, pa.int16()), len(positions))
        if self._outcome is not None:
            for_white = np.where(positions[:, TURN] == WHITE, self._outcome, -self._outcome)
            columns["result"] = pa.array(["0-1", "1/2-1/2", "1-0"]).take(for_white + 1)
        return pa.table(columns)

    def rows_of_games(self, games: Sequence[chess.Board]) -> pa.Table:
        """Turn each board's current position into a dataset row, with its repetitions and, if needed, its moves."""
        rows = self.rows_of_positions(read_positions([board.fen() for board in games]), [*map(_repetitions, games)])
        if not self.reads_history:
            return rows
        start_fens = write_fens(read_positions([board.root().fen() for board in games]))
        moves = [[CODE_OF_UCI[move.uci()] for move in board.move_stack] for board in games]
        return with_history(rows, start_fens, moves)

    def batches(self, rows: pa.Table) -> Iterator[Batch]:
        """Encode dataset rows, and yield them in order as the network's input tensors, on its device."""
        device = next(self.network.parameters()).device
        records = self.network.encoding.encode(rows)
        for start in range(0, len(records), _BATCH_ROWS):
            batch = self.network.collate(records[start : start + _BATCH_ROWS])
            yield {name: tensor.to(device) for name, tensor in batch.items()}

    def predict(self, fens: Sequence[str], repetitions: Sequence[int] | None = None) -> list[Prediction]:
        """Compute the move probabilities and the value of each position, in batches and without search.

        Args:
            fens: The positions.
            repetitions: How many times each position has occurred in its game, counting this time. By default, once.

        Returns:
            One prediction per position, in the same order.

        Raises:
            InputError: A FEN is malformed, or describes an impossible position.
            TypeError: `fens` is a single string.
        """
        if isinstance(fens, str):
            raise TypeError("predict takes a list of FENs, not one string")
        return self.predict_rows(self.rows_of_positions(read_positions(list(fens)), repetitions))

    def predict_games(self, games: Sequence[chess.Board]) -> list[Prediction]:
        """Like `predict`, but for boards, whose move stacks supply the repetitions and the history.

        Args:
            games: The boards. They are not changed.

        Returns:
            One prediction per board, for its current position.
        """
        return self.predict_rows(self.rows_of_games(games))

    @torch.inference_mode()
    def predict_outcomes(self, fens: Sequence[str]) -> Array:
        """Compute the probabilities that the side to move wins, draws and loses.

        Args:
            fens: The positions.

        Returns:
            A float32 array [N, 3], whose rows add up to 1.

        Raises:
            ConfigError: The network predicts only the expected result, or no result at all.
        """
        found = [np.empty((0, 3), np.float32)]
        for batch in self.batches(self.rows_of_positions(read_positions(list(fens)))):
            if (outcomes := self.network.outcomes(batch)) is None:
                raise ConfigError("this model does not predict draws; train one with model.result_weight=0.1")
            found.append(outcomes.cpu().numpy())
        return np.concatenate(found)

    @torch.inference_mode()
    def write_moves(
        self, games: Sequence[chess.Board], temperature: float, generator: torch.Generator
    ) -> list[Written]:
        """Have a language model generate a move for each board, without restricting it to the legal moves.

        Args:
            games: The boards.
            temperature: The sampling temperature. At 0, the likeliest token is taken at every step.
            generator: The source of randomness, on the CPU.

        Returns:
            What the model wrote for each board.

        Raises:
            NotImplementedError: The architecture does not generate text (`network.writes_moves` is false).
        """
        rows = self.rows_of_games(games)
        texts = [text for one in self.batches(rows) for text in self.network.write_moves(one, temperature, generator)]
        return [*map(Written, texts, self.network.encoding.knows(rows).tolist())]

    @torch.inference_mode()
    def attention(self, game: chess.Board) -> Attention | None:
        """Compute the attention weights for a board's current position.

        Returns:
            The weights [layers, heads, queries, keys] and a description of each token, or None if the network has
            no attention layers.
        """
        return self.network.attention(next(self.batches(self.rows_of_games([game]))))

    @torch.inference_mode()
    def predict_rows(self, rows: pa.Table) -> list[Prediction]:
        """Like `predict`, but for dataset rows, such as those that `chessmill.read_dataset` returns."""
        predictions = []
        for batch in self.batches(rows):
            moves, logits, value, _ = self.network.score_moves(batch)
            shares, order = logits.softmax(1).sort(dim=1, descending=True, stable=True)
            values = [None] * len(moves) if value is None else value.tolist()
            for codes, chances, worth in zip(moves.gather(1, order).tolist(), shares.tolist(), values, strict=True):
                policy = {UCI_OF_CODE[code]: chance for code, chance in zip(codes, chances, strict=True) if code}
                predictions.append(Prediction(policy, worth))
        return predictions
