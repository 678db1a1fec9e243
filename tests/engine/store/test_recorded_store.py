"""A store that a real broker wrote."""

import shutil

import pytest

from engine.store.tables import Tables
from tests.support import DATA


def queue_files(store):
    return {path.relative_to(store): path.read_bytes() for path in store.glob("consumequeue/*/*/*")}


def test_it_opens_with_its_messages_and_offsets(play):
    play.adopt_recorded_store()
    queues = play("show topic Orders -g billing")["queues"]
    assert [(queue["offset"], queue["max"]) for queue in queues.values()] == [(17, 17), (14, 14), (13, 13), (14, 15)]
    assert play("message find")["total"] == 86
    assert (
        play("message find --tag 退款")["total"]
        == play("consumer add c1 -g new -t Orders --tags 退款\nshow consumer c1")["received"]
        > 0
    )


def test_its_consume_queues_are_rebuilt_to_the_same_bytes(play):
    play.adopt_recorded_store()
    play.quit()
    shutil.rmtree(play.store() / "consumequeue")
    play.open()
    # The topic Auto was deleted by the real broker, which leaves no trace of that in its commitlog.
    rebuilt = {path: data for path, data in queue_files(play.store()).items() if "Auto" not in path.parts}
    assert rebuilt == queue_files(DATA / "store")


@pytest.mark.parametrize("name", ["topics", "groups", "offsets", "delays"])
def test_its_tables_are_written_back_to_the_same_bytes(tmp_path, name):
    shutil.copytree(DATA / "store/config", tmp_path / "config")
    table = getattr(Tables(tmp_path), name)
    original = table.path.read_bytes()
    table.save(table.load())
    assert table.path.read_bytes() == original
    assert table.path.with_suffix(".json.bak").read_bytes() == original
