"""`import --namesrv` brings offsets and placeholders, so the copy has the lag and the findings of the original."""

import asyncio

from msgspec.structs import replace

from engine.inspect.live.inspection import inspect
from engine.snapshot.views import Bounds
from playground.importing import placeholders
from playground.importing.home import Deployment, build_home
from tests.deployments import mqplay
from tests.playground.doctor.test_lag_from_outside import examined, script
from tests.support import Play
from tests.wire import served

GROUPS = {"hung": "--rate 0", "pinned": "--hang-key p-5", "slow": "--rate 0.5 --tags A", "gone": "", "fine": ""}
CLUSTER = script(
    "cluster add --masters 2 --slaves 1; topic create T -c DefaultCluster -r 2 -w 2",
    *(f"consumer add {name} -g {name} -t T {options}" for name, options in GROUPS.items()),
    "consumer add order -g order -t T --orderly --fail-key p-7",
    "producer add p -t T --rate 1 --tag A; advance 20s; consumer remove gone; advance 3m",
)


def in_the_copy(home, line):
    def run():
        with Play(home) as play:
            return play(line)

    return asyncio.to_thread(run)


async def imported(snapshot, home):
    return await build_home(home, Deployment(snapshot, []), lambda *_: None)


async def test_the_copy_has_the_lag_and_the_states_of_the_original(tmp_path):
    async with served(tmp_path / "real", CLUSTER) as live:
        await imported(await examined(live), tmp_path / "copy")
        real = await live("show groups")
    copy = await in_the_copy(tmp_path / "copy", "show groups")
    for name, group in real.items():
        assert abs(copy[name]["lag"] - group["lag"]) <= 3 * (name == "slow"), name  # what it had not yet saved
    assert abs(copy["gone"]["oldestAge"] - real["gone"]["oldestAge"]) < 1000
    later = await in_the_copy(tmp_path / "copy", "producer add p -t T --rate 1 --tag A\nadvance 70s\nshow groups")
    states = {"hung": "stuck", "pinned": "stuck", "order": "stuck", "slow": "slow", "gone": "offline", "fine": "ok"}
    assert {name: g["state"] for name, g in later.items()} == {name: g["state"] for name, g in real.items()} == states


ONE_QUEUE = "broker add a\ntopic create T -b a -r 2 -w 2\nconsumer add c -g g -t T\nadvance 11s\nconsumer remove c"


async def test_the_program_says_what_it_wrote_and_copies_no_message(tmp_path, capsys):
    async with served(tmp_path / "real", ONE_QUEUE + "\nsend T -n 30 --body private --key secret") as live:
        arguments = "import", "--namesrv", live.address("ns1"), "--home", tmp_path / "copy"
        assert "30 placeholder messages" in (await asyncio.to_thread(mqplay, capsys, *arguments))[1]
    assert (await in_the_copy(tmp_path / "copy", "consumer add c -g g -t T\nshow consumer c"))["received"] == 30
    log = b"".join(path.read_bytes() for path in (tmp_path / "copy" / "store" / "a" / "commitlog").iterdir())
    assert b"placeholder" in log and b"private" not in log and b"secret" not in log


async def test_high_offsets_are_kept_and_too_much_lag_is_cut_with_a_note(tmp_path, monkeypatch):
    monkeypatch.setattr(placeholders, "MOST", 100)
    async with served(tmp_path / "real", ONE_QUEUE) as live:
        snapshot, _ = await inspect([live.address("ns1")])
    high = 7_000_000_123
    bounds = {0: Bounds(5, high), 1: Bounds(high - 10**6, high), 2: Bounds(high, high)}
    broker = replace(snapshot.brokers[0], queues={"T": bounds}, offsets={"T@g": {0: high - 20, 1: 0, 2: 9}})
    changes = await imported(replace(snapshot, brokers=(broker,)), tmp_path / "copy")
    assert any("smaller here by 999,921 messages" in note for note in changes[""])
    rows = (await in_the_copy(tmp_path / "copy", "show topic T"))["queues"].values()
    assert [(row["max"], row["lag"]) for row in rows] == [(high, 20), (high, 79), (high, 0)]
    assert sum(path.stat().st_size for path in (tmp_path / "copy").glob("store/a/consumequeue/T/*/*")) < 300_000
