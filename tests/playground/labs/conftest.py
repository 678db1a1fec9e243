import pytest

MANIFEST = """\
format = 1

[[steps]]
predict = 2

[[steps]]
answer = ["Eight", "8"]

[[steps]]
goals = [{ expect = ["delivery.T.groups.g.missing == 0"], en = "All delivered", zh = "全部送达" }]
hints = [{ en = "First hint", zh = "提示一" }, { en = "Second hint", zh = "提示二" }]
"""
LESSON = "# Tiny\nSymptom.\n## Guess\nWell?\n\n1. Yes\n2. No\n## Count\nHow many?\n## Fix\nGo.\n## End\nSo.\n"
FILES = {
    "lab.toml": MANIFEST,
    "lesson.en.md": LESSON,
    "lesson.zh.md": LESSON.replace("Tiny", "小实验"),
    "setup.mqp": (
        "broker add b\nmqadmin updateTopic -b b -t T -r 4 -w 8\nconsumer add c -g g -t T\nsend T -n 8\nadvance 6s\n"
    ),
    "solution.mqp": "mqadmin updateTopic -b b -t T -r 8 -w 8\nadvance 1m\n",
    "wrong.mqp": "mqadmin updateTopic -b b -t T -r 4 -w 4\n",
}


@pytest.fixture
def make_lab(tmp_path):
    """Writes a small lab. A change is a file's new content, a function of its old one, or None to leave it out."""

    def make(changes=None, name="tiny"):
        folder = tmp_path / "shelf" / name
        folder.mkdir(parents=True, exist_ok=True)
        for file, content in (FILES | (changes or {})).items():
            content = content(FILES[file]) if callable(content) else content
            if content is not None:
                (folder / file).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder

    return make
