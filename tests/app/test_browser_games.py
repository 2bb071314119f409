"""In the browser, no action loses a game, and the record says who made each move."""

import json
import re
from urllib.parse import urlsplit

import chess
import pytest

from tests.app.clients import serving
from tests.app.page import IN_BROWSER

pytestmark = IN_BROWSER

MARKUP = "<img src=x onerror=document.title='ran'></script>&amp;"
SCHOLARS = '[White "Ann"]\n[Black "Bob"]\n\n1. e4 e5 2. Bc4 Nc6 3. Qh5 Nf6 4. Qxf7# 1-0'
PROMOTES = "8/5k2/8/8/8/8/1p3PPP/6K1 b - - 0 40"
ENDGAME = "8/8/8/4k3/8/8/4P3/4K3 w - - 0 1"


def sans_of(node):
    return [one.san() for one in node.mainline()]


def back_to_start(page):
    page.one("#first").click()
    page.shows()


def test_every_line_that_was_played_stays(page):
    page.open("play")
    page.type_moves("e4", "Nc3")
    short = page.moves(4)
    back_to_start(page)
    page.type_moves("d4", "a3", "b3")
    page.moves(10)
    long = [text.split()[-1] for text in page.each("#moves > button")]
    back_to_start(page)
    page.type_moves("h3")
    page.one("#restore").click()
    page.shows(" ".join(long))

    _, (game,) = page.download()
    lines = [[first.san(), *sans_of(first)] for first in game.variations]
    assert lines[0][0] == "h3" and lines[1:] == [short, long] and len(long) == 6
    page.one("#promote").click()
    page.expect("#moves > button", "d4")
    page.reload()
    assert sans_of(page.download()[1][0]) == long


def test_undo_and_new_game_keep_a_finished_game(page):
    page.open("watch")
    page.type_moves("f3", "e5", "g4", "Qh4")
    page.open("play")
    page.choose("#side", "black")
    page.one("#undo").click()
    page.shows("f3 e5 g4")
    for _ in range(2):
        page.one("#new").click()
        page.shows()
    page.one("#restore").click()
    assert page.moves(4)[-1] == "Qh4#" and page.each("#games option") == ["1 of 1: 0-1 · 2 moves · Human – Human"]


def test_loading_keeps_every_game_and_position(page):
    page.open("play")
    page.load(SCHOLARS)
    page.moves(7)
    page.one("#moves button").click()
    page.open("analyse")
    page.expect("#candidates", "played")
    page.one("#candidates tr:not(:has(.played)) button").click()
    page.moves(8)
    page.open("watch")
    page.one("#new").click()
    page.moves(0)
    page.one("#restore").click()
    assert page.moves(8)[-1] == "Qxf7#" and page.each("#players dd") == ["Ann", "Bob"]
    for fen in (PROMOTES, ENDGAME):
        page.load(fen)
        page.shows(start=fen)
    page.one("#restore").click()
    page.shows(start=PROMOTES)
    page.one("#restore").click()
    page.moves(8)
    games = page.download("#download-all")[1]
    assert [game.board().fen() for game in games] == [chess.STARTING_FEN, PROMOTES, ENDGAME]
    assert games[0].headers["Result"] == "1-0" and re.fullmatch(r"20\d\d\.\d\d\.\d\d", games[1].headers["Date"])


def test_the_list_follows_the_board_and_games_go_only_when_removed(page):
    page.open("play")
    page.load("1. e4 *\n\n1. d4 *\n\n1. c4 *\n")
    page.shows("e4")
    page.one("#games option:nth-child(2)").click()
    page.shows("d4")
    page.one("#restore").click()
    page.shows("e4")
    page.expect("#games :checked", "^1 of 3")
    page.reload()
    page.expect("#games :checked", "^1 of 3")
    for choice, left in (("", 3), ("this", 2), ("others", 1)):
        page.one("#remove").click()
        page.one(f"#dialog [value='{choice}']").click()
        page.expect("#games :checked", f"of {left}")
    page.reload()
    page.shows("c4")


def test_the_record_names_everybody_who_moved(page, folders):
    page.open("watch")
    page.choose("#white [name=model]", folders["squares"])
    page.choose("#black [name=model]", folders["blind"])
    for count in (1, 2):
        page.one("#step").click()
        page.moves(count)
    white, black = (f"{folders[name]}, search=policy" for name in ("squares", "blind"))
    assert page.each("#players dd") == [white, black]
    page.type_moves("Kd2" if "d" in page.moves(2)[0][0] else "d3")
    page.open("play")
    page.choose("#side", "black")
    page.choose("#side", "white")
    page.expect("#status", "The model's turn: press Continue")
    assert len(page.moves(3)) == 3 and page.each("#players dd") == [f"{white} / Human", black]

    page.choose("#opponent [name=model]", folders["blind"])
    page.fill("#opponent [name=temperature]", "0.5")
    page.one("#run").click()
    page.moves(4)
    makers = [white, black, "Human", f"{black}, temperature=0.5"]
    text, (game,) = page.download()
    assert [re.search('"(.*)"', node.comments[0])[1] for node in game.mainline()] == makers
    page.load(text)
    page.expect("#games :checked", "^2 of 2")
    assert page.each("#moves button", "one.title") == [f"by {maker}" for maker in makers]


def test_two_settings_of_one_model_play_on_from_an_earlier_position(page, folders):
    start = "7k/8/p7/P7/8/8/8/K7 w - - 95 80"
    page.open("watch")
    page.load(f'[FEN "{start}"]\n\n80. Kb1 Kg8 81. Kc1 *')
    page.moves(3)
    page.one("#moves button").click()
    page.shows("Kb1", start)
    page.choose("#black [name=model]", folders["squares"])
    page.choose("#black [name=search]", "value")
    page.choose("#pace", "0")
    page.one("#run").click()
    page.expect("#status", "fifty-move")
    headers = page.download()[1][0].headers
    assert (headers["White"], headers["Result"]) == (f"? / {folders['squares']}, search=policy", "1/2-1/2")
    assert headers["Black"] == f"{folders['squares']}, search=value"


def test_the_model_moves_only_when_asked_and_leaves_a_loaded_game_alone(page):
    page.open("play")
    page.load(PROMOTES)
    page.expect("#status", "The model's turn: press Start")
    page.choose("#side", "black")
    page.expect("#status", "Your move")
    page.shows(start=PROMOTES)

    page.choose("#side", "white")
    page.load(SCHOLARS)
    page.moves(7)
    page.one("#moves button:nth-child(5)").click()
    page.expect("#status", "press Continue")
    page.one("#run").click()
    assert page.moves(6)[4] == "Qh5"
    page.one("#restore").click()
    assert page.moves(7)[-1] == "Qxf7#" and page.each("#players dd") == ["Ann", "Bob"]


def test_leaving_watch_stops_the_models(page):
    page.open("watch")
    page.choose("#pace", "2000")
    page.one("#run").click()
    page.expect("#moves", "1")
    page.open("play")
    assert page.each("#run", "one.textContent") == ["Continue"]
    moves = page.each("#moves button")
    page.open("attention")
    page.expect("#shares", "%")
    assert page.each("#moves button") == moves


def test_a_language_models_illegal_answer_is_marked(page, folders):
    page.open("play")
    page.choose("#opponent [name=model]", folders["gpt2"])
    page.type_moves("e4")
    page.expect("#notice", "wrote no legal move, so .* was chosen at random")
    assert page.sees("#notice") and "chosen at random" in page.one("#credit").text
    page.choose("#opponent [name=decode]", "legal")
    page.type_moves("Ke2")
    assert page.each("#moves button", "one.className") == ["", "remarked", "", ""] and not page.sees("#notice")
    comments = [" ".join(node.comments) for node in page.download()[1][0].mainline()]
    assert "decode=free" in comments[1] and "at random" in comments[1] and "decode=legal" in comments[3]


def test_a_repetition_draws_the_game(page):
    page.open("watch")
    page.type_moves(*["Nf3", "Nf6", "Ng1", "Ng8"] * 2)
    page.expect("#status", "Draw by repetition")
    assert not page.one("#run").is_enabled() and not page.each(".movable")
    text, (game,) = page.download()
    assert game.headers["Result"] == "1/2-1/2" and text.split()[-1] == "1/2-1/2"


def test_a_stopped_server_leaves_a_true_board_and_a_retry(page, app):
    with serving(app) as page.url:
        page.open("play")
    for origin, target in (("a2", "a4"), ("d2", "d4"), ("e2", "e4")):
        page.drag(origin, target)
        page.wait(lambda: page.sees("#retry") and not page.each(".carried"))
        page.shows()
    assert "server does not answer" in page.one("#notice").text and not page.moves(0)
    with serving(app, urlsplit(page.url).port):
        page.one("#retry").click()
        page.shows(" ".join(page.moves(2)))
        assert page.moves(2)[0] == "e4" and not page.sees("#notice")
        page.choose("#side", "black")
        page.one("#undo").click()
        page.one("#undo").click()
        page.shows()
        page.choose("#side", "black")
    page.one("#run").click()
    page.wait(lambda: page.sees("#retry"))
    page.expect("#status", "press Start")
    with serving(app, urlsplit(page.url).port):
        page.one("#retry").click()
        page.moves(3)


@pytest.mark.parametrize("last_moves", [[], ["e7e5"]], ids=["whole", "with-an-illegal-move"])
def test_games_that_a_released_page_saved_still_open(page, last_moves):
    tags = {"event": "chessmill", "date": "2026-01-02", "white": "Human", "black": "data/model"}
    record = {"start": chess.STARTING_FEN, "moves": ["e2e4", "e7e5", *last_moves], "tags": tags}
    earlier = {"start": PROMOTES, "moves": ["b2b1q"], "tags": {"white": "Ann", "result": "0-1"}}
    state = {"record": record, "ply": 1, "earlier": earlier, "branched": False}
    page.browser.get(f"{page.url}page.css")
    page.browser.execute_script("sessionStorage.setItem('chessmill-game-1', arguments[0])", json.dumps(state))
    page.open("play")
    page.reload()
    page.shows("e4")
    assert page.moves(2) == ["e4", "e5"] and page.each("#players dd") == ["Human", "data/model"]
    page.one("#restore").click()
    page.shows("b1=Q#", PROMOTES)
    assert len(page.each("#games option")) == 2


def test_two_tabs_share_the_list_and_never_overwrite_each_other(page):
    page.open("watch")
    page.type_moves("e4")
    first = page.browser.current_window_handle
    page.browser.switch_to.new_window("tab")
    page.open("watch")
    page.shows()
    page.one("#games option").click()
    page.shows("e4")
    page.type_moves("c5")
    page.browser.close()
    page.browser.switch_to.window(first)
    page.type_moves("e5")
    assert [sans_of(game) for game in page.download("#download-all")[1]] == [["e4", "c5"], ["e4", "e5"]]


def test_full_storage_is_reported_and_play_goes_on(page):
    page.open("watch")
    fill = """for (let size = 1 << 22; size; size >>= 1) {
        try { localStorage.setItem(size, "x".repeat(size)); } catch {}
    }"""
    page.browser.execute_script(fill)
    page.type_moves("e4")
    page.expect("#unsaved", "storage is full")
    page.browser.execute_script("localStorage.removeItem(1 << 22)")
    page.type_moves("e5")
    assert page.each("#unsaved") == [""]
    page.reload()
    page.shows("e4 e5")


def test_a_pgns_text_stays_text(page):
    page.open("play")
    page.load(f'[Event "{MARKUP}"]\n[White "{MARKUP}"]\n[Black "<b>B</b>"]\n\n1. f3 {{{MARKUP}}} 0-1\n\n1. d5 *\n')
    page.expect("#notice", "1 of the games left out")
    assert page.each("#players dd") == [MARKUP, "<b>B</b>"]
    assert all(MARKUP in page.each(selector)[0] for selector in ("#tags", "#credit", "#games option"))
    assert not page.each("#panels img, #players b") and page.browser.title == "chessmill"
