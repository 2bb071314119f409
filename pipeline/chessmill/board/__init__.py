"""The rules of chess on NumPy arrays, compiled with numba.

The pipeline uses this package wherever it handles many positions at once. The tests check it against python-chess.
"""
