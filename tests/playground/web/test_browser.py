"""`mqplay web` in headless Chromium. Skipped without it, or without Playwright to drive it."""

import os
import re
import shutil
import subprocess

import pytest

from tests.outcomes import ENVIRONMENT, MQPLAY

pytest.importorskip("textual_serve")
playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
QUIET += ["--disable-3d-apis", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
# The terminal draws on a canvas. This catches it as it is made, to read what is on its screen.
SPY = """
Object.defineProperty(Object.prototype, "fitAddon", {
  configurable: true,
  set(value) { window.spied = this.terminal; Object.defineProperty(this, "fitAddon", { value, writable: true }); },
});
window.shown = () => !window.spied ? "" : Array.from(
  { length: spied.rows }, (_, row) => spied.buffer.active.getLine(row).translateToString(true)).join("\\n");
"""


class Tab:
    def __init__(self, browser, url, locale):
        self.page = browser.new_context(locale=locale, viewport={"width": 1280, "height": 720}).new_page()
        self.page.set_default_timeout(60_000)
        self.requests, self.errors = [], []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", self.errors.append)
        self.page.on("console", lambda line: "Content Security" in line.text and self.errors.append(line.text))
        self.page.add_init_script(SPY)
        self.page.goto(url)

    def join(self, name, code):
        self.page.fill("[name=name]", name)
        self.page.fill("[name=code]", code)
        self.page.click("button")

    def sees(self, text):
        for _ in range(500):
            if text in (screen := self.page.evaluate("window.shown?.() ?? ''")):
                return screen
            self.page.wait_for_timeout(50)
        raise AssertionError(f"no {text} on:\n{screen}")

    def run(self, line):
        self.page.keyboard.type(":")
        self.sees("discard")  # among the commands that the bar offers
        self.page.keyboard.type(f"{line}\n")


def test_two_participants_each_have_a_cluster_that_survives_a_reload(tmp_path):
    command = [*MQPLAY, "web", "--host", "127.0.0.1", "--port", "0", "--home", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", env=ENVIRONMENT) as server:
        try:
            url, code = (server.stdout.readline().split()[-1] for _ in range(2))
            with playwright.sync_playwright() as driver:
                hold_class(driver.chromium.launch(executable_path=CHROMIUM, args=QUIET), url, code)
        finally:
            server.terminate()
            printed = server.communicate(timeout=60)[0]
    assert server.returncode == 0 and "Traceback" not in printed
    assert sorted(path.read_text("utf-8") for path in tmp_path.glob("*/name.txt")) == ["Ada", "小明"]
    assert not list(tmp_path.glob("*/store/*/abort"))


def hold_class(browser, url, code):
    ada, ming = Tab(browser, url, "en-GB"), Tab(browser, url, "zh-CN")
    ada.join("Ada", "WRONG")
    assert "not the join code" in ada.page.inner_text(".problem")
    ada.join("Ada", code)
    ada.sees("Orders")
    ada.run("topic create OnlyAdas -c DefaultCluster")
    ada.sees("OnlyAdas is on")
    ada.page.keyboard.press("Space")
    time = re.search(r"paused +\S+ (\S+)", ada.sees("‖ paused"))[1]

    ada.page.reload()
    assert time in ada.sees("OnlyAdas")  # the very same process, still paused
    left, top = ada.page.evaluate("[innerWidth / spied.cols, innerHeight / spied.rows]")
    ada.page.mouse.click(left * ada.sees("Config").splitlines()[1].index("Config") + left, top * 1.5)
    ada.sees("brokerClusterName")

    assert ming.page.inner_text("button") == "加入"
    ming.join("小明", code)
    ming.sees("集群")
    assert "OnlyAdas" not in ming.sees("Payments")
    for tab in (ada, ming):
        assert tab.errors == []
        assert [request for request in tab.requests if not request.startswith(url)] == []
