"""After an undo, a load or a change of lab, nothing on the screen is of the cluster before."""

import pytest

from tests.screen import at_the_screen

ONE = "broker add broker-a\ntopic create T -b broker-a -r 1 -w 1\n"
EDIT = "deleteWhen=05"


def editor_text(person):
    return person.app.main.view.editor.text


@pytest.mark.parametrize("line", ["undo", "rewind 1", "load mine", "lab open 1"])
async def test_no_view_is_kept(tmp_path, line):
    async with at_the_screen(tmp_path, ONE + "save mine\nsend T") as person:
        await person.press("2", "3", "4", "5", "6", "1")
        old = list(person.app.main.views.values())
        await person.run(line)
        assert not [view for view in old if view.is_attached or view in person.app.main.views.values()]
        assert person.app.main.view in person.app.focused.ancestors


async def test_a_command_bar_that_is_opened_while_the_views_change_stays_open(tmp_path, monkeypatch):
    async with at_the_screen(tmp_path, ONE + "send T") as person:
        main = person.app.main
        mount = main._mounted_view

        async def open_the_bar_meanwhile(name):
            main.bar.open()
            return await mount(name)

        monkeypatch.setattr(main, "_mounted_view", open_the_bar_meanwhile)
        await person.run("undo")
        assert main.bar.active


@pytest.mark.parametrize("lines", [["undo"], ["broker powercut broker-a", "broker start broker-a"]])
async def test_a_search_never_lists_the_message_that_took_anothers_place(tmp_path, lines):
    script = (
        ONE + "conf set broker-a flushIntervalCommitLog=600000\nbroker restart broker-a\nsend T --key beta --body early"
    )
    async with at_the_screen(tmp_path, script) as person:
        await person.press("3", "/", *"beta", "enter")
        assert "early" in "".join(person.sees.splitlines()[:30])
        await person.run(*lines, "send T --key gamma --body other")
        above_the_feed = "".join(person.sees.splitlines()[:30])
        assert "beta" in above_the_feed and "other" not in above_the_feed and "early" not in above_the_feed


@pytest.mark.parametrize("line", ["undo", "broker powercut broker-a"])
async def test_the_record_pane_drops_bytes_that_have_left_the_file(tmp_path, line):
    async with at_the_screen(tmp_path, ONE + "send T") as person:
        await person.press("4")
        assert "matches the body" in person.sees
        await person.run(line)
        assert "matches the body" not in person.sees


async def test_an_open_table_follows_its_file_and_stays_open_through_an_undo(tmp_path):
    async with at_the_screen(tmp_path, ONE, size=(140, 200)) as person:
        await person.click("4 Store", "▸ config", "topics.json ")
        await person.run("topic create Later -b broker-a")
        assert '"Later"' in person.sees
        await person.run("undo")
        assert '"Later"' not in person.sees and '"TBW102"' in person.sees


async def test_sparklines_start_afresh(tmp_path):
    async with at_the_screen(tmp_path, ONE + "send T") as person:
        person.app.main.view.trends.rates["T"].extend([0, 9, 0, 9])
        await person.run("send T")
        assert "▁▇▁▇" in person.sees
        await person.run("undo")
        assert "▁▇▁▇" not in person.sees


async def test_a_dialog_about_the_old_cluster_closes_and_a_form_stays(tmp_path):
    async with at_the_screen(tmp_path, ONE + "send A\nsend B") as person:
        await person.press("w")
        await person.run("undo")
        assert person.app.screen is person.app.main
        await person.press("s", *"Typed")
        await person.run("undo")
        assert "send Typed" in person.sees


async def test_the_labs_tab_shows_the_place_after_an_undo(tmp_path):
    async with at_the_screen(tmp_path, "lab open trailing-space\nclock pause\nlab answer 1") as person:
        await person.press("6", "end")
        assert "1/3 24" in person.sees
        await person.run("undo")
        await person.press("end")
        assert "0/3 24" in person.sees


async def test_an_unsaved_edit_stays_out_of_the_next_lab_and_can_be_brought_back(tmp_path):
    async with at_the_screen(tmp_path, "lab open 1\nclock pause") as person:
        await person.press("e", *EDIT)
        await person.run("lab restart", "clock pause")
        assert EDIT not in editor_text(person) and "conf/broker-a.conf is now a draft" in person.sees
        await person.click("restores it")
        assert EDIT in editor_text(person)
        await person.press("ctrl+s")
        assert EDIT in (tmp_path / "conf/broker-a.conf").read_text()
        assert not list(tmp_path.glob("drafts/*"))


async def test_an_undo_says_last_that_it_set_an_edit_aside_and_a_refused_load_leaves_the_edit_alone(tmp_path):
    (tmp_path / "saves").mkdir()
    (tmp_path / "saves/bad.mqsave").write_bytes(b"PK\3\4 and no more")
    async with at_the_screen(tmp_path, ONE, size=(100, 24)) as person:
        await person.press("e", "x")
        await person.run("load bad")
        assert editor_text(person).endswith("x")
        await person.run("undo")
        assert "is now a draft" in person.sees.splitlines()[-3] and "2 Config*" in person.sees


async def test_an_edit_outlives_the_process_and_does_not_write_over_a_newer_file_unasked(tmp_path):
    async with at_the_screen(tmp_path, ONE) as person:
        await person.press("e", *EDIT)
    (tmp_path / "drafts/7.json").write_text("{")
    async with at_the_screen(tmp_path, "conf set broker-a fileReservedTime=1") as person:
        assert "is now a draft" in person.sees
        await person.press("e", "x", "ctrl+o")
        assert EDIT in editor_text(person) and len(person.app.drafts.kept) == 1  # the x
        await person.press("ctrl+s")
        assert "has changed on disk" in person.sees
    assert (tmp_path / "drafts/7.json").read_text() == "{"


async def test_the_edit_of_a_removed_broker_can_be_read_and_discarded(tmp_path):
    async with at_the_screen(tmp_path, ONE) as person:
        await person.press("e", *EDIT, "escape")
        await person.run("broker remove broker-a")
        await person.press("end", "enter")
        assert EDIT in person.sees and "has no conf/broker-a.conf" in person.sees
        await person.run("broker add broker-a")
        await person.press("home")
        assert EDIT not in editor_text(person)
        await person.press("end", "delete", "y")
        assert not list(tmp_path.glob("drafts/*"))


async def test_an_edit_that_cannot_be_copied_to_disk_says_so(tmp_path):
    (tmp_path / "drafts").touch()
    async with at_the_screen(tmp_path, ONE) as person:
        await person.press("e", *EDIT)
        assert person.sees.count("is only in memory") == 1 and EDIT in editor_text(person)
