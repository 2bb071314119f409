"""Measuring, freeing and moving what chessmill keeps on disk."""
