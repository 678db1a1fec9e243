"""The dashboard's and mqadmin's rarer requests. tests/interop/test_admin.py compares them with the real broker."""

from engine.events.storage import DeletionCause, SegmentsDeleted
from engine.protocol import admin, bodies, headers
from engine.protocol.codes import Request
from engine.protocol.command import Command
from tests.wire import route, send, served

ONE_QUEUE = "\nmqadmin updateTopic -b broker-a -t T -r 1 -w 1\n"


async def test_the_name_server_sends_a_tool_to_a_real_port_for_the_system_topics(tmp_path):
    async with served(tmp_path) as live:
        answer = await (await live.peer("ns1")).ask(Command(Request.GET_SYSTEM_TOPIC_LIST_FROM_NS))
        assert answer.body_as(bodies.TopicList) == bodies.TopicList(
            ("DefaultCluster", "broker-a"), live.address("broker-a")
        )
        answer = await (await live.peer()).ask(Command(Request.GET_SYSTEM_TOPIC_LIST_FROM_BROKER))
        topics = {*answer.body_as(bodies.TopicList).topic_list}
        assert topics & {"TBW102", "DefaultCluster_REPLY_TOPIC", "T"} == {"TBW102", "DefaultCluster_REPLY_TOPIC"}


async def test_questions_about_built_in_clients_and_their_queues(tmp_path):
    script = "broker add broker-a" + ONE_QUEUE + "consumer add c1 -g g -t T\nproducer add p1\nsend T -n 3 --from p1"
    async with served(tmp_path, script + "\nadvance 40s") as live:
        peer, queue = await live.peer(), bodies.MessageQueue("T", "broker-a", 0)

        async def ask(code, header, kind):
            return (await peer.ask(Command(code, header))).body_as(kind)

        status = await ask(223, admin.TopicAndGroup("T", "g"), admin.ConsumerStatus)
        assert list(status.consumer_table.values()) == [{queue: 3}]
        assert list((await ask(328, None, admin.ProducerTable)).data) == ["pg-p1"]
        page = await ask(321, admin.QueryConsumeQueue("T", 0, 1, 5, "g"), admin.ConsumeQueuePage)
        assert (len(page.queue_data), page.max_queue_index, page.subscription_data.topic) == (2, 3, "T")
        first = (await live("message find -t T"))["messages"][-1]["stored"]
        assert (await peer.ask(Command(32, headers.QueueOffset("T", 0)))).fields() == {"timestamp": str(first)}
        await live("consumer stop c1\nsend T -n 2")
        stats = await ask(317, admin.OnlyOrdered(), admin.BrokerConsumeStats)
        assert (stats.total_diff, stats.broker_addr) == (2, live.address("broker-a"))


async def test_cleaning_on_demand_holds_through_an_undo_and_a_reopen(tmp_path):
    script = "broker add broker-a mappedFileSizeCommitLog=4096 fileReservedTime=1 deleteWhen=23" + ONE_QUEUE
    async with served(tmp_path, script + "send T -n 3\nsend Other -n 3 --size 3000\nadvance 2h") as live:
        assert (await (await live.peer()).ask(Command(Request.DELETE_EXPIRED_COMMITLOG))).code == 0
        await live("send Other\nundo\nadvance 1h")
        assert [event.cause for event in live.events(SegmentsDeleted)] == [DeletionCause.MANUAL]
        assert "deleteExpiredCommitLog" in str(await live("why broker-a"))
        assert live.session.cluster.node("broker-a").retention.manual_turns == 0
        assert (await (await live.peer()).ask(Command(Request.CLEAN_EXPIRED_CONSUMEQUEUE))).code == 0
        await live("reopen")
        assert (await (await live.peer()).ask(send())).header_as(headers.Sent).queue_offset == 0


async def test_order_message_enable_puts_the_kv_config_in_the_route_until_it_is_deleted(tmp_path):
    async with served(tmp_path) as live:
        item = headers.KeyValue("ORDER_TOPIC_CONFIG", "T", "broker-a:2")

        async def writable_after(request):
            await (await live.peer("ns1")).ask(request)
            await live("advance 1s\nundo")
            answer = await (await live.peer("ns1")).ask(route("T"))
            return len(answer.body_as(bodies.Route).writable("T"))

        assert await writable_after(Command(Request.PUT_KV_CONFIG, item)) == 4
        assert await writable_after(Command(Request.UPDATE_NAMESRV_CONFIG, body=b"orderMessageEnable=true")) == 2
        assert await writable_after(Command(Request.DELETE_KV_CONFIG, item)) == 4
