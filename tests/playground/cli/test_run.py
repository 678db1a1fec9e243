"""`mqplay run`, as a process."""

import json

import pytest

from tests.outcomes import ENVIRONMENT, mqplay

SCRIPT = """\
broker add broker-a defaultTopicQueueNums=4
# a comment, then a blank line

send Orders -n 8   # trailing
mqadmin updateTopic -b broker-a -t TBW102
show route Orders
"""


def test_json_has_one_object_for_each_command_and_a_refusal_is_an_outcome():
    run = mqplay("run", "-", "--json", script=SCRIPT)
    _, send, refused, route = map(json.loads, run.stdout.splitlines())
    assert (run.returncode, run.stderr) == (0, "")
    assert (send["line"], send["command"]) == (4, "send Orders -n 8")
    assert send["result"]["sent"] == {f"broker-a:{n}": 2 for n in range(4)}
    assert (send["result"]["statuses"], send["result"]["errors"]) == ({"SEND_OK": 8}, [])
    assert refused["error"] == {"code": 1, "message": "The topic[TBW102] is conflict with system topic."}
    assert route["result"] == {"broker-a": {"read": 4, "write": 4, "perm": 6}}


def test_a_failed_expect_exits_1():
    run = mqplay("run", "-", script=SCRIPT + "expect route.Orders.broker-a.write == 16\nshow clock")
    assert run.returncode == 1
    assert "line 7: expected route.Orders.broker-a.write == 16, but it is 4" in run.stderr
    assert "show clock" not in run.stdout


def test_a_line_that_does_not_parse_exits_2_before_anything_runs(tmp_path):
    run = mqplay("run", "-", "--home", tmp_path / "home", script=SCRIPT + "sned Orders")
    assert (run.returncode, run.stdout) == (2, "")
    assert "line 7" in run.stderr
    assert "Did you mean send?" in run.stderr
    assert not (tmp_path / "home").exists()


def test_a_home_is_resumed_and_the_language_can_be_chosen(tmp_path):
    mqplay("run", "-", "--home", tmp_path, script=SCRIPT)
    run = mqplay("--lang", "zh", "--home", tmp_path, "run", "-", script="expect topic.Orders.messages == 8")
    assert (run.returncode, run.stdout.splitlines()[-1]) == (0, "✓ 符合预期")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(["run", "no-such.mqp"], "Cannot read"), (["rnu"], "Did you mean run?"), ([], "needs a terminal")],
)
def test_misuse_gets_a_sentence(arguments, said):
    run = mqplay(*arguments)
    assert run.returncode == 2
    assert said in run.stderr
    assert "Traceback" not in run.stderr


def test_a_headless_run_does_not_import_textual():
    imports = mqplay("run", "-", script=SCRIPT + "why", env=ENVIRONMENT | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "playground.session" in imports
    assert "textual" not in imports


def test_a_labs_setup_runs_on_the_version_that_the_lab_names(tmp_path):
    (tmp_path / "lab.toml").write_text('rocketmq = "5.3"')
    (tmp_path / "setup.mqp").write_text("broker add a\nexpect broker.a.rocketmq == 5.3")
    assert mqplay("run", tmp_path / "setup.mqp").returncode == 0


def test_the_script_of_a_home_replays_whatever_its_seed(tmp_path):
    mqplay("run", "-", "--seed", 2**64 - 1, "--home", tmp_path, script="broker add a")
    replay = mqplay("run", "-", script=mqplay("script", "--home", tmp_path).stdout)
    assert replay.returncode == 0 and f"seed {2**64 - 1}" in replay.stdout
