"""The mqadmin lines that the doctor and the lessons print, run by RocketMQ's mqadmin on RocketMQ's brokers."""

import re
import shlex
import tomllib
from contextlib import closing
from itertools import zip_longest
from typing import NamedTuple

import pytest
from msgspec.structs import replace

from engine.protocol import bodies
from engine.protocol.codes import Request
from tests.deployments import findings
from tests.interop import toolchain
from tests.interop.clients import BuiltIn, Program, java_clients
from tests.interop.servers import RocketMq, RocketMq5, wait_for
from tests.outcomes import ROOT

BROKERS = ("broker-a", "broker-b")
NEED_A_CONTROLLER = ("getSyncStateSet", "getBrokerEpoch")  # test_controller.py runs them


class RealCluster(NamedTuple):
    servers: RocketMq
    java: Program
    ours: BuiltIn

    def paste(self, line):
        """As a shell would run it. Returns what it printed."""
        line = line.replace("$NS", self.servers.namesrv).replace("$BROKER", self.servers.address("broker-a"))
        line, _, wanted = line.partition(" | grep -i ")
        words = shlex.split(line.removeprefix("sh bin/"))
        assert words[0] == "mqadmin" and words[words.index("-n") + 1] == self.servers.namesrv, line
        answer = self.java.call("mqadmin", words=words[1:])
        # updateTopic -o prints a stack trace when it is the first to set the topic's order conf, and goes on.
        output = answer.get("output") or answer.get("error", {}).get("message", "")
        assert "error" not in answer or "ORDER_TOPIC_CONFIG" in output, f"{line}: {output}"
        assert "usage:" not in output, f"{line}: {output}"
        return "\n".join(row for row in output.splitlines() if wanted in row.lower())

    def admin(self, broker, words):
        return self.paste(f"mqadmin {words} -n $NS -b {self.servers.address(broker)}")

    def table(self, broker, request, kind):
        return self.ours.ask(lambda admin: admin.get(self.servers.address(broker), request, None, kind))

    def topic(self, broker, name):
        return self.table(broker, Request.GET_ALL_TOPIC_CONFIG, bodies.Topics).topic_config_table.get(name)

    def attributes(self, broker, name):
        return ",".join(f"{key}={value}" for key, value in self.topic(broker, name).attributes.items())

    def group(self, broker, name):
        groups = self.table(broker, Request.GET_ALL_SUBSCRIPTIONGROUP_CONFIG, bodies.Groups)
        return groups.subscription_group_table.get(name)

    def offsets(self, broker, topic, group):
        table = self.table(broker, Request.GET_ALL_CONSUMER_OFFSET, bodies.GroupOffsets).offset_table
        return table.get(f"{topic}@{group}", {})

    def route(self, topic):
        wait_for(lambda: "error" not in self.ours.do(f"mqadmin topicRoute -t {topic}"))
        return {data.broker_name: data for data in self.ours.ask(lambda admin: admin.fetch_route(topic)).queue_datas}

    def received(self, name):
        return self.java.do(f"show consumer {name}")["received"]


@pytest.fixture
def real(tmp_path, version):
    kind, client = (RocketMq5, toolchain.SERVER_5) if version == "5.3" else (RocketMq, toolchain.CLIENT)
    with kind(tmp_path / "servers") as servers, closing(java_clients(tmp_path / "java", client)) as java:
        checks = {"transactionCheckMax": 1, "transactionCheckInterval": 500, "transactionTimeOut": 100}
        servers.write_conf("broker-a", fileReservedTime=999, **checks)
        servers.write_conf("broker-b", fileReservedTime=999, autoCreateSubscriptionGroup="false", **checks)
        servers.start(*BROKERS)
        java.namesrv = servers.namesrv
        with closing(BuiltIn(tmp_path / "ours", servers.namesrv)) as ours:
            yield RealCluster(servers, java, ours)


@pytest.mark.parametrize("version", ["4.9"])
def test_the_doctors_commands_mend_the_fault_and_keep_the_rest(real, capsys):
    def about(rule, name):
        found = findings(capsys, "--namesrv", real.servers.namesrv)
        return [f for f in found if f["rule"] == rule and name in f["message"].partition("\n")[0]]

    def mend(rule, name):
        for line in wait_for(lambda: about(rule, name))[0]["fix"].splitlines():
            if not line.startswith("#"):
                real.paste(line)
        wait_for(lambda: not about(rule, name))

    real.admin("broker-a", "updateTopic -t Unread -r 2 -w 4 -u true")
    real.route("Unread")
    real.java.do("send Unread -n 16")
    real.admin("broker-a", "updateTopic -t Unread -r 2 -w 4 -u true -p 4")
    before = real.topic("broker-a", "Unread")
    mend("unread_queues", "Unread")
    assert real.topic("broker-a", "Unread") == replace(before, read_queue_nums=4)
    mend("perm_blocks", "Unread")
    assert real.topic("broker-a", "Unread") == replace(before, read_queue_nums=4, perm=6)

    real.admin("broker-a", "updateSubGroup -g limited -s false -m true -d true -q 2 -r 3 -i 1 -w 2 -a false")
    before = real.group("broker-a", "limited")
    mend("consume_disabled", "limited")
    mend("missing_group", "limited")
    assert [real.group(broker, "limited") for broker in BROKERS] == [replace(before, consume_enable=True)] * 2

    real.admin("broker-a", "updateTopic -t Partial -r 3 -w 2 -s true")
    real.route("Partial")
    real.java.do("consumer add first -g readers -t Partial pollNameServerInterval=500 heartbeatBrokerInterval=500")
    mend("partial_topic", "Partial")
    assert real.topic("broker-b", "Partial") == real.topic("broker-a", "Partial")
    wait_for(lambda: len(real.route("Partial")) == 2)
    assert len(real.java.do("send Partial -n 16")["sent"]) == 4
    wait_for(lambda: real.received("first") == 16)

    for broker in BROKERS:
        real.admin(broker, "updateTopic -t Narrow -r 1 -w 3 -p 4")
        real.admin(broker, "updateSubGroup -g crowd")
    wait_for(lambda: len(real.route("Narrow")) == 2)
    for name in ("one", "two", "three"):
        real.java.do(f"consumer add {name} -g crowd -t Narrow pollNameServerInterval=500 heartbeatBrokerInterval=500")
    wait_for(lambda: about("idle_consumer", "3 members"))
    mend("idle_consumer", "3 members")
    assert [real.topic(broker, "Narrow") for broker in BROKERS] == [bodies.TopicConfig("Narrow", 2, 3, 4)] * 2

    real.admin("broker-a", "updateTopic -t Ordered -r 1 -w 2 -o true")
    wait_for(lambda: real.admin("broker-a", "updateTopic -t Nudge") and real.topic("broker-a", "Ordered").order)
    [found] = about("unread_queues", "Ordered")
    assert "isOrder=true, orderConf=[broker-a:2]" in real.paste(found["fix"])

    real.admin("broker-a", "updateBrokerConfig -k maxMessageSize -v 65536")
    mend("small_message_cap", "broker-a")
    assert re.search(r"maxMessageSize\s*=\s*4194304", real.admin("broker-a", "getBrokerConfig"))


def lesson_lines(version):
    """Those in a shell block of that version's labs, in either language, each once."""
    manifests = {path.parent: tomllib.loads(path.read_text("utf-8")) for path in sorted(ROOT.glob("saves/*/lab.toml"))}
    labs = [folder for folder, manifest in manifests.items() if manifest.get("rocketmq", "4.9") == version]
    texts = [path.read_text("utf-8") for folder in labs for path in sorted(folder.glob("lesson.*.md"))]
    blocks = (block for text in texts for block in re.findall(r"^```sh\n(.*?)^```", text, re.S | re.M))
    lines = dict.fromkeys(line for block in blocks for line in block.splitlines() if line.startswith("mqadmin "))
    return [line for line in lines if line.split()[1] not in NEED_A_CONTROLLER]


def check_effect(real, name, flags, output):
    topic, group = flags.get("-t"), flags.get("-g")
    if name == "updateTopic" and "-a" in flags:
        assert all(real.attributes(broker, topic) == flags["-a"].removeprefix("+") for broker in BROKERS)
    elif name == "updateTopic":
        counts = {(c.read_queue_nums, c.write_queue_nums) for c in (real.topic(b, topic) for b in BROKERS)}
        assert counts == {(int(flags["-r"]), int(flags["-w"]))}
    elif name == "updateTopicPerm":
        assert {real.topic(broker, topic).perm for broker in BROKERS} == {int(flags["-p"])}
    elif name == "updateSubGroup":
        assert all(bool(real.group(broker, group).consume_message_orderly) == ("-o" in flags) for broker in BROKERS)
    elif name == "setConsumeMode":
        assert output.count("set consume mode to") == len(BROKERS), output
    elif name in ("wipeWritePerm", "addWritePerm"):
        assert real.route("Orders")[flags["-b"]].perm == (4 if name == "wipeWritePerm" else 6)
    elif name == "updateBrokerConfig":
        assert re.search(rf"{flags['-k']}\s*=\s*{flags['-v']}", real.admin("broker-a", "getBrokerConfig"))
    elif name == "cloneGroupOffset":
        assert real.offsets("broker-a", topic, flags["-d"]) == real.offsets("broker-a", topic, flags["-s"]) != {}
    elif name == "resetOffsetByTime":
        assert re.search(r"^broker-a\s+0\s+0\b", output, re.M), output
    elif name == "sendMessage":
        assert "SEND_OK" in output
    elif name == "producerConnection":
        assert "@shop" in output
    elif name == "consumerStatus" and "-i" in flags:
        assert "cachedMsgMinOffset" in output and "ConsumeMessageThread" in output, output
    elif name == "consumerStatus":
        assert "Same subscription" in output
    else:
        assert len(output.strip().splitlines()) > 1, output  # more than a table's heading


@pytest.mark.parametrize("version", ["4.9", "5.3"])
def test_the_lessons_commands_do_what_the_lessons_say(real, version):
    lines = [(line, shlex.split(line.partition(" | ")[0])) for line in lesson_lines(version)]
    calls = [(line, words[1], dict(zip_longest(words[2::2], words[3::2]))) for line, words in lines]
    assert len(calls) > 4
    named = {flags["-t"] for *_, flags in calls if "-t" in flags} | {"Orders"}
    topics = sorted(named - {"TBW102", "TRANS_CHECK_MAX_TIME_TOPIC"} - {t for t in named if t.startswith("%RETRY%")})
    readers = {flags["-g"] for _, name, flags in calls if name.startswith(("consumer", "setConsume")) and "-g" in flags}
    readers |= {flags["-s"] for _, name, flags in calls if name == "cloneGroupOffset"}
    for topic in topics:
        real.paste(f"mqadmin updateTopic -n $NS -c DefaultCluster -t {topic} -r 2 -w 2")
        wait_for(lambda topic=topic: len(real.route(topic)) == 2)
        real.java.do(f"send {topic} -n 4 --key pay-1001")
    real.java.do("producer add shop producerGroup=shop heartbeatBrokerInterval=500")
    real.java.do("send Orders --from shop --transaction unknown --on-check unknown")
    for group in readers:
        real.paste(f"mqadmin updateSubGroup -n $NS -c DefaultCluster -g {group}")
        real.java.do(f"consumer add {group} -g {group} -t Orders")
    wait_for(lambda: all(real.offsets("broker-a", "Orders", group).get(0) for group in readers))
    if "TRANS_CHECK_MAX_TIME_TOPIC" in named:
        real.route("TRANS_CHECK_MAX_TIME_TOPIC")
    failures = {}
    # Resizes come late, and what stops writes last, so that they spoil no other lesson's line.
    for line, name, flags in sorted(calls, key=lambda call: (call[1].endswith("Perm"), call[1] == "updateTopic")):
        try:
            if "$CLIENT_ID" in line:
                members = real.paste(f"mqadmin consumerConnection -n $NS -g {flags['-g']}")
                line = line.replace("$CLIENT_ID", re.search(r"\S+@\S+", members)[0])
            check_effect(real, name, flags, real.paste(line))
        except AssertionError as error:
            failures[line] = str(error)[:400]
    assert not failures, "\n".join(f"{line}: {error}" for line, error in failures.items())
