import re

import pytest

from engine.protocol.bodies import MessageQueue
from playground.ui.views.cluster import motion
from playground.ui.views.cluster.queue_panel import QueuePanel
from tests.screen import at_the_screen


def row(person, label):
    return next(line for line in person.sees.splitlines() if f" {label} " in line)


async def test_queues_that_mqadmin_hides_are_marked(tmp_path):
    script = "broker add broker-a\ntopic create T -b broker-a -r 6 -w 6\nsend T -n 12\n"
    script += "topic create T -b broker-a -r 2 -w 4\n"
    async with at_the_screen(tmp_path, script + "consumer add c1 -g g -t T") as person:
        assert row(person, "q0").split("│")[-4].split()[-5:] == ["0", "2/2", "0", "◆", "c1"]
        assert "unread" in row(person, "q2")
        assert "stranded" in row(person, "q5")
        await person.run("topic create T -b broker-a -r 8 -w 6")
        assert "unwritten" in row(person, "q7")


async def test_a_stale_cached_route_stands_beside_the_name_servers(tmp_path):
    async with at_the_screen(tmp_path, "cluster add --masters 2\nproducer add p1\nsend T --from p1") as person:
        assert "a:4 b:4" in row(person, "cached")
        assert "TBW102" in row(person, "cached")
        assert "≠" in person.sees


async def test_system_topics_are_behind_a_toggle(tmp_path):
    async with at_the_screen(tmp_path, "broker add broker-a") as person:
        assert "BenchmarkTest" not in person.sees
        await person.press("y")
        assert "BenchmarkTest" in person.sees


async def test_256_queues_fit_on_a_small_screen(tmp_path):
    script = "broker add broker-a\ntopic create T -b broker-a -r 256 -w 256\n"
    script += "consumer add c1 -g g -t T\nconsumer add c2 -g g -t T"
    async with at_the_screen(tmp_path, script, size=(120, 30)) as person:
        grid = "".join(re.findall(r"─ q\d+ ([◆● ]+)", person.sees))
        assert (grid.count("◆"), grid.count("●")) == (128, 128)


async def test_events_set_messages_and_queues_in_motion(tmp_path, monkeypatch):
    for name in ("FLIGHT", "MOVE"):
        monkeypatch.setattr(motion, name, 10_000)
    async with at_the_screen(
        tmp_path, "broker add broker-a\ntopic create T -b broker-a -r 2 -w 2\nconsumer add c1 -g g -t T"
    ) as person:
        panel = person.app.main.query(QueuePanel).first()
        panel.animate_frame()
        await person.run("send T --queue broker-a:0", "consumer add c2 -g g -t T")
        panel.animate_frame()
        await person.settle()
        assert list(panel.motion.flights) == [MessageQueue("T", "broker-a", 0)]
        assert row(person, "q1").split("│")[-4].split()[-4:] == ["c1", "◆▸", "●", "c2"]


@pytest.mark.parametrize("lab", ["", "lab open 1\nclock pause\n"])
@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
@pytest.mark.parametrize("name", ["order-service-instance", "billing"])
async def test_names_that_differ_at_the_end_never_look_alike(tmp_path, lab, size, name):
    script = (lab or "broker add broker-a\n") + "topic create T -b broker-a -r 2 -w 2\n"
    script += "".join(f"consumer add {name}-{number} -g g -t T\n" for number in (1, 2))
    async with at_the_screen(tmp_path, script, size=size) as person:
        person.app.selection.topic = "T"
        await person.run("clock pause")
        assert len(re.findall(r"◆ \S+-1\b", person.sees)) == len(re.findall(r"● \S+-2\b", person.sees)) == 2


async def test_a_topic_shows_only_its_own_delayed_messages(tmp_path):
    async with at_the_screen(tmp_path, "broker add broker-a", size=(100, 24)) as person:
        await person.run("send A -n 3 --delay 5", "send B -n 2 --delay 5")
        assert "2 delayed" in person.sees and "5 delayed" not in person.sees


async def test_a_send_that_the_client_refused_is_not_called_unanswered(tmp_path):
    async with at_the_screen(tmp_path, "broker add broker-a\nproducer add p1\nsend bad.name --from p1") as person:
        assert "✗ not sent" in person.sees and "no answer" not in person.sees


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_a_hung_message_is_shown_under_its_queue(tmp_path, size):
    script = "broker add a\ntopic create T -b a -r 2 -w 2\nconsumer add c1 -g g -t T --hang-key bad\n"
    async with at_the_screen(tmp_path, script + "send T --key bad --queue a:1\nadvance 2m", size=size) as person:
        assert "bad hung at 0 for 2m" in person.sees and "1/20 threads hung" in person.sees
        assert re.search(r"c1 (hung|!) ", row(person, "q1"))
        await person.run("consumer set c1 --hang-key none")
        assert "hung at" not in person.sees and "threads hung" not in person.sees


async def test_beside_a_lesson_on_a_small_screen_the_arrows_stand_in_for_the_list_of_topics(tmp_path):
    async with at_the_screen(tmp_path, size=(80, 24)) as person:
        await person.run("lab open 1", "clock pause", "topic create Zebra -b broker-a")
        assert "Topics" not in person.sees and "─ Zebra" in person.sees
        await person.press("left")
        assert "─ Orders" in person.sees
        await person.click("→ topics")
        assert "─ Zebra" in person.sees


async def test_long_broker_names_give_way_to_a_routes_numbers_and_to_a_links_ends(tmp_path):
    script = "".join(f"broker add broker-hangzhou-{zone}\n" for zone in "ab")
    script += "producer add p1\nsend T --from p1\ncluster add --dledger\nlink cut broker-a-n0 broker-a-n1"
    async with at_the_screen(tmp_path, script, size=(80, 30)) as person:
        assert " 4+4 " in row(person, "cached") and "≠ a-n0–a-n1" in person.sees
        await person.pilot.resize_terminal(140, 40)
        await person.settle()
        assert re.search(r"\S+-a:4 \S+-b:4 ", row(person, "cached"))


async def test_timers_that_would_read_alike_are_listed_once(tmp_path):
    async with at_the_screen(tmp_path, "broker add broker-a\nsend T --delay 1\nsend T --delay 2") as person:
        assert [timer.label for timer in person.app.snapshot.timers].count("delay") == 2
        assert person.sees.count("delay ends") == 2  # at the top, and in the panel


async def test_a_finding_about_a_broker_does_not_mark_the_topic_that_has_its_name(tmp_path):
    async with at_the_screen(tmp_path, "broker add broker-a\ntopic create T -b broker-a -r 1 -w 2") as person:
        await person.press("y")
        assert "│⚠ T " in person.sees
        assert "│  broker-a " in person.sees
