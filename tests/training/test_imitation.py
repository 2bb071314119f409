import chess
import numpy as np
import pyarrow.compute as pc
import pytest
import torch

from chessmill.dataset.encodings.board import NO_OUTCOME, BoardEncoding
from chessmill.dataset.encodings.rated_board import RatedBoardEncoding
from chessmill.errors import ConfigError
from chessmill.evaluation.held_out import score_split
from chessmill.evaluation.imitation import conditioning_report, fine_tuning_report, mean_by_game
from chessmill.models.chessformer import Chessformer
from chessmill.models.model import Model
from chessmill.models.rated_squareformer import RatedSquareformer
from chessmill.models.squareformer import Squareformer
from chessmill.project.summary import summarise
from chessmill.training.base import shaped_like, take_weights
from chessmill.training.config import TrainConfig
from chessmill.training.job import TrainingJob
from chessmill.training.launch import train
from tests.data import fresh, table_of
from tests.people import FAVOURITE, habit_dataset, rated_tokens
from tests.training.test_loop import interrupted, weights

START = [chess.STARTING_FEN]


def network(family=RatedSquareformer, **settings):
    return family(family.config_class(size="tiny", **settings), family.encoding_class())


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return habit_dataset(tmp_path_factory.mktemp("dataset"))


@pytest.fixture(scope="module")
def make_job(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    tokens = rated_tokens(folder, dataset)

    def make(base=None, **settings):
        config, work = TrainConfig(**{"batch_size": 32, "precision": "fp32"} | settings), fresh(folder)
        model = RatedSquareformer.config_class(size="tiny")
        return TrainingJob(
            RatedSquareformer, model, RatedBoardEncoding(), config, tokens, work / "out", work, base=base
        )

    return make


@pytest.fixture(scope="module")
def trained(make_job):
    job = make_job(steps=80, lr=0.01)
    train(job, 1)
    return job.out


def test_each_rating_plays_its_own_way(trained):
    model, board = Model.from_pretrained(trained), chess.Board()
    for reply in ("", "e4"):
        if reply:
            board.push_san(reply)
        for rating, piece in FAVOURITE.items():
            [answer] = model.conditioned(rating).predict_games([board])
            assert board.piece_type_at(chess.Move.from_uci(next(iter(answer.moves))).from_square) == piece


def test_the_result_moves_the_policy_and_never_the_value(trained):
    answers = [Model.from_pretrained(trained).conditioned(1000, one).predict(START)[0] for one in (None, 1, 0, -1)]
    assert len({answer.value for answer in answers}) == 1
    assert len({answer.moves["e2e4"] for answer in answers}) == 4


def test_held_out_scores_are_not_told_the_result(trained, dataset):
    model = Model.from_pretrained(trained)
    before = score_split(model, dataset, "test").overall
    assert conditioning_report(model, dataset)["loss"]["mean"] == pytest.approx(before["policy_loss"], rel=1e-5)
    model.network.style.data[3:] += 5  # all that reads the result
    assert score_split(model, dataset, "test").overall == before
    assert conditioning_report(model, dataset)["added_loss"]["told_result"]["low"] > 0


def test_training_hides_ratings_and_results_independently(dataset):
    rows = table_of(dataset, "train")
    records = np.resize(RatedBoardEncoding().encode(rows.filter(pc.not_equal(rows["result"], "*"))), 20_000)
    draws = np.random.default_rng(0).random(len(records))
    shown = network(hide_rating=0.2, hide_result=0.6, mirror=False).augment(records, draws)
    no_rating, no_result = shown["rating"] == 0, shown["told_outcome"] == NO_OUTCOME
    shares = [no_rating.mean(), no_result.mean(), (no_rating & no_result & (draws < 0.5)).mean()]
    assert shares == pytest.approx([0.2, 0.6, 0.06], abs=0.01)
    assert (shown["told_outcome"] == records["outcome"])[~no_result].all() and records["rating"].all()


def test_the_reports_find_what_was_learnt(trained, dataset):
    model, plain = Model.from_pretrained(trained), Model(network(Squareformer))
    assert conditioning_report(plain, dataset) is None
    report = {"conditioning": conditioning_report(model, dataset)}
    added = report["conditioning"]["added_loss"]
    assert added["shuffled_ratings"]["mean"] > added["unknown_ratings"]["low"] > 0
    report["fine_tuning"] = fine_tuning_report(plain, model, dataset, dataset)
    found = report["fine_tuning"]["all"]
    assert found["loss"]["change"]["high"] < 0
    for when, one in (("before", plain), ("after", model)):
        accuracy = score_split(one, dataset, "test").overall["played_move_accuracy"]
        assert found["match"][when]["mean"] == pytest.approx(accuracy)
    assert f"after {accuracy:.1%} (" in summarise({"evaluate": report})


def test_intervals_cover_when_a_games_rows_are_alike():
    chance, games = np.random.default_rng(0), np.repeat(np.arange(30), np.arange(10, 40))
    found = [mean_by_game(chance.normal(size=30)[games] + chance.normal(size=len(games)), games) for _ in range(600)]
    assert 0.92 < np.mean([one["low"] < 0 < one["high"] for one in found]) < 0.98
    assert mean_by_game(np.ones(3), np.zeros(3)) == {"mean": 1}


def test_a_rated_network_starts_as_its_plain_base():
    base, rated = network(Squareformer), network()
    take_weights(rated, base)
    assert Model(rated).conditioned(2000, 1).predict(START) == Model(base).predict(START)
    assert shaped_like(base, RatedSquareformer, {"size": "huge", "width": None})["width"] == 32


def test_a_base_that_does_not_fit_is_explained():
    base = network(Squareformer)
    with pytest.raises(ConfigError, match="a Squareformer, which a Chessformer cannot start from"):
        shaped_like(base, Chessformer, {})
    with pytest.raises(ConfigError, match=r"model\.width is 64, but 32"):
        shaped_like(base, Squareformer, {"width": 64})
    with pytest.raises(ConfigError, match=r"the base has model\.sight=True"):
        take_weights(network(sight=False), base)
    with pytest.raises(ConfigError, match=r"add encoding\.max_scored_moves=48"):
        take_weights(Squareformer(base.config, BoardEncoding(max_scored_moves=1)), base)


def test_the_base_is_kept_if_nothing_beats_it(make_job, trained):
    job = make_job(trained, init_from="exp:mine", lr=0.5, warmup=0, validate_every=2, patience=2)
    result = train(job, 1)
    assert (result.kept["step"], result.history[-1]["step"]) == (0, 4)
    assert weights(job) == (trained / "model.safetensors").read_bytes()
    assert "starting from `exp:mine`" in (job.out / "README.md").read_text()


STOPPING = {"steps": 200, "lr": 0.2, "warmup": 0.3, "validate_every": 2, "patience": 3, "checkpoint_seconds": 0}


def test_an_early_stop_keeps_the_best_weights_through_a_resume(make_job, dataset):
    unbroken, broken = make_job(**STOPPING), make_job(**STOPPING)
    result = train(unbroken, 1)
    best, last = min(result.history, key=lambda record: record["validation/loss"]), result.history[-1]["step"]
    assert result.kept == best and best["step"] + 6 == last < 200
    saved = score_split(Model.from_pretrained(unbroken.out), dataset, "validation").overall["loss"]
    assert saved == pytest.approx(best["validation/loss"], rel=1e-5)

    interrupted(broken, last)
    resumed = train(broken, 1)
    assert resumed.history[-1]["step"] == last and weights(broken) == weights(unbroken)
    again = train(broken, 1)  # from the checkpoint of the stop itself
    assert (again.history, again.kept) == (resumed.history, resumed.kept) and weights(broken) == weights(unbroken)
    assert again.cpu_seconds == resumed.cpu_seconds > 0


@pytest.mark.long
def test_two_processes_stop_together(make_job, trained):
    jobs = [make_job(trained, **STOPPING) for _ in range(2)]
    one, two = train(jobs[0], 1), train(jobs[1], 2)
    assert (one.kept["step"], one.history[-1]["step"]) == (two.kept["step"], two.history[-1]["step"])
    assert train(jobs[1], 2).kept == two.kept
    first, second = (Model.from_pretrained(job.out).network.squares for job in jobs)
    assert torch.allclose(first, second, atol=1e-2)
