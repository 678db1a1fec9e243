"""What only real clients can do, against `mqplay serve`."""

import re
import shlex
import time
from contextlib import closing

import pytest

from tests.interop import toolchain
from tests.interop.clients import go_clients, java_clients
from tests.interop.pairing import Teller
from tests.interop.servers import Mqplay
from tests.support import DATA


@pytest.fixture
def served(tmp_path):
    with Mqplay(tmp_path / "home") as servers:
        servers.add("broker-a", enablePropertyFilter="true")
        servers.do("mqadmin updateTopic -b broker-a -t T -r 4 -w 4")
        yield servers


def using(clients, servers):
    clients.namesrv = servers.namesrv
    return Teller(clients, servers, None, None)


@pytest.fixture
def t(java, served):
    yield using(java, served)
    java.call("reset")


def test_every_kind_of_send_reaches_every_kind_of_consumer(t, served):
    t("consumer add push -g a -t T\nconsumer add orderly -g b -t T --orderly")
    t("consumer add all -g c -t T messageModel=BROADCASTING")
    t("consumer add tags -g d -t T --tags 'paid || 退款'")
    t("consumer add sql -g e -t T --sql \"n >= 2 AND region = 'eu'\"")
    t("consumer add lite -g f -t T consumeFromWhere=CONSUME_FROM_FIRST_OFFSET", lite=True)
    t("send T -n 4 --tag 退款 --property n={n} --property region=eu")
    t("send T -n 3", mode="async")
    t("send T -n 2", mode="oneway")
    t("send T -n 5 --batch\nsend T --sharding-key k\nsend T --delay 1\nsend T --transaction commit")
    t("send T --transaction rollback\nsend T --size 1MiB")
    t.gets(push=18, orderly=18, all=18, lite=18, tags=4, sql=2)
    assert len(served.do("show consumer @f.1")["queues"]) == 4
    assert max(delivery["size"] for delivery in t("show consumer push")["deliveries"]) == 1 << 20


@pytest.mark.parametrize(("version", "encoding"), [(toolchain.CLIENT, "ROCKETMQ"), (toolchain.CLIENT_5, "JSON")])
def test_the_binary_encoding_and_the_5x_client(served, tmp_path, version, encoding):
    with closing(java_clients(tmp_path / "java", version, encoding)) as clients:
        t = using(clients, served)
        t("consumer add c1 -g g -t T")
        t.owns(c1=[0, 1, 2, 3])
        assert t("send T -n 8 --body 你好")["statuses"] == {"SEND_OK": 8}
        assert t("send New")["statuses"] == {"SEND_OK": 1}
        t.gets(c1=8)
        assert {delivery["body"] for delivery in t("show consumer c1")["deliveries"]} == {"你好"}
        t.soon(lambda: len(served.do("show consumer @g.1")["queues"]), 4)


def test_the_go_client_sends_consumes_and_rebalances(served, tmp_path):
    with closing(go_clients(tmp_path / "go")) as clients:
        t = using(clients, served)
        t("consumer add c1 -g g -t T --tags paid")
        t.owns(c1=[0, 1, 2, 3])
        t("consumer add c2 -g g -t T --tags paid")
        t.owns(c1=[0, 1], c2=[2, 3])
        assert t.sent("send T -n 8 --tag paid") == {f"broker-a:{queue}": 2 for queue in range(4)}
        t("send T -n 4 --tag other")
        t.gets(c1=4, c2=4)
        t.soon(lambda: served.do("show consumer @g.2")["queues"], ["broker-a:2", "broker-a:3"])
        t("consumer stop c2")
        t.owns(c1=[0, 1, 2, 3])


def test_a_java_consumer_shares_a_group_with_a_built_in_one_and_feels_faults(t, served):
    served.do("consumer add c1 -g g -t T")
    t("consumer add c2 -g g -t T")
    t.owns(c2=[2, 3])
    t.soon(
        lambda: [row["owners"] for row in served.do("show topic T")["queues"].values()], [["c1"]] * 2 + [["@g.1"]] * 2
    )
    t("send T -n 8")
    t.gets(c2=4)
    assert served.do("show consumer c1")["received"] == served.do("show consumer @g.1")["received"] == 4
    assert "127.0.0.1" in served.do("mqadmin consumerProgress -g g -s true")["output"].splitlines()[-5]
    served.do("link cut @default broker-a")
    assert t.codes("send T") == [10002]
    served.do("link heal")
    served.do("clock pause")
    served.do("consumer stop c1")
    t.owns(c2=[0, 1, 2, 3])
    t("send T -n 4")
    t.gets(c2=8)


def test_one_jump_walks_a_java_consumer_through_sixteen_retries(t, served):
    t("consumer add c1 -g g -t T --fail-rate 1\nsend T")
    t.gets(c1=1)
    served.do("advance 5h")
    assert [delivery["retry"] for delivery in t("show consumer c1")["deliveries"]] == [*range(17)]
    t.soon(lambda: served.do("show group g")["dead"], 1)


def test_a_jump_waits_for_the_answer_to_a_transaction_check(t, served):
    t("producer add tx heartbeatBrokerInterval=300\nconsumer add c1 -g g -t T")
    t("send T --from tx --transaction unknown --on-check commit")
    t.soon(lambda: "output" in t.attempt("mqadmin producerConnection -g tx -t T"), True)
    served.do("advance 1h")
    t.gets(c1=1)


def shape(output):
    """Headings, and the names of `name: value` lines."""
    lines = [" ".join(line.split()) for line in output.splitlines()]
    return {line for line in lines if line.startswith("#")} | {
        name[1] for line in lines if (name := re.match(r"([A-Za-z][\w ]*?) ?[:=] ", line))
    }


# A path on the host, and the private name of enableBatchPush.
UNREPORTED = {"rocketmqHome", "isEnableBatchPush"}


def test_mqadmin_runs_every_recorded_subcommand(t, served):
    served.do("mqadmin updateTopic -b broker-a -t Orders -r 4 -w 4")
    t("producer add pg-p heartbeatBrokerInterval=300\nconsumer add c -g billing -t Orders\nsend Auto --from pg-p")
    served.do("consumer add e -g eu -t Orders")
    sent = t("send Orders -n 8 --from pg-p --key order-{n} --tag paid")
    served.do("consumer add f -g flaky -t T --fail-rate 1 maxReconsumeTimes=0")
    served.do("send T")
    for level in (3, 4, 5, 6):
        served.do(f"send T --delay {level}")
    served.do("advance 3m")
    t.gets(c=8)
    time.sleep(6)  # until the offsets are saved
    actual = {
        "127.0.0.1:10911": served.address("broker-a"),
        "7F00000100002A9F0000000000000000": sent["offsetIds"][0],
        "7F00000141D74E0E2F2A7C8431670000": sent["ids"][0],
    }
    last = ("updateTopicPerm", "deleteTopic", "deleteSubGroup", "wipeWritePerm", "addWritePerm")
    files = sorted((DATA / "mqadmin").iterdir(), key=lambda path: last.index(path.stem) if path.stem in last else -1)
    lacking = {}
    for path in files:
        for part in path.read_text("utf-8").split("$ mqadmin ")[1:]:
            line, _, recorded = part.partition("\n")
            output = t(f"mqadmin {shlex.join(actual.get(word, word) for word in shlex.split(line))}")["output"]
            assert output.strip(), line
            assert output.count("success") == recorded.count("success"), output
            if missing := shape(recorded) - shape(output) - UNREPORTED:
                lacking[line] = missing
    assert not lacking
