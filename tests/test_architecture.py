"""The rules of docs/architecture.md that the import contracts cannot express."""

import ast
import graphlib
import re
from collections import Counter

import grimp

from playground.language.catalogue import Journalled, Needs, commands
from tests.outcomes import ROOT

KIT = ROOT / "playground" / "kit"  # a package of its own, called mqplay
PATHS = (path for root in ("engine", "playground") for path in (ROOT / root).rglob("*.py"))
SOURCES = {path: path.read_text("utf-8") for path in PATHS if not path.is_relative_to(KIT)}


def test_no_import_cycle_hides_inside_a_function():
    graph = grimp.build_graph("engine", "playground", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(SOURCES)


def test_no_two_classes_share_a_name():
    nodes = (node for source in SOURCES.values() for node in ast.walk(ast.parse(source)))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_a_bare_replace_is_msgspecs():
    """mypy takes a Struct for a dataclass, so it cannot tell that `dataclasses.replace` would fail on one."""
    wrong = re.compile(r"from dataclasses import .*(replace|astuple|asdict)")
    assert [path.name for path, source in SOURCES.items() if wrong.search(source)] == []


def test_no_widget_reaches_the_embedded_cluster():
    screens = {path: source for path, source in SOURCES.items() if path.is_relative_to(ROOT / "playground" / "ui")}
    assert screens
    assert [path.name for path, source in screens.items() if re.search(r"session\.(cluster|embedded)", source)] == []


def test_the_table_of_rocketmq_classes_names_modules_that_exist():
    table = (
        (ROOT / "docs" / "architecture.md").read_text("utf-8").partition("## From RocketMQ")[2].partition("\n## ")[0]
    )
    modules = re.findall(r"`(engine/[\w/]+\.py)`", table)
    assert len(modules) > 20
    assert [module for module in modules if not (ROOT / module).is_file()] == []


def test_a_lab_may_run_nothing_that_acts_on_the_timeline_or_on_other_labs():
    allowed = [command for command in commands().values() if command.in_labs]
    assert allowed
    assert [c.name for c in allowed if c.journalled is Journalled.NEVER or c.words[0] in ("lab", "reopen")] == []


def test_the_only_commands_that_change_an_attached_cluster_are_these():
    writing = {c.name for c in commands().values() if c.needs is Needs.REQUESTS and c.changes}
    assert {name for name in writing if not name.startswith("mqadmin")} == {
        "send",
        "message recall",
        "topic create",
        "offset reset",
        "fix",
    }
