"""The Java client against a stalled disk, on mqplay and on RocketMQ. A stall lasts until the test ends it."""

import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.interop import toolchain
from tests.interop.clients import BuiltIn
from tests.interop.servers import Mqplay, Mqplay5, RocketMq, RocketMq5, wait_for

NEVER = 600_000
BUSY = "busy, start flow control for a while"
DROPPED = f"broker {BUSY}, period in queue: Nms, size of queue: N"


class StallingRocketMq(RocketMq):
    def _launch_brokers(self, names):
        self._await_boot("namesrv")
        source = toolchain.HERE / "java" / "StallingBroker.java"
        for name in names:
            arguments = "StallingBroker", "-c", self.conf(name), "-n", self.namesrv
            self._launch(name, *arguments, source=source, stdin=subprocess.PIPE)

    def stall(self, name):
        self.processes[name].stdin.write(b"stall\n")
        wait_for(lambda: b"stalled" in (self.home / f"{name}.out").read_bytes())

    def end_stall(self, name):
        self.processes[name].stdin.write(b"\n")

    def close(self):
        super().close()
        for process in self.processes.values():
            if process.stdin:
                process.stdin.close()


class StallingMqplay(Mqplay):
    def stall(self, name):
        self.do(f"broker stall {name} 1h")

    def end_stall(self, name):
        self.do(f"broker stall {name} 0s")


class StallingRocketMq5(StallingRocketMq, RocketMq5):
    pass


class StallingMqplay5(StallingMqplay, Mqplay5):
    pass


KINDS = {"mqplay": StallingMqplay, "rocketmq": StallingRocketMq}
KINDS |= {"mqplay-5": StallingMqplay5, "rocketmq-5": StallingRocketMq5}


def failures(result):
    """By code and remark. A refusal that the client retried would be wrapped in "Send [3] times, still failed"."""
    remarks = (
        re.match(r"[\w.]+MQBrokerException: CODE: 2 +DESC: (.*?) BROKER", e["message"]) for e in result["errors"]
    )
    return Counter(
        re.sub(r"\d+", "N", remark[1]) if remark else error["code"]
        for remark, error in zip(remarks, result["errors"], strict=True)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_stalled_disk(kind, java, tmp_path):
    with KINDS[kind](tmp_path / "servers") as servers, closing(BuiltIn(tmp_path / "admin", servers.namesrv)) as admin:
        limits = {"waitTimeMillsInSendQueue": NEVER, "osPageCacheBusyTimeOutMills": NEVER}
        servers.write_conf("a", sendMessageThreadPoolNums=2, sendThreadPoolQueueCapacity=4, **limits)
        servers.write_conf("b", flushDiskType="SYNC_FLUSH", syncFlushTimeout=NEVER, **limits)
        servers.start("a", "b")
        java.namesrv = servers.namesrv
        try:
            story(servers, java, admin)
        finally:
            java.call("reset")


def story(servers, java, admin):
    def mqadmin(words, broker="a"):
        return admin.do(f"mqadmin {words} -b {servers.address(broker)}")["output"]

    def update(key, value, broker="a"):
        mqadmin(f"updateBrokerConfig -k {key} -v {value}", broker)

    def status(name):
        return int(re.search(rf"{name}\s*: (\d+)", mqadmin("brokerStatus"))[1])

    for topic, broker in (("A", "a"), ("Both", "a"), ("B", "b"), ("Both", "b")):
        mqadmin(f"updateTopic -t {topic} -r 1 -w 1", broker)
    wait_for(lambda: admin.do("mqadmin topicRoute -t Both").get("output", "").count("writeQueueNums") == 2)
    java.do("producer add patient sendMsgTimeout=60000")
    # Java retries a timeout if not a millisecond more than sendMsgTimeout has passed.
    java.do("producer add hasty sendMsgTimeout=3000 retryTimesWhenSendFailed=0")
    assert [java.do(f"send {topic} --from patient")["statuses"] for topic in "AB"] == [{"SEND_OK": 1}] * 2

    servers.stall("a")
    # One after the other: a timeout closes the connection, which would fail the second send in another way.
    assert failures(java.do("send A -n 2 --from hasty")) == {10002: 2}
    update("waitTimeMillsInSendQueue", 200)
    assert failures(java.do("send A -n 4 --threads 4 --from patient")) == {f"[TIMEOUT_CLEAN_QUEUE]{DROPPED}": 4}
    update("waitTimeMillsInSendQueue", NEVER)
    with ThreadPoolExecutor() as pool:
        queued = pool.submit(java.do, "send A -n 4 --threads 4 --from patient")
        wait_for(lambda: status("sendThreadPoolQueueSize") == 4)
        assert admin.do("send A")["errors"] == [{"code": 2, "message": f"[OVERLOAD]system {BUSY}"}]
        assert status("pageCacheLockTimeMills") > 1000
        update("osPageCacheBusyTimeOutMills", 1000)
        assert failures(queued.result()) == {f"[PCBUSY_CLEAN_QUEUE]{DROPPED}": 4}

    for name, settings, failed in (
        ("plain", "", 4),
        ("steered", "sendLatencyFaultEnable=true", 1),
        ("retrying", "addRetryResponseCode=2 vipChannelEnabled=true", 0),
    ):
        for clients in (java, admin):
            clients.do(f"producer add {name} sendMsgTimeout=60000 {settings}")
        expected = Counter({f"[REJECTREQUEST]system {BUSY}": failed})
        assert failures(java.do(f"send Both -n 8 --from {name}")) == expected
        assert admin.do(f"send Both -n 8 --from {name}")["failed"] == failed
    servers.end_stall("a")
    wait_for(lambda: status("putMessageTimesTotal") == 3)  # the two that timed out were stored

    update("syncFlushTimeout", 300, "b")
    servers.stall("b")
    assert java.do("send B -n 8 --threads 8 --from patient")["statuses"] == {"FLUSH_DISK_TIMEOUT": 8}
    servers.end_stall("b")


def test_an_address_that_leads_nowhere(java, tmp_path):
    with Mqplay(tmp_path / "servers") as servers:
        servers.add("a")
        java.namesrv = servers.namesrv
        try:
            servers.do(f"conf set a playground.reachableAt={servers.address('a')}")
            java.do("producer add vip vipChannelEnabled=true")
            error = java.do("send T --from vip")["errors"][0]
            assert (
                error["code"] == 10001 and f"connect to 127.0.0.1:{servers.ports['a'] - 2} failed" in error["message"]
            )
            assert java.do("send T")["statuses"] == {"SEND_OK": 1}
            servers.do("conf set a playground.reachableAt=192.0.2.10")
            java.do("producer add late")
            assert [error["code"] for error in java.do("send T --from late")["errors"]] == [10001]
        finally:
            java.call("reset")
