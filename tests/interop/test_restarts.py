"""The recorded behaviours that need a cluster of their own, in all four pairings of client and broker."""

import json
import re
import time

import pytest

from engine.protocol import fastjson, headers
from engine.protocol.codes import Request
from engine.protocol.errors import Refusal
from tests.interop.servers import DidNotStart
from tests.wire import pull, send

ACL = """globalWhiteRemoteAddresses: [{whitelist}]
accounts:
- accessKey: shop-app
  secretKey: {secret}
  defaultTopicPerm: DENY
  defaultGroupPerm: SUB
  topicPerms: ["Orders=PUB|SUB"]
  groupPerms: ["other=DENY"]
- accessKey: operator
  secretKey: operator-secret
  admin: true
"""


def switch(t, on):
    t.once(lambda: t(f"mqadmin updateBrokerConfig -b @a -k autoCreateTopicEnable -v {on}"))


def fresh(t, name, topic, settings=""):
    """The error codes of a new producer's first send."""
    return t.codes(f"producer add {name} {settings}\nsend {topic} --from {name}")


def test_the_stale_template(both_clients, servers):
    table = servers.store("broker-a") / "config/topics.json"

    def forget_template():
        stored = fastjson.loads(table.read_bytes())
        del stored["topicConfigTable"]["TBW102"]
        table.write_text(json.dumps(stored))

    servers.add("broker-a", defaultTopicQueueNums=4)
    servers.stop("broker-a")
    stored = fastjson.loads(table.read_bytes())["topicConfigTable"]
    assert (stored["TBW102"]["writeQueueNums"], "RMQ_SYS_TRANS_HALF_TOPIC" in stored) == (4, True)
    servers.configure("broker-a", defaultTopicQueueNums=16)
    servers.start("broker-a")

    @both_clients
    def story(t):
        def created(name, asks=""):
            assert fresh(t, name, f"${name}", asks and f"defaultTopicQueueNums={asks}") == []
            t.soon(lambda: bool(t.route(f"${name}")), True)
            return t.route(f"${name}")["broker-a"]

        assert (created("stale", 8), t.route("TBW102")) == ("r4 w4 p6", {"broker-a": "r4 w4 p7"})
        for command in ("updateTopic -b @a -r 16 -w 16", "deleteTopic -c DefaultCluster"):
            refusal = {"code": 29 if servers.is_5 else 1, "message": "The topic[TBW102] is conflict with system topic."}
            assert t.attempt(f"mqadmin {command} -t TBW102")["error"] == refusal
        t("producer createTopic stale $made 8")
        t.soon(lambda: t.route("$made"), {"broker-a": "r8 w8 p6"})
        t.servers.stop("broker-a")
        t.once(forget_template)
        t.servers.start("broker-a")
        assert t.route("TBW102") == {"broker-a": "r16 w16 p7"}
        assert [created("eight", 8), created("usual"), created("many", 32)] == ["r8 w8 p6", "r4 w4 p6", "r16 w16 p6"]
        t.once(lambda: t("mqadmin updateBrokerConfig -b @a -k defaultTopicQueueNums -v 2"))
        assert (created("later", 8), t.route("TBW102")) == ("r8 w8 p6", {"broker-a": "r16 w16 p7"})


def test_the_auto_create_switch(both_clients, servers):
    servers.add("broker-a", autoCreateTopicEnable="false")

    @both_clients
    def story(t):
        assert (fresh(t, "p1", "$T"), t.route("TBW102")) == ([10005], {})
        switch(t, "true")
        assert fresh(t, "p2", "$T") == [10005]
        t.servers.restart("broker-a")
        assert fresh(t, "p3", "$T") == []
        switch(t, "false")
        assert fresh(t, "p4", "$U") == [17]
        assert "broker-a" in t.route("TBW102")
        switch(t, "true")
        assert fresh(t, "p5", "$U") == [17]
        t.servers.restart("broker-a")
        if servers.is_5:  # every clean stop saves the topics, so it is poisoned already
            assert (fresh(t, "p6", "$U"), t.route("TBW102")) == ([17], {"broker-a": "r8 w8 p6"})
            return
        assert fresh(t, "p6", "$U") == []
        switch(t, "false")
        assert fresh(t, "p7", "$V") == [17]
        t.topic("$Other")
        switch(t, "true")
        t.servers.restart("broker-a")
        assert (fresh(t, "p8", "$V"), t.route("TBW102")) == ([17], {"broker-a": "r8 w8 p6"})


def test_switching_off_within_a_brokers_first_minute_poisons_the_template(both_clients, servers):
    """The clean stop creates the half topic, and any change of a topic saves TBW102's perm. 5.3 saves it anyway."""
    servers.add("broker-a")

    @both_clients
    def story(t):
        switch(t, "false")
        assert fresh(t, "p1", "$T") == [17]
        switch(t, "true")
        assert bool(t.route("RMQ_SYS_TRANS_HALF_TOPIC")) == servers.is_5
        t.servers.restart("broker-a")
        assert (fresh(t, "p2", "$T"), t.route("TBW102")) == ([17], {"broker-a": "r8 w8 p6"})


def test_a_group_that_the_new_broker_lacks(both_clients, servers):
    off = {"autoCreateTopicEnable": "false", "autoCreateSubscriptionGroup": "false"}
    servers.add("broker-a", **off)

    @both_clients
    def story(t):
        t("mqadmin updateSubGroup -c DefaultCluster -g $old")
        t.servers.add("broker-b", **off)
        t.topic(read=8, write=8, on="ab")
        t("mqadmin updateSubGroup -c DefaultCluster -g $new")
        for name, group in (("o1", "$old"), ("o2", "$old"), ("n1", "$new"), ("n2", "$new")):
            t(f"consumer add {name} -g {group} -t $T")
        t.owns(**{name: [*range(8)] for name in ("o1", "o2", "n1", "n2")})
        t("send $T -n 32")
        t.gets(o1=16, o2=0, n1=16, n2=16)

        def report():
            output = t.attempt("mqadmin consumerProgress -g $old").get("output", "")
            return "broker-b" in output, "Diff Total: 0" in output

        t.soon(report, (False, True))
        t("mqadmin updateSubGroup -b @b -g $old")
        t.gets(o2=16)


def test_a_frozen_and_a_killed_broker(both_clients, servers):
    servers.add("broker-a", "broker-b")

    @both_clients
    def story(t):
        t.topic(read=3, write=3, on="ab")
        t.soon(lambda: t.sent("send $T"), {"broker-b:2": 1})
        t.servers.freeze("broker-a")
        result = t("send $T -n 6")
        # How many depends on whether a timeout comes a millisecond early or late.
        assert {error["code"] for error in result["errors"]} == {10002}
        assert {queue.partition(":")[0] for queue in result["sent"]} == {"broker-b"}
        assert "broker-a" in t.route("$T")
        t.servers.kill("broker-a")
        t.soon(lambda: list(t.route("$T")), ["broker-b"])
        assert t("send $T -n 10")["statuses"] == {"SEND_OK": 10}
        t.servers.stop("broker-b")
        t.soon(lambda: t.route("$T"), {})


def test_a_send_that_timed_out_is_stored_all_the_same(both_clients, servers):
    servers.add("broker-a")

    @both_clients
    def story(t):
        t.topic(read=1, write=1)
        t("send $T\nconsumer add c1 -g $g -t $T")
        t.gets(c1=1)
        t.servers.freeze("broker-a")
        assert t.codes("send $T --key pay-1") == [10002]
        t.servers.thaw("broker-a")
        assert t.codes("send $T --key pay-1") == []
        t.gets(c1=3)


def test_a_consumer_that_is_far_behind_goes_to_the_slave_only_if_that_is_on(both_clients, servers):
    servers.add("broker-a", accessMessageInMemoryMaxRatio=0)

    @both_clients
    def story(t):
        def suggested(admin):
            header = pull(t.fill("$T")).header
            answer = yield from admin.do(servers.address("broker-a"), Request.PULL_MESSAGE, header)
            return answer.header_as(headers.Pulled).suggest_which_broker_id

        t.topic(read=1, write=1)
        t("send $T -n 40")
        assert t.observer.ask(suggested) == 0
        t.once(lambda: t("mqadmin updateBrokerConfig -b @a -k slaveReadEnable -v true"))
        assert t.observer.ask(suggested) == 1


def test_a_master_and_its_slave(both_clients, servers):
    servers.add("broker-a", brokerRole="SYNC_MASTER", slaveTimeout=5000)

    @both_clients
    def story(t):
        t.topic(read=1, write=1)
        t.topic("$Probe", read=1, write=1)
        assert t("send $T")["statuses"] == {"SEND_OK" if servers.is_5 else "SLAVE_NOT_AVAILABLE": 1}
        if servers.is_5:
            t.once(lambda: t("mqadmin updateBrokerConfig -b @a -k inSyncReplicas -v 2"))
            t("producer add patient sendMsgTimeout=20000")
            assert t("send $Probe --from patient")["statuses"] == {"FLUSH_SLAVE_TIMEOUT": 1}
            t("producer stop patient")
        t.servers.add("broker-s", brokerName="broker-a", brokerId=1, brokerRole="SLAVE")
        t.soon(lambda: t("send $Probe")["statuses"], {"SEND_OK": 1})
        t("send $T -n 4\nconsumer add c1 -g $g -t $T")
        t.gets(c1=5)
        t("consumer stop c1")
        assert t("send $T -n 3")["statuses"] == {"SEND_OK": 3}
        t.servers.let_pass(66 if servers.is_5 else 12)  # a slave copies offsets every 10 s, or every minute
        t.servers.freeze("broker-s")
        assert t.codes("send $Probe") == [10002]
        t.servers.thaw("broker-s")
        t.servers.kill("broker-a")
        time.sleep(1)
        assert (t.codes("send $T"), fresh(t, "p2", "$T")) == ([10001], [10005])
        with pytest.raises(Refusal) as refused:
            t.observer.ask(
                lambda admin: admin.do(
                    servers.address("broker-s"), Request.SEND_MESSAGE_V2, send(t.fill("$T")).header, b"-"
                )
            )
        assert refused.value.code == (2 if servers.is_5 else 14)
        t("consumer add c2 -g $g -t $T")
        if servers.is_5:
            t.owns(c2=[0])
            t.gets(c2=0)
            t.once(lambda: t("mqadmin updateBrokerConfig -b @s -k slaveReadEnable -v true"))
        t.gets(c2=3)


def test_brokers_that_do_not_start(servers):
    servers.add("broker-a")
    store, port = servers.store("broker-a").as_posix(), servers.ports["broker-a"]
    for name, settings, message in (
        ("slave", {"brokerRole": "SLAVE", "brokerId": 0}, "Slave's brokerId must be > 0"),
        ("squatter", {"storePathRootDir": store}, "Lock failed,MQ already started"),
        ("neighbour", {"listenPort": port}, "Address already in use"),
    ):
        with pytest.raises(DidNotStart, match=message):
            servers.add(name, **settings)


def test_retention(both_clients, servers):
    hour = time.localtime().tm_hour
    small = {"mappedFileSizeCommitLog": 4096, "mappedFileSizeConsumeQueue": 400, "cleanResourceInterval": 500}
    refused = [14] if servers.add_with_full_disk("broker-f") else []
    servers.add("broker-a", fileReservedTime=0, deleteWhen=f"{(hour + 12) % 24:02d}", diskMaxUsedSpaceRatio=95, **small)

    @both_clients
    def story(t):
        def lowest():
            return int(t("mqadmin topicStatus -t $T")["output"].splitlines()[1].split()[2])

        t.topic(read=1, write=1)
        t.topic("$Full", on="f")
        t("send $T -n 5\nconsumer add c1 -g $g -t $T")
        t.gets(c1=5)
        t("consumer stop c1\nsend $T -n 60")
        t.once(lambda: None)
        t("send $T -n 3")
        t.servers.let_pass(62)  # the first cleaning is a minute after the start
        assert (lowest(), t.codes("send $Full")) == (0, refused)
        every_hour = ";".join(f"{hour:02d}" for hour in range(24))
        t.once(lambda: t(f"mqadmin updateBrokerConfig -b @a -k deleteWhen -v '{every_hour}'"))
        segments = servers.store("broker-a") / "commitlog"
        t.stays(lambda: len([*segments.iterdir()]) <= 2, True)  # the last, and the one allocated ahead
        low = lowest()
        assert low > 5
        t("consumer add c2 -g $g -t $T\nconsumer add c3 -g $new -t $T")
        t.gets(c2=68 - low, c3=0)

    servers.stop("broker-a")
    servers.configure("broker-a", mappedFileSizeCommitLog=8192)
    with pytest.raises(DidNotStart):
        servers.start("broker-a")


def test_acl(both_clients, servers):
    def write(secret="shop-secret", whitelist=""):
        servers.acl.write_text(ACL.format(secret=secret, whitelist=whitelist))

    write(whitelist="127.0.0.1")
    servers.add("broker-a", aclEnable="true")
    shop = "accessKey=shop-app secretKey=shop-secret"

    @both_clients
    def story(t):
        def refusal(name, topic, settings):
            t.attempt(f"producer add {name} {settings}")
            errors = t(f"send {topic} --from {name}")["errors"]
            return [(e["code"], re.search(r"AclException: (.*?)(,| BROKER|$)", e["message"], re.M)[1]) for e in errors]

        t.topic("Orders")
        t.topic("Audit")
        assert refusal("anon", "Audit", "") == []
        t.once(write)
        if servers.is_5:  # it has no plain ACL
            t.servers.restart("broker-a")
            assert refusal("nokey", "Orders", "") == refusal("wrong", "Orders", "accessKey=shop-app secretKey=x") == []
            return
        t.soon(lambda: t.codes("send Audit --from anon"), [1])
        assert refusal("nokey", "Orders", "") == [(1, "No accessKey is configured")]
        assert refusal("unknown", "Orders", "accessKey=nobody secretKey=x") == [(1, "No acl config for nobody")]
        assert refusal("wrong", "Orders", "accessKey=shop-app secretKey=x") == [
            (1, "Check signature failed for accessKey=shop-app")
        ]
        assert refusal("stray", "Audit", shop) == [(1, "No default permission for topic:Audit")]
        assert refusal("shop", "Orders", shop) == []
        assert refusal("boss", "Audit", "accessKey=operator secretKey=operator-secret") == []
        assert "error" in t.attempt("producer createTopic shop $New 4")
        t.once(lambda: None)
        t(f"consumer add c1 -g $g -t Orders {shop}\nconsumer add c2 -g other -t Orders {shop}")
        t.gets(c1=2, c2=0)
        t.once(lambda: servers.acl.write_text("accounts: [oops"))
        t.servers.let_pass(6)
        assert t.codes("send Orders --from shop") == []


def test_what_is_taken_from_a_conf(both_clients, servers):
    lines = [
        "\ufefftraceOn=false",
        "autoCreateTopicEnable=true ",
        "slaveReadEnable=TRUE",
        "longPollingEnable=yes",
        "fileReservedTime=48 ",
        "maxMessageSize=8MB",
        "brokerRole=sync_master",
        "deleteWhen-05",
        "AutoCreateSubscriptionGroup=false",
        "defaultTopicQueueNums＝2",
        "regionId=east # mine",
        "transactionCheckMax=1",
        "transactionCheckMax=2",
    ]
    expected = {"traceOn": "true", "autoCreateTopicEnable": "false", "slaveReadEnable": "true"}
    expected |= {"longPollingEnable": "false", "fileReservedTime": "72", "maxMessageSize": "4194304"}
    expected |= {"brokerRole": "ASYNC_MASTER", "deleteWhen": "04", "autoCreateSubscriptionGroup": "true"}
    expected |= {"defaultTopicQueueNums": "8", "regionId": "east # mine", "transactionCheckMax": "2"}
    servers.add("broker-a", first="\n".join([*lines, ""]).encode())

    @both_clients
    def story(t):
        rows = (line.partition("=") for line in t("mqadmin getBrokerConfig -b @a")["output"].splitlines())
        values = {key.strip(): value.strip() for key, _, value in rows}
        assert {key: values[key] for key in expected} == expected
