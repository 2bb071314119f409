"""`chessmill compare`: recorded runs side by side, with intervals and verdicts.

`selection` finds the runs, `groups` joins those that differ only in their seed, and `comparison` ranks the groups.
`metrics` and `reported` say what they can be ranked by. `summary`, `table`, `formats`, `page` and `plots` present the
result.
"""
