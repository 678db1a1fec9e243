"""mqplay as a process that is killed, signalled, crowded or starved."""

import asyncio
import json
import os
import shlex
import signal
import subprocess
import sys

import pytest

from tests.durability.server import Rounds, serving
from tests.outcomes import ENVIRONMENT, MQPLAY, files_of, mqplay

pytestmark = pytest.mark.skipif(os.name != "posix", reason="signals and limits")


def results(run):
    assert "Traceback" not in run.stderr and "bug" not in run.stderr, run.stderr
    return [line.get("result") or line.get("error") for line in map(json.loads, run.stdout.splitlines())]


@pytest.mark.parametrize("version", ["4.9", "5.3"])
async def test_kill_9_loses_no_acknowledged_message(tmp_path, version):
    rounds = Rounds(tmp_path, seed=1, version=version)
    for number in range(4):
        await rounds.play(number)
    await rounds.finish()
    assert rounds.acknowledged


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_second_mqplay_is_refused_and_a_signal_stops_the_first_cleanly(tmp_path, number):
    async with serving(tmp_path) as server:
        await server.ready()
        await server.command("send T -n 3")
        second = await asyncio.to_thread(mqplay, "run", "-", "--home", tmp_path, script="send T")
        assert (second.returncode, second.stderr.count("\n")) == (2, 1)
        assert "Another mqplay is using" in second.stderr
        server.process.send_signal(number)
        assert (await server.process.wait(), await server.process.stderr.read()) == (0, b"")
    assert not (tmp_path / "store" / "broker-a" / "abort").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_long_command_cleanly(tmp_path, number):
    (script := tmp_path / "long.mqp").write_text("broker add broker-a\nproducer add p -t T --rate 100\nadvance 300d\n")
    command = [*MQPLAY, "run", str(script), "--json", "--home", str(tmp_path / "home")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=ENVIRONMENT) as process:
        process.stdout.readline(), process.stdout.readline()
        process.send_signal(number)
        assert (process.communicate(timeout=60)[1], process.returncode) == (b"", 130)
    assert not (tmp_path / "home" / "store" / "broker-a" / "abort").exists()


@pytest.mark.parametrize("how", [b"\x03", signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_the_screen_gives_the_terminal_back(tmp_path, how):
    import pty
    import termios

    ours, its = pty.openpty()
    termios.tcsetwinsize(its, (24, 80))
    before, printed = termios.tcgetattr(its), b""
    environment = ENVIRONMENT | {"TERM": "xterm-256color"}
    with subprocess.Popen([*MQPLAY, "--home", tmp_path], stdin=its, stdout=its, stderr=its, env=environment) as process:
        try:
            while b"Orders" not in printed:
                printed += read_some(ours)
            os.write(ours, how) if isinstance(how, bytes) else process.send_signal(how)
            while process.poll() is None:
                printed += read_some(ours, 0.1)
            printed += read_some(ours, 0)
        finally:
            process.kill()
    assert termios.tcgetattr(its) == before
    last = printed.rpartition(b"Orders")[2]
    assert all(code in last for code in (b"\x1b[?1049l", b"\x1b[?25h", b"\x1b[?1000l"))  # screen, cursor, mouse
    assert b"Traceback" not in printed
    assert not (tmp_path / "store" / "broker-a" / "abort").exists()
    os.close(ours), os.close(its)


def read_some(terminal, patience=60):
    import select

    readable = select.select([terminal], [], [], patience)[0]
    assert readable or patience < 60, "nothing came"
    return os.read(terminal, 1 << 20) if readable else b""


def test_thousands_of_queues_need_fewer_than_256_files(tmp_path):
    import resource

    def limited(script):
        limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))  # noqa: E731
        return results(mqplay("run", "-", "--json", "--home", tmp_path, script=script, preexec_fn=limit))

    first = limited("cluster add --masters 2\ntopic create T -c DefaultCluster -r 1024 -w 1024\nsend T -n 2048")
    assert len(first[-1]["sent"]) == 2048
    assert limited("consumer add c1 -g g -t T\nadvance 1s\nshow consumer c1")[-1]["received"] == 2048


def on_a_small_disk(folder, shell):
    """Runs a shell script with a real file system of 1 MiB on `folder`, in a mount namespace of its own."""
    mount = f"mount -t tmpfs -o size=1m tmpfs {shlex.quote(str(folder))}"
    if sys.platform != "linux" or subprocess.run(f"unshare -rm {mount}", shell=True, capture_output=True).returncode:
        pytest.skip("this system lets no user mount a file system")
    prelude = (
        f'{mount}; DISK={shlex.quote(str(folder))}; run() {{ {shlex.join(MQPLAY)} run - --json --home "$DISK/h"; }}\n'
    )
    command = ["unshare", "-rm", "sh", "-c", prelude + shell]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=ENVIRONMENT)


def test_a_disk_that_is_really_full_refuses_sends_and_loses_none(tmp_path):
    run = on_a_small_disk(
        tmp_path,
        """
        head -c 400000 /dev/zero > $DISK/ballast
        run <<END
        cluster add --masters 1 --slaves 1
        consumer add early -g early -t T
        send T -n 2000 --size 1k --key k
        advance 2m
        topic create Late -c DefaultCluster
        mqadmin queryMsgByKey -t T -k k
        save full
        undo
        broker restart broker-a
        show events -n 1000
END
        cat /dev/zero > $DISK/rest 2>/dev/null
        echo 'show cluster' | run > /dev/null
        rm $DISK/ballast $DISK/rest
        run <<END
        broker start broker-a
        consumer add c1 -g g -t T
        advance 1m
        show consumer c1
END
        """,
    )
    answers = results(run)
    sent, saving, undoing, events, consumer = (answers[at] for at in (2, 6, 7, 9, -1))
    assert "No space left" in sent["errors"][-1]["message"]
    assert "No space left" in saving["message"] and "No space left" in undoing["message"]
    assert any(event.get("fallback") == "unwritten" for event in events)
    assert "Not everything could be written" in run.stderr
    assert consumer["received"] == sent["statuses"]["SEND_OK"] > 100


def test_a_home_on_a_read_only_disk_is_refused(tmp_path):
    run = on_a_small_disk(
        tmp_path, "echo 'broker add b' | run >/dev/null; mount -o remount,ro $DISK; echo 'send T' | run"
    )
    assert (run.returncode, run.stdout) == (2, "")
    assert run.stderr == f"mqplay: Cannot use {tmp_path}/h as a home: Read-only file system\n"


def test_a_home_without_write_permission_is_refused_and_left_alone(tmp_path):
    mqplay("run", "-", "--home", tmp_path, script="broker add b mappedFileSizeCommitLog=4096")
    # Root writes anywhere, except from a user namespace that it has no identity in.
    as_user = ["unshare", "-U"] if os.geteuid() == 0 else []
    if subprocess.run(shlex.join([*as_user, "true"]), shell=True, capture_output=True).returncode:
        pytest.skip("root cannot be denied here")
    before = files_of(tmp_path)
    tmp_path.chmod(0o555)
    command = [*as_user, *MQPLAY, "run", "-", "--home", tmp_path]
    run = subprocess.run(command, input="send T", capture_output=True, encoding="utf-8", env=ENVIRONMENT)
    tmp_path.chmod(0o755)
    assert (run.returncode, files_of(tmp_path)) == (2, before)
    assert "Permission denied" in run.stderr
