"""Many clients added by one script. The doctor looks less often, and ends with the same findings and causes."""

import io

from engine.events.topics import GroupChanged
from playground.commands.script import run_script
from playground.doctor.headlines import Noticed
from playground.language.script import parse_script
from tests.support import Play

SETUP = "broker add broker-a\ntopic create T -b broker-a -r 4 -w 4\n"


def run(play, script):
    play.wait(run_script(play.session, parse_script(script), io.StringIO(), io.StringIO(), json_lines=True))


def titles(play):
    return {event.about[0]: event.titles["en"] for event in play.events(Noticed) if event.rule == "idle_consumer"}


def test_after_twenty_lines_in_a_row_findings_wait_for_the_last(tmp_path):
    script = SETUP + "".join(f"consumer add c{number:02} -g g -t T\n" for number in range(1, 25))
    with Play(tmp_path / "script") as whole, Play(tmp_path / "typed") as typed:
        run(whole, script)
        typed(script)
        assert whole.session.monitor.findings == typed.session.monitor.findings
        assert titles(whole).keys() == titles(typed).keys() == {f"c{number:02}" for number in range(5, 25)}
        assert "20 members" in titles(whole)["c20"]
        assert "24 members" in titles(whole)["c21"]
        assert "21 members" in titles(typed)["c21"]


def test_an_event_between_two_looks_still_cites_its_line(play):
    run(play, SETUP + "".join(f"consumer add c{number} -g g{number} -t T\n" for number in range(1, 25)))
    entry = next(
        e for e in play.cluster.events.decisions() if isinstance(e.event, GroupChanged) and e.event.group == "g22"
    )
    assert [cause.key for cause in entry.causes["en"] if cause.file] == ["autoCreateSubscriptionGroup"]
