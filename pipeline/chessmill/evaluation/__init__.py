"""Measuring a model or any other player: on held-out positions, on puzzles, and in matches and tournaments."""
