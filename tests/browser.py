"""Headless Chromium, which can reach nothing but loopback."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    " --disable-component-update --disable-dev-shm-usage --no-proxy-server --window-size=1400,1200"
)


@contextmanager
def chromium(profile):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in (*FLAGS.split(), *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else [])):
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1")
    options.add_argument(f"--user-data-dir={profile}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


SCREENS = [(320, 640), (800, 360), (1280, 800)]  # a phone upright and sideways, and a laptop
# The text of whatever a reader could not see or read: beyond the window's sides, or in letters under 11 pixels.
_UNREADABLE = """
return [...document.querySelectorAll("th, td, p, dd, h1, h2, summary, label, svg text")].filter((element) => {
  const box = element.getBoundingClientRect(), scale = element.getScreenCTM?.()?.a ?? 1;
  const isSmall = parseFloat(getComputedStyle(element).fontSize) * scale < 11;
  return element.checkVisibility() && (box.left < 0 || box.right > document.documentElement.clientWidth || isSmall);
}).map((element) => element.textContent.trim());
"""


def open_report(browser, path, screen=SCREENS[-1]):
    """Open a self-contained page on a screen of this width and height."""
    metrics = {"width": screen[0], "height": screen[1], "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get(path.as_uri())
    return browser


def unreadable(page):
    """Unfold everything, and return the texts that are cut off or too small."""
    page.execute_async_script(
        "document.querySelectorAll('details').forEach((one) => (one.open = true)); setTimeout(arguments[0], 50)"
    )
    return page.execute_script(_UNREADABLE)


def errors(page):
    """Scripts' errors and blocked requests since the last call."""
    return [entry for entry in page.get_log("browser") if not entry["message"].startswith("chrome://")]


def find(page, selector):
    return page.find_elements(By.CSS_SELECTOR, selector)


def texts(page, selector):
    return [element.text for element in find(page, selector)]
