"""The Replicas tab, and stepping from one thing between replicas to the next."""

import pytest

from engine.snapshot.replicas import Run
from playground.cli.sessions import attached
from playground.text import words
from playground.ui.views.replicas.tiles import Scale
from tests.screen import at_the_screen, showing
from tests.wire import served

GROUP = """cluster add --dledger preferredLeaderId=n0 {}
topic create Orders -b broker-a
advance 45s
send Orders -n 4
advance 2s"""


def text_of(row):
    return "".join(text for text, _ in row)


async def test_a_partition_is_watched_with_the_mouse_from_the_election_to_the_cut_tail(tmp_path):
    async with at_the_screen(tmp_path, GROUP.format("")) as person:
        person.app.animation_level = "none"
        await person.click("Replicas")
        assert person.line_with("★ broker-a-n0") == "★ broker-a-n0 leader 2 ▐2▌▐2▌▐2▌▐2▌┃"
        await person.click("i isolate")
        assert ": link cut broker-a-n0 broker-a-n2" in person.sees and "≠ n0–n1 cut" in person.sees
        await person.run("send Orders")
        for _ in range(20):
            if "· term 3 ·" in person.sees and "no master" not in person.line_with("· term 3 ·"):
                break
            await person.click(". step")
        assert ": clock step broker-a" in person.sees
        assert "▶✗" in person.line_with("n2: already voted") and "▶✓" in person.line_with("vote for me term 3")
        await person.run("advance 40s", "send Orders -n 3", "advance 1s")
        assert person.line_with("● broker-a-n0").endswith("▐2▌┃2!▐2!") and "! 2 to be truncated" in person.sees
        await person.click("i heal links")
        await person.run("advance 3s")
        assert person.line_with("2 truncated").endswith("╳2 ╳2 2 truncated") and "  truncate " in person.sees
        assert person.line_with("broker-a-n0 ").endswith("▐2▌▐3▌▐3▌▐3▌┃")
        await person.run("undo")
        assert "╳2" not in person.sees and "! 2 to be truncated" in person.sees


async def test_the_controller_has_a_row_and_a_lane_of_its_own(tmp_path):
    script = "cluster add --controller allAckInSyncStateSet=false\ntopic create Orders -b broker-a\nadvance 45s"
    async with at_the_screen(tmp_path, f"{script}\nsend Orders", size=(100, 30)) as person:
        await person.press("8", "i")
        assert person.line_with("● controller") == "● controller running 1 master n0 · sync-state set n0,n1"
        await person.run("send Orders -n 2", "advance 16s")
        assert person.line_with("● controller") == "● controller running 2 master n1 · sync-state set n1"
        assert "still acts as master" in person.sees and person.line_with("★ broker-a-n0").endswith("!┃")
        await person.press("i")
        await person.run("advance 45s")
        assert "2 truncated" in person.sees and "set n0,n1" in person.sees
        await person.click("● controller")
        await person.press("x")
        assert person.line_with("○ controller").startswith("○ controller stopped 2 master n1")


@pytest.mark.parametrize("language", ["en", "zh"])
async def test_five_replicas_and_a_second_group_fit_the_smallest_screen(tmp_path, language):
    words.set_language(language)
    script = GROUP.format("--replicas 5 --masters 2") + "\nbroker freeze broker-a-n3\nbroker kill broker-a-n4"
    async with at_the_screen(tmp_path, script, size=(80, 24)) as person:
        await person.press("8")
        assert f"8 {words.t('ui.tab.replicas')}" in person.sees
        assert all(f"{mark} n{n} " in person.sees for n, mark in enumerate("★●●◐○"))
        assert person.sees.count("▐2▌▐2▌▐2▌▐2▌┃") == 5 and words.t("replicas.kind.heartbeat") in person.sees
        await person.click(" ← ")
        await person.press("x")
        assert f"broker-b · {words.t('replicas.no_master')}" in person.sees and "○ n0" in person.sees


async def test_without_replicas_it_offers_some_and_turns_to_them(tmp_path):
    async with at_the_screen(tmp_path, size=(80, 24)) as person:
        await person.press("8", "x", "i", "right", "enter")
        assert "There is no broker yet" in person.sees
        await person.run("broker add lone")
        assert "lone has no replica" in person.sees
        await person.click("cluster add --masters 1 --slaves 1")
        await person.run("topic create Orders -b broker-a", "link delay broker-a broker-a-s 2s", "send Orders")
        assert "master and slave" in person.sees and "B behind" in person.sees and "on its way" in person.sees
        await person.press(".")
        assert "2s later" in person.sees and "behind" not in person.sees


async def test_what_a_real_cluster_does_not_tell_is_not_made_up(tmp_path, monkeypatch):
    monkeypatch.setattr("playground.session.attached.PAUSE_BETWEEN_REQUESTS", 0)
    async with (
        served(tmp_path, GROUP.format("")) as live,
        attached([live.address("ns1")]) as session,
        showing(session, tab="replicas", size=(80, 24)) as person,
    ):
        await person.until(lambda: person.sees.count(" B ") + person.sees.count("KiB") == 3)
        assert "master" in person.line_with("★") and "does not see" in person.sees
        assert not [text for text in ("in sync", "· term", "┃", "x kill", ". step") if text in person.sees]
        await person.press("x")
        assert "not available" in person.sees


def test_one_entry_of_difference_shows_in_a_log_of_millions():
    longer, shorter = [Run(1, 0, 2_000_000), Run(2, 2_000_000, 3_000_001)], [Run(1, 0, 2_000_000)]
    scale = Scale([*longer, *shorter], [3_000_000], 32, counts_entries=True)
    assert text_of(scale.log(longer, 3_000_000, None)) == " ▐1 ×2.0M▌▐1▌▐2×1000k▌▐2▌▐2▌┃2▌"
    assert text_of(scale.log(shorter, 2_000_000, None)) == " ▐1 ×2.0M▌▐1▌┃"
