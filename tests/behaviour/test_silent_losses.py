"""What a failover can lose although every setting is safe. RocketMQ says nothing of these, and mqplay has to."""

import pytest

from engine.events.failover import AcknowledgedLost, LossCause
from playground.text import words
from tests.support import Play

N0, N1 = "broker-a-n0", "broker-a-n1"
GROUP = "cluster add {}\ntopic create T -b broker-a -r 1 -w 1\nadvance 45s\n"
PAIR = GROUP.format("--controller")
MISLED = f"""{PAIR}send T\nadvance 1s\nlink cut {N0} controller\nlink cut {N0} {N1}
send T --key old\nbroker kill {N0}\nadvance 1m\nsend T --key new
controller kill controller\nbroker restart {N1}\ncontroller start controller\nadvance 1m
link heal\nbroker start {N0}\nadvance 2m"""


def keys(play):
    return [host.store.message("T", 0, 1).properties["KEYS"] for host in play.cluster.hosts.values()]


def explained(play, cause):
    """What `why` says of a lost message, which is also what it says of the topic."""
    [lost] = (event for event in play.events(AcknowledgedLost) if event.cause is cause)
    words.set_language("zh")
    assert lost.ids[0] in str(play(f"why {lost.ids[0]}")["causes"])
    words.set_language("en")
    assert play("why T") == play(f"why {lost.ids[0]}")
    return str(play("why T")["causes"])


def test_a_master_that_restarts_into_its_epoch_lets_the_old_master_keep_other_messages(play):
    """AutoSwitchHAService.changeToMaster begins the epoch anew, so what it had written counts as the epoch before."""
    play(MISLED)
    assert sorted(play("show replicas broker-a")["inSync"]) == [N0, N1]
    assert (keys(play), play.rules()) == (["old", "new"], ["logs_differ"])
    play("save here\nload here")
    assert play.rules() == ["logs_differ"]
    play("fix logs_differ")
    assert (keys(play), play.rules()) == (["new", "new"], [])


def test_the_difference_is_still_found_when_the_home_is_opened_again(tmp_path):
    with Play(tmp_path) as play:
        play(MISLED)
    with Play(tmp_path) as play:
        play("advance 1m")
        assert play.rules() == ["logs_differ"]


def test_the_election_of_that_old_master_is_a_loss_that_names_the_restart(play):
    play(MISLED)
    play(f"broker kill {N1}\nadvance 1m")
    assert "got the same epoch again" in explained(play, LossCause.EPOCH_RESTARTED)


def test_a_restart_into_an_epoch_is_harmless_to_a_slave_with_the_same_messages(play):
    play(f"{PAIR}send T\nbroker restart {N0}\nadvance 1m\nsend T")
    play(f"controller kill controller\nbroker restart {N1}\ncontroller start controller\nadvance 2m")
    assert play.cluster.deliveries.acknowledged["broker-a"].restarts
    assert not play.rules() and not play.events(AcknowledgedLost)


@pytest.mark.parametrize("later", ["--delay 1", "--timer 1s"])
def test_a_delayed_message_is_never_delivered_if_only_the_record_of_its_delivery_was_copied(play, later):
    """Its delivery waits for no replica, and SlaveSynchronize copies delayOffset.json and timercheck by themselves."""
    play(f"{PAIR}send T {later}\nlink cut {N0} {N1}\nadvance 2s\ncontroller kill controller\nbroker restart {N0}")
    play(f"link heal\nadvance 30s\nsave here\nload here\nbroker kill {N0}\ncontroller start controller\nadvance 1m")
    play(f"broker start {N0}\nconsumer add c -g g -t T\nadvance 5m")
    assert play("show replicas broker-a")["master"] == N1
    assert (play("show topic T")["messages"], play.received("c")) == (0, 0)
    assert "will never deliver them" in explained(play, LossCause.DELIVERY)


def test_dledger_loses_a_delayed_message_in_the_same_way(play):
    """The followers copy the offsets while their disks are stalled."""
    play(f"{GROUP.format('--dledger preferredLeaderId=n0')}advance 5s\nsend T --delay 1\nadvance 100ms")
    play(f"broker stall {N1} 5s\nbroker stall broker-a-n2 5s\nadvance 4s\nbroker powercut {N0}\nadvance 1m")
    assert play("show topic T")["messages"] == 0
    assert "will never deliver them" in explained(play, LossCause.DELIVERY)


@pytest.mark.parametrize("layout", ["--controller", "--dledger preferredLeaderId=n0 playground.rocketmq=5.3"])
@pytest.mark.parametrize("later", ["--delay 1", "--timer 1s"])
def test_a_delivery_that_the_new_master_makes_again_is_no_loss(play, layout, later):
    play(f"{GROUP.format(layout)}send T {later}")
    play("\n".join(f"link cut {N0} {name}" for name in play.cluster.hosts if name != N0))
    play(f"advance 2s\nbroker kill {N0}\nadvance 1m")
    assert play("show topic T")["messages"] == 1 and not play.events(AcknowledgedLost)


def test_a_delay_offset_past_the_end_of_its_queue_skips_no_later_message(play):
    """ScheduleMessageService.correctDelayOffset."""
    play(f"{GROUP.format('flushCommitLogThoroughInterval=600000')}send T --delay 1\nadvance 20s")
    play("broker powercut broker-a\nbroker start broker-a\nsend T --delay 1\nadvance 2s")
    assert play("show topic T")["messages"] == 1


def test_a_send_that_does_not_wait_is_lost_with_its_master(play):
    play(f"{PAIR}link cut {N0} {N1}")
    assert play("send T --property WAIT=false")["statuses"] == {"SEND_OK": 1}
    play(f"broker kill {N0}\nadvance 1m")
    assert "setWaitStoreMsgOK(false)" in explained(play, LossCause.NOT_COPIED)
    assert "allAckInSyncStateSet" not in str(play("why T")["fixes"])


def test_a_retry_is_lost_with_its_master(play):
    play(f"{PAIR}consumer add c -g g -t T --fail-rate 1 --rate 1\nadvance 30s\nsend T -n 2\nlink cut {N0} {N1}")
    play(f"advance 4s\nconsumer set c --fail-rate 0\nbroker kill {N0}\nadvance 1m")
    assert "a retry waits for no replica" in explained(play, LossCause.RETRY)
