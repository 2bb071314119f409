"""The page that `chessmill compare --html` writes, in a real browser with no network."""

import json

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from chessmill.experiments.compare.curves import charts
from tests.browser import chromium, find, texts
from tests.experiments.recorded import make_run, new_repository, record_run, seeds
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
    browser.get((project.root / "runs.html").as_uri())
    yield browser
    logged = browser.get_log("browser")  # a script's error or a blocked request would be here
    assert [entry for entry in logged if not entry["message"].startswith("chrome://")] == []


def sort_by(page, title):
    page.find_element(By.XPATH, f"//th/button[.='{title}']").click()
    return texts(page, "#results td.name")


def test_nothing_else_is_loaded(page):
    events = [json.loads(entry["message"])["message"] for entry in page.get_log("performance")]
    asked = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert asked == {page.current_url}


def test_columns_sort_by_value_with_empty_cells_last(page):
    assert texts(page, "#results td.name") == ["fast-0 +1", "mid", NAME]
    assert sort_by(page, "train.lr") == [NAME, "mid", "fast-0 +1"]  # 1e-05, 9, 10
    assert sort_by(page, "train.lr") == ["fast-0 +1", "mid", NAME]
    assert texts(page, "th[aria-sort=descending]") == ["train.lr"]
    assert sort_by(page, "Best move") == [NAME, "mid", "fast-0 +1"]  # 9%, 30%, 40.5%
    assert sort_by(page, "sample.side")[0] == sort_by(page, "sample.side")[0] == NAME


def test_markup_shows_as_text(page):
    assert SETTING in texts(page, "td.setting") and NAME in texts(page, "summary b")
    assert "<i>odd</i> 25" in texts(page, ".funnel .badge")
    assert not find(page, "img, i") and len(find(page, "script")) == 1 and page.title != "ran"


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
    assert "filter 900 675 games 75.0% draw 200 <i>odd</i> 25" in [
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
    ],
)
def test_a_mistake_gets_one_line(project, arguments, message):
    done = call(project.root, "chessmill", "compare", *arguments, status=1)
    assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout
