"""The Messages and Store tabs."""

import asyncio

import pytest

from playground.ui.views.messages.results import PAGE, MessageList
from tests.screen import at_the_screen

ONE = "broker add broker-a 'messageDelayLevel=1s 1s 1s' mappedFileSizeCommitLog=8192\n"
ONE += "topic create T -b broker-a -r 1 -w 1\n"


async def test_a_search_by_key_shows_the_journey_and_leads_to_the_bytes(tmp_path):
    script = ONE + "consumer add c1 -g g -t T --fail-rate 1 maxReconsumeTimes=1\nsend T -n 3 --key k{n}\nadvance 5s"
    async with at_the_screen(tmp_path, script, size=(200, 50)) as person:
        await person.press("3", "/", "k", "1", "enter")
        assert "4 messages" in person.sees
        for step in (
            "round robin",
            "Stored in T",
            "failed on it (delivery 2)",
            "retry 1 waits 1s",
            "Dead letter in %DLQ%g",
        ):
            assert step in person.sees
        await person.press("enter")
        assert person.app.main.tab == "store"
        for field in ("TOTALSIZE", "DA A3 20 A7", "matches the body", "%DLQ%g"):
            assert field in person.sees


async def test_pages_of_several_brokers_come_in_order_as_the_list_scrolls(tmp_path):
    script = f"cluster add --masters 2\nproducer add p1 -t T --rate 100\nadvance {PAGE * 25}ms"
    async with at_the_screen(tmp_path, script) as person:
        await person.press("3")
        found = person.app.main.query_one(MessageList)
        assert found.place_at(PAGE) is None
        await person.press("end", "end", "end")
        records = [person.session.backend.browser.record(found.place_at(index)) for index in range(found.total)]
        assert [record.keys for record in records] == [[f"p1-{n}"] for n in reversed(range(PAGE * 5 // 2))]


async def test_segments_show_their_fate_and_an_entry_leads_to_its_record(tmp_path):
    async with at_the_screen(tmp_path, ONE + "send T -n 60\nadvance 2h") as person:
        await person.press("4")
        assert "in 3d15h" in person.sees
        assert "in use" in person.sees
        await person.press("left", "down", "down", "right", "down", "right", "down", "enter", "down", "down", "enter")
        assert "T q0 #2" in person.sees
        await person.press("]")
        assert "T q0 #3" in person.sees
        await person.press("[", "[")
        assert "T q0 #1" in person.sees


async def test_a_scroll_while_the_messages_are_being_counted_still_brings_the_next_page(tmp_path, monkeypatch):
    async with at_the_screen(tmp_path, f"{ONE}send T -n {PAGE + 1}") as person:
        await person.press("3")
        found, browser, counted = (
            person.app.main.query_one(MessageList),
            person.session.backend.browser,
            asyncio.Event(),
        )

        async def slow_count(search):
            await counted.wait()
            return PAGE + 1

        monkeypatch.setattr(browser, "count", slow_count)
        found.recount()
        await person.pilot.press("end")
        counted.set()
        await person.settle()
        assert found.place_at(PAGE) is not None


@pytest.mark.parametrize("typed", ["0123456789ABCDEF0123456789ABCDEF", "#1001", "o'brien", "-k #1001", "o'brien -t T"])
async def test_any_key_can_be_searched_for(tmp_path, typed):
    keys = ["0123456789ABCDEF0123456789ABCDEF", "#1001", "o'brien"]
    async with at_the_screen(tmp_path, ONE + "".join(f'send T --key "{key}"\n' for key in keys)) as person:
        await person.press("3", "/", *typed, "enter")
        assert "1 message ·" in person.sees


async def test_nothing_is_said_to_be_missing_until_the_index_has_answered(tmp_path, monkeypatch):
    async with at_the_screen(tmp_path, ONE) as person:
        browser, caught_up = person.session.backend.browser, asyncio.Event()
        next_page = browser.next_page

        async def slowly(search, size):
            await caught_up.wait()
            return await next_page(search, size)

        monkeypatch.setattr(browser, "next_page", slowly)
        await person.pilot.press("3")
        await person.pilot.pause()
        assert "Searching" in person.sees and "No stored message" not in person.sees
        caught_up.set()
        await person.settle()
        assert "No stored message" in person.sees
        await person.run("send T")
        assert "1 message ·" in person.sees


@pytest.mark.parametrize("width", [80, 140])
async def test_no_character_is_lost_between_two_rows_of_bytes(tmp_path, width):
    body = "订单已支付请尽快发货谢😀啦"
    async with at_the_screen(tmp_path, f"{ONE}send T --body {body}", size=(width, 70)) as person:
        await person.press("4")
        assert "".join(character for character in person.sees if character in body) == body


@pytest.mark.parametrize(
    ("script", "step"),
    [
        ("consumer add c -g g -t T --sql 'n > 5'\nsend T --key k", "! g never got it: it subscribes only to n > 5"),
        ("consumer add c -g g -t T --tags A\nsend T --key k\nadvance 30s\nconsumer stop c", "subscribes only to A"),
        (
            "consumer add c -g g -t T\nconsumer stop c\nsend T --key k\noffset reset g T --to end",
            "! g never got it: an offset reset skipped it",
        ),
        ("consumer add c -g g -t T\nsend T --key k\nconsumer set c --tags A", "✓ c of g consumed it"),
    ],
)
async def test_a_journey_ticks_only_a_group_that_consumed_the_message(tmp_path, script, step):
    setup = f"{ONE}conf set broker-a enablePropertyFilter=true\nbroker restart broker-a\n{script}\nadvance 40s"
    async with at_the_screen(tmp_path, setup, size=(220, 40)) as person:
        await person.press("3")
        assert step in person.sees and "✓ g " not in person.sees
        assert ("never got it" in person.sees) != ("consumed it" in step)


async def test_a_dledger_entry_shows_its_header_and_whether_it_is_committed(tmp_path):
    script = "cluster add --dledger preferredLeaderId=n0\nbroker kill broker-a-n1\nbroker kill broker-a-n2\nsend T"
    async with at_the_screen(tmp_path, script, size=(140, 40)) as person:
        await person.press("3")
        assert "Not committed" in person.sees
        await person.press("4")
        for words in ("dledger-n0", "a DLedger entry", "TERM", "TOTALSIZE", "not committed"):
            assert words in person.sees
