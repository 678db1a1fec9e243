"""The manual's examples run, its links lead somewhere, and it names every command."""

import argparse
import importlib
import re
import shlex

import pytest

from playground import cli
from playground.language.catalogue import commands
from playground.language.script import parse_script
from tests.outcomes import ROOT
from tests.support import Play

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    for page in PAGES:
        fences = re.findall(r"^(`{3,})(\w*)\n(.*?)^\1$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
        for number, (_, its_language, block) in enumerate(fences, 1):
            if its_language == language:
                yield pytest.param(block, id=f"{page.stem}-{number}")


def shell_lines():
    for block in (*blocks("sh"), *blocks("console")):
        for words in re.findall(r"(?:^|[/ ])mqplay ([^|&>\n]*)", block.values[0], re.MULTILINE):
            yield shlex.split(words, comments=True)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("script", list(blocks("mqp")))
def test_a_script_runs_as_printed(script, tmp_path):
    with Play(tmp_path) as play:
        for line, call in parse_script(script):
            error = play.wait(play.session.execute(call)).error
            assert (error is not None) == ("# refused" in script.splitlines()[line - 1]), f"{call.text}: {error}"


@pytest.mark.parametrize("words", list(shell_lines()), ids=" ".join)
def test_a_command_line_has_only_flags_that_exist(words):
    name, *rest = words if words and not words[0].startswith("-") else [cli.DEFAULT_PROGRAM, *words]
    parser = argparse.ArgumentParser(parents=[cli.common_options()])
    importlib.import_module(f"playground.cli.programs.{name}").configure(parser)
    assert parser.parse_known_args(rest)[1] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_command_is_in_the_manual():
    text = (ROOT / "docs" / "commands.md").read_text("utf-8")

    def named(words):
        in_a_family = words[0] in ("broker", "namesrv", "proxy", "controller", "producer", "consumer", "mqadmin")
        in_a_family = in_a_family and f"`{words[-1]}`" in text
        return in_a_family or re.search(rf"`{' '.join(words)}[` ]", text)

    everything = [*commands(), *(("mqplay", name) for name in cli.program_names())]
    assert [words for words in everything if not named(words)] == []
