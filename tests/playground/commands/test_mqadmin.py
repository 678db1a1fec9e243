"""mqadmin's output, beside what the real one printed for the same store."""

import re

import pytest

from tests.support import DATA


def recorded(name, index=0):
    """The command, and the lines that it printed."""
    command, *lines = (DATA / "mqadmin" / f"{name}.txt").read_text("utf-8").split("$ ")[index + 1].rstrip().splitlines()
    return command, lines


def shape(lines):
    return [re.sub(r"[0-9A-F]", "0", line.rstrip()) for line in lines]


@pytest.fixture(autouse=True)
def store(play):
    play.adopt_recorded_store()


@pytest.mark.parametrize(
    "name",
    [
        "topicRoute",
        "queryMsgByKey",
        "updateSubGroup",
        "deleteSubGroup",
        "deleteTopic",
        "updateTopicPerm",
    ],
)
def test_output_is_the_same(play, name):
    play("topic create Auto -b broker-a" if "Topic" in name else "advance 1s")
    command, lines = recorded(name)
    assert play(command)["output"].splitlines() == lines


@pytest.mark.parametrize(
    ("name", "index"),
    [
        ("topicStatus", 0),
        ("topicStatus", 1),
        ("consumerProgress", 1),
        ("sendMessage", 0),
        ("wipeWritePerm", 0),
        ("addWritePerm", 0),
    ],
)
def test_output_is_the_same_but_for_figures_that_moved_on(play, name, index):
    command, lines = recorded(name, index)
    assert shape(play(command)["output"].splitlines()) == shape(lines)


@pytest.mark.parametrize("name", ["queryMsgById", "queryMsgByUniqueKey", "queryMsgByOffset"])
def test_a_message_is_described_the_same(play, name):
    command, lines = recorded(name)
    ours = play(command)["output"].splitlines()
    at = next(number for number, line in enumerate(lines) if line.startswith("Properties:"))
    assert ours[:at] == lines[:at]
    assert sorted(re.findall(r"\w+=[^,}]+", ours[at])) == sorted(re.findall(r"\w+=[^,}]+", lines[at]))


def test_connections_and_progress_of_live_clients(play):
    play("consumer add c -g billing -t Orders --tags 'paid || 退款' consumeFromWhere=CONSUME_FROM_FIRST_OFFSET")
    play("producer add p\nsend Orders --from p\nadvance 20s")
    for name in ("consumerConnection", "producerConnection"):
        command, lines = recorded(name)
        assert shape(play(command)["output"].splitlines()) == shape(lines)
    command, lines = recorded("consumerProgress")
    ours = shape(play(command)["output"].splitlines())
    assert {shape(lines)[0], shape(lines)[-1]} <= set(ours)
    assert play("mqadmin consumerProgress -g billing -s true")["output"].count("127.0.0.1 ") == 5
    assert "trackType=CONSUMED," in play(recorded("queryMsgById")[0])["output"]


def test_a_reset_of_an_online_group(play):
    command, lines = recorded("resetOffsetByTime")
    ours = play(f"consumer add c -g eu -t Orders\n{command}")["output"].splitlines()
    assert sorted(map(str.rstrip, ours)) == sorted(map(str.rstrip, lines))


@pytest.mark.parametrize("name", ["clusterList", "statsAll", "getBrokerConfig"])
def test_headings_are_the_same(play, name):
    command, lines = recorded(name)
    assert play(command)["output"].splitlines()[0] == lines[0]


def test_stats_all_has_the_same_idle_rows(play):
    command, lines = recorded("statsAll")
    idle = {line for line in lines if line.startswith(("TBW102", "BenchmarkTest", "Fail"))}
    assert idle <= set(play(command)["output"].splitlines())


def test_broker_status_reports_real_figures_under_real_names(play):
    command, lines = recorded("brokerStatus")
    ours, real = (
        dict(map(str.strip, line.split(":", 1)) for line in its)
        for its in (play(command)["output"].splitlines(), lines)
    )
    assert ours.keys() <= real.keys()
    assert (ours["scheduleMessageOffset_3"], ours["brokerVersionDesc"]) == (real["scheduleMessageOffset_3"], "V4_9_8")


def test_broker_config_is_updated_in_the_file_and_reported_before_it_is_in_force(play):
    play("mqadmin updateBrokerConfig -c DefaultCluster -k flushDiskType -v SYNC_FLUSH")
    assert play.conf().read_text().endswith("flushDiskType=SYNC_FLUSH\n")
    assert f"{'flushDiskType':<50}=  SYNC_FLUSH" in play("mqadmin getBrokerConfig -b broker-a")["output"]
    assert play("show conf broker-a")["flushDiskType"] == "ASYNC_FLUSH"
    assert play.refused("mqadmin updateBrokerConfig -b broker-a -k storePathRootDir -v /tmp").code == 16


def test_wiping_the_write_perm_stops_new_producers_until_it_is_added_back(play):
    assert play.codes("mqadmin wipeWritePerm -b broker-a\nsend Orders") == [10005]
    assert play.codes("mqadmin addWritePerm -b broker-a\nsend Orders") == []


def test_a_shell_variable_stands_for_the_name_servers(play):
    assert "broker-a" in play("mqadmin clusterList -n $NS")["output"]
