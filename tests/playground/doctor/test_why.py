"""Every event can be explained in both languages, and the fixes on offer work."""

import pytest

from engine.events.base import Event, Level
from playground.doctor.headlines import Noticed
from playground.language.parser import parse
from playground.text import words
from tests.support import Play

ONE = "broker add broker-a\ntopic create T -b broker-a -r 4 -w 4\n"
OFF = "broker add broker-a\nadvance 61s\nconf set broker-a autoCreateTopicEnable=false\nsend T\n"
ON = "conf set broker-a autoCreateTopicEnable=true\n"


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ("", "no broker at all"),
        ("broker add broker-a autoCreateTopicEnable=false\n", "autoCreateTopicEnable=false"),
        ("broker add broker-a autoCreateTopicEnable=false\n" + ON, "built only at start"),
        ("broker add broker-a brokerPermission=4\nsend T\nconf set broker-a brokerPermission=6\n", "keeps that route"),
        (OFF, "from when auto-creation was on"),
        (OFF + ON, "in memory"),
        (OFF + "topic create U -b broker-a\n" + ON, "saves perm 6"),
        ("broker add broker-a namesrvAddr=192.0.2.1:9876\n", "192.0.2.1:9876"),
        (ONE + "topic create T -b broker-a -p 4\n", "write bit"),
        (ONE + "broker stop broker-a\n", "broker-a is not running"),
        (ONE + "send T\nbroker kill broker-a\n", "could not be reached"),
        (ONE + "send T\nbroker freeze broker-a\n", "never retried"),
        (ONE + "send T\nlink cut default broker-a\n", "could not be reached"),
        (ONE + "topic create T -b broker-a -r 64 -w 64\nsend T\ntopic create T -b broker-a -r 1 -w 1\n", "has shrunk"),
        (ONE + "mqadmin wipeWritePerm -b broker-a\n", "wipeWritePerm"),
    ],
)
def test_a_failed_send_is_explained_and_its_first_fix_works(play, setup, cause):
    assert play.codes(setup + "send T -n 2")
    assert any(cause in its["text"] for its in play("why")["causes"]), play.text
    assert play.codes("fix\nsend T -n 2") == []


def test_the_chain_for_a_stale_template_ends_at_the_two_lines_that_disagree(play):
    play("broker add broker-a defaultTopicQueueNums=4\nsend Warmup\nconf set broker-a defaultTopicQueueNums=16")
    causes = play("broker restart broker-a\nsend T\nwhy")["causes"]
    lines = [
        (play.home / its["file"]).read_text().splitlines()[its["line"] - 1].strip() for its in causes if its["file"]
    ]
    assert lines == ["defaultTopicQueueNums=16", '"writeQueueNums":4']
    play("fix\nsend Next")
    assert play.route("T") == play.route("Next") == {"broker-a": "r16 w16 p6"}


def test_why_follows_a_name_and_fix_follows_why(play):
    play(
        ONE
        + "topic create T -b broker-a -r 1 -w 1\nconsumer add c1 -g g -t T\nconsumer add c2 -g g -t T\nsend 'not legal'"
    )
    assert "2 members for 1 queue" in play("why c2")["title"]
    play("fix\nadvance 50s")
    assert play.queues("c2") == [1]


EVENTFUL = """
    cluster add --masters 2 --slaves 1 --sync mappedFileSizeCommitLog=4096 transactionCheckMax=2 slaveReadEnable=true
    broker add twin listenPort=10911
    send Auto -n 2
    topic create T -c DefaultCluster -r 2 -w 2
    send T -n 40 --tag A
    consumer add c1 -g g -t T --tags A --fail-rate 0.5 maxReconsumeTimes=1
    consumer add c2 -g g -t T --tags B
    consumer add o1 -g o -t T --orderly
    consumer add sql -g s -t T --sql a=1
    consumer kill o1
    consumer add o2 -g o -t T --orderly
    consumer add o3 -g held -t T --orderly --fail-rate 1 consumeFromWhere=CONSUME_FROM_FIRST_OFFSET
    topic create H -b broker-b -r 1 -w 1
    consumer add h1 -g hung -t H --hang-key bad consumeTimeout=1 consumeConcurrentlyMaxSpan=1
    send H --key bad -n 3
    send T --delay 2
    send T --transaction unknown
    send T --transaction rollback
    producer add p1 -t T --rate 0.05 --resend 1
    link drop p1 broker-b
    link delay c1 ns1 10ms
    consumer freeze c2
    advance 4m
    offset reset o T --to start
    consumer stop o2
    conf set broker-b autoCreateTopicEnable=false maxMessageSize=8MB
    send Refused -n 8
    broker powercut broker-a
    advance 3m
    broker start broker-a
    send T -n 60
    conf set broker-b playground.diskUsedByOthers=2GiB
    advance 1m
    consumer start o2
    conf set broker-b aclEnable=true
    broker restart broker-b
    acl set someone --secret their-secret
    mqadmin deleteTopic -c DefaultCluster -t Auto
    advance 1m
    broker add keyed
    topic create K -b keyed -r 2 -w 2
    consumer add k -g k -t K --orderly --rate 0.5
    send K -n 2 --key same --delay 1 --transaction commit
    send K --sharding-key late --delay 1
    send K --sharding-key late
    advance 10s
    broker add slow flushDiskType=SYNC_FLUSH syncFlushTimeout=100
    broker add busy
    topic create S -b slow -b busy -r 1 -w 1
    producer add steered sendLatencyFaultEnable=true
    broker stall slow 4s
    broker stall busy 4s
    send S -n 8 --threads 8 --from steered
    advance 2s
    conf set busy playground.reachableAt=192.0.2.10
    send S -n 2
    broker add tx
    topic create Slow -b tx
    send Slow --transaction commit --takes 70s
    broker add front brokerClusterName=Front
    proxy add px rocketMQClusterName=Front
    producer add through --proxy px
    send Nowhere --from through
    topic create Far -b front
    proxy set enableTopicMessageTypeCheck=false
    send Far --from through --transaction commit --takes 40s
"""
EVENTFUL_IN_5 = """
    broker add five playground.rocketmq=5.3 recallMessageEnable=true
    proxy add px
    topic create P -b five -r 1 -w 1
    mqadmin updateSubGroup -b five -g fifo -o true
    consumer add hung -g plain -t P --proxy px --hang-key bad
    consumer add first -g fifo -t P --proxy px --hang-key bad
    advance 1s
    send P --key bad
    send P --timer 1m --key timed
    send P --timer 1h --transaction commit
    message recall timed
    send P --timer 1m --delay 1
    send P --property TIMER_DELIVER_MS=1
    advance 70s
"""
# These need a file to be damaged or edited by hand, and have tests of their own.
NOT_PROVOKED = {"FileUnusable", "TableEdited", "StoreRepaired"}


@pytest.mark.parametrize("language", words.LANGUAGES)
def test_every_kind_of_event_has_causes_and_fixes_that_parse(tmp_path, language):
    words.set_language(language)
    entries = []
    for name, story in (("4", EVENTFUL), ("5", EVENTFUL_IN_5)):
        with Play(tmp_path / name) as play:
            for line in story.strip().splitlines():
                play.attempt(line)
            snapshot = play.session.snapshot()
            for entry in play.cluster.events.decisions():
                explanation = play.session.monitor.explain_entry(entry, snapshot)
                assert explanation.causes, entry.event
                assert all(parse(command) for fix in explanation.fixes for command in fix.lines)
                entries.append(entry)
    engine_kinds = {
        kind.__name__
        for kind in Event.kinds()
        if kind.LEVEL > Level.TRAFFIC
        and kind.__module__ not in ("engine.events.external", "engine.events.applications", Noticed.__module__)
        and kind.__module__ not in ("engine.events.failover", "engine.events.controller")  # they have their own tests
    }
    assert engine_kinds - {type(entry.event).__name__ for entry in entries} <= NOT_PROVOKED
