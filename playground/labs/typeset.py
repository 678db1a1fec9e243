"""From a lesson's Markdown to lines of a given width. Links, images and HTML are only ever text."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from rich.cells import cell_len

from playground.labs.page import Part
from playground.language.parser import parse_or_none
from playground.text.words import plain
from playground.text.wrapping import split_lines

COMMAND_FENCE = "mqp"
MARKS = {"met": "✓ ", "unmet": "○ ", "broken": "✗ ", "hint": "» ", "prompt": ""}
ANSWER = "lab answer "
_ANSWER_TO_FILL_IN = re.compile(rf"{ANSWER}([A-Z]|NUMBER|…|\.\.\.|<.*>)")
_MARKDOWN = MarkdownIt("commonmark", {"html": False})


class Span(NamedTuple):
    text: str
    style: str = "text"  # a part's role, or strong, code, command, output or mark
    command: str = ""  # what a click on it offers
    is_choice: bool = False  # of a prediction. Its command is mqplay's own, so a click may run it


Line = tuple[Span, ...]


def _inline(node: SyntaxTreeNode, style: str) -> Iterator[Span]:
    for child in node.children:
        if child.type == "code_inline":
            text = plain(child.content)
            offered = ANSWER if _ANSWER_TO_FILL_IN.fullmatch(text) else text if parse_or_none(text) else ""
            yield Span(text, "command" if offered else "code", offered)
        elif child.type in ("softbreak", "hardbreak"):
            before = child.previous_sibling.content[-1:] if child.previous_sibling else ""
            yield Span("" if cell_len(before) == 2 else " ", style)
        elif child.children:
            yield from _inline(child, "strong" if child.type in ("strong", "em") else style)
        else:
            yield Span(plain(child.content), style)


def _wrap(spans: Iterable[Span], width: int, lead: Span, hang: int | None = None) -> Iterator[Line]:
    hang = cell_len(lead.text) if hang is None else hang
    rest = deque(span for span in spans if span.text)
    for text in split_lines("".join(span.text for span in rest), width - cell_len(lead.text), max(width - hang, 2)):
        line, shown, taken = [lead], len(text.rstrip(" ")), 0
        while taken < len(text):
            span = rest.popleft()
            if tail := span.text[len(text) - taken :]:
                rest.appendleft(span._replace(text=tail))
            if taken < shown:
                line.append(span._replace(text=span.text[: shown - taken]))
            taken += len(span.text)
        yield tuple(line)
        lead = Span(" " * hang)


def _code(node: SyntaxTreeNode, width: int, indent: int) -> Iterator[Line]:
    commands = node.type == "fence" and node.info.strip() == COMMAND_FENCE
    for text in map(plain, node.content.rstrip("\n").split("\n")):
        span = Span(text, "command", text) if commands else Span(text, "output")
        yield from _wrap([span], width, Span(" " * indent + (": " if commands else "│ "), "mark"), indent + 4)


def _as_choice(line: Line, number: int) -> Line:
    lead, *rest = (span._replace(command=f"{ANSWER}{number}", is_choice=True) for span in line or [Span("")])
    return lead._replace(style="command"), *rest


def _blocks(
    nodes: list[SyntaxTreeNode], width: int, style: str, lead: Span, *, choices: bool = False
) -> Iterator[Line]:
    indent = cell_len(lead.text)
    for index, node in enumerate(nodes):
        if index:
            lead = Span(" " * indent)
            yield ()
        if node.type in ("fence", "code_block"):
            yield from _code(node, width, indent)
        elif node.type in ("bullet_list", "ordered_list"):
            for number, item in enumerate(node.children, 1):
                bullet = "• " if node.type == "bullet_list" else f"{number}. "
                lines = _blocks(item.children, width, style, Span(" " * indent + bullet, "strong"))
                yield from (_as_choice(line, number) for line in lines) if choices and bullet != "• " else lines
        elif node.type == "blockquote":
            yield from _blocks(node.children, width, "output", Span(lead.text + "  "))
        else:
            yield from _wrap(_inline(node, "heading" if node.type == "heading" else style), width, lead)


@lru_cache(maxsize=128)
def _typeset(part: Part, width: int, choices: bool) -> tuple[Line, ...]:
    if part.role in ("title", "heading", "current"):
        return tuple(_wrap([Span(plain(part.text), part.role)], width, Span("")))
    nodes = SyntaxTreeNode(_MARKDOWN.parse(part.text)).children
    return tuple(_blocks(nodes, width, part.role, Span(MARKS.get(part.role, ""), part.role), choices=choices))


def typeset(parts: list[Part], width: int, *, predicting: bool = False) -> list[Line]:
    """Goals stand close together, and so do prompts. All else is a blank line apart.

    `predicting`: the numbered list under the current heading holds the choices of a prediction.
    """
    lines: list[Line] = []
    before = ""
    for part in parts:
        family = "goal" if part.role in ("met", "unmet", "broken") else part.role
        if lines and not (family == before and family in ("goal", "prompt")):
            lines.append(())
        lines += _typeset(part, width, predicting and before == "current")
        before = family
    return lines


def as_text(parts: list[Part], width: int = 76) -> str:
    return "\n".join("".join(span.text for span in line).rstrip() for line in typeset(parts, width))


def commands_in(markdown: str, *, inline: bool = False) -> list[str]:
    """The lines of its `mqp` blocks, and if asked the commands in backticks, in the order of reading."""
    found = []
    for node in SyntaxTreeNode(_MARKDOWN.parse(markdown)).walk():
        if node.type == "fence" and node.info.strip() == COMMAND_FENCE:
            found += node.content.splitlines()
        elif inline and node.type == "code_inline" and parse_or_none(node.content):
            found.append(node.content)
    return found
