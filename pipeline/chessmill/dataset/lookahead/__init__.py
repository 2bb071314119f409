"""Hand-written look-ahead: a few small counts for each legal move, which `encoding.lookahead` gives to a network.

Each move is made on a copy of the board, and the resulting position is described: what can be captured, forked or
mated in it. Exchanges are played out on one square at a time. No position is given a score, and no tree is searched.
"""
