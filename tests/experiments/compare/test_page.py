"""The page that `chessmill compare --html` writes, in a real browser with no network."""

import json
import re
from dataclasses import replace

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from chessmill.experiments.compare.comparison import compare_runs
from chessmill.experiments.compare.curves import charts
from chessmill.experiments.compare.page import to_html
from tests.browser import SCREENS, chromium, errors, find, open_report, texts, unreadable
from tests.experiments.recorded import make_run, new_repository, record_run, seeds, write_run
from tests.projects import call

pytestmark = pytest.mark.slow

NAME = "<img/src=x/onerror=document.title='ran'>&amp;"
SETTING = "</script></td>\"'><script>document.title='ran'</script>{{ 7*7 }}"
DETAILS = {
    "search": False,
    "puzzle_rating": {"elo": 1600, "low": 1580, "high": 1620},
    "puzzle_bands": [{"from": start, "to": start + 199, "count": 50, "accuracy": 0.5} for start in (1000, 1200)],
    "puzzle_themes": [{"theme": "<i>fork</i>", "count": 1200, "accuracy": 0.25}],
    "test_phases": [{"phase": "endgame", "rows": 90, "best_move_accuracy": 0.4}],
    "calibration": [{"rows": 90, "expected": 0.4, "scored": 0.5}],
    "ladder": [{"opponent": "random", "elo": None, "low": 300, "high": None}],
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = new_repository(tmp_path_factory.mktemp("page"))
    dropped = {"filter": {"rows_out": 675, "dropped": {"draw": 200, "<i>odd</i>": 25}}}
    marked = make_run(NAME, 0.09, params={"train.lr": 1e-5, "sample.side": SETTING}, reports=dropped, evaluate=DETAILS)
    for run in (*seeds("fast", [0.40, 0.41], params={"train.lr": 10}), make_run("mid", params={"train.lr": 9}), marked):
        record_run(project, run)
    call(project.root, "chessmill", "compare", "--html", "runs.html")
    return project


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as browser:
        browser.set_network_conditions(offline=True, latency=0, throughput=0)
        browser.get("about:blank")
        yield browser


@pytest.fixture
def page(browser, project):
    browser.get_log("performance")
    yield open_report(browser, project.root / "runs.html")
    assert errors(browser) == []


def sort_by(page, title, table="results"):
    page.find_element(By.XPATH, f"//table[@id='{table}']//th/button[.='{title}']").click()
    return texts(page, f"#{table} td.name")


def test_nothing_else_is_loaded(page):
    events = [json.loads(entry["message"])["message"] for entry in page.get_log("performance")]
    asked = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert asked == {page.current_url}


def test_columns_sort_by_value_with_empty_cells_last(page):
    assert texts(page, "#results td.name") == ["fast-0 +1", "mid", NAME]
    assert sort_by(page, "train.lr") == [NAME, "mid", "fast-0 +1"]  # 1e-05, 9, 10
    assert sort_by(page, "train.lr") == ["fast-0 +1", "mid", NAME]
    assert texts(page, "th[aria-sort=descending]") == ["train.lr"]
    assert sort_by(page, "sample.side")[0] == sort_by(page, "sample.side")[0] == NAME


def test_the_first_click_on_a_score_puts_the_best_run_first(page):
    best_first = ["fast-0 +1", "mid", NAME]
    assert sort_by(page, "Best move") == best_first  # 40.5%, 30%, 9%
    assert sort_by(page, "Best move") == best_first[::-1]
    assert sort_by(page, "Verdict") == sort_by(page, "Test loss", "scores") == best_first


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A page with every standard score, for three seeds each of three learning rates."""
    project = new_repository(tmp_path_factory.mktemp("study"))
    runs = []
    for name, lr, accuracies in [
        ("fast", 1e-2, (40, 42, 44)),
        ("mid", 3e-3, (38, 41, 43)),
        ("slow", 1e-4, (9, 10, 12)),
    ]:
        for seed, percent in enumerate(accuracies):
            share = percent / 100
            test = dict.fromkeys(["best_move_accuracy", "played_move_accuracy", "win_probability_lost"], share)
            scores = DETAILS | {
                "test": {"rows": 2000, "loss": 3 - share, "illegal_probability": 0.01, **test},
                "vs_random": {"wins": percent, "draws": 0, "losses": 100 - percent},
                "ladder_rating": {"elo": 10 * percent - 900, "low": -900, "high": 0, "scale": "Stockfish 16"},
                "puzzle_accuracy": share,
                "puzzles": 1000,
                "puzzles_hash": "p",
            }
            train = {"train": {"validation_loss": 3 - share, "validation_accuracy": share, "cpu_seconds": 3.0}}
            settings = {"train.lr": lr, "train.optimizer": name}
            runs.append(make_run(f"{name}-{seed}", seed=seed, params=settings, evaluate=scores, reports=train))
    write_run(project, runs[0])
    comparison = compare_runs([replace(run, commit=None) for run in runs], "validation_loss")
    (project.root / "runs.html").write_text(to_html(project, comparison), "utf-8")
    return project.root / "runs.html"


@pytest.mark.parametrize("screen", SCREENS)
def test_several_seeds_lead_with_the_conclusion_and_nothing_is_hidden_on_any_screen(browser, study, screen):
    page = open_report(browser, study, screen)
    assert texts(page, "#summary h2")[0].startswith("fast-0 +2 (train.lr=0.01, train.optimizer=fast) is best")
    assert re.match(r"Its lead of 0.013 over the next, mid-0 .* could be noise", texts(page, "#summary p")[0])
    score = find(page, "#results td.score")[0]
    assert score.text.split() == ["2.580", "[2.530,", "2.630]"] and score.rect["y"] + score.rect["height"] < screen[1]
    assert texts(page, "#results .badge") == ["best", "+0.013 within noise", "+0.317 worse"]
    assert len(find(page, "#results .whisker .mark")) == 9 and len(find(page, "#scores tbody td")) == 3 * 10
    assert unreadable(page) == errors(page) == []
    assert screen[0] < 1280 or not find(page, ".stacked")


def test_every_column_and_verdict_is_defined_and_every_chart_has_a_key(browser, study):
    page = open_report(browser, study)
    used = {*texts(page, "th:not(.setting) button"), "best", "within noise", "worse"}
    assert {"Given away", "Legal"} <= used == set(texts(page, ".terms dt"))
    for section in ("#curves", "#strength"):
        assert [label.split(" (")[0] for label in texts(page, f"{section} .key label")] == texts(
            page, "#results .name a"
        )
    find(page, "#strength .key input")[0].click()
    assert not find(page, "#curves .key input")[0].is_selected()


def test_long_names_and_settings_fit_a_phone(browser, project):
    assert unreadable(open_report(browser, project.root / "runs.html", SCREENS[0])) == []


def test_markup_shows_as_text(page):
    assert SETTING in texts(page, "td.setting") and NAME in texts(page, "summary b")
    assert "<i>odd</i> 25" in texts(page, ".funnel .badge")
    assert not find(page, "img, i") and not find(page, "script:not([type=module])") and page.title != "ran"


def test_strength_in_detail(page):
    for summary in find(page, "#strength details:not([open]) summary"):
        summary.click()
    assert texts(page, "#strength tbody tr") == [
        "Search none",
        "Puzzle rating 1600 (1580 to 1620)",
        "Elo against random at least +300",
        "Best move, endgame 40.0%",
        "<i>fork</i> (1,200) 25.0%",
    ]
    Select(find(page, "#measure")[0]).select_by_index(1)
    assert [line.is_displayed() for line in find(page, "#strength .chart")] == [True, True]


def test_curves_are_drawn_by_samples_and_by_time(page):
    def shown(selector):
        return [element for element in find(page, selector) if element.is_displayed()]

    labels = [chart.get_attribute("aria-label") for chart in shown("#curves .chart")]
    assert labels == ["validation/loss by training samples", "validation/loss by training time in seconds"]
    assert len(shown("#curves .chart path")) == 2 * 4
    find(page, ".key input")[0].click()
    assert len(shown("#curves .chart path")) == 2 * 2
    Select(find(page, "#measure")[0]).select_by_visible_text("lr")
    assert shown("#curves .chart")[0].get_attribute("aria-label") == "lr by training samples"


def test_the_funnel_and_the_provenance(page, project):
    assert len(find(page, ".funnel")) == 2
    assert "filter games 900 675 75.0% draw 200 <i>odd</i> 25" in [
        " ".join(row.split()) for row in texts(page, ".funnel tr")
    ]
    page.find_element(By.LINK_TEXT, "mid").click()
    (facts,) = texts(page, "[id^=runs] details[open]")
    commit = call(project.root, "git", "for-each-ref", "--format=%(objectname)", "refs/exps/*/*/mid").stdout.strip()
    for fact in (commit, "CPU (AVX2)", "numpy\n2.4", "games.pgn\n1234", "shard.dir", "train.lr 9"):
        assert fact in facts


def test_points_lie_where_their_ticks_say():
    log = {"samples": {1: 1000, 2: 5000}, "seconds": {1: 2, 2: 10}, "train/loss": {1: 4, 2: 1.5}}
    for chart, last in zip(charts([("run", 0, log)])["train/loss"], ("5k", "10"), strict=True):
        (_, first_y), (last_x, last_y) = chart.lines[0].points
        assert (chart.y_ticks[first_y], chart.x_ticks[last_x], chart.y_ticks[last_y]) == ("4", last, "1.5")


def test_a_long_curve_is_averaged_down():
    steps = {step: float(step) for step in range(10_000)}
    (chart,) = charts([("run", 0, {"samples": steps, "train/loss": steps})])["train/loss"]
    assert 100 < len(chart.lines[0].points) <= 150


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--json", "--csv"], "choose one of"),
        (["--html", "mid"], "ends in .html"),
        (["--metric", "elo"], "choose from"),
        (["--plots", "figure.pdf"], "names a folder"),
    ],
)
def test_a_mistake_gets_one_line(project, arguments, message):
    done = call(project.root, "chessmill", "compare", *arguments, status=1)
    assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout
