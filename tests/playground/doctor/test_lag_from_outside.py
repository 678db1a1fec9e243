"""The same groups through the ports, where only what a real client tells is known: `doctor --namesrv` and `attach`."""

import asyncio
from collections import Counter

import pytest

from engine.inspect.live import polling
from engine.inspect.live.inspection import inspect
from engine.protocol import bodies, headers
from engine.protocol.codes import Request
from engine.protocol.command import Command, success
from engine.snapshot.lag import group_lags
from playground.cli import deployments
from playground.cli.sessions import attached
from playground.doctor.rules import examine
from playground.session import attached as attaching
from tests.deployments import findings, mqplay
from tests.playground.doctor.test_lag import C1, HEALTHY, START, TROUBLE, P
from tests.wire import following, heartbeat, run, served, until

# A frozen or cut-off member does not answer, which takes a timeout on the wall's clock. A listener that takes
# minutes for each message cannot be told from one that hangs.
ANSWERING = [name for name in TROUBLE if name not in ("frozen", "cut off", "very slow")]


def script(*parts):
    return "; ".join(parts).replace("; ", "\n")


async def examined(live):
    snapshot, _ = await inspect([live.address("ns1")], pause=lambda topics: live("advance 10s"))
    return snapshot


def told(found):
    return {(finding.rule, finding.severity) for finding in found}


@pytest.mark.parametrize("name", ANSWERING)
async def test_two_samples_find_what_the_playground_knows(tmp_path, name):
    story, rule, severity, _ = TROUBLE[name]
    async with served(tmp_path, script(START, story)) as live:
        outside, inside = examine(await examined(live)), examine(live.session.snapshot())
    assert (outside[0].rule, outside[0].severity) == (rule, severity)
    assert {finding.rule for finding in outside} == {finding.rule for finding in inside}


@pytest.mark.parametrize("name", HEALTHY)
async def test_a_healthy_group_gets_no_finding_from_inside_or_outside(tmp_path, name):
    async with served(tmp_path, script(START, HEALTHY[name])) as live:
        assert await live("show findings") == []
        assert [finding.explanation.title for finding in examine(await examined(live))] == []


async def test_the_doctor_names_the_process_the_message_and_what_to_run(tmp_path, capsys, monkeypatch):
    async with served(tmp_path, script(START, TROUBLE["pinned"][0])) as live:
        loop = asyncio.get_running_loop()
        monkeypatch.setattr(
            deployments,
            "between_samples",
            lambda seconds, _: asyncio.wrap_future(asyncio.run_coroutine_threadsafe(live(f"advance {seconds}s"), loop)),
        )
        [found] = await asyncio.to_thread(findings, capsys, "--namesrv", live.address("ns1"))
        assert "(key p-5)" in found["message"] and "127.0.0.1@c1" in found["message"]
        look = next(line for line in found["fix"].splitlines() if "queryMsgByOffset" in line)
        assert "p-5" in (await live(look.removeprefix("sh bin/")))["output"]


@pytest.mark.parametrize("interval", ["-1", "2", "1.5", "9" * 5000])
def test_a_bad_interval_is_refused(capsys, interval):
    with pytest.raises(SystemExit):
        mqplay(capsys, "doctor", "--namesrv", "127.0.0.1:1", f"--interval={interval}")
    assert "from 5 to 600" in capsys.readouterr().err


async def test_a_member_that_says_nothing_is_judged_by_its_offsets(tmp_path):
    async with served(tmp_path, script(START, C1, P, "advance 9s", "consumer remove c1", "advance 2m")) as live:
        broker = live.session.cluster.hosts["a"].broker
        await (await live.peer("a")).ask(heartbeat(group="ship", topic="S"))
        broker.handlers[Request.GET_CONSUMER_RUNNING_INFO] = lambda *_: Command(1, remark="too low to finish")
        [found] = examine(await examined(live))
        assert found.severity == "warning" and "do not move" in found.explanation.title


async def test_a_pull_consumer_without_heartbeats_is_not_offline(tmp_path):
    async with served(tmp_path, script(START, C1, P, "advance 9s", "consumer remove c1", "advance 2m")) as live:
        peer = await live.peer("a")

        async def read_on(topics):
            await live("advance 10s")
            for queue_id in range(4):
                await peer.ask(Command(Request.UPDATE_CONSUMER_OFFSET, headers.GroupOffset("ship", "S", queue_id, 6)))
            await live("advance 2s")

        snapshot, _ = await inspect([live.address("ns1")], pause=read_on)
        assert [finding.rule for finding in examine(snapshot)] == ["group_slow"]
        assert [finding.rule for finding in examine(live.session.snapshot())] == ["group_slow"]


async def test_odd_running_info_and_a_broker_without_time_spans_do_no_harm(tmp_path):
    queue = bodies.MessageQueue("S", "a", 0)
    odd = bodies.RunningInfo(
        {queue: bodies.QueueInfo(-7, -1, cached_msg_min_offset=9, last_consume_timestamp=2**62)},
        properties={"PROP_THREADPOOL_CORE_SIZE": "many", "consumeTimeout": ["x"]},
        status_table={"S": bodies.ConsumeStatus(consume_OKTPS=-3, consume_RT=1e300)},
    )
    async with served(tmp_path, script(START, TROUBLE["hung"][0])) as live:
        handlers = live.session.cluster.hosts["a"].broker.handlers
        handlers[Request.GET_CONSUMER_RUNNING_INFO] = lambda *_: success(body=odd)
        del handlers[Request.QUERY_CONSUME_TIME_SPAN]
        snapshot = await examined(live)
    assert examine(snapshot) and group_lags(snapshot)["ship"].lag == 1220


CLUSTER = script(
    "cluster add --masters 2 mappedFileSizeCommitLog=16384",
    *(f"topic create T{n} -c DefaultCluster -r 2 -w 2" for n in range(5)),
    "topic create Unread -c DefaultCluster -r 1 -w 2; send Unread -n 8",
    "consumer add hung -g hung -t T1 --rate 0; consumer add slow -g slow -t T2 --rate 0.4",
    "consumer add gone -g gone -t T3; consumer add fails -g fails -t T4 --fail-rate 1; consumer add ok -g ok -t T0",
    *(f"producer add p{n} -t T{n} --rate 1" for n in range(5)),
    "advance 9s; consumer remove gone; advance 3m",
)


async def follow_until(session, condition):
    async with following(session):
        await until(condition)


async def test_attach_sees_topics_that_are_not_in_view_and_agrees_with_the_doctor(tmp_path, monkeypatch):
    monkeypatch.setattr(attaching, "PAUSE_BETWEEN_REQUESTS", 0)
    monkeypatch.setattr(polling, "LATE_EVERY", 0.1)
    async with served(tmp_path, CLUSTER) as live, attached([live.address("ns1")]) as session:
        assert session.backend.first_round == (0, 15)
        assert {group.state for group in group_lags(session.snapshot()).values()} == {"unknown"}
        session.backend.look_at("T0", ["T0"])
        # It does not look during the jump between the two samples, where it would see half of one.
        await follow_until(session, lambda: session.backend.first_round is None)
        doctor = told(examine(await examined(live)))
        assert {rule for rule, _ in doctor} >= {"group_stuck", "group_slow", "group_offline", "group_failing"}
        assert {("unread_queues", "error"), ("expiring_unconsumed", "warning")} <= doctor
        await follow_until(session, lambda: told(examine(session.snapshot())) == doctor)
        assert {(f["rule"], f["severity"]) for f in await run(session, "show findings")} == doctor


async def test_a_quiet_topic_costs_a_round_few_requests(tmp_path, monkeypatch):
    monkeypatch.setattr(attaching, "PAUSE_BETWEEN_REQUESTS", 0)
    topics = [f"topic create T{n} -b a; consumer add c{n} -g g{n} -t T{n}; send T{n}" for n in range(5)]
    async with served(tmp_path, script("broker add a", *topics, "advance 20s")) as live:
        async with attached([live.address("ns1")]) as session:
            reader, asked = session.backend.reader, Counter()
            ask = reader.ask
            reader.ask = lambda node, *request: asked.update([node.name]) or ask(node, *request)
            await session.backend.read_everything()
        assert asked["a"] == 5 * (4 + 4 + 2) + 9  # each topic, its retry topic and its group; the broker's own three


async def test_a_group_behind_a_proxy_is_seen_by_its_retry_topic(tmp_path, capsys):
    story = "broker add broker-a playground.rocketmq=5.3; proxy add px; topic create T -b broker-a --type NORMAL"
    story += "; consumer add c -g g -t T --proxy px --rate 0; send T -n 4; advance 65s"
    async with served(tmp_path, script(story)) as live:
        _, out = await asyncio.to_thread(mqplay, capsys, "doctor", "--namesrv", live.address("ns1"), "--interval", "0")
    assert "Not checked: consumers behind a proxy" in out
    assert "Popped messages of T have come back to g 4 times" in out
