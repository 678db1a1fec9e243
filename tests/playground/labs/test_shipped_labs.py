"""The shipped labs: `mqplay lab check` on each, and each played from its own text."""

import pytest

from playground import cli
from playground.doctor.lessons import LABS
from playground.labs import goals, library, on_five, page
from playground.labs.progress import Progress
from playground.labs.rehearsal import rehearsal
from playground.labs.typeset import as_text, commands_in
from playground.language.parser import parse
from playground.text import words

SHIPPED = library.shipped().labs
each_lab = pytest.mark.parametrize("lab", SHIPPED, ids=lambda lab: lab.name)


def test_they_are_in_order_and_the_tracks_fit_their_time():
    numbers = [lab.manifest.number for lab in SHIPPED]
    assert (library.shipped().problems, numbers) == ([], sorted(set(numbers)))
    for track, limit in (("hour", 50), ("half-day", 170)):
        assert limit * 0.8 < sum(lab.manifest.minutes for lab in SHIPPED if track in lab.manifest.tracks) <= limit


def test_every_lab_that_the_doctor_names_exists():
    assert set(LABS) <= {lab.name for lab in SHIPPED}


@each_lab
def test_lab_check_proves_it(lab, capsys):
    """The variants of all the solutions take minutes, so only labs with little traffic have theirs tried here."""
    assert lab.scripts("wrong") and lab.manifest.strict
    quick = [] if lab.name in ("dead-letters", "half-messages", "inside-the-commitlog") else ["--quick"]
    assert cli.run(["lab", "check", lab.name, *quick]) == 0, capsys.readouterr().out


@each_lab
async def test_the_lessons_commands_and_last_hints_finish_it(lab):
    """`lab check` has shown that both languages give the same commands, so the labs take turns."""
    words.set_language(words.LANGUAGES[lab.manifest.number % 2])
    async with rehearsal(lab) as play:
        for index, (section, step) in enumerate(zip(lab.lesson.steps, lab.steps, strict=True)):
            assert play.attempt.done == index, f"at {section.heading}"
            way_on = ["lab answer 1"] if step.predict else commands_in(step.hints[-1].text, inline=True)
            for line in [*commands_in(section.body), *way_on]:
                if play.attempt.done == index:
                    outcome = await play.session.execute(parse(line))
                    assert outcome.error is None or "TBW102" in line, f"{line}: {outcome.error}"
        assert play.step is None
        for line in commands_in(lab.lesson.closing.body):
            assert (await play.session.execute(parse(line))).error is None, line
        text = as_text(page.page(play))
    assert words.t("labs.page.finished").strip("*。.") in text
    assert "**" not in text and "`" not in text


def test_the_first_hint_of_all_leads_to_an_order_that_the_last_command_finds(play):
    lab = SHIPPED[0]
    play("\n".join(["lab open 1", *commands_in(lab.steps[0].hints[0].text, inline=True)]))
    assert play(*commands_in(lab.lesson.closing.body))["steps"]


def test_a_backlog_from_the_setup_is_missing_from_the_first_moment(play):
    assert {"goal": "billing has every message of Orders", "met": False} in play("lab open 9\nlab answer 3")["goals"]


def test_a_number_beside_a_goal_says_what_it_counts(play):
    play("lab open 15\nlab answer 2\nlab answer 1")
    assert "(write queues on broker-b: 4)" in play.text


def test_only_a_value_with_a_plain_name_is_given_by_that_name():
    lines = [line for lab in SHIPPED for step in lab.steps for goal in step.goals for line in goal.expect]
    details = {goals.detail(line.split()[0], 7) for line in lines if not line.endswith(("true", "false"))}
    plain = {"address", "fileReservedTime", "flushDiskType", "lag", "master", "perm", "proxy", "role", "state"}
    assert {detail.removesuffix(" is 7") for detail in details if detail.endswith(" is 7")} <= plain


def test_each_lab_of_4_9_says_whether_5_3_has_its_trap():
    labs = library.shipped().labs
    older = [lab for lab in labs[1:] if lab.manifest.rocketmq == "4.9" and "five" not in lab.manifest.tracks]
    assert [lab for lab in labs if on_five.verdict(lab)] == older
    acl = library.find("acl")
    assert "does not have" in page.opening(acl)[-1].text and "lets everyone in" in on_five.at_end(acl)[0]
    assert page.listing(labs, Progress()).endswith("except: 23")
