"""Read PGN files into the games table.

`split` cuts a file into chunks of whole games, and `reader` turns a chunk into table rows, using `tag_section` for
the tags and `replay` for the moves. The other modules are the numba kernels behind those steps.
"""
