"""Parsing, completion and `expect`."""

import pytest

from playground.language.completion import complete
from playground.language.parser import parse
from playground.text.problems import Problem


def test_quoting_and_comments_are_a_shells():
    call = parse("""  send T --body "a # b" --key=k#1 -n 2   # twice""")
    assert (call.arguments["body"], call.arguments["key"], call.arguments["count"]) == ("a # b", "k#1", 2)
    assert call.text == 'send T --body "a # b" --key=k#1 -n 2'
    assert parse("   # nothing") is None


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("brokr add a", "Did you mean broker?"),
        ("broker restrat a", "Did you mean restart?"),
        ("broker", "needs one of: add"),
        ("mqadmin updatetopic -t T", "Did you mean updateTopic?"),
        ("send T --form p1", "Did you mean --from?"),
        ("send", "TOPIC is missing"),
        ("send T -n", "-n needs a value"),
        ("send T -n many", "not a whole number"),
        ("send T U", 'Did not expect "U"'),
        ("send 'T", "quote is not closed"),
        ("advance 30", "not a length of time"),
        ("broker add ../x", "cannot be a name"),
        ("producer add p defaultTopicQueueNum=8", "Did you mean defaultTopicQueueNums?"),
        ("consumer add c -g g -t T messageModel=BROADCAST", "Did you mean BROADCASTING?"),
        ("consumer add c -g g -t T --fail-rate nan", "not a number from 0 to 1"),
        ("mqadmin updateTopic -t T -b a -c b", "exactly one of -b"),
        ("expect rout.T == 1", "Did you mean route?"),
    ],
)
def test_a_line_that_does_not_parse_says_why(line, said):
    with pytest.raises(Problem) as raised:
        parse(line)
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("con", ["conf", "consumer", "controller"]),
        ("broker stop ", ["broker-a"]),
        ("send T --fr", ["--from"]),
        ("send T --from ", ["default"]),
        ("conf set broker-a autocreatet", ["autoCreateTopicEnable="]),
        ("conf set broker-a brokerRole=S", ["brokerRole=SYNC_MASTER", "brokerRole=SLAVE"]),
    ],
)
def test_completion(play, line, words):
    play("broker add broker-a\nsend T")
    assert complete(line, play.session.snapshot()).words == words


@pytest.mark.parametrize(
    ("check", "holds"),
    [
        ("route.T.broker-a.write == 4", True),
        ("route.T.broker-a.write > 4", False),
        ("route.Nowhere == {}", True),
        ("route.T.broker-b == null", True),
        ("conf.broker-a.fileReservedTime == 72", True),
        ("conf.broker-a.deleteWhen == 04", True),
        ("conf.broker-a.playground.confOverridesTemplate == false", True),
        ("consumer.c1.queues.length == 4", True),
        ("consumer.c1.queues contains broker-a:2", True),
        ("consumer.c1.state < 3", False),
        ("consumer.nobody.received == 0", False),
        ("last.statuses.SEND_OK >= 2", True),
    ],
)
def test_expect(play, check, holds):
    play("broker add broker-a\nsend T\nconsumer add c1 -g g -t T\nsend T -n 2")
    assert play.attempt(f"expect {check}").expectation_failed is not holds


def test_a_path_may_end_at_a_subject_whose_name_is_optional(play):
    assert play("controller add\nexpect controller contains brokers")["ok"]


@pytest.mark.parametrize("layout", ["--dledger", "--controller"])
def test_messages_are_found_by_the_queue_that_a_send_names(play, layout):
    [queue] = play(f"cluster add {layout}\nsend T")["sent"]
    assert [play(f"message find -t T {where}")["total"] for where in (f"-q {queue}", "-b broker-a")] == [1, 1]


def test_a_client_without_an_access_key_cannot_be_given_a_secret(play):
    play("producer add p")
    assert "p has no accessKey" in play.refused("acl sign p").message


def test_an_unknown_setting_of_a_proxy_is_not_called_a_clients():
    with pytest.raises(Problem, match="proxy has no setting nonsense"):
        parse("proxy set nonsense=1")
