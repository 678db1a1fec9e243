"""The Groups tab, lag in the list of topics, and what the screens offer on a real cluster."""

import pytest

from playground.cli.sessions import attached
from playground.language.completion import complete
from playground.session import attached as attaching
from playground.ui.palette import palette_entries
from tests.screen import at_the_screen, showing
from tests.wire import served

SHOP = """broker add a
topic create Orders -b a -r 2 -w 2
topic create Audit -b a -r 2 -w 2
consumer add c1 -g billing -t Orders --rate 0.5
consumer add c2 -g shipping -t Orders --rate 0
consumer add c3 -g archive -t Audit
producer add p -t Orders --rate 1
advance 150s"""


async def test_groups_are_listed_by_lag_and_the_cursor_stays_on_its_group(tmp_path):
    async with at_the_screen(tmp_path, SHOP, size=(80, 24)) as person:
        assert "✗ Orders ╍150" in person.line_with("╍150")
        await person.click("Groups")
        assert person.line_with("stuck") == "✗ shipping 150 ↑ 1/s 2m29s 1 stuck"
        assert person.sees.index("⚠ billing") < person.sees.index("✓ archive")
        await person.click("f fix")
        assert person.line_with("✓ shipping") == "✓ shipping 0 → - 1 ok"
        assert person.app.main.view.table.chosen.group == "shipping" and person.app.main.view.table.cursor == 3
        await person.run("undo")
        assert "✗ shipping" in person.sees
        await person.click("⚠ billing   ")
        assert "will not catch up" in person.sees
        await person.click("its queues")
        selection = person.app.selection
        assert (person.app.main.tab, selection.topic, selection.group) == ("cluster", "Orders", "billing")


async def test_with_no_group_the_keys_do_no_harm(tmp_path):
    async with at_the_screen(tmp_path, size=(80, 24)) as person:
        await person.press("7", "down", "enter", "o", "f")
        assert "No consumer group" in person.sees


@pytest.mark.parametrize("writes", [False, True])
async def test_a_real_cluster_is_offered_only_what_it_takes(tmp_path, monkeypatch, writes):
    monkeypatch.setattr(attaching, "PAUSE_BETWEEN_REQUESTS", 0)
    script = "broker add a\ntopic create Half -b a -r 1 -w 2"
    async with served(tmp_path, script) as live, attached([live.address("ns1")], writes=writes) as session:
        async with showing(session, greeting="Hello", size=(80, 24)) as person:
            app = person.app
            await person.until(lambda: "1 finding" in person.sees and "topics" not in person.sees.splitlines()[0])
            assert ("WRITES ON" in person.sees, "read-only" in person.sees) == (writes, not writes)
            assert ("s send" in person.sees) == writes and "Labs" not in person.sees and "b broker" not in person.sees
            offered = {entry[0] for entry in palette_entries(app)} & {"show groups", "send", "advance", "broker kill"}
            assert offered == {"show groups", *["send"] * writes}
            assert complete("s", app.snapshot, session.backend.allows).words == [*["send"] * writes, "show"]
            await person.press("b")
            assert app.screen is app.main and "`broker add` is not available" in person.sees
            await person.press("5")
            assert ("f fix" in person.sees) == writes
            await person.press("f")
        assert (await live("show route Half"))["a"]["read"] == 1 + writes
