"""NNUE: a small network that scores positions fast enough for an alpha-beta search.

`network` is the architecture that trains, and `quantised` is the same network in integers, which a search runs and
`chessmill export nnue` writes. It does not need torch.
"""
