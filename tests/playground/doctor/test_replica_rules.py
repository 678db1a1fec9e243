"""What holds for DLedger and for the controller alike: each rule fires, its fix works, and each event is explained."""

import pytest

from engine.events.base import Event
from playground.doctor.fixes.real_cluster import real_fix
from playground.language.parser import parse
from playground.text import words
from tests.playground.doctor import test_controller, test_dledger
from tests.playground.doctor.test_rules import of_rule, tell

MODES = {"dledger": test_dledger, "controller": test_controller}
CASES = [(mode, name) for mode, module in MODES.items() for name in module.STORIES]
EVENTS = {"dledger": "engine.events.failover", "controller": "engine.events.controller"}


@pytest.mark.parametrize(("mode", "name"), CASES)
def test_a_rule_fires_in_both_languages_and_its_fix_works(play, mode, name):
    tell(play, MODES[mode].GROUP, MODES[mode].STORIES[name][0])
    for language in ("zh", "en"):
        words.set_language(language)
        [finding] = of_rule(play, name)
        assert real_fix(finding, play.session.snapshot())
    play(f"fix {finding.rule}")
    assert not of_rule(play, name)
    assert play(f"advance {'3m' if mode == 'controller' else '1m'}\nsend T")["statuses"] == {"SEND_OK": 1}


@pytest.mark.parametrize(("mode", "name"), [(mode, name) for mode, name in CASES if MODES[mode].STORIES[name][1]])
def test_a_near_miss_is_quiet(play, mode, name):
    tell(play, MODES[mode].GROUP, MODES[mode].STORIES[name][1])
    assert not of_rule(play, name)


@pytest.mark.parametrize("mode", MODES)
def test_a_healthy_group_has_no_finding(play, mode):
    tell(play, MODES[mode].GROUP, "consumer add c1 -g g -t T; producer add p -t T --rate 1; advance 1m")
    assert not play.rules()


@pytest.mark.parametrize("language", words.LANGUAGES)
@pytest.mark.parametrize("mode", MODES)
def test_every_event_has_causes_and_fixes_that_parse(play, mode, language):
    words.set_language(language)
    tell(play, MODES[mode].GROUP, MODES[mode].EVERY_EVENT)
    snapshot, entries = play.session.snapshot(), play.cluster.events.decisions()
    for entry in entries:
        explanation = play.session.monitor.explain_entry(entry, snapshot)
        assert explanation.causes, entry.event
        assert all(parse(command) for fix in explanation.fixes for command in fix.lines)
    kinds = {kind for kind in Event.kinds() if kind.__module__ == EVENTS[mode]}
    assert kinds <= {type(entry.event) for entry in entries}


@pytest.mark.parametrize("mode", MODES)
def test_a_duplicate_after_a_failover_names_the_new_master(play, mode):
    tell(play, MODES[mode].GROUP, "consumer add c1 -g g -t T; advance 1m; send T; advance 1s; consumer stop c1")
    tell(play, "broker kill broker-a-n0; advance 1m; consumer start c1; advance 1m")
    [entry] = (entry for entry in play.cluster.events.decisions() if entry.event.bad_outcome == "repeated")
    assert "the new master had older offsets" in str(play(f"why {entry.number}")["causes"])
