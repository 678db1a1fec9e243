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
        assert "lose the edits" in person.sees
        assert in_force(person, "deleteWhen") == "04"


async def test_file_force_and_store_stand_side_by_side(tmp_path):
    async with at_the_screen(tmp_path, save="stale-tbw102") as person:
        await person.press("2")
        row = next(line for line in person.sees.splitlines() if "│defaultTopicQueueNums " in line)
        assert row.split("│")[-2].split()[:7] == ["defaultTopicQueueNums", "16", "16", "4", "⚠", "shadowed", "by"]


async def test_why_opens_the_file_at_the_line(tmp_path):
    async with at_the_screen(tmp_path, save="stale-tbw102") as person:
        await person.press("w", "e")
        editor = person.app.focused
        assert editor.document.get_line(editor.cursor_location[0]).strip() == '"writeQueueNums":4'
