# The openings study of the ingested games, written to data/openings/report.html. No other stage depends on it.
# An arm is one of the choices that it compares, and a pull is one simulated game with an arm.
names: null  # a table of opening names and their moves, used instead of the games' Opening tags
arms: auto  # openings, families or moves; auto is openings if most games have a name and there is no line
line: ""  # compare only games that start with these moves: 'openings.line=1. e4 c5'
colour: auto  # whose results count: white or black; auto is the side to move for moves, else White
min_elo: null  # applies to both players
max_elo: null
max_elo_gap: null  # the largest rating difference between the two players
keep_duplicates: false
min_games: 10  # an arm with fewer games is left out
pulls: 10_000
runs: 10
test_periods: [300, 2000]  # how many pulls A/B testing explores for; one simulation each
epsilons: [0.1, 0.02]
seed: 0
figures: true  # also save the figures as PNG files
enabled: false  # whether every run does the study. --until openings, or any openings.* override, also asks for it
