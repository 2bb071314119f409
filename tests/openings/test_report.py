"""`chessmill openings`, its files, and the stage."""

import json
from html.parser import HTMLParser

import pytest

from chessmill.cli.openings import openings
from chessmill.errors import InputError
from chessmill.project.folder import OUTPUTS, Project
from tests.projects import call
from tests.support import ROOT, shared

NAMES = ["<img src=x onerror=alert(1)>&amp;{{ 7*7 }}", r"_$\nonsense{$ 西西里"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.texts, self.addresses = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def games(tmp_path):
    rows = (f"{NAMES[n % 2]},{('e4 e5 f4', 'd4 d5 c4')[n % 2]},{('1-0', '0-1', '1-0')[n % 3]},{n}" for n in range(80))
    (tmp_path / "games.csv").write_text("\n".join(["opening,moves,result,id", *rows, "x,e4 e4,1-0,bad"]), "utf-8")
    return tmp_path / "games.csv"


@pytest.mark.slow
def test_the_page_needs_no_other_file_and_names_stay_text_and_a_later_report_replaces_it(games, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "mine.png").write_text("mine")
    printed = call(tmp_path, "chessmill", "openings", games, "--out", out, "--pulls", 50, "--json").stdout
    report, page = json.loads((out / "report.json").read_text()), Page(out / "report.html")
    assert json.loads(printed) == report and report["first_moves"] == {"d4": 40, "e4": 40}
    assert list(report["final_win_rate"]) == ["ab_300", "ab_2000", "epsilon_0.1", "epsilon_0.02", "thompson"]
    assert "1 illegal_move" in report["notes"][0] and set(NAMES) <= set(page.texts)
    figures = {path.read_bytes() for path in out.glob("*.png")} - {b"mine"}
    assert len(figures) == 6 and all(figure.startswith(b"\x89PNG") for figure in figures)
    assert page.addresses == ["data:,"]

    openings([str(games)], out, min_elo=1000)
    assert sorted(path.name for path in out.iterdir()) == ["mine.png", "report.html", "report.json"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["games.csv", "out"]


def test_a_users_own_report_is_not_replaced(games, tmp_path):
    (tmp_path / "report.json").write_text('{"games": 3}')
    with pytest.raises(InputError, match="choose another --out"):
        openings([str(games)], tmp_path)
    assert (tmp_path / "report.json").read_text() == '{"games": 3}'


@pytest.mark.slow
def test_the_papers_counts(tmp_path, monkeypatch):
    monkeypatch.setattr("chessmill.openings.figures.draw_figures", lambda study: {})
    monkeypatch.setenv("CHESSMILL_WORK", str(tmp_path / "work"))  # so that the file is read once

    def report(**options):
        openings([str(shared("games/kaggle-games.zip"))], tmp_path / "out", pulls=10, **options)
        return json.loads((tmp_path / "out" / "report.json").read_text())

    paper = report(keep_duplicates=True)
    assert paper["games"] == 19_855
    assert list(paper["first_moves"].items())[:3] == [("e4", 12_499), ("d4", 4_486), ("Nf3", 722)]
    assert [list(paper["replies"][move])[:3] for move in ("e4", "d4")] == [["e5", "c5", "e6"], ["d5", "Nf6", "e6"]]
    selected = paper["held_out"]["raw"]
    assert (selected["in_sample_win_rate"], selected["held_out_win_rate"]) == pytest.approx((0.79, 0.58), abs=0.02)
    distinct = report()
    [answers] = [choice["ranking"] for choice in distinct["choices"] if choice["line"] == "1. e4"]
    assert (answers[0]["name"], answers[0]["games"]) == ("c5", distinct["replies"]["e4"]["c5"])
    moves = {row["name"]: row["moves"] for row in distinct["ranking"]}
    assert (moves["Sicilian Defense: Bowdler Attack"], moves["Van't Kruijs Opening"]) == ("1. e4 c5 2. Bc4", "1. e3")
    assert distinct["games"] == 18_919 and list(distinct["first_moves"])[2:4] == ["c4", "Nf3"]


def test_a_run_studies_openings_last_and_only_if_its_project_has_the_stage(tmp_path):
    assert Project(ROOT).stages() == Project(ROOT).stages("evaluate") == [*OUTPUTS, "openings"]
    assert Project(ROOT).stages("openings") == ["download", "ingest", "openings"]
    assert Project(ROOT).stages("filter") == ["download", "ingest", "filter"]
    (tmp_path / "dvc.yaml").write_text((ROOT / "dvc.yaml").read_text().replace("\n  openings:", "\n  other:"))
    assert Project(tmp_path).stages() == list(OUTPUTS)
