"""Every key, by a name that it can be remapped under. locales/keys.toml says what each does."""

from typing import NamedTuple

from textual.binding import Binding, BindingType
from textual.keys import key_to_character

from playground.language.catalogue import CommandSpec
from playground.language.parser import find_command

Hint = str | tuple[str, str]  # an action's id; or a key of one view or dialog, and its entry in keys.toml


class Action(NamedTuple):
    id: str
    keys: str
    does: str  # a Textual action, on the main screen or the app
    command: str = ""

    @property
    def spec(self) -> CommandSpec | None:
        """Of the command that it runs."""
        return find_command(self.command.split()) if self.command else None


def _runs(name: str, keys: str, line: str, how: str) -> Action:
    return Action(name, keys, f"{how}('{line}')", line)


ACTIONS = (
    Action("why", "w", "why"),
    Action("fix", "f", "fix", "fix"),
    _runs("send", "s", "send", "form"),
    _runs("add_broker", "b", "broker add", "form"),
    _runs("add_consumer", "c", "consumer add", "form"),
    _runs("add_producer", "p", "producer add", "form"),
    _runs("add_topic", "n", "topic create", "form"),
    _runs("auto_create", "t", "conf toggle {} autoCreateTopicEnable", "on_broker"),
    Action("edit_conf", "e", "edit_conf", "conf set"),
    _runs("restart", "r", "broker restart {}", "on_broker"),
    _runs("reload", "f5", "conf reload", "line"),
    Action("pause", "space", "pause", "clock pause"),
    Action("step", "full_stop", "step", "clock step"),
    _runs("skip", "greater_than_sign", "advance", "form"),
    Action("faster", "plus,equals_sign", "speed(1)", "clock speed"),
    Action("slower", "minus", "speed(-1)", "clock speed"),
    Action("system_topics", "y", "flip('system_topics')"),
    Action("dense", "d", "flip('dense')"),
    Action("next_group", "g", "next_group"),
    Action("lesson", "l", "lesson", "lab hint"),
    _runs("hint", "h", "lab hint", "line"),
    _runs("undo", "z", "undo", "line"),
    _runs("redo", "Z", "redo", "line"),
    Action("timeline", "T", "app.browse('timeline')", "timeline"),
    Action("saves", "S", "app.browse('saves')", "saves"),
    Action("command", "colon", "command_bar"),
    Action("palette", "ctrl+p", "app.palette"),
    Action("cancel", "escape", "cancel"),
    Action("help", "question_mark,f1", "help"),
    Action("quit", "q,ctrl+c", "quit"),
)
KEY_LABELS = {"escape": "esc", "delete": "del", "pagedown": "PgDn", "pageup": "PgUp", "plus": "+", "minus": "-"}
KEY_LABELS |= {"up": "↑", "down": "↓", "left": "←", "right": "→"} | {f"f{n}": f"F{n}" for n in range(1, 13)}


def bindings() -> list[BindingType]:
    return [Binding(a.keys, a.does, id=a.id, show=False) for a in ACTIONS]


def action_named(name: str) -> Action:
    return next(action for action in ACTIONS if action.id == name)


def key_label(keys: str) -> str:
    first = keys.partition(",")[0]
    character = key_to_character(first)
    return KEY_LABELS.get(first) or (
        character if character and character.strip() and character.isprintable() else first
    )


def key_named(label: str) -> str:
    """The reverse of `key_label`."""
    known = next((key for key, shown in KEY_LABELS.items() if shown == label), None)
    return known or ("comma" if label == "," else next(iter(Binding.make_bindings([Binding(label, "")]))).key)
