import sqlite3
from contextlib import closing

import pytest

SMALL = "broker add broker-a mappedFileSizeCommitLog=2048\ntopic create T -b broker-a -r 2 -w 2\n"


def test_a_new_home_uses_8_mib_segments(play):
    play("broker add broker-a\nsend T")
    assert {path.stat().st_size for path in (play.store() / "commitlog").iterdir()} == {8 << 20}


def test_a_full_segment_ends_in_a_blank_marker(play):
    play(SMALL + "send T -n 20")
    data, at = (play.store() / "commitlog" / ("0" * 20)).read_bytes(), 0
    while data[at + 4 : at + 8].hex() == "daa320a7":
        at += int.from_bytes(data[at : at + 4])
    assert data[at : at + 8] == (2048 - at).to_bytes(4) + bytes.fromhex("cbd43194")


def test_the_abort_file_outlives_only_a_bad_end(play):
    play(SMALL + "broker stop broker-a")
    assert not (play.store() / "abort").exists()
    play("broker start broker-a\nbroker kill broker-a")
    assert (play.store() / "abort").exists()


@pytest.mark.parametrize(
    ("filters", "numbers"),
    [("-k k3", [3]), ("--tag late", [5, 4]), ("--since 30s", [5, 4]), ("--until 30s", [3, 2, 1, 0]), ("-t Other", [])],
)
def test_the_index_finds_by_key_tag_time_and_topic(play, filters, numbers):
    play(SMALL + "send T -n 4 --key k{n}\nadvance 1m\nsend T --tag late --key k4\nsend T --tag late --key k5")
    assert [message["keys"] for message in play(f"message find {filters}")["messages"]] == [[f"k{n}"] for n in numbers]


def test_either_id_finds_a_message(play):
    [msg_id] = play(SMALL + "send T -n 30\nsend T --body mine")["ids"]
    [message] = play(f"message find -i {msg_id}")["messages"]
    assert message["body"] == "mine"
    assert play(f"message find -i {message['offsetId']}")["messages"] == [message]


def test_the_index_is_a_wal_database_that_is_level_when_the_home_closes(play):
    play(SMALL + "send T -n 30")
    play.quit()
    with closing(sqlite3.connect(play.store() / "index.sqlite")) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        assert db.execute("SELECT count(*), (SELECT sum(messages) FROM segments) FROM messages").fetchone() == (30, 30)


def test_a_deleted_topic_does_not_come_back_with_a_rebuild(play):
    play(
        SMALL
        + "send T -n 6\nmqadmin deleteTopic -c DefaultCluster -t T\ntopic create T -b broker-a -r 2 -w 2\nsend T -n 2"
    )
    play.quit()
    for path in play.store().glob("consumequeue/T/*/*"):
        path.unlink()
    play.open()
    assert play("show topic T")["messages"] == 2
