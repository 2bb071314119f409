"""Save an untrained `medium` squareformer. Run under an earlier release, it gives a model that both versions open."""

import json
import sys

import torch

from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.models.model import Model
from chessmill.models.squareformer import Squareformer, SquareformerConfig

_WEIGHT_NOISE = 0.1  # a nearly uniform policy would hide wrong logits


def main(folder: str) -> None:
    torch.manual_seed(0)
    network = Squareformer(SquareformerConfig("medium"), BoardEncoding())
    for parameter in network.parameters():
        parameter.data += _WEIGHT_NOISE * torch.randn(parameter.shape)
    Model(network).save_pretrained(folder)
    print(json.dumps(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
