"""What a lab is made of, and reading one from the texts of its files.

lab.toml                       the steps, each a prediction, a question or goals, and their hints
lesson.en.md, lesson.zh.md     `# title`, the symptom, a `##` section for each step, and one to close
setup.mqp                      builds the cluster
solution*.mqp, wrong*.mqp      fixes that must pass, and tempting ones that must not
"""

import re
import tomllib
from collections.abc import Mapping
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from engine.protocol.codes import Version
from playground.history.shipped import SETUP
from playground.text.problems import Problem
from playground.text.words import LANGUAGES, language, t

T = TypeVar("T")
FORMAT = 1
MANIFEST, SOLUTION = "lab.toml", "solution.mqp"
FILE_NAME = re.compile(r"lab\.toml|lesson\.(en|zh)\.md|setup\.mqp|(solution|wrong)[\w-]*\.mqp")
ShippedTrack = Literal["hour", "half-day", "failover", "five"]
TRACKS: tuple[ShippedTrack, ...] = ("hour", "half-day", "failover", "five")
_FENCE = re.compile(r" {0,3}(```|~~~)")
_CHOICE = re.compile(r"^\d+\. +(.*)", re.MULTILINE)


class Wording(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    en: str = ""
    zh: str = ""

    @property
    def text(self) -> str:
        """A lab that is written in one language is still playable in the other."""
        return str(getattr(self, language()) or self.en or self.zh)


class Goal(Wording, frozen=True):
    expect: Annotated[tuple[str, ...], Meta(min_length=1, max_length=16)]  # each as the `expect` command takes it


Goals = Annotated[tuple[Goal, ...], Meta(max_length=16)]


class LabStep(Struct, frozen=True, forbid_unknown_fields=True):
    predict: Annotated[int, Meta(ge=1, le=9)] | None = None  # the right choice; any choice goes on
    answer: tuple[str, ...] = ()  # only one of these goes on
    reads: Annotated[tuple[str, ...], Meta(max_length=16)] = ()  # where the live cluster has the answer
    goals: Goals = ()
    too_late: Goals = ()  # each, when it holds, is a reason why the goals can no longer be met
    hold: Annotated[int, Meta(ge=0, le=3600)] = 0  # seconds for which the goals must stay met
    hints: tuple[Wording, ...] = ()

    def __post_init__(self) -> None:
        if sum(map(bool, (self.predict, self.answer, self.goals))) != 1:
            raise ValueError(t("labs.errors.step_kind"))
        if (self.reads and not self.answer) or (self.too_late and not self.goals):
            raise ValueError(t("labs.errors.misplaced_key"))


class LabManifest(Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal[1]
    steps: Annotated[tuple[LabStep, ...], Meta(min_length=1, max_length=50)]
    number: Annotated[int, Meta(ge=1, le=9999)] | None = None
    minutes: Annotated[int, Meta(ge=1, le=600)] = 10
    tracks: tuple[ShippedTrack, ...] = ()
    rocketmq: Version = Version.V4_9  # of the servers that its setup adds
    tab: Literal["cluster", "messages", "store", "groups", "replicas"] | None = None  # that the screen turns to
    keep: Goals = ()  # no step's goals count while one of these is broken
    strict: bool = False  # a weakness that `lab check` finds is a failure, and not only a warning


class TrackFile(Struct, frozen=True, forbid_unknown_fields=True):
    labs: Annotated[tuple[int | str, ...], Meta(min_length=1, max_length=200)]  # numbers, names or folders
    name: Annotated[str, Meta(max_length=80)] = ""
    format: Literal[1] = 1


class Section(Struct, frozen=True):
    heading: str
    body: str

    @property
    def choices(self) -> list[str]:
        return _CHOICE.findall(self.body)

    @property
    def question(self) -> str:
        """The paragraph before the choices."""
        return " ".join(_CHOICE.split(self.body)[0].strip().rpartition("\n\n")[2].split("\n"))


class Lesson(Struct, frozen=True):
    opening: Section  # its heading is the lab's title
    steps: tuple[Section, ...]
    closing: Section


class Lab(Struct, frozen=True):
    name: str
    files: Mapping[str, str]
    manifest: LabManifest
    lessons: Mapping[str, Lesson]
    shipped: bool = False
    source: str = ""  # what `lab open` knows it by

    @property
    def lesson(self) -> Lesson:
        return self.lessons.get(language()) or next(iter(self.lessons.values()))

    @property
    def title(self) -> str:
        return self.lesson.opening.heading

    @property
    def steps(self) -> tuple[LabStep, ...]:
        return self.manifest.steps

    def scripts(self, prefix: str) -> list[str]:
        return sorted(name for name in self.files if name.startswith(prefix) and name.endswith(".mqp"))


class Track(Struct, frozen=True):
    """Labs in the order in which a class takes them."""

    name: str
    labs: list[Lab]
    source: str  # what `--track` knows it by, from any working directory

    @property
    def title(self) -> str:
        return t(f"labs.track.{self.name}") if self.source in TRACKS else self.name


def lesson_file(code: str) -> str:
    return f"lesson.{code}.md"


def in_file(name: str, problem: object) -> Problem:
    return Problem(f"{name}: {problem}")


def read_lab(name: str, files: Mapping[str, str], *, shipped: bool = False, source: str = "") -> Lab:
    """Raises Problem."""
    codes = [code for code in LANGUAGES if lesson_file(code) in files]
    for needed in (MANIFEST, SETUP, lesson_file(codes[0] if codes else language())):
        if needed not in files:
            raise Problem(t("labs.errors.missing_file", file=needed))
    manifest = read_toml(MANIFEST, files[MANIFEST], LabManifest)
    lessons = {code: _lesson(lesson_file(code), files, manifest) for code in codes}
    return Lab(name, files, manifest, lessons, shipped, source or name)


def read_toml(name: str, text: str, kind: type[T]) -> T:
    try:
        plain = tomllib.loads(text)
        if isinstance(version := plain.get("format"), int) and version > FORMAT:
            raise in_file(name, t("labs.errors.newer", version=version, known=FORMAT))
        return msgspec.convert(plain, kind)
    except (ValueError, RecursionError) as error:
        raise in_file(name, error) from None


def _lesson(name: str, files: Mapping[str, str], manifest: LabManifest) -> Lesson:
    title, *lines = files[name].strip().splitlines() or [""]
    if not title.startswith("# "):
        raise in_file(name, t("labs.errors.no_title"))
    parts: list[tuple[str, list[str]]] = [(title[2:], [])]
    fenced = False
    for line in lines:
        fenced ^= bool(_FENCE.match(line))
        if line.startswith("## ") and not fenced:
            parts.append((line[3:], []))
        else:
            parts[-1][1].append(line)
    opening, *sections = (Section(heading.strip(), "\n".join(body).strip()) for heading, body in parts)
    if len(sections) != len(manifest.steps) + 1:
        raise in_file(name, t("labs.errors.sections", found=len(sections), steps=len(manifest.steps)))
    for section, step in zip(sections, manifest.steps, strict=False):
        if step.predict and len(section.choices) < max(step.predict, 2):
            raise in_file(name, t("labs.errors.choices", heading=section.heading, least=max(step.predict, 2)))
    return Lesson(opening, tuple(sections[:-1]), sections[-1])
