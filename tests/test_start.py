"""What a start loads. A feature that is not used costs nothing; see engine/runtime/loading.py."""

import json
import subprocess
import sys

from engine.events.base import Event
from playground.doctor import explain
from playground.language.catalogue import commands
from tests.terminal import Terminal

# The real program, which writes down the modules that have run when it ends.
PROGRAM = """
import atexit, json, pathlib, sys, types
path = pathlib.Path(sys.argv.pop(1))
ran = lambda: [name for name, module in sys.modules.items() if type(module) is types.ModuleType]
atexit.register(lambda: path.write_text(json.dumps(ran())))
from playground.cli import main
main()
"""
OTHER_FEATURES = (
    "engine.gateway.grpc.",
    "engine.inspect",
    "engine.proxy.proxy",
    "engine.broker.pop.pops",
    "engine.broker.timers",
    "engine.broker.replication.dledger.",
    "engine.broker.replication.controlled.",
    "engine.controller.",
    "engine.protocol.controller",
    "playground.labs.audit",
    "playground.labs.format",
    "playground.labs.library",
    "playground.labs.verbs",
    "playground.history.archive",
    "playground.explaining",
    "playground.commands.verbs.show",
    "playground.ui.dialogs",
    "playground.ui.views.config",
    "playground.ui.views.replicas",
    "engine.snapshot.rounds",
    "urllib.request",
    "xml.etree.",
)
DOCTOR = ("playground.doctor.rules.", "playground.doctor.explain.sending")


def program(folder, *arguments):
    return [sys.executable, "-c", PROGRAM, str(folder / "modules"), "--home", str(folder / "home"), *arguments]


def loaded(folder, prefixes):
    return [name for name in json.loads((folder / "modules").read_text()) if name.startswith(prefixes)]


def serve(folder, lines=""):
    command = program(folder, "serve", "--port", "0", "--until-eof")
    subprocess.run(command, input=lines, text=True, check=True, capture_output=True)


def test_serve_loads_no_more_than_it_is_asked_for(tmp_path):
    serve(tmp_path)
    assert loaded(tmp_path, (*OTHER_FEATURES, *DOCTOR, "textual", "rich")) == []
    serve(tmp_path)  # the home has its broker now, so no command runs
    assert loaded(tmp_path, (*OTHER_FEATURES, *DOCTOR, "playground.commands.verbs.")) == []
    serve(tmp_path, "show findings\n")
    assert loaded(tmp_path, DOCTOR)


def test_the_starter_loads_no_more_than_it_shows(tmp_path):
    with Terminal(program(tmp_path, "--lang", "en"), (140, 40)) as terminal:
        terminal.wait_for("group billing")
        assert terminal.quit() == 0
    assert set(loaded(tmp_path, OTHER_FEATURES)) <= {f"playground.ui.dialogs{m}" for m in ("", ".dialog", ".confirm")}


def test_no_command_is_the_beginning_of_another():
    assert [words for words in commands() for depth in range(len(words)) if words[:depth] in commands()] == []


def test_the_source_names_every_kind_of_event_that_has_an_explainer():
    explain._load_explainers()
    assert {kind.__name__ for kind in Event.kinds() if explain.EXPLAINERS.get(kind)} == set(explain._EXPLAINED)
