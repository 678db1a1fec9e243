import json
import re
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from playground.history.edits import escaped
from playground.language.parser import parse
from playground.sharing.masking import Secrets
from playground.text import words
from playground.text.problems import Problem
from playground.ui.dialogs.help import Help
from tests.outcomes import ENVIRONMENT, mqplay
from tests.screen import at_the_screen
from tests.support import Play

UNREAD = "broker add broker-a\nmqadmin updateTopic -b broker-a -t Orders -r 4 -w 8\nsend Orders -n 8\n"
SECRET = "Zq7Xw9Kv3Jp5Yt8R"
ACCOUNT = "accounts:\n  - accessKey: someone\n    {}\n    admin: true\n"


def report_of(home, name="report-1"):
    """The Markdown, and the words of the picture."""
    picture = ElementTree.parse(home / "saves" / f"{name}.svg").getroot()
    shown = " ".join(text.text for text in picture.iterfind(".//{*}text"))
    return (home / "saves" / f"{name}.md").read_text("utf-8"), shown


def script_in(report):
    return next(token.content for token in MarkdownIt().parse(report) if token.info == "mqp")


def leaks(home, secret=SECRET, name="report-1"):
    everything = "\n".join(report_of(home, name))
    return [secret[at : at + 3] for at in range(len(secret) - 2) if secret[at : at + 3] in everything]


def write_acl(data):
    return f"file write conf/plain_acl.yml --text={shlex.quote(escaped(data))}\n"


def test_a_report_has_the_findings_a_picture_and_a_script_that_replays(play, tmp_path):
    play(UNREAD + "send Orders --body '```'")
    before = play("export")["script"], play("show clock")
    play("share")
    report, shown = report_of(play.home)
    assert play.session.monitor.findings
    html = MarkdownIt().render(report)
    for finding in play.session.monitor.findings:
        assert finding.rule in html and html.count("<li>") >= len(finding.told.causes) > 0
        assert finding.told.fixes[0].risk[:20] in report
    assert '<img src="report-1.svg"' in html and "broker-a" in shown and "unread" in shown
    assert re.findall(r"\w+://[^\"]*|url\(|@import|href", (play.home / "saves" / "report-1.svg").read_text()) == [
        "http://www.w3.org/2000/svg"
    ]
    assert (play("export")["script"], play("show clock")) == before
    with Play(tmp_path / "again") as again:
        again(script_in(report))
        assert again("show topic Orders") == play("show topic Orders")


def test_an_older_report_is_kept_whole_and_nothing_leaves_the_saves_folder(play):
    play("share 我的")
    first = report_of(play.home, "我的")[0]
    words.set_language("zh")
    assert play(UNREAD + "share 我的.md")["older"] == str(older := play.home / "saves" / "older" / "我的-1")
    assert (older / "我的.md").read_text("utf-8") == first and (older / "我的.svg").is_file()
    assert all("诊断" in part for part in report_of(play.home, "我的"))
    assert [play("share")["file"][-11:] for _ in range(2)] == ["report-1.md", "report-2.md"]
    for name in ("../x", "/tmp/x", "a/b", ".."):
        with pytest.raises(Problem):
            parse(f"share {name}")


def test_a_report_that_cannot_be_written_says_where(play):
    (play.home / "saves").touch()
    assert f"could not be written: {play.home / 'saves'}" in play.refused("share").message


def test_secrets_in_commands_get_stand_ins_that_still_match(play, tmp_path):
    play(f"""acl set someone --secret old-{SECRET[::-1]} --admin true
        acl set someone --secret '{SECRET} Uu4'
        broker add broker-a aclEnable=true
        acl login someone '{SECRET} Uu4'
        topic create Orders -b broker-a
        producer add right accessKey=someone 'secretKey={SECRET} Uu4'
        producer add wrong accessKey=someone secretKey=Gh6Bn2
        send Orders --from right --body 'it is {SECRET} Uu4'
        share""")
    assert leaks(play.home, f"{SECRET}Uu4{SECRET[::-1]}Gh6Bn2") == []
    with Play(tmp_path / "again") as again:
        again(script_in(report_of(play.home)[0]))
        assert [bool(again(f"send Orders --from {name}")["errors"]) for name in ("right", "wrong")] == [False, True]


@pytest.mark.parametrize(
    "data",
    [
        *(
            ACCOUNT.format(line).encode()
            for line in (
                f"secretKey: {SECRET}  # ours",
                f"secret_key : '{SECRET[:8]} {SECRET[8:]}'",
                f"SecretKey：{SECRET}",
                f"secrtKey: {SECRET}",
                f"# secretKey: {SECRET}",
                f"secretKey:\n      {SECRET}",
                f"secretKey: >-\n      {SECRET[:8]}\n      {SECRET[8:]}",
                f'secretKey: "{SECRET}\n  [',
            )
        ),
        f"accounts: [{{secretKey: {SECRET}, accessKey: someone}}]".encode(),
        f"ours: &it {SECRET}\n{ACCOUNT.format('secretKey: *it')}".encode(),
        ACCOUNT.format(f"secretKey: {SECRET}").encode("utf-16"),
    ],
)
def test_a_secret_that_a_file_once_had_is_masked_however_it_was_written(play, data):
    play(write_acl(data) + write_acl(b"accounts: []\n") + "share")
    assert "someone" in report_of(play.home)[0] and leaks(play.home) == []


async def test_the_picture_is_the_screen_without_its_dialog(tmp_path):
    async with at_the_screen(tmp_path, UNREAD) as person:
        await person.press("2")
        await person.app.push_screen(Help())
        await person.run("share")
        assert "report-1.md" in person.sees
    shown = report_of(tmp_path)[1]
    assert "brokerClusterName" in shown and "esc close" not in shown


@pytest.mark.parametrize("scroll", [0, 20])
async def test_secrets_in_the_editor_the_feed_and_the_command_bar_are_masked(tmp_path, scroll):
    saved, unsaved, typed = SECRET * 6, "Hm2Lc4Fd6Wb8", "Pk3Vs5Nx7Qg9"
    async with at_the_screen(tmp_path, UNREAD, size=(100, 36)) as person:
        await person.run(write_acl(ACCOUNT.format(f"secretKey: {saved}").encode()), f"send Orders --body {saved}")
        await person.app.main.open_file("conf/plain_acl.yml")
        await person.settle()
        editor = person.app.main.query_one("Editor")
        editor.insert(f"  - accessKey: another\n    secretKey: ------{unsaved}\n", editor.document.end)
        person.app.main.bar.input.value = f"acl set another --secret {typed * 9}"
        await person.settle()
        editor.scroll_to(x=scroll, animate=False, immediate=True, force=True)
        await person.settle()
        assert all(secret in person.sees for secret in (SECRET, unsaved, typed))
        assert ("accounts" in person.sees.partition("Orders")[0]) == (not scroll)
        await person.run("share")
    assert leaks(tmp_path, SECRET + unsaved + typed) == []
    assert "******" in report_of(tmp_path)[1]


def test_a_secret_that_is_cut_or_carried_over_is_found():
    (secrets := Secrets()).learn_file(f"secretKey: {SECRET}")
    assert secrets.on_screen([f"│ no {SECRET[:2]} │", f"│ {SECRET[2:]} here │"]) == [[(5, 7)], [(2, 16)]]
    assert secrets.on_screen([f"{SECRET[:4]}…{SECRET[-3:]} {SECRET[:4]}   │"]) == [[(0, 4), (5, 8)]]


def test_a_script_shares_and_goes_on_printing(tmp_path):
    done = mqplay("run", "-", "--json", "--home", tmp_path, script=UNREAD + "share\nshow clock")
    records = list(map(json.loads, done.stdout.splitlines()))
    assert (done.returncode, done.stderr, len(records)) == (0, "", 5)
    assert records[3]["result"]["file"] == str(tmp_path / "saves" / "report-1.md")


def test_knowing_the_command_does_not_import_textual():
    code = "import sys; from playground.language.parser import parse; parse('share'); print('textual' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, env=ENVIRONMENT) == "False\n"
