"""A trained model of any family: its folder, and its answers."""

import copy
import shutil
import tempfile
from collections.abc import Iterator, Sequence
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
from chessmill.errors import InputError, require
from chessmill.models.family import Attention, Batch, Family
from chessmill.models.hub import download_model, is_on_hub
from chessmill.runtime.targets import TARGET, load_class, settings_of, target_of
from chessmill.storage.files import by_rename, files_under, link_tree, read_json, write_json, write_text
from chessmill.storage.manifest import FORMAT_VERSION, Part, read_manifest, write_manifest

_CONFIG, _WEIGHTS, _CARD = "config.json", "model.safetensors", "README.md"
_BATCH_ROWS = 256


@dataclass(frozen=True)
class Prediction:
    moves: dict[str, float]  # each legal move's probability by UCI, likeliest first; empty if there is none
    value: float | None  # the mover's expected result from -1 to 1, if the family has a value


@dataclass(frozen=True)
class Written:
    text: str  # what the network wrote as its move, which may be illegal or no move at all
    known: bool  # its training rows had the position


def _weights_of(network: Family) -> dict[str, torch.Tensor]:
    """A weight that two layers share is kept under its first name."""
    named: dict[int, tuple[str, torch.Tensor]] = {}
    for name, tensor in network.stored.state_dict(keep_vars=True).items():
        named.setdefault(id(tensor), (name, tensor))
    return {name: tensor.detach().cpu().contiguous().clone() for name, tensor in named.values()}


def _save_companions(network: Family, folder: Path) -> tuple[dict[str, Any], list[str]]:
    """Write a family's files for another library. Returns that library's config, and the other files' names."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        network.save_companions(scratch)
        names = [file.relative_to(scratch).as_posix() for file in files_under(scratch) if file != scratch / _CONFIG]
        for name in names:
            with by_rename(folder / name) as partial:
                shutil.copyfile(scratch / name, partial)
        return read_json(scratch / _CONFIG) if (scratch / _CONFIG).is_file() else {}, names


def _repetitions(board: chess.Board) -> int:
    if not board.is_repetition(2):
        return 1
    return 3 if board.is_repetition(3) else 2


class Model:
    """A network ready to answer. `network` is its `Family`, a torch module."""

    def __init__(self, network: Family, fitted: Path | None = None) -> None:
        """`fitted` is the folder of files that the network's encoding loaded, if it has any."""
        self.network, self._fitted = network.eval(), fitted
        self._rating: int | None = None
        self._outcome: int | None = None

    @classmethod
    def from_pretrained(cls, folder: str | Path, device: str = "cpu") -> Self:
        """Load a model folder, such as `data/model`, or `hf:OWNER/NAME[@REVISION]` from the Hugging Face Hub."""
        folder = download_model(folder) if is_on_hub(folder) else Path(folder)
        for part in read_manifest(folder, "model").all_parts:
            part.verified()
        config = read_json(folder / _CONFIG)
        encoding: Encoding = load_class(config["encoding"][TARGET], Encoding)(**settings_of(config["encoding"]))
        family = load_class(config["model"][TARGET], Family)
        family.check_encoding(encoding)  # which names a missing extra, before the encoding imports it
        encoding.load(folder / FITTED)
        network: Family = family(family.config_class(**settings_of(config["model"])), encoding)
        try:
            safetensors.torch.load_model(network.stored, folder / _WEIGHTS)
        except RuntimeError as error:
            raise InputError(f"the weights in {folder} do not fit {family.__name__} as it is now") from error
        return cls(network.to(device), folder / FITTED)

    def save_pretrained(self, folder: str | Path, card: str | None = None) -> None:
        """Write the weights, the config and, if given, a model card."""
        folder, network = Path(folder), self.network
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
        write_manifest(
            folder, "model", [Part.of(folder, name, 0) for name in (_CONFIG, _WEIGHTS, *companions, *fitted)]
        )

    @property
    def takes_rating(self) -> bool:
        """Whether the network reads the mover's rating."""
        return "white_elo" in self.network.encoding.columns

    def conditioned(self, rating: int | None = None, outcome: int | None = None) -> Self:
        """The same network, asked for the moves of a player of `rating` who goes on to win (1), draw (0) or lose (-1).

        None leaves either unknown.
        """
        require(
            self.takes_rating or (rating is None and outcome is None),
            "this model was not trained on ratings and results, so it cannot be asked for one",
        )
        require_rating(rating)
        require(outcome in (None, 1, 0, -1), f"the outcome is {outcome!r}; give 1, 0 or -1")
        model = copy.copy(self)
        model._rating, model._outcome = rating, outcome
        return model

    def rows_of_positions(self, positions: Array, repetitions: Sequence[int] | Array | None = None) -> pa.Table:
        """Positions [N, POSITION_SIZE] as the dataset rows that this model is asked about."""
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
        """Like `rows_of_positions`, with what the games' moves so far tell."""
        rows = self.rows_of_positions(read_positions([board.fen() for board in games]), [*map(_repetitions, games)])
        if "moves" in self.network.encoding.columns:
            moves = [[CODE_OF_UCI[move.uci()] for move in board.move_stack] for board in games]
            rows = rows.append_column("start_fen", write_fens(read_positions([board.root().fen() for board in games])))
            rows = rows.append_column("moves", pa.array(moves, pa.list_(pa.uint16())))
            rows = rows.append_column("ply", pa.array(map(len, moves), pa.int16()))
        return rows

    def batches(self, rows: pa.Table) -> Iterator[Batch]:
        """Dataset rows as the network's batches, on its device."""
        device = next(self.network.parameters()).device
        records = self.network.encoding.encode(rows)
        for start in range(0, len(records), _BATCH_ROWS):
            batch = self.network.collate(records[start : start + _BATCH_ROWS])
            yield {name: tensor.to(device) for name, tensor in batch.items()}

    def predict(self, fens: Sequence[str], repetitions: Sequence[int] | None = None) -> list[Prediction]:
        """The policy and value of each position, from one forward pass. A bad FEN raises `InputError`.

        `repetitions` says how often each game has had its position, from 1.
        """
        if isinstance(fens, str):
            raise TypeError("predict takes a list of FENs, not one string")
        return self.predict_rows(self.rows_of_positions(read_positions(list(fens)), repetitions))

    def predict_games(self, games: Sequence[chess.Board]) -> list[Prediction]:
        """Like `predict`, for the last position of each game."""
        return self.predict_rows(self.rows_of_games(games))

    @torch.inference_mode()
    def write_moves(
        self, games: Sequence[chess.Board], temperature: float, generator: torch.Generator
    ) -> list[Written]:
        """What a family that `writes_moves` writes for the last position of each game."""
        rows = self.rows_of_games(games)
        texts = [text for one in self.batches(rows) for text in self.network.write_moves(one, temperature, generator)]
        return [*map(Written, texts, self.network.encoding.knows(rows).tolist())]

    @torch.inference_mode()
    def attention(self, game: chess.Board) -> Attention | None:
        """Where the network looks in a game's last position, or None if it has no attention."""
        return self.network.attention(next(self.batches(self.rows_of_games([game]))))

    @torch.inference_mode()
    def predict_rows(self, rows: pa.Table) -> list[Prediction]:
        """Like `predict`, for dataset rows."""
        predictions = []
        for batch in self.batches(rows):
            moves, logits, value, _ = self.network.score_moves(batch)
            shares, order = logits.softmax(1).sort(dim=1, descending=True, stable=True)
            values = [None] * len(moves) if value is None else value.tolist()
            for codes, chances, worth in zip(moves.gather(1, order).tolist(), shares.tolist(), values, strict=True):
                policy = {UCI_OF_CODE[code]: chance for code, chance in zip(codes, chances, strict=True) if code}
                predictions.append(Prediction(policy, worth))
        return predictions
