"""Exporting a model as one ONNX file, which runs without chessmill or torch. It needs the `onnx` extra."""
