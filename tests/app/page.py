"""The app's page in headless Chromium, with what a person can do to it and see on it."""

import re
from contextlib import suppress

import chess
import chess.pgn
import pytest
from selenium.common import StaleElementReferenceException, TimeoutException
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser import find

# The files that use the page run on one worker, so that they share its browser and server.
IN_BROWSER = [pytest.mark.slow, pytest.mark.xdist_group("app-browser")]
PATIENCE = 120  # seconds; only a failing test, or a first one that waits for kernels to compile, needs them
_SEEN = """(({ left, top, right, bottom, width }) =>
    width > 0 && left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight
    && one.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2)))(one.getBoundingClientRect())"""


class Page:
    def __init__(self, browser, url, downloads):
        self.browser = browser
        self.url = url
        self._downloads = downloads

    def open(self, view):
        self.browser.get(f"{self.url}#{view}")
        self.expect("nav [aria-current]", view.title())

    def reload(self):
        self.browser.refresh()
        self.expect("#status", ".")

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def one(self, selector):
        return find(self.browser, selector)[0]

    def each(self, selector, expression="one.innerText"):
        script = f"return [...document.querySelectorAll(arguments[0])].map((one) => {expression})"
        return self.browser.execute_script(script, selector)

    def sees(self, selector):
        """Whether there are such elements, and each lies wholly in the window with nothing over its middle."""
        return set(self.each(selector, _SEEN)) == {True}

    def wait(self, condition):
        waiter = WebDriverWait(self.browser, PATIENCE, 0.03, [StaleElementReferenceException])
        return waiter.until(lambda _: condition())

    def expect(self, selector, pattern, expression="one.innerText"):
        with suppress(TimeoutException):
            self.wait(lambda: re.search(pattern, " ".join(self.each(selector, expression))))
        assert re.search(pattern, " ".join(self.each(selector, expression)))

    def moves(self, count):
        """Wait until the list has so many moves, counting those of variations, and return them."""
        self.wait(lambda: len(self.each("#moves button")) == count)
        return [text.split()[-1] for text in self.each("#moves button")]

    def shows(self, sans="", start=chess.STARTING_FEN):
        """Wait for the position after these moves, and check the pieces on the board."""
        board = chess.Board(start)
        for san in sans.split():
            board.push_san(san)
        self.expect("#fen", f"^{board.fen()}$", "one.value")
        drawn = self.each("#board img:not(.carried)", "[one.parentElement.dataset.square, one.src.at(-5)]")
        assert dict(drawn) == {chess.square_name(at): piece.symbol() for at, piece in board.piece_map().items()}

    def square(self, name):
        return self.one(f"[data-square={name}]")

    def click(self, *squares):
        for name in squares:
            self.square(name).click()

    def drag(self, origin, target):
        ActionChains(self.browser, 0).drag_and_drop(self.square(origin), self.square(target)).perform()

    def press(self, *keys):
        ActionChains(self.browser, 0).send_keys(*keys).perform()

    def fill(self, selector, text):
        field = self.one(selector)
        field.clear()
        field.send_keys(text)

    def type_moves(self, *moves):
        """Type each move, and wait until it is made and any model has replied."""
        for move in moves:
            before = self.each("#fen", "one.value")
            self.one("#typed input").send_keys(f"{move}\n")
            self.wait(lambda: self.each("#fen", "one.value") != before and self.each("#run") != ["Pause"])  # noqa: B023

    def choose(self, selector, value):
        self.one(f'{selector} [value="{value}"]').click()

    def load(self, text):
        self.browser.execute_script("arguments[0].value = arguments[1]", self.one("textarea"), text)
        self.one("#load button").click()

    def download(self, button="#download"):
        """Press a download button, and return the file's text and its games."""
        behaviour = {"behavior": "allow", "downloadPath": str(self._downloads)}
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)
        self.one(button).click()
        (path,) = self.wait(lambda: [file for file in self._downloads.glob("*.pgn") if file.stat().st_size])
        with path.open() as file:
            games = list(iter(lambda: chess.pgn.read_game(file), None))
        text = path.read_text()
        path.unlink()
        assert not any(game.errors for game in games)
        return text, games
