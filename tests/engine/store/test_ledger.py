"""DLedger's files: their bytes, and opening them after they have been damaged."""

import shutil
import struct

import pytest

from engine.events.storage import StoreRepaired
from tests.deployments import overwrite

N0, N1 = "broker-a-n0", "broker-a-n1"
GROUP = (
    "cluster add --dledger preferredLeaderId=n0 mappedFileSizeCommitLog=1024\ntopic create T -b broker-a -r 1 -w 1\n"
)


def file(play, node, name):
    return play.store(node) / f"dledger-{node[-2:]}" / name


def logs(play):
    return [list(host.store.log.records(0)) for host in play.cluster.hosts.values()]


def test_entries_their_index_and_the_end_of_a_segment(play):
    term = play(GROUP + "send T -n 5 --size 100\nadvance 3s\nshow replicas broker-a")["epoch"]
    data, index = (file(play, N1, f"{folder}/{0:020d}").open("rb") for folder in ("data", "index"))
    with data, index:
        segment, at = data.read(), 0
        for number in range(3):
            size = 48 + int.from_bytes(segment[at + 48 : at + 52])
            assert segment[at : at + 48] == struct.pack(">iiqqqiiii", 1, size, number, term, at, 0, 0, 0, size - 48)
            assert int.from_bytes(segment[at + 76 : at + 84]) == at + 48  # the record's own PHYSICALOFFSET
            assert index.read(32) == struct.pack(">iqiqq", 1, at, size, number, term)
            at += size
        assert segment[at : at + 8] == struct.pack(">ii", -1, 1024 - at)
    assert file(play, N1, "checkpoint").read_text() == "committedIndex=4\nendIndex=4\n"
    assert file(play, N1, "currterm").read_text().startswith(f"currTerm={term}\nvoteLeader=")


DAMAGE = {
    "no index": lambda folder: shutil.rmtree(folder / "index"),
    "short index": lambda folder: (folder / "index" / f"{0:020d}").write_bytes(b"\0\0\0\1"),
    "wrong index": lambda folder: overwrite(folder / "index" / f"{0:020d}", 32 * 9, b"\xff" * 96),
    "no queues": lambda folder: shutil.rmtree(folder.parent / "consumequeue"),
    "no notes": lambda folder: [
        (folder / "checkpoint").write_bytes(b"\xff=1"),
        (folder.parent / "playground.json").unlink(),
    ],
    "torn entry": lambda folder: overwrite(folder / "data" / f"{3072:020d}", 300, bytes(700)),
    "broken header": lambda folder: overwrite(folder / "data" / f"{3072:020d}", 0, b"\x07" * 20),
    "no last file": lambda folder: (folder / "data" / f"{3072:020d}").unlink(),
    "no first header": lambda folder: overwrite(folder / "data" / f"{0:020d}", 0, b"\x07" * 20),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_follower_ends_up_like_the_others(play, name):
    play(GROUP + f"send T -n 12 --size 100\nadvance 3s\nbroker kill {N1}")
    play.wait(play.cluster.hosts[N1].close_files())
    DAMAGE[name](file(play, N1, ""))
    play(f"broker start {N1}\nadvance 3s\nsend T\nadvance 5s")
    first, *others = logs(play)
    assert len(first) == 13 and others == [first, first]
    store = play.cluster.hosts[N1].store
    assert [store.message("T", 0, offset) for offset in range(13)] == first
    assert bool(play.events(StoreRepaired)) == (name not in ("no index", "short index", "wrong index", "no notes"))


def test_what_is_not_committed_stays_out_of_the_queues_through_a_save_and_a_restart(play):
    play(GROUP + f"send T -n 2\nbroker stop {N1}\nbroker stop broker-a-n2\nsend T\nsave open\nload open")
    for _ in range(2):
        store = play.cluster.hosts[N0].store
        assert (store.bounds("T", 0), store.committed, store.log.next) == ((0, 2), 2, 4)
        play.reopen()
    assert play(f"broker start {N1}\nadvance 10s\nshow topic T")["messages"] == 4
