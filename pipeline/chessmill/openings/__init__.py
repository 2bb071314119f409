"""Study which openings score best in a set of games, with statistics and multi-armed bandits.

`tally` counts the games, `arms` and `choices` group the counts into the choices to compare, `study` analyses those
with `bandits` and `estimates`, and `report` writes the result. As in the bandit literature, each choice is called an
arm, and trying it once is a pull.
"""
