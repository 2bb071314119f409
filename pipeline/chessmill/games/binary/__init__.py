"""The binary formats from which NNUE networks are trained: Stockfish's binpack and bullet's records.

These modules only convert between bytes and arrays. `tables.binary` reads files with them, and `export_training`
writes files.
"""
