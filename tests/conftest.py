import signal

import pytest

from playground.text import words
from tests.support import Play

# A script's background job ignores Ctrl-C, and so would the programs that tests start and then interrupt.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def english(monkeypatch):
    monkeypatch.setenv("MQPLAY_LANG", "en")
    words.set_language("en")


@pytest.fixture(autouse=True)
def nobodys_settings(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("MQPLAY_CONFIG", str(tmp_path_factory.getbasetemp() / "no-settings"))
    monkeypatch.setenv("COLORTERM", "truecolor")


@pytest.fixture
def play(tmp_path):
    with Play(tmp_path / "home") as playground:
        yield playground
