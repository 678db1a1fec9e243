"""A lab that can no longer be finished says so, and one that still can does not."""

import pytest

LOST = {
    "a send has failed": (9, "mqadmin updateTopic -b broker-a -t Orders -r 8 -w 8\nadvance 30s", "No send fails"),
    "the store was wiped": (4, "broker stop broker-a\nbroker wipe broker-a\nbroker start broker-a", "lost permanently"),
    "old orders got texts": (14, "consumer add s -g sms -t Orders\nadvance 5s", "No old order gets an SMS"),
    "the checks ran out": (18, "advance 20m", "used all its checks"),
    "the cleaner came": (21, "advance 90s", "lost permanently"),
    "the report caught up": (22, "broker kill broker-a\nadvance 5m", "report has caught up"),
    "the stranger got in": (23, "acl whitelist 127.0.0.1\nadvance 10s", "never gets in"),
}


@pytest.mark.parametrize(("number", "script", "reason"), LOST.values(), ids=LOST)
def test_it_says_why_and_offers_the_restart(play, number, script, reason):
    assert play(f"lab open {number}")["deadEnd"] is None
    assert reason in play(f"{script}\nshow lab")["deadEnd"]
    play.reopen()
    assert reason in play("lab hint")["deadEnd"]
    assert "can no longer be finished" in play.text and "lab restart" in play.text
    assert play("lab restart")["deadEnd"] is None


def test_undo_leads_out_of_a_dead_end(play):
    assert play("lab open 18\nadvance 20m\nundo\nshow lab")["deadEnd"] is None


@pytest.mark.parametrize("slip", ["offset reset billing Orders --to end", "broker kill broker-a", "consumer remove c1"])
def test_what_can_be_put_right_is_no_dead_end(play, slip):
    assert play(f"lab open 6\n{slip}\nadvance 10s\nshow lab")["deadEnd"] is None


def test_what_a_slave_served_while_the_learner_read_still_counts(play):
    play("lab open 22\nconf set broker-a slaveReadEnable=true\nconf set broker-a-s slaveReadEnable=true\nadvance 30s")
    play("broker kill broker-a\nadvance 5m\nlab answer 2")
    assert play("broker start broker-a\nadvance 40s\nshow lab")["finished"]
