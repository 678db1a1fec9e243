"""What does not fit on a small screen gives way in the right order, or says how to see the rest."""

import re

import pytest

from playground.cli.sessions import attached
from playground.text import words
from playground.text.words import t
from playground.ui.widgets.spans import width_of
from playground.ui.widgets.table import Column, TableLayout
from tests.screen import at_the_screen, showing
from tests.wire import served

SMALL = (80, 24)
TOPIC = "broker add broker-a\ntopic create T -b broker-a -r 1 -w 1\n"


def flowing(person):
    return " ".join(person.sees.replace("│", " ").split())


def test_a_table_shares_its_spare_cells_and_drops_its_optional_columns_in_order():
    columns = {"name": Column("名字", 6, 12, is_name=True), "lag": Column("lag", right=True), "note": Column("", 5, 8)}

    def row(width):
        cells = TableLayout(columns, width, ("note", "lag")).row(
            name=("consumer-12", ""), lag=("7", ""), note=("so far", "")
        )
        assert width_of(cells) <= width
        return "".join(text for text, _ in cells)

    assert [row(width) for width in (40, 20, 17, 10)] == [
        "consumer-12     7  so far  ",
        "co…r-12    7  so far",
        "consumer-12     7",
        "con…mer-12",
    ]


@pytest.mark.parametrize("language", ["en", "zh"])
async def test_a_dialog_gives_a_cut_row_in_full_and_the_keys_for_what_is_out_of_view(tmp_path, language):
    words.set_language(language)
    line = "producer add p1 -t T --tag created --tag paid --tag shipped --tag refunded --size 300"
    more, sideways = f"PgDn {t('keys.read_on.short')}", f"→ {t('keys.sideways.short')}"
    async with at_the_screen(tmp_path, TOPIC + line, size=SMALL) as person:
        await person.press("T")
        assert line in flowing(person) and more not in person.sees
        await person.press("up")
        assert line not in flowing(person)
        await person.press("escape")
        await person.run("show broker broker-a")
        assert more in person.sees and "TOOLS_CONSUMER" in person.sees and sideways not in person.sees
        await person.press("escape")
        await person.run("mqadmin clusterList")
        assert "#SPACE" not in person.sees
        await person.click(sideways, sideways)
        assert "#SPACE" in person.sees


async def test_a_form_shows_its_whole_summary_and_tells_long_names_apart(tmp_path):
    script = "".join(f"broker add broker-hangzhou-zone-a-master-{number}\n" for number in (1, 2))
    async with at_the_screen(tmp_path, script, size=SMALL) as person:
        await person.press("n", "T")
        assert t("commands.topic.create") in person.sees
        await person.click("[ ] broker-hangzhou-zone-a-master-2")
        assert "[✓] broker-hangzhou-zone-a-master-2" in person.sees and "[ ] broker-hangzhou" in person.sees
        await person.press("escape")
        person.app.main.action_form("mqadmin updateSubGroup")
        await person.settle()
        assert "--whichBrokerWhenConsumeSlowly  " in person.sees


async def test_a_column_of_messages_widens_for_a_row_that_comes_into_view(tmp_path):
    script = TOPIC + "send T --tag waiting-for-payment\nsend T -n 40"
    async with at_the_screen(tmp_path, script, size=SMALL) as person:
        await person.press("3")
        assert re.search("stored +topic +queue +offset +tag +key +body", person.sees)
        await person.press("end")
        assert re.search(r" 0  wai\S+ment ", person.sees) and "41/41" in person.sees


async def test_beside_a_lesson_a_group_keeps_its_state_and_the_doctor_leaves_the_lesson_its_key(tmp_path):
    async with at_the_screen(tmp_path, "lab open dead-letters\nclock pause\nsend Orders -n 5", size=SMALL) as person:
        await person.press("7")
        assert re.search("billing +0 +failing", person.sees)
        await person.press("5", "l")
        assert person.app.focused is person.app.main.lesson.text


async def test_the_editor_marks_a_line_that_goes_on_and_a_trailing_space_as_it_is_typed(tmp_path):
    async with at_the_screen(tmp_path, TOPIC, size=SMALL) as person:
        await person.press("e", *"a=b", "space", "home")
        x, y = person.place_of("a=b ")
        assert person.app.screen.get_style_at(x + 3, y).bgcolor == person.app.ink["on_warning"].bgcolor
        await person.press("escape")
        person.app.main.view.editor.scroll_home(animate=False)
        await person.settle()
        assert re.search("# Saving this file.*…", person.sees)


async def test_a_real_cluster_has_no_room_taken_by_what_only_a_playground_knows(tmp_path):
    script = "broker add broker-a waitTimeMillsInSendQueue=900"
    async with (
        served(tmp_path, script) as live,
        attached([live.address("ns1")]) as session,
        showing(session, tab="config", size=SMALL) as person,
    ):
        await person.until(lambda: "900" in person.sees)
        assert re.search("waitTimeMillsInSendQueue +900 +200", person.sees) and "modelled" not in person.sees
        await person.press("3")
        assert "enter bytes" not in person.sees


async def test_a_form_cuts_what_a_field_is_for_and_keeps_its_default_as_it_is_typed(tmp_path):
    async with at_the_screen(tmp_path, "broker add broker-a", size=SMALL) as person:
        for command, shown in (
            ("mqadmin updateTopic", r"--order +Mark as an order topic .*… \(false\)"),
            ("mqadmin electMaster", r"(?s)Cluster \(DefaultCluster\).*Still to fill in: --brokerId "),
            ("save", r"in the list of saves +│"),
            ("proxy set", "Still to fill in: key=value"),
        ):
            person.app.main.action_form(command)
            await person.settle()
            assert re.search(shown, person.sees), person.sees
            await person.press("escape")


async def test_changing_a_real_brokers_setting_starts_at_its_value(tmp_path):
    async with (
        served(tmp_path, "broker add broker-a") as live,
        attached([live.address("ns1")], writes=True) as session,
        showing(session, tab="config", size=SMALL) as person,
    ):
        await person.until(lambda: "aclEnable" in person.sees)
        await person.press("tab", "enter", "7")
        assert "-v 7 " in flowing(person)


async def test_a_cut_link_is_told_once_and_its_menu_names_both_ends(tmp_path):
    async with at_the_screen(tmp_path, "broker add broker-a", size=SMALL) as person:
        await person.run("link cut ns1 broker-a")
        assert person.sees.count("is cut") == 1
        await person.click("≠", times=2)
        assert "─ broker-a–ns1 ─" in person.sees


async def test_the_checkpoint_is_shown_without_its_padding(tmp_path):
    async with at_the_screen(tmp_path, TOPIC + "send T\nbroker restart broker-a") as person:
        await person.press("4")
        await person.click("checkpoint")
        assert "0000  00 00 01 94" in person.sees and "0020" not in person.sees and "The rest is zeros." in person.sees
