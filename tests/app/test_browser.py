"""The app as a person uses it, in headless Chromium."""

import json
import re
from contextlib import suppress

import chess
import chess.pgn
import pytest
from selenium.common import StaleElementReferenceException, TimeoutException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from chessmill.app.attention import attention_view
from tests.browser import chromium, find

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=document.title='ran'></script>&amp;"


class Page:
    def __init__(self, browser, url):
        self.browser, self.url = browser, url

    def open(self, view):
        self.browser.get(f"{self.url}#{view}")
        self.expect("nav [aria-current]", view.title())
        self.expect("#status", ".")

    def one(self, selector):
        return find(self.browser, selector)[0]

    def each(self, selector, expression="one.innerText"):
        script = f"return [...document.querySelectorAll(arguments[0])].map((one) => {expression})"
        return self.browser.execute_script(script, selector)

    def wait(self, condition):
        return WebDriverWait(self.browser, 120, 0.03, [StaleElementReferenceException]).until(lambda _: condition())

    def expect(self, selector, pattern, expression="one.innerText"):
        with suppress(TimeoutException):
            self.wait(lambda: re.search(pattern, " ".join(self.each(selector, expression))))
        assert re.search(pattern, " ".join(self.each(selector, expression)))

    def moves(self, count):
        self.wait(lambda: len(self.each("#moves button")) == count)
        return [text.split()[-1] for text in self.each("#moves button")]

    def square(self, name):
        return self.one(f"[data-square={name}]")

    def click(self, *squares):
        for name in squares:
            self.square(name).click()

    def drag(self, origin, target):
        ActionChains(self.browser, 0).drag_and_drop(self.square(origin), self.square(target)).perform()

    def choose(self, selector, value):
        Select(self.one(selector)).select_by_value(value)

    def load(self, text):
        self.browser.execute_script("arguments[0].value = arguments[1]", self.one("textarea"), text)
        self.one("#load button").click()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def page(browser, url):
    browser.get("about:blank")
    browser.get_log("performance")
    yield Page(browser, url)
    browser.get(f"{url}page.css")
    browser.execute_script("sessionStorage.clear()")
    ours = [entry for entry in browser.get_log("browser") if not entry["message"].startswith("chrome://")]
    assert [entry for entry in ours if entry["source"] != "network"] == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert not [address for address in asked if address.startswith("http") and not address.startswith(url)]


def test_play_by_click_drag_and_keyboard_then_undo_and_download(page, folders, tmp_path):
    page.open("play")
    page.click("e2", "e5", "e2", "e3")  # the first is no move
    assert page.moves(2)[0] == "e3"
    page.drag("g1", "g4")
    page.drag("g1", "f3")
    assert page.moves(4)[2] == "Nf3"
    page.square("e2").send_keys(Keys.LEFT)
    ActionChains(page.browser).send_keys(Keys.ENTER, Keys.UP, Keys.ENTER).perform()
    assert page.moves(6)[4] == "d3"
    page.one("#undo").click()
    sans = page.moves(4)

    page.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    page.one("#download").click()
    page.wait((tmp_path / "game.pgn").exists)
    with (tmp_path / "game.pgn").open() as file:
        game = chess.pgn.read_game(file)
    assert [node.san() for node in game.mainline()] == sans
    assert (game.headers["White"], game.headers["Black"]) == ("Human", folders["squares"])
    assert page.one("#fen").get_property("value") == game.end().board().fen()


def test_play_black_against_a_search_and_type_moves(page):
    page.open("play")
    page.choose("#opponent [name=search]", "depth")
    page.one("#opponent [name=depth]").send_keys("1")
    page.one("#opponent [name=temperature]").send_keys("0.5")
    page.choose("#side", "black")
    page.moves(1)
    assert page.each("#board button", "one.dataset.square")[0] == "h1"
    field = page.one("#typed input")
    field.send_keys("Ke3\n")
    page.expect("#move-error", "'Ke3' is not legal for Black")
    field.clear()
    field.send_keys("Nc6\n")
    assert page.moves(3)[1] == "Nc6" and not page.one("#move-error").is_displayed()


def test_promotion_can_be_cancelled_and_chooses_the_piece(page):
    page.open("analyse")
    page.load("8/4P3/8/8/8/7k/7p/K7 w - - 0 1")
    page.expect("[data-square=e7]", "white pawn", "one.ariaLabel")
    page.open("play")
    page.expect("#status", "Your move")
    page.drag("e7", "e8")
    page.one("#promotion button").send_keys(Keys.ESCAPE)
    page.click("e7", "e8")
    page.one("#promotion [value=n]").click()
    assert page.moves(2)[0] == "e8=N" and page.square("e8").accessible_name == "e8, white knight"


def test_a_pgns_tags_stay_text_and_bad_input_changes_nothing(page):
    page.open("play")
    page.load(f'[Event "{MARKUP}"]\n[White "{MARKUP}"]\n[Black "<b>B</b>"]\n\n1. f3 e5 2. g4 0-1\n\n1. d4 *\n')
    assert page.moves(3) == ["f3", "e5", "g4"]
    assert page.one("#players").text == f"{MARKUP} – <b>B</b>" and MARKUP in page.one("#tags").text
    assert MARKUP in page.each("#games option")[0]
    assert not page.each("#panels img, #players b") and page.browser.title == "chessmill"
    page.expect("#verdict", "#-1, Qh4#")
    assert page.each("polygon.engine", "one.dataset.move") == ["d8h4"]
    for text, message in (("1. e4 e5 2. Sf3 *", "'Sf3'"), ("8/8/8/8/8/8/8/<b>8 w - - 0 1", "bad FEN '8/.*<b>8")):
        page.load(text)
        page.expect("#load-error", message)
    page.one("#previous").click()
    page.expect("#status", "White to move")
    page.click("a2", "a3")  # leaves the game's line
    page.expect("#moves", "a3")
    page.one("#restore").click()
    page.expect("#moves", "g4")


def test_analysis_sets_the_counts_beside_the_policy(page, folders, models):
    page.open("analyse")
    page.expect("#counts", "Seen 4 times among the model's 8 training positions")
    page.one("#all").click()
    policy = models["squares"].predict([chess.STARTING_FEN])[0].moves
    rows = {cells[0]: cells[1:3] for cells in page.each("#candidates tr", "[...one.cells].map((td) => td.innerText)")}
    assert rows["e4"] == [f"{policy['e2e4']:.1%}", "75.0% (3)"] and rows["a3"][1] == "never"
    assert page.each("polygon.model", "one.dataset.move") == list(policy)[:4]
    page.click("a2", "a3")
    page.expect("#counts", "^Unseen")
    page.choose("#inspected [name=model]", folders["gpt2"])
    page.expect("#counts", "training data was not found")


def test_a_move_button_plays_once_and_undo_mends_a_bad_record(page):
    page.open("analyse")
    page.expect("#candidates button", ".")
    script = """
        const button = document.querySelector("#candidates button"), done = arguments[0];
        import("./game.js").then(({ game }) => {
          game.addEventListener("change", () => {
            button.click();
            done([button.isConnected, game.record.moves.length]);
          }, { once: true });
          button.click();
        });
    """
    assert page.browser.execute_async_script(script) == [False, 1]
    state = {"record": {"start": chess.STARTING_FEN, "moves": ["e2e4", "e2e4"], "tags": {}}, "ply": 2}
    page.browser.execute_script("sessionStorage.setItem('chessmill-game-1', arguments[0])", json.dumps(state))
    page.browser.refresh()
    page.expect("#trouble", "'e2e4' is not legal")
    page.one("#undo").click()
    assert page.moves(1) == ["e4"]


def test_no_model_plays_on_in_a_loaded_game_that_is_picked_or_restored(page):
    page.open("play")
    page.load('[White "Ann"]\n\n1. d4 1-0\n\n[White "Bob"]\n\n1. e4 e5 2. Nf3 1-0\n')
    page.expect("#players", "Ann")
    for bring in (lambda: page.choose("#games", "1"), lambda: page.one("#restore").click()):
        page.one("#new").click()
        page.moves(0)
        page.open("play")
        bring()
        page.expect("nav [aria-current]", "Analyse")
        assert page.moves(3)[-1] == "Nf3" and "Bob" in page.one("#players").text


def test_attention_follows_the_layer_head_and_query(page, folders, models):
    def shows(**choice):
        view = attention_view(models["gpt2"], chess.Board(), **choice)
        heat = pytest.approx((view.squares / view.squares.max())[[square ^ 56 for square in range(64)]], abs=1e-5)
        page.wait(lambda: page.each("#board button", "+one.style.getPropertyValue('--heat')") == heat)
        assert page.each("#shares span") == [f"{kind} {share}" for kind, share in view.percentages.items()]
        assert page.one("#warning").is_displayed() == (view.shares["Config"] < 0.5)
        assert len(page.each("#tokens > span")) == len(view.tokens)

    page.open("attention")
    page.choose("#inspected [name=model]", folders["gpt2"])
    shows()
    page.choose("#head", "2")
    shows(head=2)
    page.choose("#layer", "1")
    shows(layer=1, head=2)
    page.one("#heads button").click()
    shows(layer=1, head=1)
    page.click("c7")
    shows(layer=1, head=1, query="c7")
    page.choose("#inspected [name=model]", folders["blind"])
    page.expect("#attention-note", "no attention")
    assert not page.one("#looks").is_displayed()


def test_two_models_play_and_another_tab_has_its_own_game(page, folders):
    page.open("watch")
    page.choose("#black [name=model]", folders["gpt2"])
    page.one("#step").click()
    opening = page.moves(1)
    assert page.one("#players").text == f"{folders['squares']} – {folders['gpt2']}"

    first = page.browser.current_window_handle
    page.browser.switch_to.new_window("tab")
    page.open("watch")
    assert page.moves(0) == []
    page.load("7k/8/p7/P7/8/8/8/K7 w - - 96 80")
    page.expect("#fen", "96 80", "one.value")
    page.open("watch")
    page.choose("#pace", "0")
    page.one("#run").click()
    page.expect("#status", "fifty-move")
    assert len(page.moves(4)) == 4
    page.browser.close()
    page.browser.switch_to.window(first)
    page.browser.refresh()
    assert page.moves(1) == opening


@pytest.mark.long
def test_every_view_fits_a_phone(page):
    page.browser.set_window_size(360, 740)
    try:
        for view, filled in (
            ("play", "#status"),
            ("watch", "#status"),
            ("analyse", "#counts"),
            ("attention", "#shares"),
        ):
            page.open(view)
            page.expect(filled, ".")
            assert page.each("html", "[one.scrollWidth <= one.clientWidth, innerWidth]") == [[True, 360]]
    finally:
        page.browser.set_window_size(1400, 1200)
