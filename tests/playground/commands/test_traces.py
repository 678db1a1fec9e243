"""Trace records are decoded, and a message's journey is told from them."""

import zlib

import pytest

from engine.events.applications import RequestRefused
from engine.events.base import Level
from engine.protocol.record import COMPRESSED, Record, join_properties
from engine.protocol.trace import traces_in
from playground.cli.sessions import attached
from playground.text import words
from tests.wire import run, send, served

SHOP = "broker add broker-a traceTopicEnable=true\nmqadmin updateTopic -b broker-a -t T -r 1 -w 1"
PUB = "Pub|1000|DefaultRegion|shop|T|ID1|paid|order-1|127.0.0.1:10911|5|7|0|OFFSETID|true;"


def delivery(number, success="false", outcome=2):
    before = f"SubBefore|{2000 + number}|DefaultRegion|billing|D{number}|ID1|{number}|order-1;"
    return before + f"SubAfter|D{number}|ID1|12|{success}|order-1|{outcome}|{2012 + number}|billing;"


def body(text):
    return text.replace("|", "\x01").replace(";", "\x02").encode()


async def traced(live, *texts, topic="RMQ_SYS_TRACE_TOPIC"):
    peer = await live.peer()
    await peer.ask(send(properties=join_properties({"UNIQ_KEY": "ID1", "KEYS": "order-1"})))
    for number, text in enumerate(texts):
        properties = join_properties({"UNIQ_KEY": f"TRACE{number}", "KEYS": "ID1 order-1"})
        assert (await peer.ask(send(topic, 0, body(text), properties, "_INNER_TRACE_PRODUCER-shop"))).code == 0


@pytest.mark.parametrize("topic", ["RMQ_SYS_TRACE_TOPIC", "OurTraces"])
async def test_a_key_leads_to_the_message_and_not_to_its_traces(tmp_path, topic):
    async with served(tmp_path, SHOP) as live:
        unfinished = "SubBefore|3000|DefaultRegion|audit|A|ID1|0|order-1;"
        await traced(live, PUB, delivery(0), delivery(1, "true", 0) + unfinished, topic=topic)
        steps = (await live("message trace order-1"))["steps"]
        assert [step["kind"] for step in steps[:5]] == ["sent", "stored", "failed", "consuming", "ok"]
        assert steps[0]["text"] == "Trace: shop on 127.0.0.1 sent it in 7ms"
        assert steps[1]["text"].startswith("Stored in T:")
        assert "the listener threw an exception (delivery 1)" in steps[2]["text"]
        assert [producer.name for producer in live.session.snapshot().producers] == ["@shop"]
        words.set_language("zh")
        assert "监听器抛了异常" in (await live("message trace ID1"))["steps"][2]["text"]


async def test_a_message_is_found_behind_any_number_of_traces(tmp_path):
    async with served(tmp_path, SHOP) as live:
        await traced(live, *map(delivery, range(230)))
        steps = (await live("message trace order-1"))["steps"]
        assert [step["kind"] for step in steps[1:7]] == ["stored", *["failed"] * 3, "more", "failed"]
        assert "delivery 230" in steps[6]["text"]


async def test_a_trace_record_is_shown_decoded(tmp_path):
    async with served(tmp_path, SHOP) as live:
        await traced(live, PUB + "EndTransaction|1001|R|shop|T|ID1||order-1|host|1|TX|ROLLBACK_MESSAGE|true;")
        [record] = (await live("message find -t RMQ_SYS_TRACE_TOPIC"))["messages"]
        assert [(it["kind"], it["msgId"], it["outcome"]) for it in record["traces"]] == [
            ("Pub", "ID1", "SUCCESS"),
            ("EndTransaction", "ID1", "ROLLBACK_MESSAGE"),
        ]
        told = [step["text"] for step in (await live("message trace TRACE0"))["steps"] if step["kind"] == "trace"]
        assert told[0] == "Trace: shop sent order-1 to T in 7ms: success"
        assert "answered the broker's check: roll back" in str(await live("message trace order-1"))


@pytest.mark.parametrize(
    ("text", "outcomes"),
    [
        ("Pub|1|R|shop|T|ID1|null|null|host|5|7|0|false;", ["NOT_OK"]),  # before there was an offset id
        (PUB.replace(";", "|10.0.0.1;"), ["SUCCESS"]),  # with the client's host
        (
            "SubAfter|D|ID1|3|false|k;SubAfter|D|ID1|3|true|k|1;SubAfter|D|ID1|x|false|k|99",
            ["FAILED", "SUCCESS", "FAILED"],
        ),
        (PUB + "Recall|1|R|shop|T|ID1|true;Pub|cut short", ["SUCCESS"]),
        ("Pub|is how this ordinary message begins", []),
    ],
)
def test_older_newer_and_broken_entries(text, outcomes):
    record = Record("T", 0, zlib.compress(body(text)), {}, 0, b"", b"", sys_flag=COMPRESSED)
    assert [entry.outcome for entry in traces_in(record)] == outcomes


async def test_an_attached_cluster_has_the_same_journey_and_causes_no_warning(tmp_path):
    async with served(tmp_path, SHOP) as live:
        await traced(live, PUB, delivery(0, "true", 0))
        async with attached([live.address("ns1")]) as session:
            await session.backend.read_topic("T")
            await run(session, "message find -t T")
            steps = (await run(session, "message trace ID1"))["steps"]
        assert [step["kind"] for step in steps[:3]] == ["sent", "stored", "ok"]
        assert [event for event in live.events(RequestRefused) if event.level > Level.INFO] == []


async def test_an_attached_cluster_does_not_blame_a_messages_age_for_what_it_cannot_know(tmp_path):
    async with served(tmp_path, "broker add a\nsend T --key k") as live, attached([live.address("ns1")]) as session:
        await session.backend.read_topic("T")
        (found,) = (await run(session, "message find -t T"))["messages"]
        sent, *_ = (await run(session, f"message trace {found['id']}"))["steps"]
    assert sent["text"] == "Sent; a broker does not record how the producer chose the queue"
