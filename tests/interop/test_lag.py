"""RocketMQ's own consumers, stuck, slow, offline and failing on its own broker: `doctor`, `attach` and `import`.

A message is late after 15 s here. With MQPLAY_REAL_PATIENCE=1 it takes the product's 60 s.
"""

import asyncio
import os
import time
from contextlib import closing

from engine.inspect.live import measuring, polling, samples
from engine.snapshot import lag, stalls
from playground.cli.sessions import attached
from tests.deployments import findings, mqplay
from tests.interop.clients import BuiltIn
from tests.interop.servers import RocketMq, wait_for
from tests.support import Play
from tests.wire import following, run

LATE = stalls.LATE if os.environ.get("MQPLAY_REAL_PATIENCE") else 15_000
ONE_THREAD = "consumeThreadMin=1 consumeThreadMax=1"
# group: (how its consumer differs, the rule, some words of the finding)
GROUPS = {
    "pinned": ("--hang-key p-3", "group_stuck", "on one message in T, at offset"),
    "hung": (f"--hang-key p-3 {ONE_THREAD}", "group_stuck", "does not return"),
    "poisoned": ("--orderly --fail-key p-3", "group_stuck", "keeps failing"),
    "slow": (ONE_THREAD, "group_slow", "will not catch up"),
    "failing": ("--fail-rate 1", "group_failing", "is failing"),
    "gone": ("", "group_offline", "is offline"),
    "healthy": ("", None, ""),
    "filtering": ("--tags rare", None, ""),
}


def told(found):
    return sorted((f["rule"], f["severity"], f["message"].split()[0]) for f in found)


async def seen_by_attach(namesrv, wanted):
    async with attached([namesrv]) as session, following(session), asyncio.timeout(90):
        while told(await run(session, "show findings")) != wanted:
            await asyncio.sleep(0.5)
        return await run(session, "show groups")


def test_real_consumers_in_trouble(java, tmp_path, capsys, monkeypatch):
    for module in (stalls, lag, samples, measuring):
        monkeypatch.setattr(module, "LATE", LATE)
    monkeypatch.setattr(polling, "LATE_EVERY", 2.5)
    with RocketMq(tmp_path / "servers") as real, closing(BuiltIn(tmp_path / "clients", real.namesrv)) as ours:
        real.add("broker-a", autoCreateTopicEnable="false")
        java.namesrv = real.namesrv
        ours.do(f"mqadmin updateTopic -b {real.address('broker-a')} -t T -r 2 -w 2")
        wait_for(lambda: "error" not in ours.do("mqadmin topicRoute -t T"))
        try:
            for group, (options, *_) in GROUPS.items():
                line = f"consumer add {group} -g {group} -t T {options}"
                # These two are the Java client's own, and not in mqplay's language.
                threads = {"consumeThreadMin": "1", "consumeThreadMax": "1"} if ONE_THREAD in line else {}
                more = {"settings": threads, "takes": 2000 * (group == "slow")}
                assert java.do(line.replace(ONE_THREAD, ""), **more) == {}
            ours.do("producer add p -t T --rate 5")
            wait_for(lambda: len(java.do("show consumer gone")["deliveries"]) > 3)
            java.do("consumer stop gone")
            time.sleep(LATE / 1000 * 1.15)
            wanted = sorted((rule, group) for group, (_, rule, _) in GROUPS.items() if rule)
            found = []

            def doctor_finds_all():
                found[:] = findings(capsys, "--namesrv", real.namesrv, "--interval", "5")
                return sorted((rule, group) for rule, _, group in told(found)) == wanted

            wait_for(doctor_finds_all)
            for finding in found:
                assert GROUPS[finding["message"].split()[0]][2] in finding["message"]
            pinned = next(f for f in found if f["message"].startswith("pinned"))
            assert "(key p-3)" in pinned["message"]

            async def attach_and_import():
                arguments = "import", "--namesrv", real.namesrv, "--home", tmp_path / "copy", "--interval", "5"
                importing = asyncio.to_thread(mqplay, capsys, *arguments)
                return (await asyncio.gather(seen_by_attach(real.namesrv, told(found)), importing))[0]

            groups = asyncio.run(attach_and_import())
            status, message = (line for line in pinned["fix"].splitlines() if line.startswith("sh bin/"))
            assert "hangIfTold" in java.do(status.removeprefix("sh bin/").replace(f"-n {real.namesrv}", ""))["output"]
            assert "p-3" in java.do(message.removeprefix("sh bin/").replace(f"-n {real.namesrv}", ""))["output"]
        finally:
            java.call("reset")
    assert groups["healthy"]["state"] == groups["filtering"]["state"] == "ok"
    with Play(tmp_path / "copy") as play:
        assert abs(play("show groups")["gone"]["lag"] - groups["gone"]["lag"]) < groups["gone"]["lag"] / 2
        copied = play("producer add p -t T --rate 5\nadvance 90s\nshow groups")
    assert {name: group["state"] for name, group in copied.items()} == {n: g["state"] for n, g in groups.items()}
