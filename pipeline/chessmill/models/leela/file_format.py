"""The structure of an lc0 weights file: a gzipped protocol buffer. `reading` and `writing` both follow it.

The names and numbers are those of `proto/net.proto` in lc0 0.32. Only the fields that chessmill uses are declared,
and the protobuf library skips the others. Enumerations are declared as integers, so that a value from a later lc0 is
seen and refused, and not read as the default.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from torch import nn

from chessmill.dataset.encodings.leela import HECTOPLIES
from chessmill.models.leela.layers import AttentionPolicy, Block, ClassicalPolicy, Convolution, EncoderLayer
from chessmill.models.leela.network import Leela
from chessmill.models.leela.planes import CLOCK_SCALE

MAGIC = 0x1C0
BATCH_NORM_EPSILON = 1e-5

# How a layer's numbers are stored. LINEAR16 spreads 16-bit integers evenly from the layer's minimum to its maximum.
LINEAR16, FLOAT16, BFLOAT16, FLOAT32 = 1, 2, 3, 4
LINEAR16_STEPS = 0xFFFF

# The kinds of tower. Files of the first two kinds are older, and always have a classical policy and a scalar value.
OLD_PLAIN, OLD_EXCITED, PLAIN, EXCITED = 1, 2, 3, 4

POLICY_NUMBERS = {"classical": 1, "convolution": 2, "attention": 3}
VALUE_NUMBERS = {"scalar": 1, "wdl": 2}
ACTIVATION_NUMBERS = {"relu": 0, "mish": 1}

# For each message, its field numbers grouped by type. A type that ends in [] is repeated.
_MESSAGES = {
    "Net": {
        "fixed32": {"magic": 1},
        "Version": {"min_version": 3},
        "Format": {"format": 4},
        "Weights": {"weights": 10},
        "Skipped": {"onnx_model": 11},
    },
    "Skipped": {},
    "Version": {"uint32": {"major": 1, "minor": 2, "patch": 3}},
    "Format": {"int32": {"weights_encoding": 1}, "Kinds": {"network_format": 2}},
    "Kinds": {"int32": {"input": 1, "output": 2, "network": 3, "policy": 4, "value": 5, "default_activation": 7}},
    "Weights": {
        "Convolution": {"input": 1, "policy": 3, "value": 6, "policy1": 11},
        "Block[]": {"residual": 2},
        "Layer": {"ip_pol_w": 4, "ip_pol_b": 5, "ip1_val_w": 7, "ip1_val_b": 8, "ip2_val_w": 9, "ip2_val_b": 10}
        | {"ip2_pol_w": 17, "ip2_pol_b": 18, "ip3_pol_w": 19, "ip3_pol_b": 20, "ip4_pol_w": 22},
        "Encoder[]": {"pol_encoder": 21},
        "uint32": {"pol_headcount": 24},
        "Skipped[]": {"encoder": 27},
        "Skipped": {"value_heads": 44, "policy_heads": 45},
    },
    "Layer": {"float": {"min_val": 1, "max_val": 2}, "bytes": {"params": 3}, "int32": {"encoding": 4}},
    "Convolution": {
        "Layer": {"weights": 1, "biases": 2, "bn_means": 3, "bn_stddivs": 4, "bn_gammas": 5, "bn_betas": 6}
    },
    "Block": {"Convolution": {"conv1": 1, "conv2": 2}, "Excitation": {"se": 3}},
    "Excitation": {"Layer": {"w1": 1, "b1": 2, "w2": 3, "b2": 4}},
    "Encoder": {
        "Attention": {"mha": 1},
        "Layer": {"ln1_gammas": 2, "ln1_betas": 3, "ln2_gammas": 5, "ln2_betas": 6},
        "FeedForward": {"ffn": 4},
    },
    "Attention": {
        "Layer": {"q_w": 1, "q_b": 2, "k_w": 3, "k_b": 4, "v_w": 5, "v_b": 6, "dense_w": 7, "dense_b": 8},
        "Skipped": {"smolgen": 9},
    },
    "FeedForward": {"Layer": {"dense1_w": 1, "dense1_b": 2, "dense2_w": 3, "dense2_b": 4}},
}


@functools.cache
def net_class() -> Any:
    """The protobuf message class of a whole file."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    field_class = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="leela.proto")
    for message_name, groups in _MESSAGES.items():
        message = schema.message_type.add(name=message_name)
        for declared, numbers in groups.items():
            kind = declared.removesuffix("[]")
            label = field_class.LABEL_OPTIONAL if kind == declared else field_class.LABEL_REPEATED
            for name, number in numbers.items():
                field = message.field.add(name=name, number=number, label=label)
                if kind in _MESSAGES:
                    field.type = field_class.TYPE_MESSAGE
                    field.type_name = f".{kind}"
                else:
                    field.type = getattr(field_class, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Net"))


def clock_factor(input_format: int) -> int:
    """What a file's weights on the halfmove clock are multiplied by, as the network always reads that clock scaled."""
    return 1 if input_format >= HECTOPLIES else CLOCK_SCALE


class Slot(NamedTuple):
    """One layer of the network, and where a file keeps it."""

    layer: Convolution | nn.Linear | nn.LayerNorm
    weight: Any  # a Layer message, or for a convolution the whole Convolution message
    bias: Any = None


def _block_slots(block: Block, stored: Any) -> Iterator[Slot]:
    yield Slot(block.first, stored.conv1)
    yield Slot(block.second, stored.conv2)
    if block.has_excitation:
        yield Slot(block.squeeze, stored.se.w1, stored.se.b1)
        yield Slot(block.excite, stored.se.w2, stored.se.b2)


def _encoder_slots(layer: EncoderLayer, stored: Any) -> Iterator[Slot]:
    yield Slot(layer.query, stored.mha.q_w, stored.mha.q_b)
    yield Slot(layer.key, stored.mha.k_w, stored.mha.k_b)
    yield Slot(layer.value, stored.mha.v_w, stored.mha.v_b)
    yield Slot(layer.output, stored.mha.dense_w, stored.mha.dense_b)
    yield Slot(layer.attention_norm, stored.ln1_gammas, stored.ln1_betas)
    yield Slot(layer.up, stored.ffn.dense1_w, stored.ffn.dense1_b)
    yield Slot(layer.down, stored.ffn.dense2_w, stored.ffn.dense2_b)
    yield Slot(layer.feed_forward_norm, stored.ln2_gammas, stored.ln2_betas)


def _policy_slots(head: Any, weights: Any) -> Iterator[Slot]:
    if isinstance(head, ClassicalPolicy):
        yield Slot(head.reduce, weights.policy)
        yield Slot(head.moves, weights.ip_pol_w, weights.ip_pol_b)
    elif isinstance(head, AttentionPolicy):
        yield Slot(head.embedding, weights.ip_pol_w, weights.ip_pol_b)
        for layer, stored in zip(head.encoder, weights.pol_encoder, strict=True):
            assert isinstance(layer, EncoderLayer)
            yield from _encoder_slots(layer, stored)
        yield Slot(head.query, weights.ip2_pol_w, weights.ip2_pol_b)
        yield Slot(head.key, weights.ip3_pol_w, weights.ip3_pol_b)
        yield Slot(head.promotion, weights.ip4_pol_w)
    else:
        yield Slot(head.hidden, weights.policy1)
        yield Slot(head.moves, weights.policy)


def slots(network: Leela, weights: Any) -> Iterator[Slot]:
    """Pair every layer with its place in a Weights message that has as many blocks and encoder layers."""
    yield Slot(network.input, weights.input)
    for block, stored in zip(network.blocks, weights.residual, strict=True):
        assert isinstance(block, Block)
        yield from _block_slots(block, stored)
    yield from _policy_slots(network.policy, weights)
    yield Slot(network.value.reduce, weights.value)
    yield Slot(network.value.hidden, weights.ip1_val_w, weights.ip1_val_b)
    yield Slot(network.value.output, weights.ip2_val_w, weights.ip2_val_b)
