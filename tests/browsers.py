"""Real browsers, for the tests of the report and the player. Import the `browser` fixture to use them."""

import os
import shutil

import pytest


def start_chromium(webdriver):
    chromium, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
    flags += ["disable-component-update", "disable-sync", "disable-dev-shm-usage"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("no-sandbox")
    for flag in flags:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def start_firefox(webdriver):
    firefox, driver = shutil.which("firefox") or shutil.which("firefox-esr"), shutil.which("geckodriver")
    if not (firefox and driver):
        pytest.skip("needs firefox and geckodriver")
    options = webdriver.FirefoxOptions()
    options.binary_location = firefox
    options.add_argument("-headless")
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


@pytest.fixture(scope="module", params=[start_chromium, start_firefox], ids=["chromium", "firefox"])
def browser(request):
    with request.param(pytest.importorskip("selenium.webdriver")) as started:
        yield started


def visit(browser, page, width=1280):
    """Open the page, and return a function that evaluates a JavaScript expression there."""
    if browser.name == "firefox":
        browser.set_window_size(width, 900)  # which it keeps to 500 or so at the least
    else:
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 600}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get(page.as_uri())
    return lambda script: browser.execute_script(f"const all = s => [...document.querySelectorAll(s)]; return {script}")


def errors(browser):
    """What the page has logged. Only Chromium's driver tells."""
    return [] if browser.name == "firefox" else browser.get_log("browser")
