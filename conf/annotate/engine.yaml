# Any UCI engine. It runs in the project's folder, so relative paths in args and options start there.
name: engine
engine: null  # a path, or the name of a program on the PATH
args: []
options: {}  # UCI options; add one with +annotate.options.NAME=VALUE
files: []  # files that the engine reads but args and options do not name, so that a change to them relabels
depth: 2
nodes: null  # if set, this limit replaces depth
multipv: 1  # how many moves to score: a number, or all. Keep it small for lc0, which also lists unvisited moves
held_out_depth: 4  # the same three settings for validation and test positions
held_out_nodes: null
held_out_multipv: 1
hash_mb: 1  # for engines that have a Hash option
relabel: false  # also analyse imported positions that came with a label
