"""An event's causes are those of its own moment, whatever is done later."""

import random

import pytest

from playground.text import words
from tests.playground.doctor.test_why import EVENTFUL

REFUSED = "broker add broker-a autoCreateTopicEnable=false\nproducer add p1\nsend Orders --from p1\n"


def test_a_later_stop_is_not_blamed_but_decides_the_fix(play):
    before = play(REFUSED + "why p1")
    after = play("broker stop broker-a\nwhy p1")
    assert after["causes"] == before["causes"] and "autoCreateTopicEnable=false" in play.causes("why p1")
    assert after["fixes"][0]["commands"] == ["broker start broker-a"]


def test_causes_are_recorded_though_nobody_asks_in_time(play):
    play("broker add broker-a\ntopic create T -b broker-a\nproducer add p -t T --rate 1\nadvance 5s")
    play("broker freeze broker-a\nadvance 10s\nproducer stop p\nbroker thaw broker-a\nadvance 1m")
    number = next(e["number"] for e in play("show events") if e["type"] == "SendFailed")
    assert "broker-a is frozen" in play.causes(f"why {number}")


def test_a_repeat_after_a_change_has_causes_of_its_own(play):
    play(REFUSED + "broker stop broker-a\nsend Orders --from p1")
    assert "broker-a is not running" in play.causes("why p1")


def test_a_line_is_cited_where_it_stood(play):
    cited = play(REFUSED + "why p1")["causes"]
    play.conf().write_text("# a comment\n" * 5 + play.conf().read_text())
    play.reload()
    assert play("why p1")["causes"] == cited and any(cause["line"] for cause in cited)


def test_a_line_that_is_not_in_force_is_cited_as_such(play):
    play("broker add broker-a\ntopic create T -b broker-a\nconf set broker-a 'messageDelayLevel=1s 2s 3s'")
    play("send T --delay 3")
    number = next(e["number"] for e in play("show events") if e["type"] == "MessageDelayed")
    in_force, in_file, *_ = play(f"why {number}")["causes"]
    assert "is 10s" in in_force["text"] and in_force["line"] is None
    assert "1s 2s 3s" in in_file["text"] and "restart" in in_file["text"]
    assert play.conf().read_text().splitlines()[in_file["line"] - 1].startswith("messageDelayLevel")


def test_a_finding_that_has_gone_keeps_its_causes(play):
    play("broker add broker-a\ntopic create T -b broker-a -r 2 -w 4")
    number = next(e["number"] for e in play("show events") if e["type"] == "Noticed")
    before = play(f"why {number}")
    after = play(f"fix\nwhy {number}")
    assert before["fixes"] and not before["note"]
    assert (after["causes"], after["fixes"], after["note"]) == (before["causes"], [], "This problem no longer exists.")


def test_past_events_follow_a_change_of_language(play):
    play("broker add broker-a autoCreateTopicEnable=false\ntopic create T -b broker-a -r 2 -w 4\nsend Orders")
    play("broker stop broker-a")
    play.reopen()
    words.set_language("zh")
    for event in play("show events"):
        said = [event["text"], *(cause["text"] for cause in play(f"why {event['number']}")["causes"])]
        assert not any(text.isascii() for text in said), said


@pytest.mark.parametrize("seed", range(4))
def test_causes_never_change(play, seed):
    rng, lines = random.Random(seed), [line.strip() for line in EVENTFUL.strip().splitlines()]
    later = [line.replace("advance 4m", "advance 40s") for line in lines[1:] if rng.random() < 0.7]
    first_seen = {}
    for line in [lines[0], *sorted(later, key=lambda line: later.index(line) + rng.gauss(0, 4))]:
        play.attempt(line)
        if rng.random() < 0.1:
            play.reopen()
        snapshot, entries = play.session.snapshot(), play.cluster.events.decisions()
        for entry in rng.sample(entries, min(len(entries), 12)):
            causes = play.session.monitor.explain_entry(entry, snapshot).causes
            assert first_seen.setdefault(entry.number, causes) == causes, (line, entry.event)
            assert not any("earlier mqplay" in cause.text for cause in causes), (line, entry.event)
    assert len(first_seen) > 30
