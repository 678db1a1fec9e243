"""Whatever a key does, a click does too."""

import asyncio

import pytest
from textual.actions import parse
from textual.binding import Binding
from textual.dom import DOMNode
from textual.events import Key, MouseDown, MouseUp
from textual.geometry import Offset

from playground.text import words
from playground.text.words import t
from playground.ui.actions import ACTIONS, key_named
from playground.ui.appearance import keymap
from playground.ui.dialogs.output import Output
from playground.ui.tabs import TABS, view_class
from playground.ui.widgets.hints import PAIRS
from tests.screen import at_the_screen

TOPIC = "broker add broker-a\ntopic create T -b broker-a -r 4 -w 4\n"
FAULTY = "broker add broker-a\ntopic create T -b broker-a -r 4 -w 2\nsend T -n 3\n"
# The mouse has its own ways for these: the wheel, a click on a row, on a tab or on a numbered fix.
POINTED_AT = {"move", "page", "jump", "cursor", "scroll_up", "scroll_down", "tab", "redraw"}


class Actions:
    """Notes the actions that are asked for, and keeps them from running, so that the screen stays as it is."""

    def __init__(self, person, monkeypatch):
        self.person, self.monkeypatch = person, monkeypatch
        self.clicked, self.checked = set(), set()

    async def _asked_by(self, *events):
        app, asked, heard = self.person.app, [], asyncio.Event()

        dispatch = app._dispatch_action

        async def note(node, name, arguments):
            if name.startswith("scroll_") and not await dispatch(node, name, arguments):
                return False  # a list that cannot scroll that way lets the key pass
            asked.append((type(node), name, arguments))
            heard.set()
            return True

        with self.monkeypatch.context() as patch:
            patch.setattr(app, "_dispatch_action", note)
            for event in events:
                app.post_message(event)
            await asyncio.wait_for(heard.wait(), 60)  # the limit only keeps a dead hint from hanging the test
        return asked

    async def of_click(self, text):
        x, y = self.person.place_of(text)
        self.person.app.last_clicked = None
        asked = await self._asked_by(*(kind(None, x, y, 0, 0, 1, False, False, False) for kind in (MouseDown, MouseUp)))
        self.clicked |= {action[:2] for action in asked}
        return asked

    async def check(self, label, name):
        """Clicks the hint, or each arrow of it, and presses the key that it names."""
        shown = f"{label} {t(f'keys.{name}.short')}"
        for at, key in enumerate(label if label in PAIRS else [label]):
            by_click = await self.of_click(shown[at:])
            assert by_click == await self._asked_by(Key(key_named(key), None)), shown

    async def check_hints(self):
        app = self.person.app
        hints = [(app.key_for(hint), hint) if isinstance(hint, str) else hint for hint in app.main.hints()]
        hints = [(key, "resume" if name == "pause" else name) for key, name in hints]
        shown = [(key, name) for key, name in hints if f" {key} {t(f'keys.{name}.short')} " in self.last_line]
        assert shown
        for hint in sorted(set(shown) - self.checked):
            await self.check(*hint)
        self.checked |= {(app.key_for(hint), hint) for hint in app.main.hints() if isinstance(hint, str)} & set(shown)

    @property
    def last_line(self):
        return self.person.sees.splitlines()[-1]


def own_bindings():
    keymap.default_keys()  # imports every screen and widget
    for kind in keymap._classes(DOMNode):
        if kind.__module__.startswith("playground.ui."):
            yield from ((kind, binding) for binding in Binding.make_bindings(vars(kind).get("BINDINGS", ())))


async def test_every_hint_and_button_does_what_its_key_does_and_every_binding_has_one(tmp_path, monkeypatch):
    monkeypatch.setattr("playground.ui.dialogs.saves.is_visitor", lambda: True)
    async with at_the_screen(
        tmp_path, f"lab open 1\nclock pause\n{FAULTY.partition(chr(10))[2]}", size=(170, 64)
    ) as person:
        app, actions = person.app, Actions(person, monkeypatch)
        for tab in TABS:
            await app.main.action_tab(tab)
            await person.settle()
            for panel in app.main.focus_chain:
                if app.main.view in panel.ancestors or tab == "cluster":
                    app.main.set_focus(panel)
                    await person.settle()
                    await actions.check_hints()

        await app.main.action_tab("doctor")
        await person.press(":")
        await actions.check("↑", "recall")
        await actions.check("esc", "close")
        assert (await actions.of_click(" tab "))[0][1] == "complete"
        await person.press("escape")

        await person.run("lab leave")  # or the doctor offers no lab
        await actions.check("l", "its_lab")
        for keys in (["w"], ["l"], ["s"], ["ctrl+p"], ["?"], ["S"], ["T"], ["1", "enter"], "explain TBW102", None):
            if keys is None:
                app.push_screen(Output("wide", ["a  b" * 50]))
            await (person.run(keys) if isinstance(keys, str) else person.press(*keys or ["home"]))
            for key, name in app.screen.buttons.keys:
                await actions.check(key, name)
            await person.press("escape")

        async def help_page():
            app.main.action_help()
            await person.settle()

        for tab in TABS:
            for key, name in view_class(tab).OWN_KEYS:
                await help_page()
                assert await actions.of_click(f"{key:7}{t(f'keys.{name}.long')}")
                assert app.main.tab == tab
        await app.main.action_tab("cluster")
        await help_page()
        monkeypatch.setattr(app.screen, "action_close", lambda: None)
        for action in ACTIONS:
            asked = await actions.of_click(f"{app.key_for(action.id):7}{t(f'keys.{action.id}.long')}")
            assert [found[1:] for found in asked] == [parse(action.does)[1:]]

        def has_click(kind, binding):
            namespace, name, _ = parse(binding.action)
            return name in POINTED_AT or any(
                name == clicked and (namespace or issubclass(node, kind)) for node, clicked in actions.clicked
            )

        assert [(kind, binding.key) for kind, binding in own_bindings() if not has_click(kind, binding)] == []


@pytest.mark.parametrize("language", ["en", "zh"])
async def test_a_cluster_is_built_without_the_keyboard_on_the_smallest_screen(tmp_path, language):
    words.set_language(language)
    run, pick = f"enter {t('keys.run.short')}", t("keys.pick.short")
    async with at_the_screen(tmp_path, size=(80, 24)) as person:
        await person.click(f"b {t('keys.add_broker.short')}", run)
        await person.run("topic create A -b broker-a", "topic create B -b broker-a")
        await person.click(f"s {t('keys.send.short')}")
        await person.pilot.click("PickButton")
        await person.settle()
        await person.click(" A ")
        assert pick in person.sees
        await person.click(run)
        assert "A" in person.app.snapshot.broker("broker-a").queues
        await person.click(f"{t('ui.system')} y")
        assert person.app.selection.system_topics
        await person.click("+", "+")
        assert person.session.runner.speed == 5


async def test_the_feed_and_the_doctor_take_clicks_on_their_keys_fixes_and_places(tmp_path):
    async with at_the_screen(tmp_path, FAULTY) as person:
        await person.click("w why")
        assert "Why" in person.sees
        await person.click("esc close", "5 Doctor", "topics.json:")
        assert person.app.main.tab == "config" and "writeQueueNums" in person.sees
        await person.click("5 Doctor", "Raise the write queues")
        assert person.app.snapshot.broker("broker-a").topics["T"].write_queue_nums == 4


async def test_a_command_is_completed_run_and_confirmed_by_clicks(tmp_path):
    async with at_the_screen(tmp_path, TOPIC) as person:
        await person.click("type a command", " broker ", " remove ", " broker-a ", "enter run")
        assert person.app.snapshot.brokers
        await person.click("y confirm")
        assert not person.app.snapshot.brokers


async def test_the_captions_on_borders_take_clicks(tmp_path):
    async with at_the_screen(
        tmp_path, TOPIC + "consumer add c1 -g g -t T\nconsumer add c2 -g h -t T\nsend T"
    ) as person:
        await person.click("1 other group")
        assert person.app.selection.group == "h"
        await person.press("3")
        await person.run("send T")
        await person.click("1 new (u)")
        assert "2 messages" in person.sees
        await person.press("e", *"deleteWhen=05")
        await person.click("unsaved: ctrl+s")
        assert person.app.snapshot.broker("broker-a").conf.in_force["deleteWhen"] == "05"
        await person.click("? help")
        assert "Help" in person.sees and "?" not in person.app.main.view.editor.text


async def test_a_hint_is_underlined_under_the_pointer(tmp_path):
    async with at_the_screen(tmp_path, TOPIC) as person:
        place = Offset(*person.place_of("send"))
        assert not person.app.screen.get_style_at(*place).underline
        await person.pilot.hover(offset=place)
        await person.settle()
        assert person.app.screen.get_style_at(*place).underline


async def test_a_prediction_is_made_by_a_click_and_a_placeholder_is_not_typed(tmp_path):
    async with at_the_screen(tmp_path, "lab open trailing-space\nclock pause", size=(140, 60)) as person:
        await person.click("lab answer N")
        assert person.app.main.bar.input.value == "lab answer "
        await person.click("esc close", "Logs a warning")
        assert person.app.labs.play.attempt.answers == {0: "2"}


@pytest.mark.parametrize("keys", [["e"], [":"], ["3", "/"], ["s"], ["ctrl+p"]])
async def test_ctrl_c_while_typing_does_not_quit(tmp_path, keys):
    async with at_the_screen(tmp_path, TOPIC) as person:
        await person.press(*keys)
        typing_in = person.app.focused
        await person.press("ctrl+c")
        assert not person.app._exit and person.app.focused is typing_in
        await person.press("escape")
        await person.pilot.press("ctrl+c")
        assert person.app._exit
