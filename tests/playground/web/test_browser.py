"""`mqplay web` in headless Chromium. Skipped without it, or without Playwright to drive it."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.outcomes import ENVIRONMENT, MQPLAY

pytest.importorskip("textual_serve")
playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
QUIET += ["--disable-3d-apis", "--host-resolver-rules=MAP class.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
# The terminal draws on a canvas. This catches it as it is made, to read what is on its screen.
SPY = """
Object.defineProperty(Object.prototype, "fitAddon", {
  configurable: true,
  set(value) { window.spied = this.terminal; Object.defineProperty(this, "fitAddon", { value, writable: true }); },
});
addEventListener("copy", () => { window.hasCopied = true; }, true);
window.shown = () => !window.spied ? "" : Array.from(
  { length: spied.rows }, (_, row) => spied.buffer.active.getLine(row).translateToString(true)).join("\\n");
"""
SHOWN = "window.shown?.() ?? ''"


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
        self.until(f"({SHOWN}).includes({json.dumps(text)})")
        return self.page.evaluate(SHOWN)

    def until(self, condition):
        for _ in range(1200):
            if self.page.evaluate(condition):
                return
            self.page.wait_for_timeout(50)
        raise AssertionError(f"never {condition} on:\n{self.page.evaluate(SHOWN)}")

    def click(self, text):
        """On the last place where it stands."""
        screen = self.sees(text).splitlines()
        row = max(number for number, line in enumerate(screen) if text in line)
        box, (columns, rows) = (
            self.page.locator(".xterm-screen").bounding_box(),
            self.page.evaluate("[spied.cols, spied.rows]"),
        )
        column = screen[row].rindex(text) + len(text) / 2
        self.page.mouse.click(box["x"] + box["width"] * column / columns, box["y"] + box["height"] * (row + 0.5) / rows)

    def open_command_bar(self):
        self.page.keyboard.type(":")
        self.sees("discard")  # among the commands that the bar offers

    def run(self, line):
        self.open_command_bar()
        self.page.keyboard.type(f"{line}\n")

    def join_twice(self, name, code):
        """The first click reaches the server, and its answer is too slow to come before the second."""

        def lose_the_answer(route):
            request, address = route.request, urlsplit(route.request.url)
            cookies = "; ".join(f"{each['name']}={each['value']}" for each in self.page.context.cookies())
            with closing(HTTPConnection("127.0.0.1", address.port)) as link:
                headers = {"Cookie": cookies, "Content-Type": request.headers["content-type"]}
                link.request("POST", address.path, request.post_data_buffer, headers)
                assert link.getresponse().status == 303
            route.fulfill(status=204)  # the form stays on the screen

        self.page.route("**/seat", lose_the_answer, times=1)
        with self.page.expect_response("**/seat"):
            self.join(name, code)
        self.page.click("button")


def test_a_class_in_a_real_browser(tmp_path):
    command = [*MQPLAY, "web", "--host", "127.0.0.1", "--port", "0", "--home", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", env=ENVIRONMENT) as server:
        try:
            url, code, _, _, class_url = (server.stdout.readline().split()[-1] for _ in range(5))
            with playwright.sync_playwright() as driver:
                hold_class(driver.chromium.launch(executable_path=CHROMIUM, args=QUIET), url, code, class_url)
        finally:
            server.terminate()
            printed = server.communicate(timeout=60)[0]
    assert server.returncode == 0 and "Traceback" not in printed
    assert [path.read_text("utf-8") for path in tmp_path.glob("*/name.txt")] == ["Ada"]
    assert [path.read_text("utf-8") for path in tmp_path.glob("freed/*/name.txt")] == ["小明"]
    assert not list(tmp_path.glob("**/store/*/abort"))


def hold_class(browser, url, code, class_url):
    # By any name but localhost, as in a real room, a page on plain HTTP has no navigator.clipboard.
    by_name = url.replace("127.0.0.1", "class.test")
    ada, ming, teacher = Tab(browser, by_name, "en-GB"), Tab(browser, url, "zh-CN"), Tab(browser, class_url, "en-GB")
    ada.page.fill("[name=name]", "topic create OnlyAdas -c DefaultCluster")
    ada.page.keyboard.press("Control+a")
    ada.page.keyboard.press("Control+c")
    ada.join("Ada", "WRONG")
    assert "not the join code" in ada.page.inner_text(".problem")
    ada.join_twice("Ada", code)
    ada.sees("Orders")
    ada.open_command_bar()
    ada.page.keyboard.press("Control+v")
    ada.sees("create OnlyAdas")
    ada.page.keyboard.press("Enter")
    ada.sees("OnlyAdas is on")
    ada.page.keyboard.press("Space")
    time = re.search(r"paused.*?(\d\d:\d\d:\d\d)", ada.sees("‖ paused"))[1]

    ada.page.reload()
    assert time in ada.sees("OnlyAdas")  # the very same process, still paused
    with ada.page.expect_download() as download:
        ada.run("share bug")
    assert download.value.suggested_filename == "bug.zip"
    assert b"OnlyAdas" in zipfile.ZipFile(download.value.path()).read("bug.svg")
    ada.click("b broker")
    ada.click("enter run")
    ada.sees("broker-b is running")
    ada.click("Config")
    ada.sees("brokerClusterName")
    ada.page.keyboard.press("e")
    ada.sees("ctrl+s")
    ada.page.keyboard.type("\ncopied")
    ada.sees("copied")
    ada.page.keyboard.press("Shift+Home")
    ada.page.keyboard.press("Control+c")
    ada.until("window.hasCopied")
    ada.page.keyboard.type("typing-goes-on")
    ada.sees("typing-goes-on")
    ada.page.keyboard.press("Control+c")  # with nothing selected
    assert "Quit" not in ada.sees("ctrl+c")
    ada.page.click("footer a")
    assert ada.page.url == f"{by_name}seat" and ada.page.input_value("[name=name]") == "Ada"
    ada.page.fill("[name=name]", "")
    ada.page.keyboard.press("Control+v")
    assert ada.page.input_value("[name=name]") == "copied"

    assert ming.page.inner_text("button") == "加入"
    ming.join("小明", code)
    ming.sees("集群")
    assert "OnlyAdas" not in ming.sees("Payments")

    assert teacher.page.url == f"{url}class"
    teacher.page.click(".person:has-text('小明') a")  # it has come by itself
    teacher.page.click("button")
    teacher.page.wait_for_selector("text=1 of 30 seats")
    ming.page.click(".ended .button")
    assert "释放" in ming.page.inner_text(".problem")
    for tab in (ada, ming, teacher):
        assert tab.errors == []
        assert [request for request in tab.requests if not request.startswith((url, by_name))] == []
