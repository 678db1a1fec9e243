"""The playground's main story, key by key."""

import pytest

from engine.events.topics import TopicAutoCreated
from tests.screen import at_the_screen


def write_queues(person, topic):
    return {data.broker_name: data.write_queue_nums for data in person.session.snapshot().route(topic).queue_datas}


async def send_to(person, topic):
    await person.press("s")
    await person.type(topic)
    await person.press("enter")


@pytest.mark.parametrize("size", [(80, 24), (140, 40)], ids=["80x24", "140x40"])
async def test_from_a_moving_cluster_to_a_stale_template_and_its_fix(tmp_path, size):
    async with at_the_screen(tmp_path, save="starter", size=size) as person:
        assert "Orders · group billing" in person.sees
        assert person.app.snapshot.consumer("c1").received > 0

        await person.press("b", "enter", "t")
        assert "autoCreateTopicEnable=false" in (tmp_path / "conf/broker-b.conf").read_text()
        await send_to(person, "Fresh")
        assert write_queues(person, "Fresh") == {"broker-a": 4}
        assert "─ Fresh" in person.sees
        assert "not here" in person.sees

        await person.press("down", "c", "enter")
        assert sorted(
            queue.queue_id for queue in person.app.snapshot.consumer("c2").owned if queue.topic == "Orders"
        ) == [2, 3]
        assert "c2 takes broker-a q2-3" in person.sees

        await person.press("shift+tab", "up", "e", "up", "end", "backspace")
        await person.type("16")
        await person.press("ctrl+s")
        assert "overridden" in person.sees
        await person.press("escape", "r", "1")
        await send_to(person, "Later")
        assert write_queues(person, "Later") == {"broker-a": 4}

        await person.press("w")
        for evidence in ("though the conf says 16", "conf/broker-a.conf:9", "store/broker-a/config/topics.json:"):
            assert evidence in person.sees
        await person.press("f")
        assert write_queues(person, "Later") == {"broker-a": 16}
        await send_to(person, "Newest")
        assert write_queues(person, "Newest") == {"broker-a": 16}
        before = person.session.snapshot()

    async with at_the_screen(tmp_path, size=size) as person:
        after = person.app.snapshot
        assert after.now == before.now
        assert [(b.name, b.state, b.queues) for b in after.brokers] == [
            (b.name, b.state, b.queues) for b in before.brokers
        ]
        assert [(c.name, c.spec) for c in after.consumers] == [(c.name, c.spec) for c in before.consumers]
        assert [(p.name, p.sent) for p in after.producers] == [(p.name, p.sent) for p in before.producers]
        assert any(isinstance(item.event, TopicAutoCreated) for item in person.session.cluster.events.decisions())
        assert "Newest" in person.sees


@pytest.mark.parametrize(
    ("save", "symptom", "rule"),
    [
        ("stale-tbw102", "though the conf says 16", "stale_template"),
        ("auto-create-one-broker", "but not on", "partial_topic"),
        ("unread-queues", "written but never read", "unread_queues"),
        ("missing-subscription-group", "is missing on broker-b", "missing_group"),
    ],
)
async def test_each_save_opens_on_its_trap_and_one_key_fixes_it(tmp_path, save, symptom, rule):
    async with at_the_screen(tmp_path, save=save) as person:
        await person.press("w")
        assert symptom in person.sees
        await person.press("f")
        assert rule not in [finding.rule for finding in person.session.monitor.findings]
