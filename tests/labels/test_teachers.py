"""Labels from any UCI engine, from a network, and from a user's own class."""

import shutil
from dataclasses import dataclass, replace

import chess
import numpy as np
import pytest

from chessmill.board.moves import UCI_OF_CODE
from chessmill.board.scores import win_probability
from chessmill.engine.find import find_stockfish
from chessmill.errors import ConfigError, EngineError, InputError
from chessmill.executors.local import LocalExecutor
from chessmill.fingerprints.dependencies import Dependencies
from chessmill.labels.any_engine import EngineTeacher
from chessmill.labels.label import Label
from chessmill.labels.position_teacher import PositionTeacher
from chessmill.labels.registry import TEACHERS
from chessmill.labels.stockfish import StockfishTeacher
from chessmill.labels.teacher import LabelCost
from chessmill.models import teacher as network_teacher
from chessmill.models.model import Model, Prediction
from chessmill.models.teacher import ModelTeacher, label_of
from chessmill.project.params import build_chosen
from tests.data import QUICK_LABELS, annotated, random_rows, rows_of, sampled, stored_games
from tests.support import ROOT, shared

MODEL = ROOT / "tests" / "fixtures" / "released" / "883541b" / "model"
# Like lc0, it has no Hash option, and reads its weights from a file. It gives its one move the score in that file.
ENGINE = """#!/bin/sh
while read command rest; do case $command in
uci) echo "id name Zero"; echo "option name WeightsFile type string default <autodiscover>"; echo uciok;;
setoption) score=$(cat "${rest##*value }");;
go) echo "info depth 1 score cp $score pv e2e4"; echo "bestmove e2e4";;
esac; done
"""


@pytest.fixture(scope="module")
def positions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("positions")
    return sampled(folder, stored_games(folder, random_rows(30)), max_rows=40, validation_rows=5, test_rows=5)[0]


@pytest.fixture
def zero(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "zero").write_text(ENGINE)
    (tmp_path / "zero").chmod(0o755)
    (tmp_path / "net.txt").write_text("11")
    return EngineTeacher(engine="./zero", options={"weightsfile": "net.txt"})


def test_stockfish_as_any_engine_gives_stockfishs_labels(tmp_path, positions):
    teacher = EngineTeacher(engine=find_stockfish(), multipv="all", depth=1, held_out_depth=2)
    assert annotated(tmp_path, positions, teacher)[0].digest("train") == annotated(tmp_path, positions, QUICK_LABELS)[
        0
    ].digest("train")
    assert annotated(tmp_path, positions, teacher)[1]["analysed"] == 0
    assert annotated(tmp_path, positions, replace(teacher, options={"Use NNUE": False}))[1]["reused"] == 0


def test_an_engines_labels_are_keyed_by_the_content_of_its_weights(tmp_path, positions, zero):
    for score, is_new in ((11, True), (222, True), (11, False)):
        (tmp_path / "net.txt").write_text(str(score))
        labelled, report = annotated(tmp_path, positions, zero)
        assert {row["cp"] for row in rows_of(labelled, "train")} == {score}
        assert bool(report["analysed"]) == is_new


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"options": {}}, "would pick its own weights"),
        ({"options": {"WeightsFile": "net.txt", "Contempt": 3}}, "has no option 'Contempt'"),
        ({"options": {}, "args": ["--logfile=net.txt"]}, "would pick its own weights"),
        ({"args": ["uci", "data/model"]}, "which this run replaces"),
        ({"multipv": 3}, "scores at most 1 move"),
        ({"engine": "./absent"}, "not a program that can be run"),
        ({"options": {"multipv": 2}}, "set annotate.multipv instead"),
    ],
)
def test_an_engine_that_cannot_label_as_asked_is_refused(tmp_path, positions, zero, change, message):
    with pytest.raises((ConfigError, EngineError), match=message):
        annotated(tmp_path, positions, replace(zero, **change))


def target_policy(scores, temperature=0.04):
    weights = np.exp(win_probability(np.array(scores)) / temperature)
    return weights / weights.sum()


@pytest.mark.parametrize("value", [-1.0, -0.4, 0.0, 0.7, 1.0, None])
def test_a_networks_scores_give_back_its_policy_and_its_value(value):
    chances = np.sort(np.random.default_rng(0).dirichlet(np.full(20, 0.3)))[::-1]
    label = label_of("", Prediction(dict(zip(map(str, chess.Board().legal_moves), chances, strict=True)), value), 0.04)
    assert target_policy(label.scores) == pytest.approx(chances, abs=0.005)
    if value is not None:
        assert 2 * win_probability(np.array(label.value)) - 1 == pytest.approx(
            value, abs=0.05 if abs(value) == 1 else 0.002
        )


@pytest.mark.parametrize("network", ["ours", "maia"])
def test_a_network_labels_with_its_own_answers_and_only_once(tmp_path, positions, network):
    path = MODEL if network == "ours" else shared("networks/maia-1100.pb.gz")
    labelled, _ = annotated(tmp_path, positions, ModelTeacher(model=str(path)))
    rows = rows_of(labelled, "train")
    answers = Model.from_pretrained(path).predict([row["fen"].rsplit(" ", 2)[0] + " 0 1" for row in rows])
    for row, answer in zip(rows, answers, strict=True):
        chances = [answer.moves[UCI_OF_CODE[code]] for code in row["scored_moves"]]
        assert target_policy(row["scores"]) == pytest.approx(chances, abs=0.01)
        assert 2 * win_probability(np.array(row["cp"])) - 1 == pytest.approx(answer.value, abs=0.05)
    copy = (shutil.copytree if path.is_dir() else shutil.copyfile)(path, tmp_path / f"other-{path.name}")
    assert annotated(tmp_path, positions, ModelTeacher(model=str(copy)))[1]["analysed"] == 0


@pytest.mark.slow
def test_a_networks_labels_are_the_same_from_two_workers(tmp_path, positions, monkeypatch):
    monkeypatch.setattr(network_teacher, "_TASK_POSITIONS", 16)
    teacher = ModelTeacher(model=str(MODEL))
    with LocalExecutor(2) as executor:
        parallel, _ = annotated(tmp_path / "two", positions, teacher, executor)
    assert parallel.digest() == annotated(tmp_path / "one", positions, teacher)[0].digest()


@dataclass
class Careless(PositionTeacher):
    move: str | None = None

    def analyse(self, positions, held_out, locations):
        return [Label.from_scores(position, {self.move: 0}) for position in positions if self.move]

    def identity(self, locations):
        return Dependencies()

    def cost(self, held_out):
        return LabelCost(0)


class Incomplete(PositionTeacher):
    def cost(self, held_out):
        return LabelCost(0)


@pytest.mark.parametrize(("move", "message"), [(None, "gave no label for"), ("Nf3", "not a legal move in UCI")])
def test_a_teachers_missing_or_illegal_label_is_an_error(tmp_path, positions, move, message):
    with pytest.raises(InputError, match=message):
        annotated(tmp_path, positions, Careless(move=move))


@dataclass
class Halved(StockfishTeacher):
    def analyse(self, positions, held_out, locations):
        for label in super().analyse(positions, held_out, locations):
            yield label._replace(scores=[score // 2 for score in label.scores])


def test_a_subclass_does_not_share_the_labels_of_the_teacher_that_it_extends(tmp_path, positions, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    plain, _ = annotated(tmp_path, positions)
    halved, report = annotated(tmp_path, positions, Halved(depth=1, held_out_depth=2))
    assert report["reused"] == 0 and halved.digest("train") != plain.digest("train")


def test_a_teacher_that_lacks_a_method_is_refused():
    with pytest.raises(ConfigError, match="must define analyse, identity"):
        build_chosen(TEACHERS, "annotate", {"_target_": f"{__name__}.Incomplete"})


def test_a_store_whose_description_is_damaged_keeps_its_labels(tmp_path, positions):
    annotated(tmp_path, positions)
    for description in tmp_path.glob("labels/*/_store.json"):
        description.write_text("{}")
    assert annotated(tmp_path, positions)[1]["analysed"] == 0
