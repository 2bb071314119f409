"""Hashes of the code and library versions that can change a stage's output."""
