"""Work on an index is cancelled when mqplay is told to end, and the cluster then goes on to use that index."""

import asyncio
import itertools
import threading
import types
from contextlib import suppress

import pytest

from engine.store.index import Query
from tests.support import Play

BROKER = "broker add broker-a\ntopic create T -b broker-a -r 1 -w 1\nsend T -n 3 --key old\nadvance 1m\n"
INDEXED = "send T -n 2 --key tail\nmessage find -k tail\n"


@types.coroutine
def cancelled_at(wait, work):
    """Whether the work was cancelled. It is not if it ends before it has waited so many times."""
    try:
        for number in itertools.count():
            awaited = work.send(None)
            if number == wait:
                awaited.cancel()
            with suppress(Exception, asyncio.CancelledError):  # the work reads it from the future
                yield awaited
    except StopIteration:
        return False
    except asyncio.CancelledError:
        return True


async def search_is_cancelled(index, wait):
    return await cancelled_at(wait, index.find(Query(key="new"), 10))


@pytest.mark.parametrize(
    ("meanwhile", "tail"),
    [("", 2), ("broker restart broker-a", 2), ("broker powercut broker-a\nbroker start broker-a", 0)],
    ids=["running", "restart", "power cut"],
)
def test_wherever_a_search_is_cancelled_the_next_is_right_and_no_thread_is_left(tmp_path, meanwhile, tail):
    before = set(threading.enumerate())
    for wait in itertools.count():
        with Play(tmp_path / str(wait)) as play:
            play(f"{BROKER}{INDEXED}{meanwhile}\nsend T -n 4 --key new")
            if not play.wait(search_is_cancelled(play.cluster.hosts["broker-a"].index, wait)):
                break
            found = [play(f"message find {filters}")["total"] for filters in ("-k old", "-k tail", "-k new", "")]
            assert found == [3, tail, 4, 7 + tail], f"cancelled at wait {wait}"
    assert wait > 3
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()
