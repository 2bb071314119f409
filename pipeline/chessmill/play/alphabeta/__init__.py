"""`search=alphabeta`: an alpha-beta search for NNUE models, compiled with numba.

Read it from the top down. `player` decides when to stop and which move to play, `deepening` searches one ply deeper at
a time, and `search` is the compiled recursion. The other modules each do one job at a node.
"""
