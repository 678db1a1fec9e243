"""POP's requests, as a remoting client makes them."""

import json

import pytest

from engine.broker.pop.assignment import pop_share
from engine.protocol.bodies import MessageQueue
from engine.protocol.codes import Request
from engine.protocol.command import Command
from engine.protocol.pop import AssignmentQuery, Pop, Popped, QueueAssignments, ReceiptHandle, Settle
from tests import wire

SETUP = "broker add broker-a playground.rocketmq=5.3\ntopic create T -b broker-a -r 1 -w 1\nsend T -n 3\nclock pause"


def pop(**changes):
    fields = {"consumer_group": "g", "topic": "T", "queue_id": -1, "max_msg_nums": 32, "invisible_time": 10_000}
    return Command(Request.POP_MESSAGE, Pop(**fields | {"poll_time": 0} | changes))


def about(code, popped, offset, **more):
    handle = ReceiptHandle(0, popped.pop_time, popped.invisible_time, popped.revive_qid, "0", "broker-a", 0, offset)
    return Command(code, Settle("g", "T", 0, str(handle), offset, **more))


@pytest.fixture
async def served(tmp_path):
    async with wire.served(tmp_path, SETUP) as playground:
        yield playground


async def test_a_batch_ack_settles_only_its_bits_and_a_change_puts_off_one_message(served):
    peer = await served.peer()
    popped = (await peer.ask(pop())).header_as(Popped)
    assert (popped.start_offset_info, popped.msg_offset_info) == ("0 0 0", "0 0 0,1,2")
    ack = {"c": "g", "t": "T", "r": "0", "so": 0, "q": 0, "rq": popped.revive_qid, "pt": popped.pop_time}
    body = json.dumps({"acks": [ack | {"b": "Ag=="}]}).encode()
    assert (await peer.ask(Command(Request.BATCH_ACK_MESSAGE, body=body))).code == 0
    assert (await peer.ask(about(Request.CHANGE_MESSAGE_INVISIBLETIME, popped, 0, invisible_time=60_000))).code == 0
    topic = await served("advance 13s\nshow topic T")
    assert (topic["inFlight"], topic["returned"]) == (1, 1)
    assert (await peer.ask(about(Request.ACK_MESSAGE, popped, 2))).code == 0  # too late, and nobody says so
    assert (await served("advance 50s\nshow topic T"))["returned"] == 2


async def test_refusals(served):
    peer = await served.peer()
    requests = [pop(max_msg_nums=33), pop(topic="None"), pop(queue_id=1), pop(exp="a >", exp_type="SQL92")]
    requests += [about(Request.ACK_MESSAGE, Popped(1, 1, 0), 9), pop(exp="other"), pop()]
    assert [(await peer.ask(request)).code for request in requests] == [29, 17, 29, 23, 208, 210, 210]


async def test_the_mode_decides_the_assignment_and_survives_a_save(served):
    async def assigned():
        peer = await served.peer()
        await peer.ask(wire.heartbeat())
        answer = await peer.ask(Command(Request.QUERY_ASSIGNMENT, body=AssignmentQuery("T", "g", "app", "AVG")))
        return [(a.mode, a.message_queue.queue_id) for a in answer.body_as(QueueAssignments).message_queue_assignments]

    assert await assigned() == [("PULL", 0)]
    await served("mqadmin setConsumeMode -b broker-a -t T -g g -m POP\nsave s\nload s")
    await served.gateway.sync()
    assert await assigned() == [("POP", -1)]


@pytest.mark.parametrize(("count", "shared", "ids"), [(8, 1, [6, 7, 0, 1]), (2, 1, [1]), (2, 3, [-1, -1])])
def test_the_share_of_the_last_of_four_members(count, shared, ids):
    queues = [MessageQueue("T", "a", number) for number in range(count)]
    assert [queue.queue_id for queue in pop_share("AVG", "d", list("abcd"), queues, shared)] == ids
