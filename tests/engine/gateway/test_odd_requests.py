"""Well-formed frames with values that no client library would send. Each gets an answer, and the cluster lives on."""

import base64
import json
import random
import re

import pytest

from engine.protocol import admin, frames, headers
from engine.protocol.codes import Request
from engine.protocol.command import Command
from tests.support import DATA
from tests.wire import send, served

NUMBERS = ["-1", "0", "-2147483649", "2147483647", "9223372036854775807", "9" * 30, "1e3"]
TEXTS = ["", " ", "a@b", "../x", "\x00", "[/b]\x1b[2J", "订单", "x" * 300, "%RETRY%", "DELAY\x01-5", "TRAN_MSG\x01true"]
IN_JSON = [*NUMBERS, "null", "[]", "{}", '""', '"\\ud800"', json.dumps("x" * 300)]
SHOP = """broker add broker-a enablePropertyFilter=true
mqadmin updateTopic -b broker-a -t Orders -r 4 -w 4
consumer add c1 -g billing -t Orders
send Orders -n 8"""


def recorded():
    reader = frames.FrameReader()
    for line in (DATA / "wire/plain.jsonl").read_text().splitlines():
        reader.feed(base64.b64decode(json.loads(line)["request"]))
    # One that is passed on to a consumer waits for that consumer.
    return [request for request in iter(reader.next, None) if request.code != Request.GET_CONSUMER_RUNNING_INFO]


def unrecorded():
    properties = "REPLY_TO_CLIENT\x01app\x02CORRELATION_ID\x01c\x02TTL\x011\x02TIMER_DELAY_SEC\x015"
    asking = send("Orders", properties=properties)
    return [
        asking,
        Command(Request.SEND_REPLY_MESSAGE_V2, asking.header, asking.body),
        Command(Request.QUERY_CONSUME_QUEUE, admin.QueryConsumeQueue("Orders", 0, 0, 5, "billing")),
        Command(Request.QUERY_CONSUME_TIME_SPAN, admin.TopicAndGroup("Orders", "billing")),
        Command(Request.INVOKE_BROKER_TO_GET_CONSUMER_STATUS, admin.TopicAndGroup("Orders", "billing", "")),
        Command(Request.CONSUME_MESSAGE_DIRECTLY, admin.ConsumeDirectly("billing", "127.0.0.1@c1", "0" * 32)),
        Command(Request.CLONE_GROUP_OFFSET, admin.CloneOffsets("billing", "copy", "Orders")),
        Command(Request.GET_EARLIEST_MSG_STORETIME, headers.QueueOffset("Orders", 0)),
        *map(Command, (Request.GET_BROKER_CONSUME_STATS, Request.CLEAN_UNUSED_TOPIC, Request.GET_ALL_PRODUCER_INFO)),
    ]


def since_5():
    def written(code, body, **fields):
        return Command(code, fields, json.dumps(body).encode())

    topic = {"topicName": "New", "readQueueNums": 1, "perm": 6, "attributes": {"+message.type": "FIFO"}}
    queues = {"brokerName": "broker-a", "readQueueNums": 1, "writeQueueNums": 1, "perm": 6}
    short = {"clientID": "app", "consumerDataSet": [{"groupName": "g"}], "heartbeatFingerprint": 1, "withoutSub": True}
    asked = {"group": "billing", "topic": "Orders", "readable": "false", "clusterName": "c", "brokerName": "broker-a"}
    return [
        written(Request.UPDATE_AND_CREATE_TOPIC_LIST, {"topicConfigList": [topic]}),
        written(
            Request.UPDATE_AND_CREATE_SUBSCRIPTIONGROUP_LIST,
            {"groupConfigList": [{"groupName": "g", "groupSysFlag": 1}]},
        ),
        written(Request.REGISTER_TOPIC_IN_NAMESRV, {"queueDatas": [queues]}, topic="Routed"),
        written(Request.HEART_BEAT, short),
        *(Command(code, asked) for code in (61, 343, 345, 353, 901, 904, 907)),
    ]


def spoiled(request, rng):
    fields, body = dict(request.fields()), request.body_bytes()
    values = list(re.finditer(rb'(?<=:)(-?\d+|"[^"]*"|true|false)', body)) if body.startswith(b"{") else []
    if values and rng.random() < 0.7:
        value = rng.choice(values)
        body = body[: value.start()] + rng.choice(IN_JSON).encode() + body[value.end() :]
    elif fields:
        name = rng.choice(list(fields))
        fields[name] = rng.choice(NUMBERS if fields[name].lstrip("-").isdigit() else TEXTS)
        if rng.random() < 0.1:
            del fields[name]
    return Command(request.code, fields, body)


@pytest.mark.parametrize(("seed", "is_5"), [(0, False), (1, False), (2, False), (3, True)])
async def test_the_cluster_outlives_odd_values(tmp_path, seed, is_5):
    rng, requests = random.Random(seed), [*recorded(), *unrecorded(), *since_5() * 20 * is_5]
    async with served(tmp_path, "begin --rocketmq 5.3\n" * is_5 + SHOP) as live:
        namesrv, broker = await live.peer("ns1"), await live.peer()
        to_namesrv = live.session.cluster.node("ns1").handlers
        for _ in range(6):
            for _ in range(150):
                request = spoiled(rng.choice(requests), rng)
                peer = namesrv if request.code in to_namesrv else broker
                peer.post(request)
                assert (await peer.ask(Command(4242))).code == 3
            live.gateway.clients.ask_for_holdings()
            await live("advance 70s\nshow findings\nshow events\nshow group billing")
            for entry in live.session.cluster.events.decisions()[-10:]:
                await live(f"why {entry.number}")
        await live("reopen\nmqadmin updateTopic -b broker-a -t Fresh")
        assert (await (await live.peer()).ask(send("Fresh"))).header_as(headers.Sent).queue_offset == 0
