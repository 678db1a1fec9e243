"""A lab from a stranger is harmless, or is refused in words with nothing changed."""

import pytest

from playground.labs import safety
from playground.labs.page import Part
from playground.labs.typeset import as_text, typeset

REFUSALS = {
    "newer": ({"lab.toml": "format = 2\nnovelty = true"}, "format 2 is from a newer mqplay"),
    "not TOML": ({"lab.toml": "format = = 1"}, "lab.toml: "),
    "unknown key": ({"lab.toml": lambda text: "run = 'ls'\n" + text}, "unknown field `run`"),
    "two kinds": ({"lab.toml": lambda text: text + "predict = 1"}, "exactly one of"),
    "bad goal": ({"lab.toml": lambda text: text.replace("== 0", "=~ 0")}, "=~"),
    "goal off the cluster": ({"lab.toml": lambda text: text.replace("delivery.T", "lab.T")}, 'cannot be about "lab"'),
    "no setup": ({"setup.mqp": None}, "setup.mqp is missing"),
    "binary": ({"lesson.en.md": b"\xff\xfe\x00"}, "not UTF-8"),
    "huge": ({"lesson.en.md": "x" * 300_000}, "larger than 256 KiB"),
    "sections": ({"lesson.en.md": "# T\n## One\n"}, 'it has 1 "##" sections'),
    "choices": ({"lesson.en.md": lambda text: text.replace("2. No", "")}, "at least 2 choices"),
    "typo": ({"setup.mqp": "broker add b\nbrokr add c"}, "setup.mqp: line 2"),
    "fails late": ({"setup.mqp": "broker add b\nbroker stop nobody"}, "setup.mqp: line 2"),
    "writes a file": ({"setup.mqp": "export elsewhere.mqp"}, 'may not run "export"'),
    "reads a file": ({"setup.mqp": "load elsewhere.mqp"}, 'may not run "load"'),
    "opens a lab": ({"setup.mqp": "lab open 1"}, 'may not run "lab open"'),
    "leaves the home": ({"setup.mqp": "file write ../elsewhere --text x"}, "setup.mqp: line 1"),
    "queues": ({"setup.mqp": "broker add b\ntopic create T -b b -r 2000000000"}, "limit of 1024"),
    "flood": ({"setup.mqp": "producer add p -t T --rate 150\nproducer add q -t T --rate 150"}, "total rate"),
    "fills the disk": ({"setup.mqp": "broker add b\nproducer add p -t T --rate 99 --size 4000\nadvance 9d"}, "bytes"),
}


@pytest.mark.parametrize(("changes", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_it_is_refused_with_nothing_changed(play, make_lab, monkeypatch, changes, reason):
    monkeypatch.setattr(safety, "MOST_BYTES", 1 << 20)
    play("broker add mine")
    folder, before = make_lab(changes), sorted(play.home.iterdir())
    assert reason in play.refused(f"lab open {folder.as_posix()}").message
    assert (list(play("show cluster")), sorted(play.home.iterdir())) == (["ns1", "mine"], before)


def test_a_link_to_a_private_file_is_not_followed(play, make_lab, tmp_path):
    folder = make_lab({"solution.mqp": None})
    (tmp_path / "private").write_text("private")
    try:
        (folder / "solution.mqp").symlink_to(tmp_path / "private")
    except OSError:
        pytest.skip("this account may not make links")
    assert "not an ordinary file" in play.refused(f"lab open {folder.as_posix()}").message


def test_a_visitor_cannot_open_a_folder(play, make_lab, monkeypatch):
    monkeypatch.setenv("MQPLAY_VISITOR", "1")
    assert "There is no lab" in play.refused(f"lab open {make_lab().as_posix()}").message


def test_markup_links_and_escapes_in_a_lesson_are_only_text():
    text = as_text([Part("text", "[b]x[/b] <i>y</i> [z](file:///z) \x1b[2J &#27;\n\n```\n\x1b]0;t\x07\n```")])
    assert text.startswith("[b]x[/b] <i>y</i>") and "\x1b" not in text and "\x07" not in text


@pytest.mark.parametrize("width", [7, 12, 13, 31])
def test_chinese_fills_its_lines_and_no_line_starts_with_closing_punctuation(width):
    from rich.cells import cell_len

    prose = "消费不会删除消息，只是把位点往前挪一格。（好比书签），" * 3
    lines = ["".join(span.text for span in line) for line in typeset([Part("text", prose)], width)]
    assert "".join(lines) == prose
    assert all(cell_len(line) <= width and line[0] not in "，。）" for line in lines)
    assert all(cell_len(line) > width - 6 for line in lines[:-1])
