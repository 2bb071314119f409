"""A project folder: its paths, its settings and the table of its stages."""
