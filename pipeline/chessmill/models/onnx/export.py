"""Writing the ONNX file.

The graph has one input, `tokens` (uint8 [N, 73], from `chessmill.encode_positions`). It computes the network's
features and the legal moves itself. Its outputs are `logits` (float32 [N, 1968], in the order of `MOVES`, with -inf
for illegal moves) and, if the architecture has a value head, `value` (float32 [N]). A network with look-ahead has two
more inputs, from `chessmill.encode_lookahead`, and one that knows draws has the output `outcomes` (float32 [N, 3]).
"""

import copy
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import chess
import torch
from torch import Tensor, nn

from chessmill.board.moves import CODE_OF_UCI
from chessmill.dataset.encodings.board import position_fields
from chessmill.dataset.tensors.legal import legal_moves
from chessmill.dataset.tensors.tables import BoardTables
from chessmill.dataset.tensors.view import view_of
from chessmill.errors import require, require_extra
from chessmill.models.chessformer import Chessformer
from chessmill.models.cls_encoder import ClsEncoder
from chessmill.models.model import Model
from chessmill.models.onnx.check import check_file
from chessmill.models.rated_squareformer import RatedSquareformer
from chessmill.models.squareformer import Squareformer
from chessmill.storage.files import by_rename

if TYPE_CHECKING:
    import onnx

MOVES = tuple(CODE_OF_UCI)  # by origin square, then target square, then promotion piece
_ARCHITECTURES = {
    Squareformer: "squareformer",
    RatedSquareformer: "rated_squareformer",
    Chessformer: "chessformer",
    ClsEncoder: "cls_encoder",
}
_CONDITIONS = ("rating", "told_outcome")  # the record fields that a rated network reads besides the tokens
_OPSET = 18  # the oldest that torch's exporter writes directly, so that the most runtimes can load the file
_MAX_BYTES = 2**31 - 2**24  # Protocol Buffers limit a file to 2 GiB, and the graph itself needs a little of that
_DESCRIPTION = (
    "A chess network exported by chessmill. "
    "Input 'tokens', uint8 [N, 73]: 0-63 the squares a1 to h8, as indices into '.PNBRQKpnbrqk'; 64 is 1 if White is "
    "to move; 65-68 the castling rights KQkq; 69 the en passant square if the capture is legal, else 64; 70 the "
    "halfmove clock, up to 127; 71 the move number minus 1, up to 255; 72 earlier occurrences of the position, up "
    "to 2. Output 'logits' [N, 1968]: one per UCI move in the metadata entry 'moves', and -inf if it is illegal. "
    "Output 'value' [N], if present: the expected result for the side to move, from -1 to 1. "
    "Output 'outcomes' [N, 3], if present: its chances to win, draw and lose. "
    "Inputs 'listed_moves' and 'move_inputs', if present: what chessmill.encode_lookahead returns for the metadata "
    "entry 'lookahead'."
)


@dataclass(frozen=True)
class OnnxExport:
    """What `export_onnx` wrote, and how closely it agreed with the model."""

    architecture: str
    outputs: list[str]
    checked_positions: int
    largest_difference: float  # in any move's probability or any value


class _Graph(nn.Module):
    """Everything that goes into the file: tokens to features and legal moves, and then the network."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network = copy.deepcopy(model.network).to("cpu", torch.float32)
        self.tables = BoardTables()
        [record] = model.network.encoding.encode(model.rows_of_games([chess.Board()]))
        self.conditions = {name: int(record[name]) for name in _CONDITIONS if name in record.dtype.names}

    def forward(
        self, tokens: Tensor, listed_moves: Tensor | None = None, move_inputs: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        moves = legal_moves(view_of(tokens, self.tables), self.tables)
        fields = {name: torch.full(tokens.shape[:1], value) for name, value in self.conditions.items()}
        if listed_moves is not None and move_inputs is not None:
            fields |= {"listed_moves": listed_moves, "move_inputs": move_inputs}
        batch = self.network.inputs({"tokens": tokens, **fields}, moves)
        scores = self.network.score_moves(batch)
        return tuple(one for one in (scores.logits, scores.value, self.network.outcomes(batch)) if one is not None)


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the exporter's warnings about its own internals. `check_file` is what shows that an export is right."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _where(condition: Any, chosen: Any, other: Any) -> Any:
    """Translate `torch.where` to ONNX. onnxruntime has no `Where` for booleans, so those become logic operations."""
    from onnx_ir import DataType
    from onnxscript import opset18 as operations

    if chosen.dtype != DataType.BOOL:
        return operations.Where(condition, chosen, other)
    return operations.Or(operations.And(condition, chosen), operations.And(operations.Not(condition), other))


def _convert(model: Model) -> "onnx.ModelProto":
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    graph = _Graph(model).eval()
    # Two rows, because the exporter would take a batch size of 1 for a constant.
    records = model.network.encoding.encode(model.rows_of_games([chess.Board()] * 2))
    fields = position_fields(records)
    inputs = tuple(map(torch.from_numpy, fields.values()))
    with _quietly(), torch.no_grad():
        program = torch.onnx.export(
            graph,
            inputs,
            input_names=list(fields),
            output_names=["logits", "value", "outcomes"][: len(graph(*inputs))],
            dynamic_shapes=({0: "batch"},) * len(inputs),
            opset_version=_OPSET,
            custom_translation_table={torch.ops.aten.where.self: _where},
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # the exporter's stack traces contain this machine's paths
    program.model.doc_string = _DESCRIPTION
    program.model.metadata_props.update(moves=json.dumps(MOVES), architecture=_ARCHITECTURES[type(model.network)])
    program.model.metadata_props["lookahead"] = getattr(model.network.encoding, "lookahead", "none")
    return program.model_proto


def export_onnx(model: Model, out: str | Path) -> OnnxExport:
    """Write a model as a self-contained ONNX file, after checking that onnxruntime agrees with `model.predict`.

    Args:
        model: A squareformer, rated squareformer, chessformer or cls_encoder. A rating or outcome that was set with
            `Model.conditioned` is built into the file.
        out: The file to write. It is replaced if it exists, but only once the check has passed.

    Returns:
        The names of the graph's outputs, and the result of the check.

    Raises:
        ConfigError: The architecture cannot be exported, or the `onnx` extra is not installed.
        ChessmillError: The exported graph disagrees with the model.
    """
    kind = type(model.network)
    require(
        kind in _ARCHITECTURES,
        f"a {kind.__name__} model cannot be exported to ONNX; only {', '.join(_ARCHITECTURES.values())} can",
    )
    size = sum(parameter.numel() for parameter in model.network.parameters()) * torch.float32.itemsize
    require(size < _MAX_BYTES, "this model's weights exceed the 2 GiB that one ONNX file can hold; use a smaller model")
    require_extra("onnx", "ONNX export", "onnx", "onnxruntime", "onnxscript")

    converted = _convert(model)
    with by_rename(Path(out)) as partial:
        partial.write_bytes(converted.SerializeToString())
        positions, difference = check_file(partial, model)
    return OnnxExport(_ARCHITECTURES[kind], [output.name for output in converted.graph.output], positions, difference)
