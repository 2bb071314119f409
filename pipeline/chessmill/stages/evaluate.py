"""`evaluate`: score the trained model's policy on held-out rows, on puzzles and in games."""

from chessmill.dataset.shard import hash_of_test_rows
from chessmill.engine.find import find_stockfish
from chessmill.errors import EngineError
from chessmill.evaluation.config import EvaluateConfig
from chessmill.evaluation.held_out import score_split
from chessmill.evaluation.overlap import puzzle_overlap
from chessmill.evaluation.scoring import held_out_section, joined, ladder_section, puzzle_section
from chessmill.evaluation.strength import match_report
from chessmill.games.tables.puzzles import read_puzzles
from chessmill.models.model import Model
from chessmill.play.book import choose_openings
from chessmill.play.kinds import PlayerKind
from chessmill.play.match import play_match
from chessmill.play.player import Player
from chessmill.play.policy import PolicyPlayer
from chessmill.play.random_mover import RandomPlayer
from chessmill.play.writer import WriterPlayer
from chessmill.project.params import build
from chessmill.runtime.device import best_device
from chessmill.stages.context import Report, Stage
from chessmill.stages.imitation import imitation_reports
from chessmill.stages.inputs.fixed_dataset import fixed_dataset
from chessmill.stages.inputs.puzzle_file import puzzle_file
from chessmill.stages.opponents import describe_opponents


def _against_random(player: Player, config: EvaluateConfig) -> Report:
    match = play_match(player, RandomPlayer(config.seed), config.games)
    return {"wins": match.wins, "draws": match.draws, "losses": match.losses, **match.counters[0]}


def _against(player: Player, opponent: PlayerKind, config: EvaluateConfig) -> Report:
    with opponent.open() as opened:
        match = play_match(player, opened, config.games, openings=choose_openings(config.games // 2, config.seed))
    return {"opponent": opened.name, **match_report(match)}


def _ladder(player: Player, config: EvaluateConfig) -> Report:
    try:
        find_stockfish()
    except EngineError as error:  # a machine that only trains does not need an engine
        return {"caps": [f"evaluate.ladder_games was not played: {error}"]}
    return ladder_section(player, config.ladder_games, config.seed)


def run(stage: Stage) -> Report:
    config = build(EvaluateConfig, "evaluate", stage.params["evaluate"])
    model = Model.from_pretrained(stage.project.output("train"), best_device())
    trained_on = stage.input("shard", "dataset")
    dataset = fixed_dataset(stage.project, config.dataset) or trained_on
    player = PolicyPlayer(model, config.avoid_repetition)
    sections = [
        {"search": player.searches},
        held_out_section(score_split(model, dataset, "test"), hash_of_test_rows(dataset)),
        imitation_reports(stage, model, dataset, config.seed),
    ]
    if file := puzzle_file(stage.project, config.puzzles):
        puzzles = read_puzzles(file.path, config.max_puzzles, config.skip_puzzles)
        sections.append(puzzle_section(player, puzzles, file.checksum, config.skip_puzzles))
        sections.append({"puzzle_overlap": puzzle_overlap(puzzles, trained_on)})
    if config.games:
        sections.append({"vs_random": _against_random(player, config)})
        if model.network.writes_moves:
            sections.append({"vs_random_written": _against_random(WriterPlayer(model, seed=config.seed), config)})
    if opponents := describe_opponents(stage.project, config):
        sections.append({"opponents": [_against(player, opponent, config) for opponent in opponents]})
    if config.ladder_games:
        sections.append(_ladder(player, config))
    return joined(sections)
