import socket
from contextlib import asynccontextmanager

import pytest

from engine.inspect.live import polling, reader
from engine.inspect.live.inspection import inspect
from engine.protocol import headers
from engine.protocol.codes import Request
from engine.protocol.errors import Refusal
from engine.protocol.signing import Credentials
from engine.snapshot.search import Search
from engine.store.index import Query
from playground.cli.logins import find_credentials, name_server_list
from playground.cli.sessions import attached
from playground.language.parser import parse
from playground.session import attached as attaching
from playground.text.problems import Problem
from tests.screen import showing
from tests.wire import following, heartbeat, run, send, served, until

SHOP = """cluster add --masters 2
mqadmin updateTopic -c DefaultCluster -t Orders -r 2 -w 2
mqadmin updateTopic -b broker-a -t Quiet
consumer add c1 -g billing -t Orders
send Orders -n 100 --key order-{n} --tag paid
send Quiet -n 3 --tag rare
advance 40s"""
FIRST_QUEUE = "mqadmin queryMsgByOffset -t Orders -b broker-a -i 0"


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    for name in ("NODES_EVERY", "FOCUS_EVERY", "STEADY_FOR"):
        monkeypatch.setattr(polling, name, 0.02)
    monkeypatch.setattr(attaching, "PAUSE_BETWEEN_REQUESTS", 0)


@pytest.fixture
async def live(tmp_path):
    async with served(tmp_path, SHOP) as playground:
        yield playground


@asynccontextmanager
async def watching(live, **options):
    async with attached([live.address("ns1")], **options) as session, following(session):
        yield session


async def refusal(session, line):
    return (await session.execute(parse(line))).error.message


async def test_the_topic_in_view_is_followed_closely(live):
    async with watching(live) as session:
        session.backend.look_at("Orders", ["Orders"])
        [member] = await until(lambda: session.snapshot().consumers)
        assert (member.name, member.client_id) == ("@billing.1", "127.0.0.1@c1")
        await live("consumer add c2 -g billing -t Orders")
        await until(lambda: len(session.snapshot().consumers) == 2)
        assert (await run(session, "show topic Orders"))["queues"]["broker-b:0"]["owners"] == ["@billing.2"]
        assert "QueuesMoved" in [event["type"] for event in await run(session, "show events")]
        assert (await run(session, "show topic Quiet"))["messages"] == 3
        assert (await run(session, "show group billing"))["topics"] == {"Orders": 0}
    assert (await live("show group billing"))["members"] == ["c1", "c2"]


async def test_a_node_that_stops_answering_is_stale_and_then_recovers(live):
    async with watching(live) as session:
        await run(session, "show topic Orders")
        await live("broker kill broker-b")
        await until(lambda: session.snapshot().broker("broker-b").state == "unreachable")
        assert (await run(session, "show topic Orders"))["messages"] == 100
        await live("broker start broker-b")
        await until(lambda: session.snapshot().broker("broker-b").state == "running")


async def test_messages_are_found_without_moving_an_offset(live):
    before = live.session.snapshot().broker("broker-a").offsets
    async with watching(live) as session:
        everything = await run(session, "message find -t Orders -n 200")
        assert everything["total"] == len({message["id"] for message in everything["messages"]}) == 100
        [one] = (await run(session, "message find -t Orders -k order-7"))["messages"]
        assert (await run(session, f"message find -i {one['id']}"))["messages"] == [one]
        assert len((await run(session, "message find -t Quiet --tag rare"))["messages"]) == 3
    assert live.session.snapshot().broker("broker-a").offsets == before


async def test_it_only_reads_and_says_what_it_cannot_do(live):
    async with watching(live) as session:
        for line, words in {
            "mqadmin deleteTopic -c DefaultCluster -t Orders": "--allow-writes",
            "send Orders": "--allow-writes",
            "advance 1m": "clock",
            "broker kill broker-a": "cannot start, stop or break",
            "conf set broker-a deleteWhen=05": "files",
            "consumer add c9 -g billing -t Orders": "joins no group",
        }.items():
            assert words in await refusal(session, line)
        with pytest.raises(Refusal, match="was not sent"):  # whatever a command might ask for
            request = Request.DELETE_TOPIC_IN_BROKER, headers.Topic("Orders")
            await session.backend.as_admin(session.backend.admin.do(live.address("broker-a"), *request))
        assert "Orders" in (await run(session, "mqadmin topicList"))["topics"]


def written(live):
    broker = live.session.cluster.hosts["broker-a"].broker
    return broker.store.log.end, list(broker.groups.table)


async def test_a_pull_out_of_bounds_makes_the_broker_write_nothing(live):
    before = written(live)
    async with watching(live) as session:
        for queue in ("-t Orders -i 0", "-t Quiet -i 7", "-t Quiet -i 3"):
            assert "no message at 999" in await refusal(session, f"mqadmin queryMsgByOffset -b broker-a {queue} -o 999")
        assert "Queue Offset:        1" in (await run(session, f"{FIRST_QUEUE} -o 1"))["output"]
    assert written(live) == before


async def test_paging_past_what_was_deleted_meanwhile_writes_nothing(tmp_path):
    script = """broker add broker-a mappedFileSizeCommitLog=4096 fileReservedTime=1
        topic create Orders -b broker-a -r 1 -w 1
        send Orders -n 200"""
    async with served(tmp_path, script) as live, watching(live) as session:
        browser, search = session.backend.browser, Search(Query("Orders"), oldest_first=True)
        assert len(await browser.next_page(search, 32)) == 32
        await live("advance 48h")
        before = written(live)
        low = live.session.cluster.hosts["broker-a"].broker.store.bounds("Orders", 0)[0]
        assert browser.record((await browser.next_page(search, 32))[0]).queue_offset == low > 32
        assert "no message at 0" in await refusal(session, f"{FIRST_QUEUE} -o 0")
        assert written(live) == before


async def test_looking_at_messages_does_not_create_the_tools_group(live):
    await live("mqadmin deleteSubGroup -b broker-a -g TOOLS_CONSUMER")
    before = written(live)
    async with watching(live) as session:
        for line in ("message find -t Orders", f"{FIRST_QUEUE} -o 0"):
            assert "TOOLS_CONSUMER" in await refusal(session, line)
    assert written(live) == before


@pytest.mark.parametrize(("lost", "silent"), [(2, []), (3, ["broker-a"])])
async def test_one_look_asks_three_times_before_it_calls_a_broker_unreachable(live, monkeypatch, lost, silent):
    monkeypatch.setattr(reader, "BETWEEN_TRIES", 1)
    handlers, code = live.session.cluster.hosts["broker-a"].broker.handlers, Request.GET_BROKER_RUNTIME_INFO
    answers = iter([*[lambda channel, _: channel.close()] * lost, handlers[code]])
    handlers[code] = lambda *request: next(answers)(*request)
    assert list((await inspect([live.address("ns1")], detail=False)).silent) == silent


async def test_with_allow_writes_commands_change_the_cluster(live):
    async with watching(live, writes=True) as session:
        assert (await run(session, "mqadmin updateTopic -b broker-b -t New\nsend New"))["statuses"] == {"SEND_OK": 1}
        assert "New" in session.snapshot().broker("broker-b").topics
        assert "joins no group" in await refusal(session, "consumer add c9 -g billing -t Orders")
    assert (await live("show topic New"))["messages"] == 1


async def test_the_screens_show_it(live):
    async with watching(live) as session, showing(session) as person:
        await person.until(lambda: "@billing.1" in person.sees and "25/25" in person.sees)
        assert live.address("ns1") in person.sees
        await person.press("3")
        await person.until(lambda: "order-99" in person.sees)
        await person.press("2")
        assert "accessMessageInMemoryMaxRatio" in person.sees or "autoCreateTopicEnable" in person.sees


async def test_the_playgrounds_own_screen_shows_outside_clients(live):
    peer = await live.peer()
    await peer.ask(heartbeat(group="billing", topic="Orders"))
    await peer.ask(send("Orders"))
    live.session.runner.paused = True
    async with showing(live.session) as person:
        assert "default, @shop" in person.sees
        assert "● @billing.1" in person.sees or "◆ @billing.1" in person.sees
        assert f"⇄ {live.address('ns1')}" in person.sees


async def test_an_address_where_nothing_answers():
    with socket.socket() as unused, pytest.raises(Problem, match="No name server answers"):
        unused.bind(("127.0.0.1", 0))
        await attached([f"127.0.0.1:{unused.getsockname()[1]}"]).__aenter__()
    for text in ("", "9876", "localhost", "localhost:0", "a:1;b"):
        with pytest.raises(Problem):
            name_server_list(text)


def test_credentials_come_from_a_file_or_the_environment(tmp_path, monkeypatch):
    file = tmp_path / "tools.yml"
    file.write_text("accessKey: ops\nsecretKey: 012345678\n")
    assert find_credentials(file) == Credentials("ops", "012345678")
    file.write_text("secretKey: [hush")
    with pytest.raises(Problem, match="accessKey") as caught:
        find_credentials(file)
    assert "hush" not in str(caught.value)
    monkeypatch.setenv("MQPLAY_ACCESS_KEY", "ops")
    with pytest.raises(Problem, match="MQPLAY_SECRET_KEY"):
        find_credentials()
    monkeypatch.setenv("MQPLAY_SECRET_KEY", "hush")
    assert find_credentials() == Credentials("ops", "hush")
