"""What can be done to the thing under the cursor. Each entry is a command, so the menu teaches them."""

import shlex
from collections.abc import Mapping
from typing import NamedTuple

from textual.app import ComposeResult

from engine.runtime.process import NodeState
from playground.language.parser import find_command
from playground.ui.dialogs.dialog import Dialog
from playground.ui.dialogs.form import Form
from playground.ui.widgets.lines import Listing
from playground.ui.widgets.spans import Row, fit


class Choice(NamedTuple):
    line: str
    form: Mapping[str, str] | None = None  # with this, `line` is a command's name and opens its form


def node_choices(kind: str, name: str, state: NodeState) -> list[Choice]:
    verbs = {NodeState.RUNNING: ["restart", "stop", "kill", "freeze"], NodeState.FROZEN: ["thaw", "kill"]}.get(
        state, ["start"]
    )
    if kind == "broker":
        verbs.append("powercut" if state in (NodeState.RUNNING, NodeState.FROZEN) else "wipe")
    choices = [Choice(shlex.join([kind, verb, name])) for verb in verbs]
    if kind in ("producer", "consumer"):
        choices.insert(0, Choice(f"{kind} set", {"name": name}))
    if kind in ("proxy", "controller"):
        choices.insert(0, Choice(f"{kind} set", {}))
    if kind == "broker" and state is NodeState.RUNNING:
        choices.append(Choice("broker stall", {"name": name}))
    if kind != "namesrv":
        choices.append(Choice(shlex.join(["show", kind, name])))
    choices += [Choice(f"link {fault}", {"one": name}) for fault in ("cut", "delay", "drop")]
    return [
        *choices,
        Choice(shlex.join(["link", "heal", name])),
        Choice(shlex.join(["why", name])),
        Choice(shlex.join([kind, "remove", name])),
    ]


class Choices(Listing):
    ONE_CLICK_CHOOSES = True

    def __init__(self, choices: list[Choice]) -> None:
        super().__init__()
        self.choices = choices

    def count(self, width: int) -> int:
        return len(self.choices)

    def draw(self, index: int, width: int) -> Row:
        line, form = self.choices[index]
        column = min(max(len(choice.line) for choice in self.choices) + 3, width // 2)
        return [
            (fit(line + ("" if form is None else " …"), column - 1) + " ", "accent"),
            (find_command(shlex.split(line)).summary, ""),
        ]


class Menu(Dialog):
    def __init__(self, title: str, choices: list[Choice]) -> None:
        super().__init__()
        self.heading, self.listing = title, Choices(choices)

    def compose(self) -> ComposeResult:
        allows = self.app.session.backend.allows
        self.listing.choices = [it for it in self.listing.choices if allows(find_command(shlex.split(it.line)))]
        self.listing.styles.height = len(self.listing.choices) + 2
        yield self.box(self.listing, self.heading, ("enter", "run"))

    def on_listing_chosen(self) -> None:
        line, form = self.listing.choices[self.listing.cursor]
        self.action_close()
        if form is None:
            self.app.run_line(line)
        else:
            self.app.push_screen(Form(line, form))
