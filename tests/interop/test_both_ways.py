"""A real broker boots from an export, and mqplay attaches to a real cluster."""

import asyncio

from engine.inspect.live.inspection import inspect
from engine.protocol.signing import Credentials
from playground.cli.sessions import attached
from playground.language.parser import parse
from tests.interop.pairing import Teller
from tests.interop.servers import RocketMq, free_port
from tests.interop.test_restarts import ACL
from tests.outcomes import mqplay
from tests.support import Play
from tests.wire import run, until


def test_a_real_broker_serves_an_export(java, tmp_path):
    port = free_port()
    with Play(tmp_path / "home") as play:
        play(f"""broker add broker-a listenPort={port} mappedFileSizeCommitLog=4096 mappedFileSizeConsumeQueue=400
            mqadmin updateTopic -b broker-a -t T -r 2 -w 2
            consumer add c1 -g g -t T
            send T -n 50 --key order-{{n}}
            consumer stop c1
            send T -n 10 --body 还没消费 --tag paid""")
        play("send T --delay 18 --body late")
    mqplay("export", tmp_path / "real", "--home", tmp_path / "home", check=True)
    with RocketMq(tmp_path / "real") as real:
        real.start("broker-a")
        java.namesrv = real.namesrv
        t = Teller(java, real, None, None)
        t("consumer add c1 -g g -t T\nconsumer add c2 -g new -t T\nconsumer add c3 -g paid -t T --tags paid")
        t.gets(c1=11, c2=61, c3=10)  # the playground's clock was in the past, so the delayed one is overdue
        assert {delivery["body"] for delivery in t("show consumer c1")["deliveries"]} == {"还没消费", "late"}
        assert len(t("mqadmin queryMsgByKey -t T -k order-7")["output"].splitlines()) == 2
        t("send T -n 2")
        t.gets(c1=13)
        java.call("reset")


async def test_attach_shows_a_real_cluster_behind_acl(java, tmp_path):
    with RocketMq(tmp_path) as real:
        real.acl.write_text(ACL.format(secret="shop-secret", whitelist=""))
        real.add("broker-a", aclEnable="true", fileReservedTime=48)
        java.namesrv, keys = real.namesrv, "accessKey=shop-app secretKey=shop-secret"
        t = Teller(java, real, None, None)

        def java_does(script):
            return asyncio.to_thread(t, script)

        async with attached([real.namesrv]) as session:
            assert "No accessKey" in session.backend.reader.brokers["broker-a"].error.message
        async with attached([real.namesrv], Credentials("operator", "operator-secret"), writes=True) as session:
            await run(session, "mqadmin updateTopic -b broker-a -t Orders -r 4 -w 4")
            sent = await run(session, "send Orders -n 8 --key order-{n}")
            assert sent["statuses"] == {"SEND_OK": 8}
            await java_does(f"consumer add c1 -g g -t Orders {keys}")
            session.backend.look_at("Orders", ["Orders"])
            polling = asyncio.create_task(session.backend.follow(session.reload))

            def owned():
                return [sum(q.topic == "Orders" for q in member.owned) for member in session.snapshot().consumers]

            await until(lambda: owned() == [4])
            await java_does(f"consumer add c2 -g g -t Orders {keys}")
            await until(lambda: owned() == [2, 2])
            assert "QueuesMoved" in [event["type"] for event in await run(session, "show events")]
            assert (await run(session, "show topic Orders"))["messages"] == 8
            assert (await run(session, "show conf broker-a"))["fileReservedTime"] == "48"
            found = (await run(session, "message find -t Orders"))["messages"]
            assert sorted(message["id"] for message in found) == sorted(sent["ids"])
            for wanted in ("-k order-3", f"-i {sent['ids'][3]}", f"-i {found[0]['offsetId']}"):
                assert (await run(session, f"message find {wanted}"))["total"] == 1
            await java_does("consumer stop c1\nconsumer stop c2")
            real.kill("broker-a")
            await until(lambda: session.snapshot().broker("broker-a").state == "unreachable")
            assert session.snapshot().broker("broker-a").queues["Orders"]
            polling.cancel()


async def test_looking_at_a_real_cluster_makes_it_write_nothing(tmp_path):
    def files():
        store = real.store("broker-a")
        queues = sorted(path.relative_to(store) for path in store.glob("consumequeue/*/*"))
        tables = [(store / "config" / name).read_bytes() for name in ("topics.json", "subscriptionGroup.json")]
        return queues, tables, (store / "commitlog" / ("0" * 20)).read_bytes()

    with RocketMq(tmp_path) as real:
        real.add("broker-a", transactionCheckInterval=3_600_000)
        async with attached([real.namesrv], writes=True) as session:
            await run(
                session, "mqadmin updateTopic -b broker-a -t T -r 4 -w 4\nmqadmin updateSubGroup -b broker-a -g g"
            )
            await run(session, "send T -n 3 --queue broker-a:0 --key k")
        await until(lambda: files()[0])
        before = files()
        async with attached([real.namesrv]) as session:
            for place in ("-i 0 -o 99", "-i 1 -o 99", "-i 1 -o 0"):
                outcome = await session.execute(parse(f"mqadmin queryMsgByOffset -t T -b broker-a {place}"))
                assert "no message at" in outcome.error.message
            await run(session, "mqadmin queryMsgByOffset -t T -b broker-a -i 0 -o 2\nmqadmin queryMsgByKey -t T -k k")
            for line in ("consumerProgress -g new", "consumerConnection -g new", "statsAll", "topicStatus -t New"):
                await session.execute(parse(f"mqadmin {line}"))
            assert (await run(session, "message find -t T"))["total"] == 3
        await inspect([real.namesrv])
        assert files() == before
