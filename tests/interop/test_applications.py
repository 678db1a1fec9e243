"""The C++ client and the Spring Boot starter. Each story holds on both kinds of server; only ours can explain it."""

import sys
from contextlib import closing

import pytest

from tests.interop.clients import BuiltIn, cpp_clients, spring_shop
from tests.interop.pairing import Teller
from tests.interop.servers import Mqplay

# A consumer may ask before its heartbeat has arrived.
AT_ANY_START = {"no_heartbeat", "old_subscription"}


def prepare(servers, scratch, *topics):
    servers.add("broker-a", traceTopicEnable="true")
    with closing(BuiltIn(scratch / "admin", servers.namesrv)) as admin:
        t = Teller(admin, servers, admin, None)
        for topic in topics:
            t.topic(topic, 2, 2)


def troubles(servers):
    """Each cause, with the client and the topic that it concerns."""
    kinds = ("RequestRefused", "RequestIgnored", "OrderlyBlocked", "ConnectionDropped")
    events = (event for event in servers.do("show events -n 1000") if event["type"] in kinds)
    return {(event["cause"], event["client"], event.get("topic")) for event in events}


@pytest.mark.skipif(sys.platform == "win32", reason="the client has no build for Windows")
def test_the_cpp_client(servers, tmp_path):
    prepare(servers, tmp_path, "T")
    with closing(cpp_clients(tmp_path / "cpp", servers.namesrv)) as clients:
        t = Teller(clients, servers, None, None)
        t("consumer add push -g a -t T\nconsumer add orderly -g b -t T --orderly")
        t("consumer add all -g c -t T messageModel=BROADCASTING\nconsumer add tags -g d -t T --tags paid")
        t.soon(lambda: t("send T --tag other") and all(t.received("push", "orderly", "all")), True)
        early = len(clients.call("pull", group="e", topic="T")["bodies"])
        assert t("send T -n 4 --tag paid --body 你好")["statuses"] == {"OK": 4}
        t("send T --delay 1\nsend T --size 100k\nsend T --sharding-key 3")
        t("send T", mode="oneway")
        assert t("send T -n 3 --batch")["statuses"] == {"OK": 3}  # which a broker stores as one message
        t.gets(push=early + 9, orderly=early + 9, tags=4)
        assert [delivery["body"] for delivery in t("show consumer all")["deliveries"]].count("你好") == 4
        if isinstance(servers, Mqplay):
            t.soon(lambda: servers.do("show consumer @a.1")["queues"], ["broker-a:0", "broker-a:1"])
            assert {each for each in troubles(servers) if each[0] not in AT_ANY_START} == {
                ("batch_flag", "@default", "T")
            }


def test_the_spring_boot_starter(servers, tmp_path):
    prepare(servers, tmp_path, "Orders", "Quotes", "Ledger")
    with closing(spring_shop(tmp_path / "spring", servers.namesrv)) as shop:
        t = Teller(shop, servers, None, None)
        for how in ("send", "batch", "timer", "transaction"):
            assert shop.call(how, to="Orders:paid", body=how, seconds=600) == "SEND_OK"
        shop.call("send", to="Orders:other", body="filtered")
        for body in ("good", "bad", "behind"):
            shop.call("orderly", to="Ledger", body=body)
        assert shop.call("request", to="Quotes", body="price", timeout=30_000) == "re: price"
        # The starter's client, 5.3.2, stops waiting as soon as the request is stored. So this needs no ten minutes.
        assert "timeout" in shop.call("blocking request", to="Orders", body="unanswered", timeout=600_000)["error"]
        assert "error" in shop.call("blocking request", to="Orders", body="unanswered", timeout=3000)
        early = [] if servers.is_5 else ["timer"]
        assert shop.call("timer", to="Orders:paid", body="soon", seconds=2) == "SEND_OK"
        t.stays(lambda: shop.call("billed"), ["batch", "batch", "send", "soon", *early, "transaction"])
        if servers.is_5:
            t.soon(lambda: shop.call("send", to="Orders:other", body="new") and "new" in shop.call("receive"), True)
        else:
            assert shop.call("receive") == []
        if isinstance(servers, Mqplay):
            expected = {
                ("mistyped_topic", "@outside", "Ordres"),
                ("no_reply", "@shop", "Orders"),
                ("failing", "@ledger.1", "Ledger"),
            }
            if not servers.is_5:
                expected |= {("lite_pull", "@polling.1", "Orders"), ("timer", "@shop", "Orders")}
            t.soon(lambda: expected - troubles(servers), set())
            assert {cause for cause, *_ in troubles(servers) - expected} <= {"mistyped_topic", *AT_ANY_START}
            t.soon(lambda: "Trace: " in servers.do("message trace send")["steps"][0]["text"], True)
