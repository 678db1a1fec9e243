"""Keys that arrive in one burst, as over ssh, do what they would do one at a time."""

from textual.events import Key, Paste

from tests.screen import at_the_screen

ONE = "broker add broker-a fileReservedTime=48"
NAMES = {":": "colon", " ": "space", "=": "equals_sign", "-": "minus"}


def typed(text):
    return [Key(NAMES.get(character, character), character) for character in text]


def keys(names):
    return [Key(name, None) for name in names.split()]


async def burst(person, *parts):
    for event in (event for part in parts for event in part):
        person.app.post_message(event)
    await person.settle()


async def test_in_the_conf_editor(tmp_path):
    async with at_the_screen(tmp_path, ONE) as person:
        edit = keys("up end backspace backspace"), typed("73"), keys("backspace"), [Paste("2")], keys("home end")
        await burst(person, typed("e"), *edit, keys("ctrl+s"))
        assert "fileReservedTime=72\n" in (tmp_path / "conf/broker-a.conf").read_text()


async def test_in_the_command_bar_and_from_one_command_to_the_next(tmp_path):
    async with at_the_screen(tmp_path, ONE) as person:
        first = typed(":brokk"), keys("backspace tab"), typed("add b"), keys("left"), typed("a"), keys("enter")
        await burst(person, *first, typed(":broker add c"), keys("enter"))
        assert [broker.name for broker in person.session.snapshot().brokers] == ["ab", "broker-a", "c"]


async def test_in_a_form_that_the_same_burst_opens(tmp_path):
    async with at_the_screen(tmp_path, ONE) as person:
        await burst(person, typed("nqsx"), keys("backspace"), typed("T"), keys("tab shift+tab end enter"))
        assert "qsT" in person.session.snapshot().brokers[0].topics


async def test_from_the_palette_into_the_form_that_it_opens(tmp_path):
    async with at_the_screen(tmp_path, ONE) as person:
        await burst(person, keys("ctrl+p"), typed("topic create"), keys("enter"), typed("qs"), keys("enter"))
        assert "qs" in person.session.snapshot().brokers[0].topics
