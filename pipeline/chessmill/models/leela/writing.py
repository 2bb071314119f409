"""Writing a `Leela` network as a weights file that lc0 can load."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from chessmill.board.jit import Array
from chessmill.dataset.encodings.leela import CLASSICAL
from chessmill.errors import InputError
from chessmill.models.family import Family
from chessmill.models.leela import file_format as lc0
from chessmill.models.leela.layers import Convolution
from chessmill.models.leela.network import Leela
from chessmill.models.leela.planes import HALFMOVE_CLOCK
from chessmill.storage.files import by_rename

# A file names the oldest lc0 that may load it, so that older ones refuse it and do not misread it.
_MINOR_VERSION_FOR_BASIC_NETWORKS = 21
_MINOR_VERSION_FOR_ALL_NETWORKS = 29
_SMALLEST_RELATIVE_SCALE = 1e-3  # keeps a channel's scale from rounding to zero


def _array(weight: Tensor) -> Array:
    return weight.detach().cpu().double().numpy()


def _store(layer: Any, numbers: Array) -> Array:
    """Fill a Layer message with the numbers rounded to 16 bits. Returns them as a reader will see them."""
    layer.min_val = numbers.min()
    layer.max_val = numbers.max()
    step = (layer.max_val - layer.min_val) / lc0.LINEAR16_STEPS
    steps = np.rint((numbers - layer.min_val) / (step or 1)).clip(0, lc0.LINEAR16_STEPS)
    layer.params = steps.astype("<u2").tobytes()
    return np.asarray(layer.min_val + steps * step)


def _store_convolution(stored: Any, kernel: Array, bias: Array) -> None:
    """All of a layer shares one 16-bit range, so each channel's scale goes in the batch normalisation's fields."""
    largest = np.abs(kernel).max((1, 2, 3))
    scale = _store(stored.bn_gammas, largest.clip(min=_SMALLEST_RELATIVE_SCALE * largest.max() or 1))
    _store(stored.weights, kernel / scale[:, None, None, None])
    _store(stored.bn_betas, bias)
    _store(stored.bn_means, np.zeros_like(bias))
    _store(stored.bn_stddivs, np.full_like(bias, 1 - lc0.BATCH_NORM_EPSILON))


def _header(network: Leela) -> Any:
    """A Net message that describes the network, and has room for its weights."""
    config = network.config
    net = lc0.net_class()(magic=lc0.MAGIC)
    is_basic = (
        network.encoding.input_format == CLASSICAL and config.policy_head != "attention" and config.activation == "relu"
    )
    net.min_version.major = net.min_version.patch = 0
    net.min_version.minor = _MINOR_VERSION_FOR_BASIC_NETWORKS if is_basic else _MINOR_VERSION_FOR_ALL_NETWORKS
    net.format.weights_encoding = lc0.LINEAR16
    kinds = net.format.network_format
    kinds.input = network.encoding.input_format
    kinds.network = lc0.EXCITED if config.se_channels else lc0.PLAIN
    kinds.policy = lc0.POLICY_NUMBERS[str(config.policy_head)]
    kinds.value = kinds.output = lc0.VALUE_NUMBERS[str(config.value_head)]
    kinds.default_activation = lc0.ACTIVATION_NUMBERS[str(config.activation)]
    for _ in network.blocks:
        net.weights.residual.add()
    if config.policy_head == "attention":
        net.weights.pol_headcount = config.encoder_heads
        for _ in range(config.count("encoder_layers")):
            net.weights.pol_encoder.add()
    return net


def write_network(network: Family, path: Path) -> None:
    """Write a network as a gzipped lc0 weights file. The same network always gives the same bytes.

    Args:
        network: A model's `network`, which must have the Leela architecture.
        path: The file to write, usually named `*.pb.gz`. An existing file is replaced.

    Raises:
        InputError: The network has another architecture.
    """
    if not isinstance(network, Leela):
        raise InputError(
            f"lc0 cannot run a {type(network).__name__}; train with model=leela, and add annotate=model"
            " annotate.model=MODEL to learn from this model"
        )
    net = _header(network)
    for layer, weight, bias in lc0.slots(network, net.weights):
        if isinstance(layer, Convolution):
            kernel = _array(layer.kernel)
            if layer is network.input:
                kernel[:, HALFMOVE_CLOCK] /= lc0.clock_factor(network.encoding.input_format)
            _store_convolution(weight, kernel, _array(layer.bias))
            continue
        _store(weight, _array(layer.weight))
        if bias is not None:
            _store(bias, _array(layer.bias))
    with by_rename(path) as partial:
        partial.write_bytes(gzip.compress(net.SerializeToString(), mtime=0))
