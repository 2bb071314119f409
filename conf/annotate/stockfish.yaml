# Searches of the installed Stockfish.
name: stockfish
depth: 2
nodes: null  # if set, this limit replaces depth
multipv: all  # how many moves to score: 1 for only the best, any other number, or all
held_out_depth: 4  # the same three settings for validation and test positions
held_out_nodes: null
held_out_multipv: all
hash_mb: 1  # cleared before each position, so a larger table slows shallow searches
relabel: false  # also analyse imported positions that came with a label
fast: false  # reset the engine once per block of training rows: much faster at depth 1, but no other sample reuses the labels
