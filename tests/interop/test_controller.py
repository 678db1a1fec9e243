"""A controller and two replicas, real and ours, with the Java client and 5.3.3's mqadmin; and their stores."""

import shlex
import subprocess
from contextlib import closing, contextmanager, suppress

import pytest

from engine.protocol.codes import Request
from engine.protocol.controller import BrokerReplicasInfo, EpochEntryCache
from engine.protocol.errors import MqError
from tests import deployments
from tests.interop import toolchain
from tests.interop.clients import BuiltIn
from tests.interop.pairing import Teller
from tests.interop.servers import KINDS_5, STOP_TIMEOUT, Mqplay, RocketMq5, free_port
from tests.interop.test_dledger import POLLING, brokers, waiting_on
from tests.outcomes import mqplay
from tests.support import Play

N0, N1 = NODES = ["broker-n0", "broker-n1"]
NO_RETRY = "retryTimesWhenSendFailed=0 sendMsgTimeout=8000"
on_both = pytest.mark.parametrize("kind", KINDS_5)


class Group:
    def __init__(self, servers, java, observer, address):
        self.servers, self.observer, self.address = servers, observer, address
        java.namesrv, self.t = servers.namesrv, Teller(java, servers, observer, None)
        self.wait_until = waiting_on(servers)

    def start_controller(self):
        if isinstance(self.servers, Mqplay):
            self.servers.do("conf reload")
            self.servers.do("controller start")
        else:
            conf = self.servers.home / "conf/controller.properties"
            self.servers._launch("controller", "org.apache.rocketmq.controller.ControllerStartup", "-c", conf)
            self.servers._await_boot("controller")

    def kill_controller(self):
        self.servers.do("controller kill") if isinstance(self.servers, Mqplay) else self.servers.kill("controller")

    def known(self):
        """The master's id, its epoch, and the ids in the sync-state set."""
        with suppress(MqError, KeyError):
            ask = lambda admin: admin.do(self.address, Request.CONTROLLER_GET_SYNC_STATE_DATA, body=["broker-a"])  # noqa: E731
            info = self.observer.ask(ask).body_as(BrokerReplicasInfo).replicas_info_table["broker-a"]
            return info.master_broker_id, info.master_epoch, sorted(it.broker_id for it in info.in_sync_replicas)

    def becomes(self, master, epoch, in_sync):
        with suppress(TimeoutError):
            self.wait_until(lambda: self.known() == (master, epoch, in_sync))
        assert self.known() == (master, epoch, in_sync)
        if master:
            self.wait_until(lambda: brokers(self.observer).get(0) == self.servers.address(NODES[master - 1]))

    def epochs(self, node):
        """Each epoch's start, and where the commitlog ends."""
        at = self.servers.address(node)
        cache = self.observer.ask(lambda admin: admin.get(at, Request.GET_BROKER_EPOCH_CACHE, None, EpochEntryCache))
        return {entry.epoch: entry.start_offset for entry in cache.epoch_list}, cache.max_offset

    def mqadmin(self, line):
        """What the real tool prints, with names for addresses."""
        words = ["org.apache.rocketmq.tools.command.MQAdminStartup", *shlex.split(line), "-n", self.servers.namesrv]
        command = toolchain.java(self.servers.home, toolchain.jars(toolchain.SERVER_5), *words)
        for _ in range(3):  # on a busy machine, its first 3 s may go on loading classes
            done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=STOP_TIMEOUT)
            if "remoting.exception.Remoting" not in done.stderr:
                break
        text = (done.stdout + done.stderr).replace(self.address, "CONTROLLER")
        for node in NODES:
            text = text.replace(self.servers.address(node), node)
        return text

    def status(self, producer):
        result = self.t(f"send T --from {producer}")
        return result["errors"][0] if result["errors"] else next(iter(result["statuses"]))

    def has_for_a_new_group(self, count):
        self.t(f"consumer add late -g late -t T {POLLING}")
        self.t.gets(late=count)


@contextmanager
def in_sync(kind, java, tmp_path, controller_conf="", **settings):
    """broker-n0 is the master, and both have five messages."""
    with KINDS_5[kind](tmp_path / "servers") as servers, closing(BuiltIn(tmp_path / "seen", servers.namesrv)) as seen:
        group = Group(servers, java, seen, f"127.0.0.1:{free_port()}")
        (servers.home / "conf/controller.properties").write_text(
            f"controllerDLegerGroup=g\ncontrollerDLegerPeers=n0-{group.address}\ncontrollerDLegerSelfId=n0\n"
            f"controllerStorePath={servers.home / 'controller'}\nmappedFileSize=1048576\nbindAddress=127.0.0.1\n"
            + controller_conf
        )
        group.start_controller()
        common = {"brokerName": "broker-a", "brokerId": -1, "brokerRole": "SLAVE", "enableControllerMode": "true"}
        common |= {"controllerAddr": group.address, "registerNameServerPeriod": 10_000, "allAckInSyncStateSet": "true"}
        servers.add(N0, **common | settings)
        group.becomes(1, 1, [1])
        servers.add(N1, **common | settings)
        group.becomes(1, 1, [1, 2])
        t = group.t
        t("mqadmin updateTopic -b @n0 -t T -r 1 -w 1")
        t.soon(lambda: t.route("T"), {"broker-a": "r1 w1 p6"})
        t(f"producer add p1 {NO_RETRY} {POLLING}\nsend T -n 5 --from p1")
        tables = servers.store(N1) / "config/topics.json"
        group.wait_until(lambda: tables.exists() and b'"T"' in tables.read_bytes())
        try:
            yield group
        finally:
            java.call("reset")


@on_both
def test_the_java_client_rides_through_failovers_until_nobody_in_sync_is_left(kind, java, tmp_path):
    with in_sync(kind, java, tmp_path) as group:
        t, servers, at = group.t, group.servers, f"-a {group.address}"
        t(f"consumer add c1 -g g -t T {POLLING}")
        t.gets(c1=5)
        first_end = group.epochs(N0)[1]
        servers.kill(N0)
        group.becomes(2, 2, [2])
        group.wait_until(lambda: group.status("p1") == "SEND_OK")
        group.wait_until(lambda: t.received("c1")[0] >= 6)  # its offset may not have been copied yet
        replica = "ReplicaIdentity{brokerName='broker-a',"
        assert group.mqadmin(f"getSyncStateSet {at} -b broker-a").split("\n") == [
            *("", "#brokerName\tbroker-a", "#MasterBrokerId\t2", f"#MasterAddr\t{N1}", "#MasterEpoch\t2"),
            *("#SyncStateSetEpoch\t3", "#SyncStateSetNums\t1", ""),
            f"InSyncReplica:\t{replica} brokerId=2, brokerAddress='{N1}', alive=true}}",
            "",
            f"NotInSyncReplica:\t{replica} brokerId=1, brokerAddress='{N0}', alive=false}}",
            "",
        ]
        elect = f"electMaster {at} -c DefaultCluster -bn broker-a -b 1"
        assert "CODE: 2012  DESC: Failed to elect a new master" in group.mqadmin(elect)

        servers.start(N0)
        group.becomes(2, 2, [1, 2])
        end = group.epochs(N1)[1]
        epochs = (
            f"#Epoch: EpochEntry{{epoch=1, startOffset=0, endOffset={first_end}}}\n"
            f"#Epoch: EpochEntry{{epoch=2, startOffset={first_end}, endOffset={end}}}\n"
        )
        printed = group.mqadmin("getBrokerEpoch -b broker-a")
        assert f"{N1}\n#brokerId\t0\n{epochs}" in printed and f"{N0}\n#brokerId\t1\n{epochs}" in printed
        assert group.mqadmin(f"getControllerMetaData {at}") == (
            "\n#ControllerGroup\tg\n#ControllerLeaderId\tn0\n#ControllerLeaderAddress\tCONTROLLER\n#Peer:\tn0:CONTROLLER\n"
        )
        assert group.mqadmin(elect).endswith(f"#BrokerMasterAddr\t{N0}\n#MasterEpoch\t3\n#SyncStateSetEpoch\t5\n")
        group.becomes(1, 3, [1, 2])
        group.wait_until(lambda: group.status("p1") == "SEND_OK")

        servers.kill(N1)
        group.becomes(1, 3, [1])
        t("mqadmin updateBrokerConfig -b @n0 -k minInSyncReplicas -v 2")
        refusal = group.status("p1")
        assert refusal["code"] == 1 and "in-sync replicas not enough" in refusal["message"]
        servers.kill(N0)
        group.becomes(None, 6, [1])  # three tries, an epoch each
        servers.start(N1)
        servers.let_pass(7)
        assert (group.known(), brokers(group.observer)) == ((None, 6, [1]), {})
        group.mqadmin(f"updateControllerConfig {at} -k enableElectUncleanMaster -v true")
        group.becomes(2, 7, [2])
        group.has_for_a_new_group(7)


@on_both
@pytest.mark.parametrize(("all_ack", "status"), [("false", "SEND_OK"), ("true", "FLUSH_SLAVE_TIMEOUT")])
def test_what_a_replaced_master_stores_is_cut_off_whatever_it_told_the_producer(kind, all_ack, status, java, tmp_path):
    """It is frozen for longer than its heartbeats may pause, and is slow to ask who the master is."""
    settings = {"allAckInSyncStateSet": all_ack, "syncBrokerMetadataPeriod": 600_000}
    with in_sync(kind, java, tmp_path, **settings) as group:
        t, servers = group.t, group.servers
        t(f"producer add stale {NO_RETRY} pollNameServerInterval=600000\nsend T --from stale")
        group.wait_until(lambda: group.epochs(N0) == group.epochs(N1))
        servers.freeze(N0)
        group.becomes(2, 2, [2])
        group.wait_until(lambda: group.status("p1") == "SEND_OK")
        servers.thaw(N0)
        servers.let_pass(12)
        assert brokers(group.observer)[0] == servers.address(N1)  # though it has registered as the master again
        assert group.status("stale") == status
        assert group.epochs(N0)[0] == {1: 0}

        servers.restart(N0)
        group.becomes(2, 2, [1, 2])
        assert group.epochs(N0) == group.epochs(N1)
        group.has_for_a_new_group(7)


@on_both
def test_a_master_that_restarts_into_its_first_epoch_strands_its_slave(kind, java, tmp_path):
    with in_sync(kind, java, tmp_path) as group:
        servers = group.servers
        group.kill_controller()
        assert group.status("p1") == "SEND_OK"
        end = group.epochs(N0)[1]
        servers.kill(N1)
        assert group.status("p1") == "FLUSH_SLAVE_TIMEOUT"  # the set cannot shrink
        servers.stop(N0)
        group.start_controller()
        servers.start(N0)
        group.becomes(1, 1, [1])
        starts, longer = group.epochs(N0)
        assert starts == {1: longer}
        servers.start(N1)
        servers.let_pass(15)
        assert (group.known(), group.epochs(N1)) == ((1, 1, [1]), ({1: 0}, end))


def test_real_servers_go_on_from_an_export_and_their_stores_come_back(java, tmp_path, capsys):
    address = f"127.0.0.1:{free_port()}"
    with Play(tmp_path / "home") as play:
        play(f"controller add controllerDLegerPeers=n0-{address}")
        ports = {node: free_port() for node in NODES}
        for node in NODES:
            play(
                f"broker add {node} playground.rocketmq=5.3 brokerName=broker-a listenPort={ports[node]} "
                f"enableControllerMode=true controllerAddr={address} mappedFileSizeCommitLog=4096 "
                "maxHashSlotNum=5000 maxIndexNum=20000 waitTimeMillsInSendQueue=5000"
            )
        play(f"topic create T -b broker-a -r 2 -w 2\nadvance 45s\nsend T -n 30\nlink cut {N0} {N1}")
        play(f"send T --body doomed\nbroker kill {N0}\nadvance 1m\nsend T -n 10\nadvance 2s")
    told = mqplay("export", tmp_path / "real", "--home", tmp_path / "home", check=True).stdout
    assert told.rindex("mqcontroller") < told.rindex(f"{N1}.conf") < told.rindex(f"{N0}.conf")
    with (tmp_path / "real/conf/controller.properties").open("a") as file:
        file.write("bindAddress=127.0.0.1\nmappedFileSize=1048576\n")

    with RocketMq5(tmp_path / "real") as real, closing(BuiltIn(tmp_path / "seen", real.namesrv)) as seen:
        group, real.ports = Group(real, java, seen, address), ports
        group.start_controller()
        real.start(N1)
        group.wait_until(lambda: 0 in brokers(seen))
        real.start(N0)
        group.wait_until(lambda: group.known() == (1, 1, [1, 2]))
        group.t("send T -n 20")
        group.has_for_a_new_group(60)
        group.wait_until(lambda: group.epochs(N0) == group.epochs(N1))
        java.call("reset")
    deployments.mqplay(capsys, "import", tmp_path / "real/conf", tmp_path / "real/store", "--home", tmp_path / "back")
    with Play(tmp_path / "back") as back:
        assert back("consumer add new -g new -t T\nsend T\nadvance 5s\nshow consumer new")["received"] == 61
        assert len(back("show replicas broker-a")["inSync"]) == 2
