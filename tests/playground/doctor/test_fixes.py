"""What a fix keeps, what it says of its risk, and when it gets a tick."""

import asyncio
import json
import shlex

import pytest
from msgspec.structs import replace

from engine.snapshot.views import ConfView
from playground.doctor.report import report_on
from playground.text import words
from tests.deployments import conf, findings, groups, mqplay, offsets, topics, write
from tests.playground.doctor.test_rules import ACL, AT, C1, C2, GROUP, RESTART, STORIES, A, T, of_rule, tell
from tests.sentences import catalogue
from tests.wire import served

STRICT_B = "broker add broker-b autoCreateSubscriptionGroup=false"
TWO_NAME_SERVERS = f"namesrv add ns2 --address 127.0.0.1:9877; {A} namesrvAddr=127.0.0.1:9876"


def labels(play, rule):
    return [fix.label for fix in of_rule(play, rule)[0].explanation.fixes]


def test_a_topic_is_spread_with_its_groups_so_that_every_message_arrives(play):
    tell(play, AT, STRICT_B, C1, "advance 6s")
    assert "Sharding keys" in play("fix partial_topic")["risk"]
    play("advance 1m\nsend T -n 16\nadvance 1m")
    assert play.received("c1") == 16 and len(play.route("T")) == 2


def test_a_copy_keeps_the_perm_the_counts_the_flags_and_the_limits_of_its_groups(play):
    tell(
        play,
        A,
        "broker add broker-b",
        f"{T} -r 5 -w 3 -p 4 -u true",
        f"{GROUP}a -s false -r 3",
        C1,
        "fix partial_topic",
    )
    one, other = play.session.snapshot().brokers
    assert (other.topics["T"], other.groups["g"]) == (one.topics["T"], one.groups["g"])


@pytest.mark.parametrize(
    ("other", "named"),
    [
        (f"broker add broker-b; {GROUP}b -s false", "group g"),
        ("broker add broker-b brokerPermission=2", "brokerPermission"),
        ("conf set broker-a enablePropertyFilter=true; consumer add s -g s -t T --sql a=1; broker add b", "Filter"),
    ],
)
def test_a_topic_is_not_spread_to_where_it_could_not_be_read(play, other, named):
    tell(play, AT, C1, other)
    why = play("why partial_topic")
    assert not why["fixes"] and named in why["causes"][-1]["text"]


def test_more_queues_for_idle_members_lowers_no_count_and_keeps_the_perm(play):
    tell(play, A, f"{T} -r 2 -w 8", "send T -n 16", f"{T} -r 2 -w 8 -p 4", C1, C2, "consumer add c3 -g g -t T")
    assert play("fix idle_consumer")["symptom"] == "later" and not play.text.startswith("✓")
    assert play.route("T") == {"broker-a": "r3 w8 p4"}
    play("fix unread_queues\nadvance 1m")
    assert sum(play.received("c1", "c2", "c3")) == 16


def test_writes_are_opened_only_to_queues_that_are_read(play):
    tell(play, A, f"{T} -r 2 -w 4 -p 4", C1, "fix perm_blocks", "advance 1m", "send T -n 8", "advance 1s")
    assert play.received("c1") == 8


@pytest.mark.parametrize(
    ("story", "rule"),
    [
        (f"{A} autoCreateSubscriptionGroup=false; {T} -p 4; {C1}", "perm_blocks"),
        (f"{A} brokerPermission=4; {T}; {GROUP}a -s false; {C1}", "broker_perm"),
        (f"{A} brokerPermission=4; {T} -r 2 -w 4", "broker_perm"),
    ],
)
def test_writes_stay_closed_while_they_would_be_stranded(play, story, rule):
    tell(play, story)
    why = play(f"why {rule}")
    assert not why["fixes"] and "Do not allow writes yet" in why["causes"][-1]["text"]


def test_a_broker_that_is_opened_for_reads_is_read_from_the_start(play):
    tell(play, f"{A} brokerPermission=2 accessMessageInMemoryMaxRatio=0", T, C1, "send T -n 8", "fix broker_perm")
    play("advance 1m")
    assert play.received("c1") == 8


def test_an_idle_member_of_a_write_only_topic_gets_only_the_read_bit(play):
    tell(play, A, f"{T} -r 2 -w 1 -p 0", C1, "fix idle_consumer")
    assert play.route("T") == {"broker-a": "r2 w1 p4"}


@pytest.mark.parametrize("parked", ["--delay 6", "--transaction unknown --on-check commit"])
def test_a_shrink_is_not_finished_while_messages_are_parked_for_its_queues(play, parked):
    tell(play, f"{A} transactionTimeOut=100000", f"{T} -r 4 -w 4", C1, f"send T -n 8 {parked}", f"{T} -r 4 -w 2")
    play("advance 40s")
    assert labels(play, "unwritten_queues") == ["Raise the write queues to 4"]
    assert "in these queues: 4" in play("why unwritten_queues")["causes"][-1]["text"]
    play("advance 3m\nfix unwritten_queues\nadvance 1m")
    assert play.route("T") == {"broker-a": "r2 w2 p6"} and play.received("c1") == 8


def test_parked_messages_for_queues_that_are_gone_are_found_before_they_arrive(play):
    tell(play, AT, C1, "send T -n 8 --delay 6", f"{T} -r 2 -w 2")
    assert "4 messages stranded" in play("why stranded_messages")["title"]
    play("fix\nadvance 3m")
    assert play.received("c1") == 8


def test_queues_that_become_readable_are_read_from_their_start_however_old(play):
    tell(play, f"{A} accessMessageInMemoryMaxRatio=0", f"{T} -r 2 -w 4", C1, "advance 6s", "send T -n 8")
    play("fix unread_queues\nadvance 1m")
    assert play.received("c1") == 8


def test_a_member_moves_to_a_group_that_is_new_and_exists_where_it_must(play):
    tell(play, f"{A} autoCreateSubscriptionGroup=false accessMessageInMemoryMaxRatio=0", f"{T} -r 2 -w 2", f"{GROUP}a")
    tell(play, "mqadmin updateSubGroup -b broker-a -g g-2", f"{C1} --tags A", f"{C2} --tags B", "consumer stop c2")
    tell(play, "send T -n 4 --tag B", "consumer start c2", "fix mixed_subscriptions", "advance 1m")
    assert play.session.snapshot().consumer("c2").group == "g-3" and play.received("c2") >= 4


async def test_a_shrink_on_a_real_cluster_is_never_called_safe(tmp_path, capsys):
    async with served(tmp_path, f"{A}\n{T} -r 4 -w 2\nsend T\n{C1}\nadvance 11s") as live:
        [found] = await asyncio.to_thread(findings, capsys, "--namesrv", live.address("ns1"))
    assert "cannot be seen" in found["message"] and "safe" not in found["message"]
    assert all(step.startswith("#") for step in found["fix"].splitlines()) and "strands" in found["risk"]


def test_taking_an_address_off_the_whitelist_closes_a_broker_that_started_without_one(play):
    tell(play, ACL, T, "acl whitelist '*'", "advance 6s")
    assert play.codes("send T") == []
    [(_, steps)] = [item for item in report_on(play.session.snapshot()) if item.finding.rule == "acl_bypass"]
    assert "restart each broker" in steps[1]
    assert play("fix acl_bypass")["symptom"] == "gone"
    assert play.codes("send T") == [1]


def test_emptying_the_whitelist_by_hand_says_who_stays_open(play):
    tell(play, ACL, "acl whitelist '*'", "advance 6s")
    play("acl whitelist")
    assert play.text.startswith("⚠ broker-a allows * until it restarts")


def test_a_misspelt_whitelist_is_not_switched_on(play):
    tell(play, ACL, "acl whitelist '*'", "acl replace 5 globalWhite globalWite")
    assert labels(play, "acl_misread") == []


def test_an_account_that_is_listed_twice_is_changed_in_both_places(play):
    account = "  - accessKey: shop-app\n    secretKey: a-long-secret\n"
    (file := play.home / "conf/plain_acl.yml").write_text("accounts:\n" + account * 2)
    play("acl set shop-app --secret another-secret")
    assert file.read_text().count("another-secret") == 2


@pytest.mark.parametrize("topic", ["", T])
def test_a_producer_on_another_name_server_is_pointed_at_the_right_one(play, topic):
    tell(play, TWO_NAME_SERVERS, topic, "producer add p1 namesrvAddr=127.0.0.1:9877", "send T --from p1")
    assert play("fix")["commands"] == ["producer set p1 namesrvAddr=127.0.0.1:9876"] and play.text.startswith("✓")
    assert play.codes("send T --from p1") == []


def test_a_port_out_of_range_is_replaced_by_one_that_no_neighbour_has(play):
    tell(
        play, A, "broker add b", "broker stop b", "broker add c listenPort=99999", "fix start_failed", "broker start b"
    )
    assert [broker.state for broker in play.session.snapshot().brokers] == ["running"] * 3


def test_no_fix_stops_a_broker_that_would_not_start_again(play):
    tell(play, *STORIES["stale_template"][:2], "conf set broker-a listenPort=99999")
    assert labels(play, "stale_template") == []
    play("fix would_not_start")
    assert labels(play, "stale_template")


def test_a_restart_names_what_else_it_puts_in_force(play):
    tell(play, *STORIES["stale_template"][:2], "conf set broker-a flushDiskType=SYNC_FLUSH")
    risk = play("why stale_template")["fixes"][0]["risk"]
    assert "while it is down" in risk and "flushDiskType" in risk and f"Risk: {risk}" in play.text


def test_healing_one_link_leaves_the_others_as_they_are(play):
    tell(play, AT, C1, "send T", "link cut c1 broker-a", "link cut default broker-a", "send T", "fix default")
    assert [set(link.between) for link in play.session.snapshot().links if link.cut] == [{"c1", "broker-a"}]


@pytest.mark.parametrize(
    ("story", "symptom", "mark"),
    [
        (f"{AT}; send T; broker kill broker-a; send T", "gone", "✓"),
        (f"{AT}; send T; namesrv stop ns1; broker kill broker-a; send T; why default", "gone", "✓"),
        (f"{A} brokerPermission=4; send T", "remains", "✖"),
        (f"{AT}; conf set broker-a brokerPermission=4; send T", "gone", "✓"),
        (f"{AT}; send T; link cut default broker-a; broker freeze broker-a; send T; why default", "remains", "✖"),
        (f"{AT}; broker stop broker-a; send T; link cut default broker-a; why default", "remains", "✖"),
        (
            f"{A} aclEnable=true autoCreateTopicEnable=false; acl set operator --secret a-long-secret --admin true; "
            "advance 6s; send T",
            "remains",
            "✖",
        ),
        (f"{A} 'flushDiskType=SYNC_FLUSH '; why misread_line", "later", "…"),
        (f"{AT}; send T; broker powercut broker-a", "unchecked", "·"),
        (f"{A}; {T} -r 1 -w 1; {C1} instanceName=x; {C2} instanceName=x; why shared_client_id", "gone", "⚠"),
    ],
)
def test_the_first_line_says_how_the_fix_turned_out(play, story, symptom, mark):
    tell(play, story)
    assert (play("fix")["symptom"], play.text[0]) == (symptom, mark), play.text


@pytest.mark.parametrize("language", words.LANGUAGES)
@pytest.mark.parametrize("name", ["stale_template", "broker_perm", "acl_bypass"])
def test_a_risk_is_given_in_the_users_language(play, name, language):
    tell(play, *STORIES[name][:2])
    words.set_language(language)
    risk = play(f"fix {name}")["risk"]
    assert risk in play.text and risk.isascii() == (language == "en")


def test_every_fix_has_a_risk():
    keys = [key.removeprefix("fixes.") for key in catalogue("fixes")]
    others = {"past", "version5_refused", "tables_restored", "still_whitelisted"}
    assert {key for key in keys if "." not in key and f"risk.{key}" not in keys} == others


TABLES = ["topics.json", "subscriptionGroup.json", "consumerOffset.json", "delayOffset.json"]


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("backup", ["sound", "damaged"])
def test_a_damaged_table_is_found_and_written_again_from_memory(play, table, backup):
    tell(play, AT, C1, "send T -n 4 --delay 1", "advance 30s")
    before, file = play.session.snapshot().brokers[0], play.store() / "config" / table
    file.write_text("{ broken")
    if backup == "damaged":
        file.with_name(f"{table}.bak").write_text("[")
    play.reload()
    assert play.rules() == ["damaged_table"]
    assert play("fix damaged_table")["symptom"] == "gone"
    play("broker kill broker-a\nbroker start broker-a\nadvance 1m")
    after = play.session.snapshot().brokers[0]
    assert (after.topics["T"], after.groups, play.received("c1")) == (before.topics["T"], before.groups, 4)
    assert next((play.home / "removed").rglob(table)).read_text() == "{ broken"


def test_a_table_that_was_deleted_with_its_backup_is_found(play):
    tell(play, AT)
    for file in (play.store() / "config").glob("topics.json*"):
        file.unlink()
    play.reload()
    play(f"fix damaged_table\n{RESTART}")
    assert play.route("T") and not play.rules()


@pytest.mark.parametrize(("backup", "rule"), [("sound", "damaged_table"), ("damaged", "start_failed")])
def test_a_stopped_brokers_damaged_table_is_found_after_reopening(play, backup, rule):
    tell(play, AT, "topic create U -b broker-a", "advance 2m", *["broker stop broker-a"] * (backup == "sound"))
    play.quit()
    for name in ("topics.json", *["topics.json.bak"] * (backup == "damaged")):
        (play.store() / "config" / name).write_text("{ broken")
    play.open()
    assert play.rules() == [rule]
    assert "lost" in play(f"fix {rule}")["risk"] and not play.rules()
    play("broker start broker-a")
    assert ("T" in play.session.snapshot().brokers[0].topics) == (backup == "sound")


POLICY = {"type": "EXPONENTIAL", "exponentialRetryPolicy": {"initial": 1000, "max": 60000, "multiplier": 3}}
VERSION_5 = {
    "consumeMessageOrderly": False,
    "groupRetryPolicy": {"type": "CUSTOMIZED"},
    "groupSysFlag": 0,
    "consumeTimeoutMinute": 15,
    "attributes": {},
}


def group_fix(tmp_path, capsys, **fields):
    table = groups("g", consumeEnable=False, **VERSION_5 | fields)
    files = {"broker.conf": conf(), "store/config/subscriptionGroup.json": table, "store/config/topics.json": topics()}
    [found] = findings(capsys, write(tmp_path, files))
    return found


def test_a_version_5_group_keeps_its_order_and_its_retry_policy(tmp_path, capsys):
    found = group_fix(tmp_path, capsys, consumeMessageOrderly=True, groupRetryPolicy=POLICY)
    *_, order, is_on, flag, policy = shlex.split(found["fix"])
    assert (order, is_on, flag, json.loads(policy)) == ("-o", "true", "-p", POLICY)
    assert "RocketMQ 5's mqadmin" in found["risk"]


def test_a_version_5_group_with_the_defaults_needs_no_more_flags(tmp_path, capsys):
    assert group_fix(tmp_path, capsys)["fix"].endswith("-g g -m true -d true")


def test_a_field_that_mqadmin_cannot_keep_turns_the_command_into_a_comment(tmp_path, capsys):
    found = group_fix(tmp_path, capsys, consumeTimeoutMinute=60)
    assert all(step.startswith("#") for step in found["fix"].splitlines())
    assert "consumeTimeoutMinute" in found["risk"]
    assert f"Risk: {found['risk']}" in mqplay(capsys, "doctor", tmp_path)[1]


def test_a_copied_topic_keeps_its_order_its_attributes_and_its_groups(tmp_path, capsys):
    table = json.loads(topics(T=(4, 4, 6)))
    table["topicConfigTable"]["T"] |= {"order": True, "attributes": {"message.type": "FIFO"}}
    files = {f"{name}/broker.conf": conf(name) for name in "ab"}
    files |= {"a/store/config/topics.json": json.dumps(table), "b/store/config/topics.json": topics()}
    files |= {f"{name}/store/config/subscriptionGroup.json": groups(*some) for name, some in (("a", "gh"), ("b", ""))}
    files["a/store/config/consumerOffset.json"] = offsets("T@g", 1)
    [found] = findings(capsys, write(tmp_path, files))
    group, topic = found["fix"].splitlines()
    assert "-g g" in group and topic.endswith("-t T -r 4 -w 4 -o true --attributes +message.type=FIFO")


def test_a_running_version_5_brokers_group_is_not_overwritten_blindly(play, monkeypatch):
    tell(play, AT, f"{GROUP}a -s false")
    snapshot = play.session.snapshot()
    [broker] = snapshot.brokers
    live = replace(broker, tables={}, conf=ConfView({**broker.conf.in_force, "timerWheelEnable": "true"}))
    snapshot = replace(snapshot, brokers=(live,), source="cluster")
    [(finding, steps)] = report_on(snapshot)
    assert all(step.startswith("#") for step in steps) and "cannot be done safely" in finding.real_risk
    monkeypatch.setattr(play.session, "snapshot", lambda: snapshot)
    assert "Nothing was changed" in play.refused("fix consume_disabled").message
    assert not play.cluster.hosts["broker-a"].broker.groups.table["g"].consume_enable
