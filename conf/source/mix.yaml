# Several sources, each with a share of the training rows; see docs/how-to/sources.md.
name: mix
max_games: null  # stop each part after this many games
parts: {}  # by name: a source's settings, its weight, and any settings of ingest, filter and sample that differ for it
