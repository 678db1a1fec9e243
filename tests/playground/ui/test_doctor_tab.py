"""The Doctor tab."""

from msgspec.structs import replace

from playground.doctor import monitor
from tests.screen import at_the_screen

FAULTY = "broker add broker-a\ntopic create A -c DefaultCluster -p 4\ntopic create B -c DefaultCluster -p 4"


async def test_one_key_fixes_the_chosen_finding_even_in_a_reopened_home(tmp_path):
    async with at_the_screen(tmp_path, FAULTY):
        pass
    (tmp_path / "history.json").unlink()
    async with at_the_screen(tmp_path) as person:
        await person.press("5", "down")
        for text in (
            "2 warnings",
            "topics.json:",
            "sh bin/mqadmin updateTopic -n 127.0.0.1:9876",
            "the lab topic-perm",
        ):
            assert text in person.sees
        await person.press("f")
        assert [finding.about[0] for finding in person.session.monitor.findings] == ["A"]
        await person.press("f", "f")
        assert "You have just applied a fix" in person.sees and len(person.session.monitor.findings) == 1
        await person.press("y")
        assert "Nothing is wrong." in person.sees and "mqplay doctor --namesrv" in person.sees


async def test_a_second_fix_is_reached_through_why(tmp_path):
    script = "broker add broker-a\ntopic create T -b broker-a -r 4 -w 2"
    async with at_the_screen(tmp_path, script, size=(80, 24)) as person:
        await person.press("5", "pagedown")
        assert "w 2 Raise the write queues to 4" in person.sees
        await person.press("w", "2")
        assert person.session.snapshot().brokers[0].topics["T"].write_queue_nums == 4


async def test_its_lab_opens_after_a_question(tmp_path):
    async with at_the_screen(tmp_path, FAULTY) as person:
        await person.press("5", "l")
        assert "Open the lab topic-perm?" in person.sees
        await person.press("y")
        assert all("A" not in broker.topics for broker in person.session.snapshot().brokers)


async def test_a_fixs_risk_is_shown_in_the_tab_under_why_and_in_the_question(tmp_path, monkeypatch):
    def risky(finding):
        fixes = tuple(replace(fix, risk="Producers resume.") for fix in finding.explanation.fixes)
        return replace(finding, explanation=replace(finding.explanation, fixes=fixes))

    examine = monitor.examine
    monkeypatch.setattr(monitor, "examine", lambda snapshot: [risky(finding) for finding in examine(snapshot)])
    async with at_the_screen(tmp_path, FAULTY) as person:
        for keys in (["5"], ["w"], ["f", "f"]):
            await person.press(*keys)
            assert person.place_of("Risk: Producers resume.")
        assert "Are you sure?" in person.sees


async def test_a_second_f_on_the_feed_does_not_apply_the_next_fix(tmp_path):
    async with at_the_screen(tmp_path, FAULTY) as person:
        async with person.session.busy:
            await person.pilot.press("f", "f")
        await person.settle()
        await person.press("f")
        assert len(person.session.monitor.findings) == 1


async def test_f_on_an_event_without_a_fix_leads_to_the_findings(tmp_path):
    async with at_the_screen(tmp_path, "broker add b\nmqadmin updateTopic -b b -t T -r 2 -w 4") as person:
        person.app.main.feed.focus()
        await person.press("home", "f")  # that a node started
        assert person.app.main.tab == "doctor" and "nothing to fix" not in person.sees
