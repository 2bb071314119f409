"""`chessmill compare`: recorded runs side by side, with intervals and verdicts.

`selection` finds the runs, `groups` joins those that differ only in their seed, and `comparison` ranks the groups.
`table`, `formats` and `page` present the result.
"""
