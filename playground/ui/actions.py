"""Every key, by a name that it can be remapped under. locales/keys.toml says what each does."""

from typing import NamedTuple

from textual.binding import Binding, BindingType
from textual.keys import key_to_character


class Action(NamedTuple):
    id: str
    keys: str
    does: str  # a Textual action, on the main screen or the app


ACTIONS = (
    Action("why", "w", "why"),
    Action("fix", "f", "fix"),
    Action("send", "s", "form('send')"),
    Action("add_broker", "b", "form('broker add')"),
    Action("add_consumer", "c", "form('consumer add')"),
    Action("add_producer", "p", "form('producer add')"),
    Action("add_topic", "n", "form('topic create')"),
    Action("auto_create", "t", "on_broker('conf toggle {} autoCreateTopicEnable')"),
    Action("edit_conf", "e", "edit_conf"),
    Action("restart", "r", "on_broker('broker restart {}')"),
    Action("reload", "f5", "line('conf reload')"),
    Action("pause", "space", "pause"),
    Action("step", "full_stop", "line('clock step')"),
    Action("skip", "greater_than_sign", "form('advance')"),
    Action("faster", "plus,equals_sign", "speed(1)"),
    Action("slower", "minus", "speed(-1)"),
    Action("system_topics", "y", "flip('system_topics')"),
    Action("dense", "d", "flip('dense')"),
    Action("next_group", "g", "next_group"),
    Action("lesson", "l", "lesson"),
    Action("hint", "h", "line('lab hint')"),
    Action("undo", "z", "line('undo')"),
    Action("redo", "Z", "line('redo')"),
    Action("timeline", "T", "app.browse('timeline')"),
    Action("saves", "S", "app.browse('saves')"),
    Action("command", "colon", "command_bar"),
    Action("cancel", "escape", "cancel"),
    Action("help", "question_mark,f1", "help"),
    Action("quit", "q,ctrl+c", "app.quit"),
)
KEY_NAMES = {"escape": "esc", "plus": "+", "minus": "-"} | {f"f{number}": f"F{number}" for number in range(1, 13)}


def bindings() -> list[BindingType]:
    """The command bar opens ahead of the queue of keys, so that what is typed straight after `:` reaches it."""
    return [Binding(a.keys, a.does, id=a.id, show=False, priority=a.id == "command") for a in ACTIONS]


def action_named(name: str) -> Action:
    return next(action for action in ACTIONS if action.id == name)


def key_label(keys: str) -> str:
    first = keys.partition(",")[0]
    character = key_to_character(first)
    return KEY_NAMES.get(first) or (character if character and character.strip() and character.isprintable() else first)
