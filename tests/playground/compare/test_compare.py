"""mqplay compare."""

import json

import pytest

from playground.text.problems import Problem
from tests.deployments import fingerprint, mqplay

SCRIPT = "broker add broker-a defaultTopicQueueNums=1\nproducer add p defaultTopicQueueNums=8\nsend T --from p -n 8\n"
QUEUES = ("--set", "broker-a", "defaultTopicQueueNums=2", "--vs", "defaultTopicQueueNums=4")


@pytest.fixture
def compare(tmp_path, capsys):
    def run(script, *words):
        (tmp_path / "s.mqp").write_text(script)
        status, out = mqplay(capsys, "compare", tmp_path / "s.mqp", *words)
        assert status == 0
        return json.loads(out) if "--json" in words else out

    return run


def test_the_outcomes_stand_side_by_side_with_the_first_decision_that_differs(compare):
    out = compare(SCRIPT, *QUEUES)
    assert "They first differ at line 3: send T --from p -n 8" in out
    assert any("with 2 queues" in line and "with 4 queues" in line for line in out.splitlines())
    assert any("r2 w2 p6" in line and "r4 w4 p6" in line for line in out.splitlines())


def test_a_failed_expect_is_an_outcome_and_the_script_goes_on(compare):
    result = compare(SCRIPT + "expect route.T.broker-a.write == 4\nadvance 1s", *QUEUES, "--json")
    assert [step["same"] for step in result["steps"]] == [True, True, False, False, True]
    assert result["steps"][3]["outcomes"][1] == {"ok": True}


def test_a_setting_that_changes_nothing_is_said_to(compare):
    assert "same decisions" in compare(SCRIPT, "--set", "broker-a", "fileReservedTime=1", "--vs", "fileReservedTime=2")


def test_one_broker_of_cluster_add_has_the_setting_from_its_first_start(compare):
    words = ("--set", "broker-b", "autoCreateTopicEnable=true", "--vs", "autoCreateTopicEnable=false", "--json")
    ends = compare("cluster add\nsend T -n 8", *words)["end"]
    assert ["topic.T.broker-b" in end for end in ends] == [True, False]
    assert ends[1]["topic.T.stored"] == 8


def test_the_first_side_has_the_version_of_the_lab_or_of_the_home(compare, capsys, play):
    five_against_four = [{"rocketmq": "5.3"}, {"rocketmq": "4.9"}]
    assert (
        json.loads(mqplay(capsys, "compare", "timers", "--vs", "4.9.8", "--json")[1])["settings"] == five_against_four
    )
    play("begin --rocketmq 5.3\nbroker add a")
    play.quit()
    assert compare("send T", "--vs", "4.9", "--home", play.home, "--json")["settings"] == five_against_four


@pytest.mark.parametrize("key", ["retryAnotherBrokerWhenNotStoreOK", "retryAnotherBrokerWhenNotStoreOk"])
def test_a_setting_may_be_spelt_as_the_commands_take_it(compare, key):
    assert "same decisions" in compare(SCRIPT, "--set", "p", f"{key}=true", "--vs", f"{key}=false")


def test_a_clients_setting_can_be_compared(compare):
    script = "broker add a\nproducer add p\nsend T --from p"
    ends = compare(script, "--set", "p", "defaultTopicQueueNums=1", "--vs", "defaultTopicQueueNums=2", "--json")["end"]
    assert [end["topic.T.a"] for end in ends] == ["r1 w1 p6", "r2 w2 p6"]


def test_a_home_is_copied_for_each_side_and_left_alone(compare, play):
    play("broker add broker-a\ntopic create T -c DefaultCluster -r 1 -w 1\nsend T -n 3")
    play.quit()
    before = fingerprint(play.home / "store")
    words = ("--set", "broker-a", "maxMessageSize=500", "--vs", "maxMessageSize=9000", "--home", play.home, "--json")
    assert [end["topic.T.stored"] for end in compare("send T --size 1000", *words)["end"]] == [3, 4]
    assert fingerprint(play.home / "store") == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--set", "broker-z", "traceOn=true", "--vs", "traceOn=false"), "never adds .* broker-z"),
        (("--set", "broker-a", "traceOnn=true", "--vs", "traceOn=false"), "no setting called traceOnn.*traceOn"),
        (("--set", "ns1", "traceOn=true", "--vs", "traceOn=false"), "never adds .* ns1"),
        (("--set", "traceOn=true", "--vs", "traceOn=false"), "write it as"),
        (("--set", "broker-a", "traceOn=true", "--vs", "false"), "write it as"),
    ],
)
def test_a_comparison_that_cannot_be_made_says_why(compare, words, cause):
    with pytest.raises(Problem, match=cause):
        compare(SCRIPT, *words)
