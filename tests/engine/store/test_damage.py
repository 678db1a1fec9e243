"""A closed home is damaged, and opened again."""

import os
import shutil

import pytest

from engine.events.nodes import StartFailed
from engine.events.settings import FileUnusable
from engine.events.storage import StoreRepaired
from engine.home.folder import HomeError
from engine.protocol import record as codec
from engine.store import commitlog
from tests.deployments import overwrite

SEGMENT, COUNT = 4096, 60


@pytest.fixture
def records(play):
    play(f"""
        broker add broker-a mappedFileSizeCommitLog={SEGMENT} mappedFileSizeConsumeQueue=400
        topic create T -b broker-a -r 2 -w 2
        send T -n {COUNT} --key k{{n}} --tag a
    """)
    stored = list(play.cluster.hosts["broker-a"].store.log.records(0))
    play.quit()
    return stored


def segment(play, position):
    return play.store() / "commitlog" / f"{position - position % SEGMENT:020d}"


def flip(play, position, mask=0xFF):
    path, at = segment(play, position), position % SEGMENT
    overwrite(path, at, bytes([path.read_bytes()[at] ^ mask]))


def delivered(play, tags="*"):
    play.open()
    play(f"consumer add c1 -g g -t T --tags '{tags}' consumeFromWhere=CONSUME_FROM_FIRST_OFFSET\nadvance 1m")
    return play.received("c1")


def repairs(play):
    return [event.repair for event in play.events(StoreRepaired)]


def test_a_torn_last_record_is_set_aside_and_its_place_is_used_again(play, records):
    last = records[-1]
    overwrite(segment(play, last.physical_offset), last.physical_offset % SEGMENT + 60, bytes(last.size - 60))
    assert delivered(play) == COUNT - 1
    (torn,) = (event for event in play.events(StoreRepaired) if event.repair == "torn_tail")
    assert codec.encode(last).startswith((play.store() / torn.copy).read_bytes())
    play("send T -n 2")
    assert play.received("c1") == COUNT + 1


@pytest.mark.parametrize(
    ("at", "mask"),
    [
        (0, 0xFF),
        (3, 1),
        (5, 0xFF),
        (9, 0xFF),
        (15, 4),
        (20, 0x7F),
        (27, 1),
        (27, 2),
        (27, 8),
        (35, 1),
        (87, 1),
        (89, 1),
    ],
    ids=lambda value: str(value),
)
def test_a_flipped_byte_in_the_middle_costs_one_record_and_is_told(play, records, at, mask):
    victim = records[21]
    flip(play, victim.physical_offset + at, mask)
    shutil.rmtree(play.store() / "consumequeue")  # as a rebuild must not be misled by it either
    assert delivered(play) == COUNT - 1
    (damage,) = (event for event in play.events(StoreRepaired) if event.repair == "damage")
    assert (damage.offset, (play.store() / damage.copy).stat().st_size) == (victim.physical_offset, victim.size)
    play.reopen()
    assert repairs(play).count("damage") == 1


def test_a_clean_start_notices_a_flipped_byte(play, records):
    flip(play, records[21].physical_offset + 89)
    play.open()
    assert repairs(play) == ["damage"]


def test_damage_too_old_for_a_start_to_look_at_is_told_when_it_is_read(play, records, monkeypatch):
    monkeypatch.setattr(commitlog, "CHECKED_BYTES", 100)
    play.open()
    play.quit()
    flip(play, records[21].physical_offset + 89)
    assert delivered(play) == COUNT - 1
    assert repairs(play) == ["damage"]


def test_a_long_run_of_zeros_does_not_hide_what_follows(play):
    play("broker add broker-a\nproducer add p compressMsgBodyOverHowmuch=9999999")
    play("send T --from p\nsend T -n 5 --size 1m --from p\nsend T -n 3 --from p")
    play.quit()
    overwrite(play.store() / "commitlog" / f"{0:020d}", 400, bytes(commitlog.LONGEST_HOLE + 400_000))
    shutil.rmtree(play.store() / "consumequeue")
    assert delivered(play) == 4
    assert "damage" in repairs(play)


@pytest.mark.parametrize("harm", [lambda path: os.truncate(path, 1000), lambda path: path.unlink()])
def test_a_segment_that_is_cut_short_or_gone_spares_the_later_ones(play, records, harm):
    harm(segment(play, SEGMENT))
    survivors = delivered(play)
    assert survivors >= sum(record.physical_offset // SEGMENT != 1 for record in records) and survivors < COUNT
    assert {"damage", "missing"} & set(repairs(play))


def test_a_lost_end_is_told(play, records):
    segment(play, records[-1].physical_offset).unlink()
    assert delivered(play) < COUNT
    assert "missing" in repairs(play)


QUEUE_HARM = {
    "all gone": lambda folder: shutil.rmtree(folder.parent.parent),
    "one gone": shutil.rmtree,
    "first file gone": lambda folder: min(folder.iterdir()).unlink(),
    "cut short": lambda folder: os.truncate(min(folder.iterdir()), 33),
    "noise": lambda folder: min(folder.iterdir()).write_bytes(bytes(range(200)) * 2),
    "one position": lambda folder: overwrite(min(folder.iterdir()), 7 * 20 + 7, b"\x01"),
    "one tag": lambda folder: overwrite(min(folder.iterdir()), 7 * 20 + 19, b"\x01"),
}


@pytest.mark.parametrize("harm", QUEUE_HARM)
def test_consume_queues_are_rebuilt(play, records, harm):
    QUEUE_HARM[harm](play.store() / "consumequeue" / "T" / "0")
    assert delivered(play, "a") == COUNT
    assert repairs(play) == ["queues"]


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b"not a database" * 999),
        lambda path: os.truncate(path, 5000),
        lambda path: overwrite(path, 4096, b"\xff" * (path.stat().st_size - 4096)),
    ],
)
def test_the_index_is_rebuilt(play, records, harm):
    harm(play.store() / "index.sqlite")
    play.open()
    assert records[33].msg_id in play("mqadmin queryMsgByKey -t T -k k33")["output"]


@pytest.mark.parametrize("table", ["topics", "subscriptionGroup", "consumerOffset"])
def test_a_truncated_table_falls_back_on_its_bak_or_stops_its_broker(play, records, table):
    delivered(play)
    play("mqadmin updateSubGroup -b broker-a -g other\nadvance 20s")
    play.quit()
    path = play.store() / "config" / f"{table}.json"
    os.truncate(path, 20)
    play.open()
    assert [event.file for event in play.events(FileUnusable)][:1] == [f"store/broker-a/config/{table}.json"]
    assert play.cluster.hosts["broker-a"].state == "running"
    play.quit()
    os.truncate(path, 20)
    os.truncate(f"{path}.bak", 20)
    play.open()
    assert f"{table}.json cannot be read" in play.events(StartFailed)[-1].message
    assert path.stat().st_size == 20


def test_a_damaged_table_with_no_bak_starts_empty_and_is_kept(play, records):
    path = play.store() / "config/topics.json"
    os.truncate(path, 20)
    damaged = path.read_bytes()
    path.with_name("topics.json.bak").unlink(missing_ok=True)
    play.open()
    assert "T" not in play.cluster.hosts["broker-a"].broker.topics.table
    assert [event.file for event in play.events(FileUnusable)] == ["store/broker-a/config/topics.json"]
    play("topic create New -b broker-a")
    assert path.with_name("topics.json.damaged").read_bytes() == damaged


@pytest.mark.parametrize("file", ["history.json", "store/broker-a/playground.json", "timeline.jsonl"])
def test_the_playgrounds_own_json_can_be_lost(play, records, file):
    os.truncate(play.home / file, 10)
    assert delivered(play) == COUNT


def test_a_name_server_without_a_port_is_refused_by_name(play):
    play.quit()
    (play.home / "playground.toml").write_text('format = 1\n[name_servers.ns1]\naddress = "localhost"')
    with pytest.raises(HomeError, match=r"`ns1\.address` must be HOST:PORT"):
        play.open()


def test_a_truncated_plan_is_refused_and_left_alone(play, records):
    (plan := play.home / "playground.toml").write_text('format = 1\n[name_servers.ns1]\naddress = "127')
    with pytest.raises(HomeError) as refusal:
        play.open()
    assert (refusal.value.cause, refusal.value.path) == ("damaged", plan)
    assert plan.read_text().endswith('"127')
