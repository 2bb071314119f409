"""In the browser, each view takes what a person enters, explains itself, and fits any screen."""

import re

import chess
import pytest
from selenium.webdriver import Keys

from chessmill.app.attention import attention_view
from tests.app.page import IN_BROWSER
from tests.support import random_game

pytestmark = IN_BROWSER

SCREENS = [(320, 640), (390, 720), (568, 320), (667, 375), (740, 360), (800, 360), (800, 600), (768, 1024), (1280, 800)]
LONG_GAME = chess.Board().variation_san(random_game(1, 74).move_stack) + " *"


def candidates(page):
    page.expect("#candidates", "%")
    rows = page.each("#candidates tr", "[...one.cells].map((td) => td.innerText)")
    return {cells[0]: cells[1:] for cells in rows}


def test_moves_are_made_by_click_drag_and_keyboard(page, folders):
    page.open("play")
    page.click("e2")
    assert page.each("#board [aria-pressed=true]", "one.dataset.square") == ["e2"]
    page.press(Keys.ESCAPE)
    assert not page.each("#board [aria-pressed=true], .target")
    page.click("e2", "e5", "e2", "e3")  # the first is no move
    assert page.moves(2)[0] == "e3"
    page.drag("g1", "g4")
    page.drag("g1", "f3")
    assert page.moves(4)[2] == "Nf3"
    page.square("e2").send_keys(Keys.LEFT)
    page.press(Keys.ENTER, Keys.UP, Keys.ENTER)
    sans = page.moves(6)
    page.one("#undo").click()
    page.shows(" ".join(sans[:4]))
    text, (game,) = page.download()
    assert sans[4] == "d3" and [node.san() for node in game.mainline()] == sans and "{" not in text
    assert (game.headers["White"], game.headers["Black"]) == ("Human", f"{folders['squares']}, search=policy")


def test_castling_promotion_and_loosely_typed_moves(page):
    start = "r3k2r/1P3p2/8/8/8/8/1p6/4K2R w Kkq - 0 1"
    page.open("watch")
    page.load(start)
    page.shows(start=start)
    page.drag("e1", "h1")
    page.shows("O-O", start)
    page.type_moves("o-o", "kh2", "F7F6")
    page.drag("b7", "b8")
    page.press(Keys.ESCAPE)
    page.wait(lambda: not page.each(".carried"))
    page.click("b7", "b8")
    page.one("#dialog [value=n]").click()
    page.moves(5)
    page.fill("#typed input", "b1\n")
    page.wait(lambda: page.sees("#dialog"))
    page.one("#dialog [value=r]").click()
    page.shows("O-O O-O Kh2 f6 b8=N b1=R", start)
    assert page.square("b8").accessible_name == "b8, white knight"

    page.one("#new").click()
    page.one("#choices button").click()
    page.shows(start=start)


def test_errors_are_plain_and_in_view_and_go_when_corrected(page):
    page.resize(320, 640)
    page.open("play")
    page.fill("#opponent [name=temperature]", "9\t")
    page.expect("#notice-text", r"^Temperature must be a number from 0 to 5\.$")
    assert page.sees("#notice") and not page.sees("#retry")
    page.one("#new").click()
    assert not page.sees("#notice")
    page.type_moves("e4")
    assert page.moves(1) and page.sees("#notice")
    page.fill("#opponent [name=temperature]", "1")
    assert not page.sees("#notice")
    page.one("#run").click()
    page.moves(2)
    page.fill("#typed input", "Ke3\n")
    page.expect("#notice", "'Ke3' is not legal for White")

    page.resize(1280, 800)
    page.load(LONG_GAME)
    page.moves(74)
    page.load("1. e4 e5 2. Ke3")
    page.expect("#notice", "Nothing was loaded.*Ke3")
    assert page.sees("#notice") and page.moves(74)
    page.one("#previous").click()
    assert not page.sees("#notice")


def test_a_reload_keeps_the_settings(page):
    page.open("watch")
    page.one("#flip").click()
    page.choose("#pace", "2000")
    page.choose("#white [name=search]", "depth")
    page.fill("#white [name=depth]", "1\t")
    page.reload()
    assert page.each("#board button", "one.dataset.square")[0] == "h1"
    assert page.each("#pace, #white [name=depth]", "one.value") == ["1", "2000"]
    page.one("#step").click()
    page.expect("#credit", "search=depth, depth=1, seconds=1")


def test_the_rating_settings_reach_a_model_that_takes_them(page, folders):
    page.open("play")
    page.choose("#side", "black")
    assert not page.one("#opponent [name=rating]").is_displayed()
    page.choose("#opponent [name=model]", folders["rated"])
    for rating, opening in (("800", "h4"), ("2400", "d4")):
        page.one("#new").click()
        page.shows()
        page.fill("#opponent [name=rating]", rating)
        page.one("#run").click()
        page.shows(opening)
    page.choose("#opponent [name=outcome]", "-1")
    page.type_moves("a6")
    page.expect("#credit", "rating=2400, result=loss")

    page.one("#first").click()
    page.open("analyse")
    page.choose("#inspected [name=model]", folders["rated"])
    for rating, opening in (("800", "h4"), ("2400", "d4")):
        page.fill("#inspected [name=rating]", f"{rating}\t")
        page.expect("#candidates", f"^{opening}")


def test_analysis_sets_the_counts_beside_the_policy(page, folders, models):
    page.open("analyse")
    page.expect("#counts", "Seen 4 times among the model's 8 training positions")
    page.one("#all").click()
    policy = models["squares"].predict([chess.STARTING_FEN])[0].moves
    rows = candidates(page)
    assert rows["e4"][:2] == [f"{policy['e2e4']:.1%}", "75.0% (3)"] and rows["a3"][1] == "never"
    assert page.each("polygon.model", "one.dataset.move") == list(policy)[:4]
    page.browser.execute_script("arguments[0].click(); arguments[0].click()", page.one("[data-key=a2a3]"))
    page.expect("#counts", "^Unseen")
    assert page.moves(1) == ["a3"] and not page.sees("#notice")
    page.choose("#inspected [name=model]", folders["gpt2"])
    page.expect("#counts", "training data was not found")


def test_analysis_marks_the_played_move_and_gives_a_finished_game_no_value(page, models):
    unlikeliest = list(models["squares"].predict([chess.STARTING_FEN])[0].moves)[-1]
    page.open("analyse")
    page.load(f"1. {unlikeliest} *\n\n1. f3 e5 2. g4 Qh4# 0-1")
    page.moves(1)
    page.one("#first").click()
    page.shows()
    assert len(candidates(page)) == 8 and page.each("tr:has(.played) button", "one.dataset.key") == [unlikeliest]
    page.one("#games option:last-child").click()
    page.expect("#finished", "Black wins by checkmate")
    assert not page.one("#value").is_displayed() and not page.one("#verdict").is_displayed()
    page.press(Keys.LEFT)  # with the focus on the list of games
    page.expect("#verdict", "#-1, Qh4#")
    assert page.each("polygon.engine", "one.dataset.move") == ["d8h4"] and "Qh4#played" in candidates(page)


def test_an_nnue_shows_its_best_lines_and_plays_with_its_search(page, folders):
    start = "1r4k1/1r6/8/8/8/8/5PPP/2R3K1 b - - 0 40"
    page.open("analyse")
    page.load(start)
    page.shows(start=start)
    assert not page.one("#search").is_displayed()
    page.choose("#inspected [name=model]", folders["nnue"])
    page.expect("#searched", r"depth \d+, [\d,]+ nodes")
    scores = page.each("#lines b")
    assert len(scores) == 3 and re.fullmatch(r"[+-]\d+\.\d\d|#-?\d+", scores[0])
    line = [text.split()[-1] for text in page.each("#lines li:first-child button")]
    page.one("#lines button:last-child").click()
    page.shows(" ".join(line), start)
    assert f"the search of {folders['nnue']}" in page.one("#credit").text

    page.one("#first").click()
    page.shows(start=start)
    page.open("watch")
    page.choose("#black [name=model]", folders["nnue"])
    page.fill("#black [name=seconds]", "0.05")
    page.one("#step").click()
    page.expect("#credit", "search=alphabeta, seconds=0.05")


def test_the_arrow_keys_step_and_nothing_jumps(page):
    page.open("analyse")
    page.load("1. e4 e5 2. Nf3 Nc6 *")
    page.moves(4)
    candidates(page)
    tops = "one.getBoundingClientRect().top + scrollY"
    before = page.each("#moves, #all", tops)
    for clicked, line in (("#all", "e4 e5 Nf3"), ("[data-square=h4]", "e4 e5"), ("#moves button:nth-child(2)", "e4")):
        page.one(clicked).click()
        page.press(Keys.LEFT)
        page.shows(line)
        assert page.each("#moves, #all", tops) == before


def shows_attention(page, model, board, **choice):
    view = attention_view(model, board, **choice)
    heat = pytest.approx((view.squares / view.squares.max())[[square ^ 56 for square in range(64)]], abs=1e-4)
    page.wait(lambda: page.each("#board button", "+one.style.getPropertyValue('--heat')") == heat)
    assert page.each("#shares dt") == [f"{kind} {share}" for kind, share in view.percentages.items()]
    assert page.one("#warning").is_displayed() == (view.shares["Config"] < 0.5)
    assert len(page.each("#tokens > span")) == len(view.tokens)


def test_attention_of_a_trained_model_names_its_layers_and_keeps_the_query(page, folders, models):
    board = chess.Board()
    page.open("attention")
    page.choose("#inspected [name=model]", folders["rated"])
    shows_attention(page, models["rated"], board)
    assert page.each("#layer option") == ["2 of 4", "4 of 4"] and "fixed relations" in page.one("#caveat").text
    page.choose("#layer", "1")
    shows_attention(page, models["rated"], board, layer=1)
    page.one("#heads button").click()
    shows_attention(page, models["rated"], board, layer=1, head=1)
    page.choose("#query", "g8")
    choice = {"layer": 1, "head": 1, "query": "g8"}
    shows_attention(page, models["rated"], board, **choice)
    page.type_moves("e4")
    board.push_san("e4")
    page.reload()
    shows_attention(page, models["rated"], board, **choice)
    page.choose("#inspected [name=model]", folders["gpt2"])
    shows_attention(page, models["gpt2"], board, **choice)
    page.click("c7")
    shows_attention(page, models["gpt2"], board, **choice | {"query": "c7"})
    page.choose("#query", "Meta")
    page.one("#previous").click()
    shows_attention(page, models["gpt2"], chess.Board(), **choice | {"query": "Meta"})
    page.choose("#inspected [name=model]", folders["blind"])
    page.expect("#attention-note", "no attention")
    assert not page.one("#looks").is_displayed()


@pytest.mark.parametrize(
    ("view", "filled", "terms"),
    [
        ("play", "#status", "Search Temperature Depth Seconds Writes Rating Policy FEN"),
        ("watch", "#status", "Search Temperature Depth Seconds Writes Rating Policy PGN"),
        ("analyse", "#counts", "value Model training Stockfish ?? Played lines"),
        ("attention", "#scale", "Config Meta Dump Query Layer Head Token"),
    ],
    ids=["play", "watch", "analyse", "attention"],
)
def test_each_view_defines_its_terms_and_fits_every_screen(page, view, filled, terms):
    page.open(view)
    page.expect(filled, ".")
    defined = " ".join(page.each("dt:has(+ dd)", "one.checkVisibility() ? one.innerText : ''"))
    assert [term for term in terms.split() if term not in defined] == []
    for screen in SCREENS:
        page.resize(*screen)
        assert page.sees("#board, nav a, #status, #controls :is(button, input):not([hidden])"), screen
        assert page.each("html", "one.scrollWidth <= one.clientWidth") == [True], screen
