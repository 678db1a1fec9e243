"""DLedger groups, real and ours, with the Java client; and their stores, carried both ways."""

import time
from contextlib import closing, contextmanager

import pytest

from engine.protocol.codes import Request
from engine.protocol.errors import MqError
from tests import deployments
from tests.interop.clients import BuiltIn
from tests.interop.pairing import Teller
from tests.interop.servers import Mqplay, RocketMq, RocketMq5, free_port, wait_for
from tests.outcomes import mqplay
from tests.support import Play
from tests.wire import send

NODES = [f"broker-n{number}" for number in range(3)]
BUSY = "[PC_SYNCHRONIZED]broker busy"
# The kind of servers, what each conf adds, and what a send is told when no majority has it
KINDS = {
    "mqplay": (Mqplay, {}, BUSY),
    "rocketmq": (RocketMq, {}, BUSY),
    "mqplay-5": (Mqplay, {"playground.rocketmq": "5.3"}, "in-sync replicas not enough"),
    "rocketmq-5": (RocketMq5, {}, "in-sync replicas not enough"),
}
POLLING = "pollNameServerInterval=500 heartbeatBrokerInterval=500"


def add_group(servers, **settings):
    peers = ";".join(f"n{number}-127.0.0.1:{free_port()}" for number in range(3))
    group = {"brokerName": "broker-a", "enableDLegerCommitLog": "true", "dLegerGroup": "g", "dLegerPeers": peers}
    for number, name in enumerate(NODES):
        servers.write_conf(name, dLegerSelfId=f"n{number}", registerNameServerPeriod=10_000, **group, **settings)
    servers.start(*NODES)


def brokers(observer):
    """The addresses by brokerId."""
    try:
        return observer.ask(lambda admin: admin.brokers_of("DefaultCluster"))[0].broker_addrs
    except MqError:
        return {}


def waiting_on(servers):
    """mqplay's clock can be hurried."""

    def look(condition):
        servers.let_pass(1)
        time.sleep(0.1)
        return condition()

    return lambda condition: wait_for(lambda: look(condition))


@contextmanager
def failed_over(kind, java, tmp_path):
    """A group whose first leader has been killed, and which takes sends again."""
    make, settings, _ = KINDS[kind]
    with make(tmp_path / "servers") as servers, closing(BuiltIn(tmp_path / "observer", servers.namesrv)) as observer:
        add_group(servers, preferredLeaderId="n1", **settings)
        java.namesrv, t = servers.namesrv, Teller(java, servers, observer, None)
        wait_until = waiting_on(servers)
        by_id = dict(zip((1, 0, 3), map(servers.address, NODES), strict=True))
        wait_until(lambda: brokers(observer) == by_id)
        t("mqadmin updateTopic -b @n1 -t T -r 1 -w 1")
        t.soon(lambda: t.route("T"), {"broker-a": "r1 w1 p6"})
        t(f"producer add p1 retryTimesWhenSendFailed=0 sendMsgTimeout=8000 {POLLING}")
        t(f"consumer add c1 -g g -t T {POLLING}\nsend T -n 5 --from p1")
        t.gets(c1=5)
        tables = [servers.store(name) / "config/topics.json" for name in NODES]
        wait_until(lambda: all(path.exists() and b'"T"' in path.read_bytes() for path in tables))

        servers.kill(NODES[1])
        master = wait_until(lambda: (at := brokers(observer).get(0)) != by_id[0] and at)
        wait_until(lambda: t.codes("send T --from p1") == [])
        t(f"consumer add c2 -g new -t T {POLLING}")
        t.gets(c2=6)
        try:
            yield t, master
        finally:
            java.call("reset")


def test_the_java_client_finds_the_new_master(java, tmp_path):
    with failed_over("mqplay", java, tmp_path) as (t, _):
        assert t("send T -n 3 --from p1")["errors"] == []


@pytest.mark.parametrize("kind", KINDS)
def test_the_java_client_rides_through_a_failover_until_no_majority_is_left(kind, java, tmp_path):
    with failed_over(kind, java, tmp_path) as (t, master):
        servers, wait_until = t.cluster, waiting_on(t.cluster)
        wait_until(lambda: t.received("c1")[0] >= 6)  # its offset may not have been copied yet
        [follower] = [name for name in (NODES[0], NODES[2]) if servers.address(name) != master]
        servers.kill(follower)
        [error] = t("send T --from p1")["errors"]
        assert error["code"] == 1 and KINDS[kind][2] in error["message"]
        wait_until(lambda: 0 not in brokers(t.observer))
        t.gets(c2=6)
        with pytest.raises(MqError) as refused:
            t.observer.ask(lambda admin: admin.do(master, Request.SEND_MESSAGE_V2, send().header, b"-"))
        assert refused.value.code == (2 if kind.endswith("-5") else 14)

        servers.start(follower)
        wait_until(lambda: brokers(t.observer).get(0) == master)
        t.gets(c2=7)  # the send that failed


@pytest.mark.parametrize("make", [RocketMq, RocketMq5], ids=["rocketmq", "rocketmq-5"])
def test_a_real_group_goes_on_from_an_export_and_its_stores_come_back(make, java, tmp_path, capsys):
    peers = ";".join(f"n{number}-127.0.0.1:{free_port()}" for number in range(3))
    with Play(tmp_path / "home") as play:
        for number in range(3):
            play(
                f"broker add broker-n{number} brokerName=broker-a listenPort={free_port()} enableDLegerCommitLog=true "
                f"dLegerGroup=g dLegerSelfId=n{number} 'dLegerPeers={peers}' mappedFileSizeCommitLog=4096 "
                "maxHashSlotNum=5000 maxIndexNum=20000 waitTimeMillsInSendQueue=5000"
            )
        old = play("advance 5s\ntopic create T -b broker-a -r 2 -w 2\nadvance 45s\nshow replicas broker-a")["master"]
        cuts = "".join(f"link cut {old} {other}\n" for other in NODES if other != old)
        play(f"send T -n 30 --key order-{{n}}\n{cuts}send T --body doomed\nadvance 1m\nsend T -n 10\nadvance 2s")
    mqplay("export", tmp_path / "real", "--home", tmp_path / "home", check=True)

    def logs():
        folders = [tmp_path / "real/store" / name / f"dledger-{name[-2:]}/data" for name in NODES]
        return [b"".join(path.read_bytes() for path in sorted(folder.iterdir())).rstrip(b"\0") for folder in folders]

    assert sum(b"doomed" in log for log in logs()) == 1
    with make(tmp_path / "real") as real, closing(BuiltIn(tmp_path / "observer", real.namesrv)) as observer:
        real.start(*NODES)
        java.namesrv, t = real.namesrv, Teller(java, real, observer, None)
        wait_until = waiting_on(real)
        wait_until(lambda: 0 in brokers(observer))
        t(f"consumer add c1 -g g -t T {POLLING}\nsend T -n 20")
        t.gets(c1=60)
        wait_until(lambda: len(set(logs())) == 1)
        assert b"doomed" not in logs()[0]
        java.call("reset")
    found = deployments.findings(capsys, tmp_path / "real/conf", tmp_path / "real/store")
    assert set(deployments.serious(found)) <= {"dledger_can_lose"}
    deployments.mqplay(capsys, "import", tmp_path / "real/conf", tmp_path / "real/store", "--home", tmp_path / "back")
    with Play(tmp_path / "back") as back:
        assert back("consumer add new -g new -t T\nsend T\nadvance 5s\nshow consumer new")["received"] == 61
        assert len(back("show replicas broker-a")["inSync"]) == 3
