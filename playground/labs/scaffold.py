"""A teacher's first draft of a lab: what was done in a playground as its setup, and the rest to be filled in."""

import re
from collections.abc import Iterator
from pathlib import Path

import tomlkit

from engine.protocol.codes import Version
from engine.snapshot import queues
from engine.snapshot.views import Snapshot
from playground.doctor.rules import examine
from playground.history.shipped import SETUP
from playground.labs import library
from playground.labs.format import FORMAT, MANIFEST, SOLUTION, lesson_file, read_lab
from playground.labs.rehearsal import rehearsal
from playground.language.parser import split
from playground.text.problems import Problem
from playground.text.words import LANGUAGES, speaking, t


def _in_each_language(key: str, **values: object) -> dict[str, str]:
    texts = {}
    for code in LANGUAGES:
        with speaking(code):
            texts[code] = t(key, **values)
    return texts


def _setup(script: str) -> str:
    """`lab open` is replaced by that lab's setup, and the other lab commands are left out."""
    lines: list[str] = []
    for line in script.splitlines():
        first = split(line)[0]
        if first[:2] == ["lab", "open"]:
            lines = library.find(first[2]).files[SETUP].splitlines()
        elif first[:1] not in (["lab"], ["reopen"]) and not line.startswith(f"# {t('saves.script_header')}"):
            lines.append(line)
    return "\n".join(lines) + "\n"


def _goals(snapshot: Snapshot) -> Iterator[dict[str, object]]:
    topics = [topic for topic in queues.user_topics(snapshot) if not topic.startswith("%")]
    for topic in topics:
        for group in queues.groups_of(snapshot, topic):
            wording = _in_each_language("labs.draft.delivered", group=group, topic=topic)
            yield {"expect": [f"delivery.{topic}.groups.{group}.missing == 0"], **wording}
    yield {"expect": ["findings.length == 0"], **_in_each_language("labs.draft.healthy")}


def _files(name: str, version: Version, setup: str, goals: list[dict[str, object]], fix: str) -> dict[str, str]:
    steps = [{"predict": 1}, {"goals": goals, "hints": [_in_each_language("labs.draft.hint")]}]
    lessons = _in_each_language("labs.draft.lesson", name=name)
    return {
        MANIFEST: tomlkit.dumps({"format": FORMAT, "minutes": 10, "rocketmq": version.value, "steps": steps}),
        SETUP: setup,
        SOLUTION: f"# {t('labs.draft.solution')}\n{fix}advance 3m\n",
        **{lesson_file(code): f"{text}\n" for code, text in lessons.items()},
    }


async def draft(folder: Path, script: str, version: Version) -> str:
    """Its solution is the doctor's fixes. Returns why its setup does not run as a lab's, if it does not."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Problem(t("labs.errors.folder_taken", path=str(folder)))
    name, setup = folder.resolve().name, _setup(script)
    version = Version([version, *re.findall(r"(?m)^reopen .*--rocketmq (\S+)", script)][-1])
    if not any(split(line)[0] for line in setup.splitlines()):
        raise Problem(t("labs.errors.nothing_done"))
    snapshot, fixes, trouble = Snapshot(0), [], ""
    try:
        async with rehearsal(read_lab(name, _files(name, version, setup, list(_goals(snapshot)), ""))) as play:
            snapshot = play.session.snapshot()
            fixes = [fix for finding in examine(snapshot) for fix in finding.explanation.fixes[:1]]
    except Problem as problem:
        trouble = str(problem)
    commands = "".join(f"{line}\n" for fix in dict.fromkeys(fixes) for line in fix.lines)
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in _files(name, version, setup, list(_goals(snapshot))[-16:], commands).items():
        (folder / file).write_text(text, "utf-8")
    return trouble
