"""Virtual time: runs repeat, and a jump is the same as ticking through."""

import msgspec
import pytest

from playground.history.shipped import SAVES
from tests.support import Play

BUSY = """
    cluster add --masters 2 --slaves 1 mappedFileSizeCommitLog=4096 fileReservedTime=1 deleteWhen=12
    topic create T -c DefaultCluster -r 2 -w 2
    consumer add c1 -g g -t T --fail-rate 0.6 maxReconsumeTimes=12
    consumer add c2 -g h -t T --orderly
    send T -n 30
    send T --delay 18
    send T --transaction unknown
    producer add p1 -t T --rate 0.0005
"""
AFTERWARDS = "consumer add c3 -g g -t T\nsend T -n 9\nbroker freeze broker-b\nadvance 3m"


def outcome(play):
    log = play.cluster.events
    entries = [(e.number, e.time, e.count, msgspec.to_builtins(e.event)) for e in [*log.decisions(), *log.traffic]]
    files = {str(path.relative_to(play.home)): path.read_bytes() for path in play.home.glob("store/*/co[mn][mf]*/*")}
    return entries, files, sorted(play.session.snapshot().timers)


def test_a_jump_ends_in_the_same_state_as_small_steps(tmp_path):
    with Play(tmp_path / "jump") as jump, Play(tmp_path / "steps") as steps:
        steps.cluster.clock.parking = False
        jump(BUSY + "advance 3h\n" + AFTERWARDS)
        steps(BUSY + "advance 5m\n" * 36 + AFTERWARDS)
        assert jump.cluster.clock.uptime < steps.cluster.clock.uptime - 3_600_000, "the jump parked nothing"
        assert any(event["type"] == "SegmentsDeleted" for event in jump("show events -n 500"))
        assert outcome(jump) == outcome(steps)


def test_an_idle_cluster_ticks_for_minutes_of_a_two_day_jump(play):
    play((SAVES / "starter/setup.mqp").read_text() + "producer stop p1\nproducer stop pay\nadvance 48h")
    assert play.cluster.clock.uptime < 10 * 60_000


@pytest.mark.parametrize(("seed", "same"), [(7, True), (8, False)])
def test_one_seed_gives_the_same_events_and_bytes(tmp_path, seed, same):
    with Play(tmp_path / "one", 7) as one, Play(tmp_path / "other", seed) as other:
        for play in (one, other):
            play(BUSY + AFTERWARDS)
        assert (outcome(one) == outcome(other)) is same


def test_routine_traffic_and_repeats_never_push_out_a_rare_decision(play):
    play("broker add broker-a\nsend Rare\nsend Busy -n 11000\nsend 'not legal' -n 300")
    events = play("show events -n 1000")
    assert [event["topic"] for event in events if event["type"] == "TopicAutoCreated"] == ["Rare", "Busy"]
    assert [event["count"] for event in events if event["type"] == "SendFailed"] == [300]
    assert len(play.cluster.events.traffic) == 10_000


def test_a_step_goes_to_the_next_thing_that_happens(play):
    began = play("broker add broker-a\nproducer add p1 -t T --rate 2\nshow clock")["now"]
    assert play("clock step")["now"] == began + 500
    assert play("show producer p1")["sent"] == 1


def test_the_cluster_stops_working_while_a_screen_answers_a_key(play):
    play("broker add broker-a\nproducer add p1 -t T --rate 100")
    driver = play.cluster.driver
    assert play.wait(driver.keep_time(1000, seconds=3600)) == 1000
    driver.rest_until = float("inf")
    assert play.wait(driver.keep_time(1000, seconds=3600)) == 0
