"""Run an exported model as a user without chessmill would, and fail if chessmill or torch can be imported.

Arguments: the ONNX file, a `.npy` file of tokens, and the `.npz` file to write the outputs to.
"""

import importlib.util
import json
import sys

import numpy as np
import onnxruntime


def main(model: str, tokens: str, out: str) -> None:
    if any(map(importlib.util.find_spec, ("chessmill", "torch", "chess", "onnx"))):
        raise SystemExit("this environment has more than onnxruntime and NumPy")
    session = onnxruntime.InferenceSession(model)
    logits, value = session.run(["logits", "value"], {"tokens": np.load(tokens)})
    weights = np.exp(logits - logits.max(1, keepdims=True))
    moves = json.loads(session.get_modelmeta().custom_metadata_map["moves"])
    np.savez(out, moves=moves, probabilities=weights / weights.sum(1, keepdims=True), value=value)


if __name__ == "__main__":
    main(*sys.argv[1:])
