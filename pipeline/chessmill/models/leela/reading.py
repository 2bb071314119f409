"""Reading an lc0 weights file as a `Leela` network. A moves-left head, which only lc0's search uses, is skipped."""

import gzip
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch

from chessmill.board.jit import Array
from chessmill.dataset.encodings.leela import CLASSICAL, INPUT_FORMATS, LeelaEncoding
from chessmill.errors import ConfigError, InputError
from chessmill.models.leela import file_format as lc0
from chessmill.models.leela.config import LeelaConfig
from chessmill.models.leela.layers import Convolution
from chessmill.models.leela.network import Leela
from chessmill.models.leela.planes import HALFMOVE_CLOCK

_GZIP_MAGIC = b"\x1f\x8b"
_TEXT_VERSIONS = (b"1\n", b"2\n")  # how the text files of 2018 begin
_ONNX = 5
_TRANSFORMERS = (6, 7, 134)
_ARMAGEDDON_INPUTS = (132, 133)


class _UnsupportedError(Exception):
    """The file is sound, but holds the kind of network that the message names."""


class _DamagedError(Exception):
    """The file is not a whole weights file, for the reason that the message gives."""


def _parse(data: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        if data.startswith(_GZIP_MAGIC):  # lc0 reads uncompressed files too
            data = gzip.decompress(data)
        if data.startswith(_TEXT_VERSIONS):
            raise _UnsupportedError("a network in Leela's old text format")
        net = lc0.net_class().FromString(data)
    except EOFError as error:
        raise _DamagedError("it is truncated") from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise _DamagedError("its compressed data is corrupt") from error
    except DecodeError as error:
        raise _DamagedError("it is not a complete protocol buffer") from error
    if net.magic != lc0.MAGIC:
        raise _DamagedError("it lacks lc0's header")
    return net


def _numbers(layer: Any) -> Array:
    """A Layer message as a flat float64 array, which is empty if the file lacks the layer."""
    encoding = layer.encoding or lc0.LINEAR16
    stored_as = {lc0.LINEAR16: "<u2", lc0.FLOAT16: "<f2", lc0.BFLOAT16: "<u2", lc0.FLOAT32: "<f4"}.get(encoding)
    if stored_as is None:
        raise _UnsupportedError(f"a network whose weights have the unknown encoding {encoding}")
    if len(layer.params) % np.dtype(stored_as).itemsize:
        raise _DamagedError("a layer ends in the middle of a number")
    raw = np.frombuffer(layer.params, stored_as)
    if encoding == lc0.BFLOAT16:  # the upper half of a float32
        raw = (raw.astype(np.uint32) << 16).view(np.float32)
    numbers = raw.astype(np.float64)
    if encoding == lc0.LINEAR16:
        numbers = layer.min_val + numbers * ((layer.max_val - layer.min_val) / lc0.LINEAR16_STEPS)
    return numbers


def _shaped(layer: Any, shape: tuple[int, ...], default: float | None = None) -> Array:
    """A Layer message as an array of this shape. A layer that has a default may be absent."""
    numbers = _numbers(layer)
    if default is not None and not len(numbers):
        return np.full(shape, default)
    if len(numbers) != np.prod(shape):
        raise _DamagedError(f"a layer has {len(numbers):,} weights where its network needs {np.prod(shape):,}")
    return numbers.reshape(shape)


def _folded(stored: Any, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """A convolution's kernel and bias, with its batch normalisation folded in."""
    outputs = shape[:1]
    kernel = _shaped(stored.weights, shape)
    if not stored.bn_means.params:
        return kernel, _shaped(stored.biases, outputs)
    variance = _shaped(stored.bn_stddivs, outputs)  # despite its name
    scale = _shaped(stored.bn_gammas, outputs, default=1) / np.sqrt(variance + lc0.BATCH_NORM_EPSILON)
    centred = _shaped(stored.biases, outputs, default=0) - _shaped(stored.bn_means, outputs)
    return kernel * scale[:, None, None, None], centred * scale + _shaped(stored.bn_betas, outputs, default=0)


def _channels(convolution: Any) -> int:
    return len(_numbers(convolution.bn_means)) or len(_numbers(convolution.biases))


def _name_of(number: int, numbers: dict[str, int], part: str) -> str:
    for name, known in numbers.items():
        if known == number:
            return name
    raise _UnsupportedError(f"a network with {part} of kind {number}")


def _check_kind(net: Any) -> None:
    """Refuse everything but a residual tower with an input format that chessmill can produce."""
    kinds = net.format.network_format
    weights = net.weights
    if net.HasField("onnx_model") or kinds.network == _ONNX:
        raise _UnsupportedError("an ONNX network")
    if weights.encoder or kinds.network in _TRANSFORMERS:
        raise _UnsupportedError("a transformer (attention body) network")
    if weights.HasField("policy_heads") or weights.HasField("value_heads"):
        raise _UnsupportedError("a network with several policy and value heads")
    if any(layer.mha.HasField("smolgen") for layer in weights.pol_encoder):
        raise _UnsupportedError("a network with smolgen in its policy head")
    if not net.format.HasField("network_format"):
        return
    if kinds.network not in (lc0.OLD_PLAIN, lc0.OLD_EXCITED, lc0.PLAIN, lc0.EXCITED):
        raise _UnsupportedError(f"a network with a body of kind {kinds.network}")
    if kinds.input in _ARMAGEDDON_INPUTS:
        raise _UnsupportedError("an Armageddon network")
    if kinds.input not in INPUT_FORMATS:
        raise _UnsupportedError(f"a network with input format {kinds.input}")


def _policy_shape(head: str, weights: Any) -> dict[str, int]:
    if head == "classical":
        return {"policy_channels": _channels(weights.policy)}
    if head == "convolution":
        return {}
    shape = {"policy_channels": len(_numbers(weights.ip_pol_b)), "policy_key_width": len(_numbers(weights.ip2_pol_b))}
    if weights.pol_encoder:
        first = weights.pol_encoder[0]
        shape["encoder_layers"] = len(weights.pol_encoder)
        shape["encoder_heads"] = weights.pol_headcount
        shape["encoder_width"] = len(_numbers(first.mha.q_b))
        shape["encoder_feed_forward"] = len(_numbers(first.ffn.dense1_b))
    return shape


def _config(net: Any) -> LeelaConfig:
    """The settings of the file's network. Widths are not stored, so they come from the lengths of the biases."""
    kinds = net.format.network_format
    weights = net.weights
    if not weights.residual:
        raise _DamagedError("it has no residual blocks")
    if len({block.HasField("se") for block in weights.residual}) > 1:
        raise _UnsupportedError("a network with squeeze-and-excitation in only some blocks")
    names_heads = kinds.network in (lc0.PLAIN, lc0.EXCITED)
    policy_head = _name_of(kinds.policy, lc0.POLICY_NUMBERS, "a policy head") if names_heads else "classical"
    shape: dict[str, Any] = {
        "blocks": len(weights.residual),
        "filters": _channels(weights.input),
        "se_channels": len(_numbers(weights.residual[0].se.b1)),
        "activation": _name_of(kinds.default_activation, lc0.ACTIVATION_NUMBERS, "an activation"),
        "value_head": _name_of(kinds.value, lc0.VALUE_NUMBERS, "a value head") if names_heads else "scalar",
        "value_channels": _channels(weights.value),
        "value_hidden": len(_numbers(weights.ip1_val_b)),
        "policy_head": policy_head,
        **_policy_shape(policy_head, weights),
    }
    # The size is only a label here, as every setting that matters is given.
    nearest = min(LeelaConfig.sizes, key=lambda size: abs(LeelaConfig.sizes[size]["filters"] - shape["filters"]))
    try:
        return LeelaConfig(nearest, **shape)
    except ConfigError as error:
        raise _DamagedError("some of its layers are missing") from error


@torch.no_grad()
def _network(net: Any) -> Leela:
    _check_kind(net)
    input_format = net.format.network_format.input or CLASSICAL
    with torch.random.fork_rng([]):  # loading a model must not change a seeded run's random numbers
        network = Leela(_config(net), LeelaEncoding(input_format=input_format))
    for layer, weight, bias in lc0.slots(network, net.weights):
        if isinstance(layer, Convolution):
            for target, numbers in zip((layer.kernel, layer.bias), _folded(weight, layer.kernel.shape), strict=True):
                target.copy_(torch.from_numpy(numbers))
            continue
        layer.weight.copy_(torch.from_numpy(_shaped(weight, layer.weight.shape)))
        if bias is not None:
            layer.bias.copy_(torch.from_numpy(_shaped(bias, layer.bias.shape)))
    network.input.kernel[:, HALFMOVE_CLOCK] *= lc0.clock_factor(input_format)
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise _DamagedError("some of its weights are not finite")
    return network


def read_network(path: Path) -> Leela:
    """Read an lc0 weights file. `Model.from_pretrained` calls this for a name that ends in `.pb.gz` or `.pb`.

    Args:
        path: The file, compressed with gzip or not.

    Returns:
        The network on the CPU, with batch normalisation folded into its convolutions.

    Raises:
        InputError: The file is missing or damaged, or holds a kind of network other than a residual one.
    """
    try:
        with np.errstate(invalid="ignore", divide="ignore"):  # what is not finite is reported as damage
            return _network(_parse(path.read_bytes()))
    except OSError as error:
        raise InputError(f"cannot read the Leela network {path}: {error.strerror}") from error
    except _DamagedError as error:
        raise InputError(f"{path} is damaged or is not a Leela network, as {error}; download it again") from error
    except _UnsupportedError as error:
        raise InputError(
            f"{path} is {error}, which chessmill cannot load; choose a residual network, or use lc0 as a UCI engine"
        ) from error
