"""Each rule in the live playground: a story in which it fires, a near miss, and a fix that works."""

import pytest

from playground.doctor.fixes.real_cluster import real_fix
from playground.doctor.rules import examine
from playground.history import shipped
from playground.text import words

A = "broker add broker-a"
T = "mqadmin updateTopic -b broker-a -t T"
AT = f"{A}; {T} -r 4 -w 4"
C1, C2 = "consumer add c1 -g g -t T", "consumer add c2 -g g -t T"
ON, OFF = (f"conf set broker-a autoCreateTopicEnable={value}" for value in ("true", "false"))
RESTART = "broker restart broker-a"
SYNC_5 = "playground.rocketmq=5.3 brokerRole=SYNC_MASTER"
SLAVE = "broker add s brokerName=broker-a brokerRole=SLAVE brokerId=1"
MANUAL = "autoCreateSubscriptionGroup=false autoCreateTopicEnable=false"
STRICT = f"cluster add {MANUAL}; topic create T -c DefaultCluster -r 2 -w 2"
GROUP = "mqadmin updateSubGroup -g g -b broker-"
SMALL = f"{A} mappedFileSizeCommitLog=4096 fileReservedTime=30; {T} -r 1 -w 1; {C1}; send T; advance 6s"
ACL = f"acl set operator --secret a-long-secret --admin true; {A} aclEnable=true"

# name: (the story up to where the two differ, the ending that fires, the near miss)
STORIES = {
    "stale_template": (
        f"{A}; send W",
        "conf set broker-a defaultTopicQueueNums=16",
        "conf set broker-a defaultTopicQueueNums=8",
    ),
    "poisoned_template": (f"{A}; advance 2m; {OFF}", f"send X; {T}; {ON}; {RESTART}", f"{T}; {ON}; {RESTART}"),
    "template_needs_restart": (f"{A} autoCreateTopicEnable=false; {ON}", "", RESTART),
    "template_needs_restart/disarmed": (f"{A}; advance 2m; {OFF}", f"send X; {ON}", ON),
    "template_still_routed": ("", f"{A}; {OFF}", f"{A} autoCreateTopicEnable=false"),
    "auto_create_spread": ("", "cluster add", "cluster add --masters 1 --slaves 1"),
    "partial_topic": ("cluster add", T, "topic create T -c DefaultCluster"),
    "unread_queues": (A, f"{T} -r 3 -w 4; send T -n 4", f"{T} -r 4 -w 4; send T -n 4"),
    "stranded_messages": (f"{AT}; send T -n 8", f"{T} -r 2 -w 2", f"{C1}; advance 6s; {T} -r 2 -w 2"),
    "unwritten_queues": (A, f"{T} -r 4 -w 2", f"{T} -r 2 -w 2"),
    "perm_blocks": (A, f"{T} -p 4", f"{T} -p 6"),
    "perm_blocks/read": (A, f"{T} -p 2", f"{T} -p 6"),
    "perm_blocks/dead": (
        A,
        "mqadmin updateTopic -b broker-a -t %DLQ%g -p 2",
        "mqadmin updateTopic -b broker-a -t %DLQ%g",
    ),
    "perm_blocks/closed": (A, f"{T} -p 0", f"{T} -p 6"),
    "missing_group": (f"{STRICT}; {GROUP}a", C1, f"{GROUP}b; {C1}"),
    "missing_group/offline": (f"{STRICT}; {GROUP}a", "", f"{GROUP}b"),
    "consume_disabled": (AT, f"{GROUP}a -s false; {C1}", f"{GROUP}a; {C1}"),
    "consume_disabled/offline": (AT, f"{GROUP}a -s false", f"{GROUP}a"),
    "broadcast_disabled": (AT, f"{GROUP}a; {C1} messageModel=BROADCASTING", f"{C1} messageModel=BROADCASTING"),
    "slave_locked_out": (f"{ACL}; {SLAVE}", "", "acl whitelist 127.0.0.1; advance 5s"),
    "skipped_messages": (
        f"{AT}; {C1} --tags A; {C2} --tags B",
        "send T -n 4 --tag A; consumer stop c2",
        "consumer stop c2; send T -n 4 --tag A",
    ),
    "mixed_subscriptions": (f"{AT}; {C1} --tags 'A || B'", f"{C2} --tags A", f"{C2} --tags B||A"),
    "shared_client_id": (
        f"{AT}; {C1} instanceName=x",
        f"{C2} instanceName=x",
        "consumer add c2 -g h -t T instanceName=x",
    ),
    "idle_consumer": (A, f"{T} -r 1 -w 1; {C1}; {C2}", f"{T} -r 2 -w 2; {C1}; {C2}"),
    "idle_consumer/no_topic": (A, C1, f"{T}; {C1}"),
    "idle_consumer/unwritten": (A, f"{T} -r 4 -w 2; {C1}; {C2}", f"{T} -r 4 -w 3; {C1}; {C2}"),
    "dead_letters": (f"{AT}; {C1} --fail-rate 1 maxReconsumeTimes=1; send T", "advance 1m", "advance 1s"),
    "misread_line": (A, "conf set broker-a maxMessageSize=8MB", "conf set broker-a maxMessageSize=8388608"),
    "needs_restart": (A, "conf set broker-a flushDiskType=SYNC_FLUSH", "conf set broker-a fileReservedTime=1"),
    "would_not_start": (A, "conf set broker-a listenPort=99999", "conf set broker-a listenPort=10921"),
    "would_not_start/size": (f"{AT}; send T", "conf set broker-a mappedFileSizeCommitLog=4096", ""),
    "would_not_start/port": (f"{A}; broker add b", "conf set b listenPort=10912", "conf set b listenPort=10951"),
    "small_message_cap": ("", f"{A} maxMessageSize=65536", f"{A} maxMessageSize=1048576"),
    "broker_perm": ("", f"{A} brokerPermission=4", f"{A} brokerPermission=7"),
    "start_failed": (A, "broker add b listenPort=10912", "broker add b listenPort=10915"),
    "start_failed/range": (A, "broker add b listenPort=99999", "broker add b listenPort=9999"),
    "start_failed/taken_id": (f"{A}; {SLAVE}", SLAVE.replace(" s ", " t ") + " brokerId=0", ""),
    "start_failed/slave_id": (A, f"{SLAVE} brokerId=0", SLAVE),
    "start_failed/store": (
        f"{A} storePathRootDir=/s",
        "broker add b storePathRootDir=/s",
        "broker add b storePathRootDir=/t",
    ),
    "start_failed/size": (f"{AT}; send T", f"conf set broker-a mappedFileSizeCommitLog=4096; {RESTART}", RESTART),
    "start_failed/namesrv": ("", f"{A} 'namesrvAddr=127.0.0.1:9876 '", f"{A} namesrvAddr=127.0.0.1:9876"),
    "no_name_server": ("", f"{A} namesrvAddr=127.0.0.1:1", f"{A} namesrvAddr=localhost:9876"),
    "name_servers_differ": (
        f"namesrv add ns2; {A} 'namesrvAddr=127.0.0.1:9876;127.0.0.1:9877'",
        "broker add b namesrvAddr=127.0.0.1:9876",
        "broker add b 'namesrvAddr=127.0.0.1:9877;127.0.0.1:9876'",
    ),
    "wrong_name_server": (
        f"namesrv add ns2; {A} namesrvAddr=127.0.0.1:9876; {T}",
        f"{C1} namesrvAddr=127.0.0.1:9877",
        f"{C1} namesrvAddr=localhost:9876",
    ),
    "stuck_on_name_server": (
        f"namesrv add ns2; {AT}; producer add p clientCloseSocketIfTimeout=false; send T --from p",
        "link cut p ns1; advance 2m",
        "link cut p ns2; advance 2m",
    ),
    "wrong_name_server/nobody": (AT, "producer add p namesrvAddr=127.0.0.1:1", "producer add p"),
    "silent_broker": (A, "broker freeze broker-a; advance 70s", "advance 70s"),
    "sync_master_not_waiting": (f"{A} {SYNC_5}; {SLAVE}", "", "conf set broker-a inSyncReplicas=2"),
    "lone_sync_master/counted": (f"{A} {SYNC_5} inSyncReplicas=2", "", SLAVE),
    "lone_sync_master/too_few": (f"{A} {SYNC_5} inSyncReplicas=2; {SLAVE}", "conf set broker-a inSyncReplicas=3", ""),
    "lone_sync_master": (f"{A} brokerRole=SYNC_MASTER", "", SLAVE),
    "orphaned_slave": (f"{A}; {SLAVE}", "broker stop broker-a", ""),
    "orphaned_slave/misnamed": (A, f"{SLAVE} brokerName=broker-a-slave", SLAVE),
    "diverged_slave": (
        f"{AT}; {SLAVE}; send T -n 8; advance 1s; broker stop broker-a",
        "broker wipe broker-a; broker start broker-a; advance 1m",
        "broker start broker-a; advance 1m",
    ),
    "duplicate_name": (A, "broker add b brokerName=broker-a", SLAVE),
    "duplicate_name/slave": (f"{A}; {SLAVE}", SLAVE.replace(" s ", " t "), SLAVE.replace(" s ", " t ") + " brokerId=2"),
    "pair_differs": (A, f"{SLAVE} brokerClusterName=Other", SLAVE),
    "pair_differs/size": (A, f"{SLAVE} mappedFileSizeCommitLog=4096", SLAVE),
    "unusable_address": ("", f"{A} brokerIP1=0.0.0.0", f"{A} brokerIP1=127.0.0.9"),
    "disk_full": (
        "",
        f"{A} playground.diskUsedByOthers=1900m; advance 11s",
        f"{A} playground.diskUsedByOthers=1700m; advance 11s",
    ),
    "expiring_unconsumed": (SMALL, "consumer stop c1; send T -n 60; advance 20h", "send T -n 60; advance 20h"),
    "expiring_unconsumed/not_yet": (f"{SMALL}; consumer stop c1; send T -n 60", "advance 20h", "advance 2h"),
    "expiring_unconsumed/forced": (
        f"{SMALL}; consumer stop c1; send T -n 60",
        "conf set broker-a playground.diskUsedByOthers=1780m",
        "conf set broker-a playground.diskUsedByOthers=1000m",
    ),
    "acl_bypass": (ACL, "acl whitelist '192.0.2.*' 192.0.2.9", "acl whitelist"),
    "acl_bypass/account": (ACL, "acl set operator --whitelist '*'", "acl set operator --whitelist ''"),
    "acl_bypass/lingering": (f"{ACL}; acl whitelist '*'; advance 6s; acl whitelist", "advance 6s", RESTART),
    "acl_bypass/off": (ACL, "broker add b", "broker add b aclEnable=true"),
    "acl_misread": (f"{ACL}; acl set operator --default-topic PUB", "acl replace 5 PUB pub", "acl replace 5 PUB SUB"),
    "acl_misread/key": (ACL, "acl replace 4 admin admn", "acl replace 4 admin Admin"),
}


def tell(play, *parts):
    """A story may hold refusals, such as a broker that does not start."""
    for line in "; ".join(filter(None, parts)).split("; "):
        play.attempt(line)


def of_rule(play, name):
    return [finding for finding in examine(play.session.snapshot()) if finding.rule == name.partition("/")[0]]


@pytest.mark.parametrize("name", STORIES)
def test_a_rule_fires_in_both_languages_and_its_fix_works(play, name):
    start, ending, _ = STORIES[name]
    tell(play, start, ending)
    for language in ("zh", "en"):
        words.set_language(language)
        finding, *others = of_rule(play, name)
        assert real_fix(finding, play.session.snapshot())
    before = {(f.rule, f.about) for f in examine(play.session.snapshot())}
    play(f"fix {finding.rule}\nadvance 1m")
    assert [other.about for other in of_rule(play, name)] == [other.about for other in others]
    new = {f.rule for f in examine(play.session.snapshot()) if f.severity != "info" and (f.rule, f.about) not in before}
    assert new <= ({"group_offline"} if finding.rule == "expiring_unconsumed" else set())  # what was saved still waits


@pytest.mark.parametrize("name", STORIES)
def test_a_near_miss_is_quiet(play, name):
    start, _, ending = STORIES[name]
    tell(play, start, ending)
    assert play.session.snapshot().brokers
    assert not of_rule(play, name)


def test_an_unusable_conf_is_found_and_restored(play):
    play(A)
    assert "unusable_file" not in play.rules()
    play.conf().write_text("storePathRootDir=D:\\users\n")
    play.reload()
    assert "unusable_file" in play.rules()
    play("fix unusable_file")
    assert not play.rules()


def test_the_starter_and_a_healthy_cluster_have_no_finding(play):
    play((shipped.SAVES / "starter" / shipped.SETUP).read_text("utf-8") + "advance 3m")
    assert not play.rules()


def test_a_replicated_cluster_under_load_has_no_finding(play):
    tell(play, "cluster add --slaves 2 --sync autoCreateTopicEnable=false", "topic create T -c DefaultCluster", C1, C2)
    play("producer add p -t T --rate 2\nadvance 2m")
    assert not play.rules()


def test_a_shrink_is_safe_to_finish_only_when_routes_are_fresh_and_queues_drained(play):
    tell(play, AT, "producer add p", "send T --from p -n 8", f"{T} -r 4 -w 2")

    def offered():
        return [fix.label for fix in of_rule(play, "unwritten_queues")[0].explanation.fixes]

    assert "Lower the read queues to 2" not in offered()
    play(f"{C1}\nadvance 6s")
    assert "Lower the read queues to 2" not in offered()
    play("advance 30s")
    assert offered()[0] == "Lower the read queues to 2"


def test_syncing_gives_a_new_broker_every_topic_and_group_as_they_are(play):
    tell(play, f"{A} {MANUAL}", f"{T} -r 3 -w 3", f"{GROUP}a -r 5 -d true", "mqadmin updateSubGroup -g h -b broker-a")
    play(f"broker add broker-b {MANUAL}\nfix missing_group -n 2")
    one, other = play.session.snapshot().brokers
    assert (other.groups, other.topics["T"]) == (one.groups, one.topics["T"])
    assert not play.rules()


def test_raising_the_retention_saves_the_messages_that_it_warned_of(play):
    tell(play, *STORIES["expiring_unconsumed"][:2])
    play("fix expiring_unconsumed\nadvance 2d\nconsumer start c1\nadvance 1s")
    assert play.received("c1") == 61


def test_the_count_of_doomed_messages_is_what_is_then_lost(play):
    tell(play, *STORIES["expiring_unconsumed"][:2])
    doomed = int(of_rule(play, "expiring_unconsumed")[0].explanation.title.split()[0])
    play("advance 2d\nconsumer start c1\nadvance 1m")
    assert 0 < doomed == 61 - play.received("c1")


def test_a_delete_when_that_does_not_parse_stops_all_cleaning_even_on_a_full_disk(play):
    tell(play, f"{A} mappedFileSizeCommitLog=4096 'deleteWhen=04 ' playground.diskUsedByOthers=1780m", T)
    play("send T -n 60\nadvance 5d")
    assert play("show broker broker-a")["minOffset"] == 0
    play("fix misread_line\nadvance 1m")
    assert play("show broker broker-a")["minOffset"] > 0


def test_one_of_several_findings_of_a_rule_can_be_named(play):
    play.conf().write_text("// one\n// two\nbrokerName=broker-a\n")
    play.reload()
    play("fix misread_line:2")
    assert play.conf().read_text().splitlines()[:2] == ["// one", "# // two"]


def test_why_on_a_refused_client_names_the_refusal_and_mends_its_own_account(play):
    play("acl set shop-app --secret the-right-one --topic T=PUB\nacl set billing --secret a-long-secret --topic T=SUB")
    tell(play, ACL, T, f"{C1} accessKey=billing secretKey=a-long-secret")
    play("producer add p -t T --rate 1 accessKey=shop-app secretKey=the-wrong-one\nadvance 5s")
    assert "refused c1" in play("why c1")["title"]
    assert play("fix p")["commands"] == ["acl sign p"] and "the-right-one" not in play.text
    play("fix c1\nadvance 1m")
    assert play.received("c1") >= 60


def test_why_does_not_repeat_a_title_as_its_first_cause(play):
    why = play(f"{A} maxMessageSize=8MB\nwhy misread_line")
    assert why["causes"][0]["line"] and why["causes"][0]["text"] not in why["title"]
