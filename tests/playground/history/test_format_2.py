"""A home and a save as format 2 wrote them. They are never made again: every later mqplay must open them."""

import shutil

import pytest

from engine.cluster import memory
from engine.events.settings import FileUnusable
from engine.events.storage import StoreRepaired
from tests.support import DATA, Play

FIXTURES, NODES = DATA / "format-2", DATA / "format-2-nodes"


@pytest.fixture
def opened(tmp_path):
    with Play(shutil.copytree(FIXTURES / "home", tmp_path / "copy")) as play:
        yield play


@pytest.fixture(params=["this engine", "a later engine"])
def any_engine(request, monkeypatch):
    """A later one cannot use what the running nodes remembered, and starts them anew."""
    if request.param == "a later engine":
        monkeypatch.setattr(memory, "ENGINE_REVISION", memory.ENGINE_REVISION + 1)


def goes_on_where_it_was(play):
    assert play.events(StoreRepaired | FileUnusable) == []
    assert play.route("Orders") == {"broker-a": "r2 w2 p6"}
    assert play.received("c1") == 24
    assert "order-7" in str(play("message find --key order-7"))
    assert play("timeline")[-1]["label"] == "conf set broker-a defaultTopicQueueNums=16"
    play("consumer start c1\nadvance 3m")
    assert play.received("c1") == 24 + 4 + 1 + 1  # the backlog, the delayed message and the half message


def test_the_home_opens(opened):
    goes_on_where_it_was(opened)


def test_the_save_loads(any_engine, play):
    play(f"load '{FIXTURES / 'v2.mqsave'}'")
    goes_on_where_it_was(play)


def test_its_checkpoints_come_back(any_engine, opened):
    opened("undo")
    assert opened("show conf broker-a")["defaultTopicQueueNums"] == "8"
    opened("rewind 5")
    assert (opened("show topic Orders")["messages"], opened("show consumer c1")["queues"] != []) == (24, True)


@pytest.mark.parametrize("line", ["redo", "load before-rewind-1"])
def test_its_kept_state_comes_back(any_engine, opened, line):
    assert opened("saves")[0]["kept"]["lastCommand"] == "send Orders --key undone"
    assert opened(f"{line}\nmessage find --key undone")["total"] == 1


def nodes_go_on(play):
    assert play.events(StoreRepaired | FileUnusable) == []
    play("consumer set c1 --rate max\nadvance 12m")
    assert play("show replicas broker-a")["master"] == "broker-a-n1"
    assert play("show delivery Orders")["groups"]["billing"]["handled"] == 4 + 1  # in flight, and the timer
    assert play.session.snapshot().proxy("px").conf.max_message_size == 2048


def test_the_home_with_the_nodes_of_5_opens(tmp_path):
    with Play(shutil.copytree(NODES / "home", tmp_path / "copy")) as play:
        nodes_go_on(play)


def test_the_save_with_the_nodes_of_5_loads(any_engine, play):
    play(f"load '{NODES / 'nodes.mqsave'}'")
    nodes_go_on(play)
    assert (len(play("show replicas broker-b")["inSync"]), play("show topic Audit")["messages"]) == (3, 3)
