"""Readers for everything that is not PGN: tables and JSON exports of games, labelled positions, and puzzles.

Reading has two steps. First a parser turns the file into chunks of named columns: `chunks` for CSV, Parquet and JSON,
and `epd`, `evaluations`, `training_text` and `binary` for formats with a syntax of their own. Then `game_tables`,
`positions` or `puzzles` interprets those columns. What is known about each well-known format is data, in `formats`.
"""
