import asyncio
import json
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from engine.gateway.descriptors import raise_limit
from engine.protocol import bodies, headers
from engine.runtime.tcp import split_address
from playground import cli
from playground.cli.sessions import opened
from playground.history.timeline import Timeline
from playground.session.ports import Ports, listening_if_possible
from playground.text.problems import Problem
from tests.outcomes import MQPLAY, ROOT, mqplay
from tests.support import Play
from tests.wire import Peer, heartbeat, pull, route, send, served, until


@contextmanager
def serving(home, port=0, descriptors=None):
    command = [*MQPLAY, "serve", "--json", "--home", home, "--port", str(port)]
    if descriptors:
        command = ["sh", "-c", f'ulimit -n {descriptors} && exec "$@"', "sh", *command]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8") as process:
        try:
            yield process
        finally:
            process.kill()


async def send_and_wait_for_it(namesrv):
    """A delayed message, which arrives only if the clock is running."""
    finder = await Peer.to(namesrv)
    found = (await finder.ask(route("TBW102"))).body_as(bodies.Route)
    [broker] = found.broker_datas
    peer = await Peer.to(broker.any_address)
    codes = [(await peer.ask(request)).code for request in (send(properties="DELAY\x011"), pull(hold=60_000))]
    finder.writer.close()
    peer.writer.close()
    return codes


def test_serve_takes_commands_and_outlives_its_input(tmp_path):
    with serving(tmp_path) as process:
        word, namesrv = process.stdout.readline().split()
        process.stdin.write("brokr add x\nexpect cluster.length == 9\n\nshow cluster\nclock speed 10\n")
        process.stdin.close()
        answers = [json.loads(process.stdout.readline()) for _ in range(4)]
        assert (word, [answer["line"] for answer in answers]) == ("ready", [1, 2, 4, 5])
        assert ["error" in answer for answer in answers] == [True, True, False, False]
        assert list(answers[2]["result"]) == ["ns1", "broker-a"]
        assert asyncio.run(send_and_wait_for_it(namesrv)) == [0, 0]
        process.terminate()
        assert process.wait(60) == 0 or sys.platform == "win32"
    with Play(tmp_path) as play:
        assert play("show topic T")["messages"] == 1


@pytest.mark.skipif(sys.platform == "win32", reason="it has no ulimit")
@pytest.mark.parametrize("descriptors", [256, 1024])
def test_idle_connections_leave_the_stores_their_descriptors(tmp_path, descriptors):
    if raise_limit() < descriptors + 200:
        pytest.skip("the test itself may not open so many")
    with serving(tmp_path, descriptors=descriptors) as process, ExitStack() as idle:

        def do(line):
            print(line, file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            assert "error" not in answer, answer
            return answer["result"]

        namesrv = process.stdout.readline().split()[1]
        peers = [idle.enter_context(socket.create_connection(split_address(namesrv))) for _ in range(descriptors + 50)]
        assert peers[-1].recv(1) == b""
        do("broker add broker-b")
        do("topic create Wide -c DefaultCluster -r 100 -w 100")
        assert do("send Wide -n 400")["statuses"] == {"SEND_OK": 400}
        do("advance 1m")
        assert do("message find -t Wide")["total"] == 400
        process.terminate()
        assert process.wait(60) == 0
        [complaint] = process.stderr.read().splitlines()
        assert "ns1 refuses new connections" in complaint


def test_serve_says_that_its_port_is_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other, serving(tmp_path, port := other.getsockname()[1]) as process:
        out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (2, "")
    assert f"cannot listen on 127.0.0.1:{port}" in err


def test_serve_refuses_a_host_that_is_no_address(tmp_path):
    with pytest.raises(Problem, match="not an address of this machine"):
        cli.run(["serve", "--home", str(tmp_path), "--host", "127.0.0"])


async def test_ports_stay_the_same_through_an_undo(tmp_path):
    async with served(tmp_path) as live:
        ports = await live("send T\nshow ports")
        await live("undo")
        assert await live("show ports") == ports
        assert (await (await live.peer()).ask(send())).header_as(headers.Sent).queue_offset == 0
        assert live.session.listener(Timeline).journal.gaps()


async def test_a_web_visitor_gets_no_ports(tmp_path, monkeypatch):
    monkeypatch.setenv("MQPLAY_VISITOR", "1")
    async with opened(tmp_path) as session, listening_if_possible(session):
        assert session.find(Ports) is None


def test_the_feed_is_printed_as_it_happens_and_serve_ends_with_its_input(tmp_path):
    lines = "topic create T -b broker-a -r 1 -w 2\nsend 'not legal' -n 50\n"
    done = mqplay("serve", "--home", tmp_path, "--port", 0, "--json", "--feed", "--until-eof", script=lines)
    assert done.returncode == 0 and len(done.stdout.splitlines()) == 3
    assert [json.loads(line)["type"] for line in done.stderr.splitlines()] == [
        "TopicChanged",
        "Noticed",
        "NodeChanged",
        "SendFailed",
    ]


@pytest.mark.parametrize(("name", "request_"), [("@shop", send()), ("@g", heartbeat())])
async def test_a_fault_can_be_set_before_its_client_connects(tmp_path, name, request_):
    async with served(tmp_path, f"broker add broker-a\nlink delay {name} broker-a 1h") as live:
        peer = await live.peer()
        waiting = peer.post(request_)
        await until(lambda: any(connection._in_transit for connection in live.gateway.connections))
        await live("advance 2h")
        assert (await peer.answer(waiting)).code == 0


def test_serve_runs_a_home_that_was_left_paused_and_says_when_a_load_pauses_it(play):
    play("broker add broker-a\nclock pause\nsave still")
    play.quit()
    with serving(play.home) as process:
        process.stdout.readline()
        print("show clock\nload still", file=process.stdin, flush=True)
        clock, loaded = (json.loads(process.stdout.readline()) for _ in range(2))
    assert not clock["result"]["paused"] and "clock resume" in loaded["notices"][0]


def test_a_controller_that_does_not_start_is_reported(play):
    play("controller add")
    play.quit()
    with (play.home / "conf" / "controller.properties").open("a") as file:
        file.write("controllerDLegerSelfId=n9\n")
    command = [*MQPLAY, "serve", "--home", play.home, "--port", "0", "--until-eof"]
    done = subprocess.run(command, cwd=ROOT, input="", capture_output=True, encoding="utf-8", check=True)
    assert "n9 is not in controllerDLegerPeers" in done.stderr
