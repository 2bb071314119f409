"""The openings report, in a real browser."""

import random

import pytest
from selenium.webdriver.common.by import By

from chessmill.openings.config import OpeningsConfig
from chessmill.openings.figures import _held_out, _thompson
from chessmill.openings.report import write_report
from chessmill.openings.study import study_openings
from chessmill.openings.tally import tally_games
from tests.browser import SCREENS, chromium, errors, find, open_report, texts, unreadable
from tests.data import SERIAL, game_row, stored_games

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("openings")


@pytest.fixture(scope="module")
def study(folder):
    """Twelve named openings of unequal popularity. Black wins most games with c5, and White most others."""
    generator = random.Random(0)
    rows = []
    for first in ("e4", "d4"):
        for reply in ("c5", "e6", "g6"):
            for second in ("Nf3", "c3"):
                board = OpeningsConfig(line=f"{first} {reply} {second}").board()
                name = f"A Rather Long Defense: {first} {reply} {second} Variation"
                for number in range(generator.choice([12, 40, 150])):
                    result = "0-1" if generator.random() < (0.8 if reply == "c5" else 0.3) else "1-0"
                    rows.append(game_row(board, result, opening=name, site=str(number), white_elo=900, black_elo=950))
    config = OpeningsConfig(pulls=200, runs=2, min_games=5, figures=False)
    study = study_openings(tally_games(stored_games(folder, rows), config, None, SERIAL, folder), config)
    write_report(study, folder / "out")
    return study


@pytest.fixture(scope="module")
def browser(folder):
    with chromium(folder / "profile") as browser:
        yield browser


@pytest.fixture
def page(browser, study, folder):
    yield open_report(browser, folder / "out" / "report.html")
    assert errors(browser) == []


def names(page):
    return [name for name in texts(page, "#ranking td.words span") if name]


def test_it_tells_either_colour_what_to_play(page, study):
    [c5] = [one["ranking"][0] for one in study.report["choices"] if one["line"] == "1. e4"]
    advice = f"After 1. e4: c5 scores {c5['shrunk_score']:.1%} ({100 * c5['low']:.1f} to {c5['high']:.1%})"
    [summary] = [one for one in find(page, "#as-black summary") if one.text.startswith(advice)]
    assert "clearly the best" in summary.text and texts(page, "#as-white summary")[0].startswith("As the first move")
    summary.click()
    assert sorted(texts(page, "details[open] td:first-child")) == ["c5", "e6", "g6"]
    assert {code.split()[0] for code in texts(page, "code")} >= {"--line", "--colour"}
    assert {"Shrunk score", "Rating lead", "Held out", "Pull", "Regret"} <= set(texts(page, "dt"))


def test_named_openings_have_their_moves_and_the_whole_ranking_sorts(page, study):
    ranking = study.report["ranking"]
    assert names(page) == [row["name"] for row in ranking[:10]]
    assert texts(page, "#ranking td small")[0] == "1. {} {} 2. {}".format(*ranking[0]["name"].split()[-4:])
    for _ in range(2):
        page.find_element(By.XPATH, "//section[@id='ranking']//button[.='Shrunk score']").click()
    assert len(names(page)) == 10 and names(page)[0] == ranking[-1]["name"]
    find(page, "#every-arm")[0].click()
    assert sorted(names(page)) == sorted(row["name"] for row in ranking)


def test_the_thompson_figures_show_the_rankings_best(page, study):
    lines = [title.get_attribute("textContent") for title in find(page, "#thompson path title")]
    saved = [label.get_text().splitlines()[0] for label in _thompson(study).legends[0].get_texts()]
    assert lines == texts(page, "#thompson td.words") == saved[::-1] == names(page)


def test_the_held_out_figures_show_the_tables_numbers(page, study):
    low, high = (float(end.strip("%")) for end in texts(page, "#held-out .ends span"))
    places = [float(dot.get_dom_attribute("cx").strip("%")) / 100 for dot in find(page, "#held-out circle")]
    table = pytest.approx([float(score.strip("%")) for score in texts(page, "#held-out td b")], abs=0.1)
    assert len(places) == 2 and [low + place * (high - low) for place in places] == table
    assert [100 * score for score in _held_out(study).axes[0].lines[0].get_xdata()] == table


@pytest.mark.parametrize("screen", SCREENS)
def test_nothing_is_cut_off_or_too_small_on_any_screen(browser, study, folder, screen):
    page = open_report(browser, folder / "out" / "report.html", screen)
    assert unreadable(page) == [] and len(find(page, ".chart text")) > 20 and not find(page, "img")
