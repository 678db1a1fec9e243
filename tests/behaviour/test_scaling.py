"""Work that must not grow with the size of the cluster. It is counted in calls, and never timed."""

import json
import os
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from engine.protocol import fastjson
from engine.protocol.bodies import GroupConfig, Groups, TopicConfig, Topics
from engine.protocol.writing import file_text, worth_keeping, written
from playground.doctor.monitor import Monitor
from playground.doctor.rules import examine


@contextmanager
def calls_counted():
    """By the name of the Python function."""
    calls = Counter()

    def count(frame, event, _):
        if event == "call":
            calls[frame.f_code.co_name] += 1

    sys.setprofile(count)
    try:
        yield calls
    finally:
        sys.setprofile(None)


def add_broker(play, name, topics):
    config = play.store(name) / "config"
    config.mkdir(parents=True)
    table = {topic: {"topicName": topic, "readQueueNums": 2, "writeQueueNums": 2, "perm": 6} for topic in topics}
    (config / "topics.json").write_text(json.dumps({"topicConfigTable": table}))
    play(f"broker add {name}")


def test_opening_a_home_parses_each_table_once_and_keeps_one_copy_of_a_topic(play):
    add_broker(play, "broker-a", ["T"])
    add_broker(play, "broker-b", ["T"])
    play.quit()
    with calls_counted() as calls:
        play.open()
    assert calls["worth_keeping"] == len(list(play.home.glob("store/*/config/*.json")))
    assert len({id(broker.topics["T"]) for broker in play.session.snapshot().brokers}) == 1


def test_a_new_topic_does_not_put_the_others_into_words_again(play):
    add_broker(play, "broker-a", [f"T{number}" for number in range(300)])
    play("topic create First -b broker-a")
    with calls_counted() as calls:
        play("topic create Second -b broker-a")
    assert 0 < calls["fields_of"] < 10


@pytest.mark.parametrize("as_5", [False, True])
@pytest.mark.parametrize(
    "content",
    [
        Topics(),
        Topics({"A": TopicConfig("A"), 'B"é': TopicConfig("B", attributes={"message.type": "FIFO"})}),
        Groups({"A": GroupConfig("A", attributes={"x": "y"}), "B": GroupConfig("B", retry_max_times=3)}),
    ],
)
@pytest.mark.parametrize("more", [{}, {"attributes": {}}, {"attributes": {"old": "1"}}, {"later": [1, {"a": None}]}])
def test_a_table_is_the_same_text_as_when_all_of_it_is_written_anew(content, more, as_5):
    read = fastjson.loads(fastjson.dumps(content))
    for entry in read[content.__struct_encode_fields__[0]].values():
        entry |= more
    whole = fastjson.dumps(written(content, read, as_5=as_5), pretty=True)
    assert file_text(content, worth_keeping(read, type(content)), as_5=as_5) == whole


def test_the_doctor_does_not_visit_each_healthy_topic_on_each_broker(play):
    def calls_to_examine():
        snapshot = play.session.snapshot()
        with calls_counted() as calls:
            examine(snapshot)
        return calls.total()

    topics = [f"T{number}" for number in range(1000)]
    add_broker(play, "broker-a", topics)
    add_broker(play, "broker-b", topics)
    with_two = calls_to_examine()
    add_broker(play, "broker-c", topics)
    assert calls_to_examine() - with_two < len(topics)


def test_new_findings_are_not_each_searched_for_nor_their_shared_fix_each_reviewed(play):
    add_broker(play, "broker-a", [f"T{number}" for number in range(30)])
    play("broker add broker-b")
    monitor = Monitor(play.cluster.events)
    with calls_counted() as calls:
        monitor.look(play.session.snapshot())
    found = len(monitor.findings)
    assert found >= 30 and calls["is_of"] + calls["<lambda>"] < 20 * found
    assert calls["create"] == 0, "no fix is worked out before somebody looks at it"
    with calls_counted() as calls:
        assert all(finding.explanation.fixes for finding in monitor.findings)
    assert calls["create"] == 30 and found < calls["extra_fields"] < 10 * found


def test_a_look_after_a_command_does_not_measure_groups_that_have_no_messages(play):
    play("broker add broker-a\ntopic create Quiet -b broker-a\nsend Busy\nconsumer add busy -g busy -t Busy")
    play("\n".join(f"consumer add c{number} -g G{number} -t Quiet" for number in range(10)))
    with calls_counted() as calls:
        examine(play.session.snapshot())
    assert calls["group_lag"] == 1


def test_a_jump_writes_the_offsets_seldom_and_leaves_the_files_that_ticking_would(play, monkeypatch):
    def files():
        return [(play.store() / "config" / name).read_bytes() for name in names]

    names = ("consumerOffset.json", "consumerOffset.json.bak")
    play("load starter\n" + "advance 5s\n" * 12)
    ticked, renamed, rename = files(), [], os.replace
    play("load starter")
    monkeypatch.setattr("engine.runtime.driver.LONGEST_DEFERRAL", float("inf"))
    monkeypatch.setattr(os, "replace", lambda old, new: (renamed.append(Path(new).name), rename(old, new)))
    play("advance 1m")
    assert files() == ticked and ticked[0] != ticked[1]
    assert renamed.count(names[0]) == 2
