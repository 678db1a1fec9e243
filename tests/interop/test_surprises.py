"""Behaviours that were read from RocketMQ's source, in all four pairings of client and broker."""

import re
import socket
import time

import pytest

from engine.protocol import headers
from engine.protocol.codes import Request
from engine.protocol.reasons import Reason, classify
from tests.interop.servers import KINDS, DidNotStart
from tests.interop.test_restarts import ACL

AGAIN = "- {accessKey: shop-app, secretKey: other-secret, defaultTopicPerm: PUB}\n"
# Without the last, 5.3 checks a transaction again before it has noted its end.
QUICK_CHECKS = {"transactionCheckInterval": 1000, "transactionTimeOut": 500, "transactionOpBatchInterval": 50}


def test_an_orderly_queue_with_messages_waiting_stays_locked_for_20_s(both_clients, servers):
    servers.add("broker-a")

    @both_clients
    def story(t):
        t.topic(read=2, write=2)
        t("consumer add c1 -g $g -t $T --orderly --fail-rate 1")
        t.owns(c1=[0, 1])
        t("send $T -n 8")
        t.soon(lambda: t.received("c1")[0] >= 4, True)
        began = time.monotonic()
        t("consumer add c2 -g $g -t $T --orderly")
        t.owns(c1=[0], c2=[1])
        assert time.monotonic() - began >= 20


def test_a_half_with_an_immunity_time_is_put_back_until_it_is_given_up(both_clients, servers):
    servers.add("broker-a", transactionCheckMax=5, **QUICK_CHECKS)

    @both_clients
    def story(t):
        def given_up():
            rows = t.attempt("mqadmin topicStatus -t TRANS_CHECK_MAX_TIME_TOPIC").get("output", "").splitlines()[1:]
            return sum(int(row.split()[3]) for row in rows if row)

        t.topic()
        t("producer add $tx heartbeatBrokerInterval=300\nsend $T --from $tx\nconsumer add c1 -g $g -t $T")
        t.gets(c1=1)
        half = "send $T --from $tx --transaction unknown --on-check commit"
        t(f"{half} --property CHECK_IMMUNITY_TIME_IN_SECONDS=3600\n{half}")
        t.soon(given_up, 2)  # one of each client's
        t.gets(c1=2)


def test_a_decision_that_comes_after_a_check_does_not_end_the_checks(both_clients, servers):
    servers.add("broker-a", **QUICK_CHECKS)

    @both_clients
    def story(t):
        t.topic()
        t("producer add $tx heartbeatBrokerInterval=300\nsend $T --from $tx\nconsumer add c1 -g $g -t $T")
        t.gets(c1=1)
        time.sleep(1)  # for the producer's first heartbeat
        t("send $T --from $tx --transaction commit --on-check rollback --takes 4s")
        t.gets(c1=2)
        immune = "--property CHECK_IMMUNITY_TIME_IN_SECONDS=7"
        t(f"send $T --from $tx --transaction commit --on-check commit --takes 4s {immune}")
        t.gets(c1=4)


def test_a_commit_after_its_own_immunity_time_is_ignored_on_5_3(both_clients, servers):
    servers.add("broker-a", transactionCheckInterval=3_600_000, transactionTimeOut=500)

    @both_clients
    def story(t):
        t.topic()
        t("send $T\nconsumer add c1 -g $g -t $T")
        t.gets(c1=1)
        t("send $T --transaction commit --takes 3s --property CHECK_IMMUNITY_TIME_IN_SECONDS=1")
        time.sleep(4)
        t.gets(c1=1 if servers.is_5 else 2)


def test_a_client_leaves_a_name_server_that_does_not_answer(both_clients, servers):
    servers.add("broker-a")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        addresses = [f"127.0.0.1:{silent.getsockname()[1]}", servers.namesrv]

        @both_clients
        def story(t):
            t.topic()
            for number in range(4):  # each begins with one of the two, by chance
                t(f"producer add $p{number} namesrvAddr={';'.join(addresses)}")
            for number in range(4):
                t.soon(lambda n=number: t.codes(f"send $T --from $p{n}"), [])


@pytest.mark.parametrize("servers", KINDS, indirect=True)  # 5.3 has no plain ACL
def test_acl_reloads(both_clients, servers):
    def write(whitelist="", more=""):
        servers.acl.write_text(ACL.format(secret="shop-secret", whitelist=whitelist) + more)

    write(whitelist="127.0.0.1")
    servers.add("broker-a", aclEnable="true")

    @both_clients
    def story(t):
        def refusals(producer):
            return [classify(e["code"], e["message"]) for e in t(f"send Orders --from {producer}")["errors"]]

        t.topic("Orders")
        t("producer add anon\nproducer add first accessKey=shop-app secretKey=shop-secret")
        t("producer add last accessKey=shop-app secretKey=other-secret")
        t.once(lambda: write(more=AGAIN))
        t.soon(lambda: refusals("anon"), [Reason.ACL_NO_KEY])
        assert (refusals("first"), refusals("last")) == ([Reason.ACL_SIGNATURE], [])
        t.servers.restart("broker-a")
        t.soon(lambda: (refusals("first"), refusals("last")), ([], [Reason.ACL_SIGNATURE]))
        t.once(lambda: write("127.0.0.1", AGAIN))
        t.soon(lambda: refusals("anon"), [])
        t.once(write)
        t.servers.let_pass(11)
        assert refusals("anon") == []
        t.servers.restart("broker-a")
        t.soon(lambda: refusals("anon"), [Reason.ACL_NO_KEY])


def test_unregistering_goes_by_name_and_id_or_on_5_3_by_address(both_clients, servers):
    servers.add("broker-a")
    stranger = headers.Register("DefaultCluster", "broker-a", 0, "127.0.0.1:1", "127.0.0.1:2")

    @both_clients
    def story(t):
        def unregister(admin):
            yield from admin.do(servers.namesrv, Request.UNREGISTER_BROKER, stranger)
            yield admin.sleep(500)  # 5.3 unregisters on another thread
            return (yield from admin.cluster_info()).broker_addr_table

        t.topic()
        assert t.once(lambda: t.observer.ask(unregister)).keys() == ({"broker-a"} if servers.is_5 else set())


def test_only_5_3_routes_topics_from_a_slave_and_brings_back_a_deleted_route(both_clients, servers):
    servers.add("broker-a", registerNameServerPeriod=10_000)
    servers.add("broker-s", brokerName="alone", brokerId=1, brokerRole="SLAVE")

    @both_clients
    def story(t):
        t.topic()
        t.servers.let_pass(11)  # so that all its topics are registered
        header = headers.Topic(t.fill("$T"))
        t.observer.ask(lambda admin: admin.do(servers.namesrv, Request.DELETE_TOPIC_IN_NAMESRV, header))
        t.servers.let_pass(12)
        assert [bool(t.route("$T")), "alone" in t.route("TBW102")] == [servers.is_5] * 2


def test_a_damaged_table_stops_a_broker_only_if_its_bak_is_damaged_too(both_clients, servers):
    servers.add("broker-a")
    table = servers.store("broker-a") / "config/topics.json"
    backup = table.with_name("topics.json.bak")

    @both_clients
    def story(t):
        t.topic()
        t.servers.stop("broker-a")
        t.once(lambda: (table.write_text('{"topicConfigTable":{'), backup.unlink()))
        t.servers.start("broker-a")
        t.soon(lambda: (bool(t.route("TBW102")), t.route("$T")), (True, {}))

    servers.stop("broker-a")
    for path in (table, backup):
        path.write_text('{"topicConfigTable":{')
    with pytest.raises(DidNotStart):
        servers.start("broker-a")


def test_live_keys_and_what_max_message_size_counts(both_clients, servers):
    servers.add("broker-a", maxMessageSize=1000)

    @both_clients
    def story(t):
        def all_flushed():
            status = t.attempt("mqadmin brokerStatus -b @a").get("output")  # 4.9.7 fails until it has sampled a put
            return status and re.search(r"remainHowManyDataToFlush\s*: (\S+)", status)[1] == "0"

        t.topic()
        assert t.codes(f"send $T --size 1000 --property note={'x' * 500}") == []
        assert t.codes("send $T -n 2 --size 490 --batch") == [1 if servers.is_5 else 13]
        t.soon(all_flushed, True)
        t.once(lambda: t("mqadmin updateBrokerConfig -b @a -k flushIntervalCommitLog -v 600000"))
        t.servers.let_pass(2)
        t("send $T -n 40 --size 1000")
        t.servers.let_pass(11)
        assert all_flushed() is False
