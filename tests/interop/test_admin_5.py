"""5.3.3's mqadmin and its raw requests, put to our 5.3 and to RocketMQ's; and the tables that both then have."""

import asyncio
import json
import re
from contextlib import closing

from engine.protocol import fastjson
from engine.protocol.command import Command
from tests.interop import toolchain
from tests.interop.clients import java_clients
from tests.interop.pairing import Teller
from tests.interop.servers import Mqplay5, RocketMq5
from tests.interop.test_admin import UNCOMPARED, VOLATILE, create
from tests.wire import Peer

SETUP = """
    updateTopic -c DefaultCluster -t Typed -r 2 -w 2 -a +message.type=FIFO -o true
    updateTopic -b @a -t Typed -r 3 -w 3 -o true
    updateTopic -b @a -t Typed -a +colour=red
    updateTopic -b @a -t TBW102
    updateTopicList -b @a -f topics.json
    updateTopicList -b @a -f bad-topics.json
    updateSubGroup -c DefaultCluster -g fifo -o true -r 3 -p '{"type":"EXPONENTIAL"}'
    updateSubGroup -b @a -g odd --attributes +colour=red
    updateSubGroupList -b @a -f groups.json
    setConsumeMode -c DefaultCluster -t Typed -g fifo -m POP -q 2
    updateTopicList -b @a -f same-topics.json
    updateTopic -c DefaultCluster -t Grown -w 32
    updateTopicList -b @a -f exported-topics.json
    updateTopicPerm -c DefaultCluster -t Listed -p 4
"""
REPORTS = """
    clusterList
    clusterList -m
    topicList
    topicRoute -t T
    topicRoute -t T -l
    topicRoute -t Nowhere
    topicStatus -t T
    topicStatus -t T -c DefaultCluster
    topicStatus -t Nowhere
    topicClusterList -t T
    allocateMQ -t T -i 127.0.0.1,127.0.0.2
    getConsumerConfig -g fifo
    getConsumerConfig -g listed
    consumerProgress
    consumerProgress -g g
    consumerProgress -g g -t T -s true
    consumerProgress -g nobody
    consumerConnection -g g
    consumerConnection -g nobody
    producerConnection -g shop -t T
    brokerConsumeStats -b @a
    statsAll -t Typed
    haStatus -b @a
    queryMsgById -t T -i {1}
    queryMsgByUniqueKey -t T -i {0}
    queryMsgByKey -t T -k order-1
    queryMsgByKey -t T -k nothing
    queryMsgByOffset -t T -b broker-a -i 0 -o 1
    queryCq -t T -q 0 -i 1 -c 5 -b @a -g g
    printMsg -t T
    printMsgByQueue -t T -a broker-a -i 0 -p true
    consumeMessage -t T -b broker-a -i 0 -o 0 -c 2
    getNamesrvConfig
"""
CHANGES = """
    sendMessage -t T -p hello -k k -c paid -b broker-a -i 1
    cloneGroupOffset -s g -d listed -t T
    cloneGroupOffset -s g -d unknown -t T
    resetOffsetByTime -g listed -t T -s 0
    resetOffsetByTime -g listed -t T -s now -b @a -q 0 -o 2
    consumerProgress -g listed -t T
    skipAccumulatedMessage -g listed -t T
    updateOrderConf -t T -m put -v broker-a:1
    updateOrderConf -t T -m get
    updateOrderConf -t T -m delete
    updateOrderConf -t T -m get
    wipeWritePerm -b broker-a
    updateTopic -b @a -t T -r 2 -w 2
    topicRoute -t T
    addWritePerm -b broker-a
    updateBrokerConfig -c DefaultCluster -k brokerPermission -v 4
    updateTopic -b @a -t WriteOnly -p 2
    topicRoute -t WriteOnly
    updateBrokerConfig -c DefaultCluster -k brokerPermission -v 6
    updateNamesrvConfig -k enableAllTopicList -v false
    topicList
    updateNamesrvConfig -k enableAllTopicList -v true
    deleteSubGroup -c DefaultCluster -g gone -r true
    deleteTopic -c DefaultCluster -t WriteOnly
    cleanUnusedTopic -b @a
    cleanExpiredCQ -b @a
"""
FILES = {
    "topics.json": [
        {"topicName": "Listed", "readQueueNums": 1, "writeQueueNums": 1, "attributes": {"+message.type": "DELAY"}},
        {"topicName": "Plain"},
    ],
    "bad-topics.json": [{"topicName": "Never"}, {"topicName": "a.b"}],
    "same-topics.json": [{"topicName": "Skipped"}, {"topicName": "Plain"}],
    "exported-topics.json": [{"topicName": "Unsigned", "attributes": {"message.type": "FIFO"}}],
    "groups.json": [
        {"groupName": "listed", "consumeTimeoutMinute": 5, "groupSysFlag": 1},
        {"groupName": "gone", "consumeEnable": False},
    ],
}
TABLES = ("topics", "subscriptionGroup", "consumerOffset", "delayOffset", "messageRequestMode")
UNSTEADY = re.compile(r"timestamp|tps|counter|clientAddr|masterCommitLogMaxOffset", re.IGNORECASE)
# Rates and the disk's use; sizes and positions, since a record is one byte longer there.
FIGURES = re.compile(r"\b\d+\.\d+\b|(storeSize=|commitLogOffset=|physic\w+=|CommitLog ?(Max)?Offset:?\s+)\d+")
# 5.3.3 takes a topic's name for one of its online groups.
FALSE_GROUP = re.compile(r"MessageTrack \[consumerGroup=T,.*?\)\]", re.DOTALL)


def heartbeat(fingerprint, topics):
    data = {"groupName": "raw", "consumeType": 1, "messageModel": 1, "consumeFromWhere": 0}
    data["subscriptionDataSet"] = [{"topic": topic, "subString": "*", "subVersion": 1} for topic in topics]
    body = {"clientID": "app", "consumerDataSet": [data], "heartbeatFingerprint": fingerprint, "withoutSub": not topics}
    return 34, {}, body


def broker_requests():
    raw, whose = {"consumerGroup": "raw"}, {"group": "raw", "topic": "T"}
    pull = raw | {"topic": "T", "queueId": 1, "queueOffset": 1, "maxMsgNums": 1, "sysFlag": 0, "commitOffset": 0}
    pull |= {"suspendTimeoutMillis": 0, "subVersion": 0}
    yield from (heartbeat(0, ["T"]), heartbeat(7, ["Typed", "T"]), heartbeat(7, []), (203, raw), heartbeat(8, []))
    yield from ((345, whose), (345, {"group": "nobody", "topic": "T"}), (343, {"group": "g"}), (343, {"group": "x"}))
    yield from ((353, whose), (353, whose | {"readable": "false"}), (11, pull), (201, {}))
    yield from (
        (353, whose | {"readable": "true"}),
        (11, pull),
        (353, {"group": "g", "topic": "U", "readable": "false"}),
    )
    yield from ((351, {"topic": "Listed"}), (351, {"topic": "Never"}), (352, {"group": "listed"}))
    yield from ((352, {"group": "a.b"}), (202, {"topic": "T"}), (208, {"consumerGroup": "g", "topicList": "Typed;T"}))
    yield 907, {}
    yield from ((code, {}) for code in (21, 43, 45, 61, 402))


def name_server_requests():
    queues = [{"brokerName": "broker-a", "readQueueNums": 1, "writeQueueNums": 1, "perm": 6}]
    who = {"clusterName": "DefaultCluster", "brokerName": "broker-a"}
    yield from ((105, {"topic": "T"}), (105, {"topic": "Nowhere"}), (106, {}), (304, {}), (4242, {}))
    yield from ((901, who), (901, who | {"brokerName": "nobody"}), (904, who | {"brokerAddr": "127.0.0.1:1"}))
    yield from ((217, {"topic": "Routed"}, {"queueDatas": queues}), (105, {"topic": "Routed"}))


def steady(plain):
    """Keeps every field's name, and every value that does not depend on the time or the ports."""
    if isinstance(plain, dict):
        return {
            str(steady(k)): "…" if UNSTEADY.search(str(k)) else steady(v) for k, v in sorted(plain.items(), key=str)
        }
    if isinstance(plain, list):
        return sorted(map(steady, plain), key=str)
    return VOLATILE.sub("…", str(plain))


async def answers(address, requests):
    peer, seen = await Peer.to(address), []
    for code, fields, *body in requests:
        texts = {name: str(value) for name, value in fields.items()}
        answer = await peer.ask(Command(code, texts, json.dumps(*body).encode() if body else None, version=479))
        remark = answer.remark if answer.code else ""
        header = {} if answer.code == 16 else answer.fields()  # ours has no forbiddenType
        parts = {"code": answer.code, "version": answer.version, "remark": remark, "header": header}
        seen.append((f"{code} {fields}", steady(parts | {"body": answer.body and fastjson.loads(answer.body)})))
    peer.writer.close()
    return seen


def printed(t, script, *ids):
    for line in map(str.strip, script.strip().splitlines()):
        result = t.attempt(f"mqadmin {line.format(*ids) if ids else line}")
        if error := result.get("error"):
            yield line, (error["code"], re.sub(r"^java\.[\w.]+: |, org\.apache.*", "", error["message"]))
            continue
        text = FIGURES.sub("…", VOLATILE.sub("…", FALSE_GROUP.sub("", result["output"])))
        rows = (" ".join(row.split()) for row in text.splitlines())
        yield line, sorted(row for row in rows if row and not row.startswith((*UNCOMPARED, "scanAvailableNameSrv")))


def story(t):
    servers = t.cluster
    create(t, "T")
    yield from printed(t, SETUP)
    t("producer add shop heartbeatBrokerInterval=300")
    short = {"useHeartbeatV2": "true", "heartbeatBrokerInterval": "300", "persistConsumerOffsetInterval": "100"}
    t("consumer add c1 -g g -t T", settings=short | {"pollNameServerInterval": "300"})
    t.owns(c1=[0, 1])
    sent = t("send T -n 3 --tag paid --key order-1 --from shop --sharding-key b")
    t("send Plain --from shop --delay 1\nsend Plain --from shop --property TIMER_DELAY_SEC=3600")
    t.gets(c1=3)
    t.soon(lambda: "%RETRY%g" in t("mqadmin consumerProgress -g g")["output"], True)
    servers.let_pass(11)  # offsets are saved every 5 s
    yield from printed(t, REPORTS, sent["ids"][0], sent["offsetIds"][0])
    yield from printed(t, CHANGES)
    yield from asyncio.run(answers(servers.address("broker-a"), broker_requests()))
    yield from asyncio.run(answers(servers.namesrv, name_server_requests()))
    t.clients.call("reset")
    servers.stop("broker-a")
    for table in TABLES:
        yield table, steady(fastjson.loads((servers.store("broker-a") / f"config/{table}.json").read_bytes()))


def seen_on(kind, folder):
    with kind(folder / "servers") as servers, closing(java_clients(folder / "java", toolchain.SERVER_5)) as java:
        for name, content in FILES.items():
            (folder / "java" / name).write_text(json.dumps(content))
        servers.add("broker-a")
        java.namesrv = servers.namesrv
        return list(story(Teller(java, servers, None, None)))


def test_5_3_answers_and_keeps_its_tables_as_the_real_one_does(tmp_path):
    ours, real = seen_on(Mqplay5, tmp_path / "ours"), seen_on(RocketMq5, tmp_path / "real")
    differences = [f"{a[0]}\n  ours {a[1]}\n  real {b[1]}" for a, b in zip(ours, real, strict=True) if a != b]
    assert not differences, "\n".join(differences)
    assert dict(ours)["updateTopicList -b @a -f bad-topics.json"][0] == 29
    assert dict(ours)["subscriptionGroup"]["forbiddenTable"] == {"g": {"U": "4"}}
