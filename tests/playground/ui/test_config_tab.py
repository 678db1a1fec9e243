import re

import pytest

from tests.screen import at_the_screen

ONE = "broker add broker-a fileReservedTime=48"


def in_force(person, key):
    return person.session.snapshot().broker("broker-a").conf.in_force[key]


async def test_a_trap_is_pointed_out_while_it_is_typed(tmp_path):
    async with at_the_screen(tmp_path, ONE) as person:
        await person.press("e", "up", "end", "space")
        assert "fileReservedTime has a trailing space" in person.sees
        assert in_force(person, "fileReservedTime") == "48"


async def test_saving_keeps_the_encoding_and_the_line_ends(tmp_path):
    (tmp_path / "conf").mkdir()
    path = tmp_path / "conf/broker-a.conf"
    path.write_bytes("# 保留时间\r\nfileReservedTime=4\r\n".encode("gbk"))
    async with at_the_screen(tmp_path) as person:
        await person.press("e", "up", "end", "8", "ctrl+s")
        assert "保留时间" in person.sees
        assert in_force(person, "fileReservedTime") == "48"
    assert path.read_bytes() == "# 保留时间\r\nfileReservedTime=48\r\n".encode("gbk")


@pytest.mark.parametrize("polling", ["", "1"])
async def test_a_file_saved_by_another_editor_is_taken_up(tmp_path, monkeypatch, polling):
    monkeypatch.setenv("WATCHFILES_FORCE_POLLING", polling)
    async with at_the_screen(tmp_path, ONE) as person:
        await person.press("2")
        path, scratch = tmp_path / "conf/broker-a.conf", tmp_path / "conf/.broker-a.conf.swp"
        for hours in ("24", "12"):
            scratch.write_text(f"listenPort=10911\nfileReservedTime={hours}\n")
            scratch.replace(path)
            await person.until(lambda hours=hours: in_force(person, "fileReservedTime") == hours)
        assert "fileReservedTime=12" in person.sees
        (tmp_path / "conf/dropped.conf").write_text("brokerName=dropped\n")
        await person.until(lambda: person.session.snapshot().broker("dropped"))
        assert person.app.snapshot.broker("dropped").state == "running"


async def test_unsaved_edits_are_never_lost_unasked(tmp_path):
    async with at_the_screen(tmp_path, ONE) as person:
        await person.press("e")
        await person.type("deleteWhen=05")
        await person.run("conf set broker-a fileReservedTime=1")
        assert "deleteWhen=05" in person.sees
        await person.press("ctrl+s")
        assert "has changed on disk" in person.sees
        await person.press("n", "escape", "q")
        assert "Quit without saving" in person.sees
        assert in_force(person, "deleteWhen") == "04"


async def test_file_force_and_store_stand_side_by_side(tmp_path):
    async with at_the_screen(tmp_path, save="stale-tbw102") as person:
        await person.press("2")
        row = next(line for line in person.sees.splitlines() if "│defaultTopicQueueNums " in line)
        assert row.split("│")[-2].split()[:7] == ["defaultTopicQueueNums", "16", "16", "4", "⚠", "overridden", "by"]


async def test_why_opens_the_file_at_the_line(tmp_path):
    async with at_the_screen(tmp_path, save="stale-tbw102") as person:
        await person.press("w", "e")
        editor = person.app.focused
        assert editor.document.get_line(editor.cursor_location[0]).strip() == '"writeQueueNums":4'


async def test_a_true_that_is_read_as_false_gets_no_tick(tmp_path):
    async with at_the_screen(tmp_path, save="trailing-space") as person:
        await person.press("2")
        row = next(line for line in person.sees.splitlines() if "│autoCreateTopicEnable " in line)
        assert row.split("│")[-2].split()[:6] == ["autoCreateTopicEnable", "true␣", "false", "✗", "read", "as"]


async def test_the_keys_table_keeps_its_headings_in_view_and_its_rows_in_place(tmp_path):
    async with at_the_screen(tmp_path, ONE) as person:
        await person.press("2", "tab", "tab", "pagedown", "pagedown")
        table = person.app.focused
        rows = list(table.names)
        await person.run("conf set broker-a flushDiskType=SYNC_FLUSH")
        assert table.names == rows and table.scroll_y > 0
        assert re.search("│key +file +in force", person.sees)
        await person.press(*["up"] * table.size.height)
        assert f"│{rows[table.cursor]} " in person.sees


async def test_the_editor_has_the_whole_width_beside_a_lesson(tmp_path):
    async with at_the_screen(tmp_path, "lab open trailing-space\nclock pause", size=(80, 24)) as person:
        await person.press("e")
        assert re.search(r"\d +autoCreateTopicEnable=true", person.sees)
