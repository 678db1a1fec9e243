"""From a lesson's Markdown to lines of a given width.

Chinese has no spaces to break at, so a line may break between any two wide characters, but not before
closing punctuation. Links, images and HTML are only ever text.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from rich.cells import cell_len, chop_cells

from playground.commands.parser import parse
from playground.labs.page import Part
from playground.problems import Problem
from playground.words import plain

COMMAND_FENCE = "mqp"
MARKS = {"met": "✓ ", "unmet": "○ ", "broken": "✗ ", "hint": "» ", "prompt": ""}
_WIDE = "\u2e80-\u9fff\uff00-\uffef"
_PIECE = re.compile(f" +|[{_WIDE}]|[^ {_WIDE}]+")
_CLOSING, _OPENING = tuple("，。、；：？！）》」”’…—,.;:?!)"), tuple("（《「“‘(")
_MARKDOWN = MarkdownIt("commonmark", {"html": False})


class Span(NamedTuple):
    text: str
    style: str = "text"  # a part's role, or strong, code, command, output or mark
    command: str = ""  # what a click on it offers


Line = tuple[Span, ...]


def is_command(text: str) -> bool:
    try:
        return parse(text) is not None
    except Problem:
        return False


def _inline(node: SyntaxTreeNode, style: str) -> Iterator[Span]:
    for child in node.children:
        if child.type == "code_inline":
            text = plain(child.content)
            offered = text if is_command(text) else "lab answer " if text.startswith("lab answer ") else ""
            yield Span(text, "command" if offered else "code", offered)
        elif child.type in ("softbreak", "hardbreak"):
            before = child.previous_sibling.content[-1:] if child.previous_sibling else ""
            yield Span("" if cell_len(before) == 2 else " ", style)
        elif child.children:
            yield from _inline(child, "strong" if child.type in ("strong", "em") else style)
        else:
            yield Span(plain(child.content), style)


def _words(spans: Iterable[Span]) -> Iterator[list[Span]]:
    """Runs that stay on one line."""
    word: list[Span] = []
    for span in spans:
        for piece in _PIECE.findall(span.text):
            last = word[-1].text if word else " "
            narrow = cell_len(last[-1]) == cell_len(piece[0]) == 1
            joined = " " not in (last[-1], piece[0]) and (
                narrow or piece.startswith(_CLOSING) or last.endswith(_OPENING)
            )
            if word and not joined:
                yield word
                word = []
            word.append(span._replace(text=piece))
    if word:
        yield word


def _wrap(spans: Iterable[Span], width: int, lead: Span, hang: int | None = None) -> Iterator[Line]:
    hang = cell_len(lead.text) if hang is None else hang
    line, used, room = [lead], cell_len(lead.text), max(width - hang, 2)
    for word in _words(spans):
        too_long = sum(cell_len(span.text) for span in word) > room
        for run in [[s._replace(text=bit)] for s in word for bit in chop_cells(s.text, room)] if too_long else [word]:
            size = sum(cell_len(span.text) for span in run)
            if used + size > width and len(line) > 1:
                yield tuple(line)
                line, used = [Span(" " * hang)], hang
                if run[0].text.isspace():
                    continue
            line += run
            used += size
    yield tuple(line)


def _code(node: SyntaxTreeNode, width: int, indent: int) -> Iterator[Line]:
    commands = node.type == "fence" and node.info.strip() == COMMAND_FENCE
    for text in map(plain, node.content.rstrip("\n").split("\n")):
        span = Span(text, "command", text) if commands else Span(text, "output")
        yield from _wrap([span], width, Span(" " * indent + (": " if commands else "│ "), "mark"), indent + 4)


def _blocks(nodes: list[SyntaxTreeNode], width: int, style: str, lead: Span) -> Iterator[Line]:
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
                yield from _blocks(item.children, width, style, Span(" " * indent + bullet, "strong"))
        elif node.type == "blockquote":
            yield from _blocks(node.children, width, "output", Span(lead.text + "  "))
        else:
            yield from _wrap(_inline(node, "heading" if node.type == "heading" else style), width, lead)


@lru_cache(maxsize=128)
def _typeset(part: Part, width: int) -> tuple[Line, ...]:
    if part.role in ("title", "heading", "current"):
        return tuple(_wrap([Span(plain(part.text), part.role)], width, Span("")))
    nodes = SyntaxTreeNode(_MARKDOWN.parse(part.text)).children
    return tuple(_blocks(nodes, width, part.role, Span(MARKS.get(part.role, ""), part.role)))


def typeset(parts: list[Part], width: int) -> list[Line]:
    """Goals stand close together, and so do prompts. All else is a blank line apart."""
    lines: list[Line] = []
    before = ""
    for part in parts:
        family = "goal" if part.role in ("met", "unmet", "broken") else part.role
        if lines and not (family == before and family in ("goal", "prompt")):
            lines.append(())
        lines += _typeset(part, width)
        before = family
    return lines


def span_at(line: Line, cell: int) -> Span:
    for span in line:
        if (cell := cell - cell_len(span.text)) < 0:
            return span
    return Span("")


def as_text(parts: list[Part], width: int = 76) -> str:
    return "\n".join("".join(span.text for span in line).rstrip() for line in typeset(parts, width))


def commands_in(markdown: str, *, inline: bool = False) -> list[str]:
    """The lines of its `mqp` blocks, and if asked the commands in backticks, in the order of reading."""
    found = []
    for node in SyntaxTreeNode(_MARKDOWN.parse(markdown)).walk():
        if node.type == "fence" and node.info.strip() == COMMAND_FENCE:
            found += node.content.splitlines()
        elif inline and node.type == "code_inline" and is_command(node.content):
            found.append(node.content)
    return found
