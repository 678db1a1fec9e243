"""mqplay doctor on files."""

import shutil

import pytest

from playground.text.problems import Problem
from tests.deployments import (
    ACCOUNT,
    STOCK,
    conf,
    findings,
    fingerprint,
    groups,
    mqplay,
    offsets,
    serious,
    topics,
    write,
)
from tests.support import DATA, RECORDED_CONF

TOPICS, GROUPS, OFFSETS = (f"a/store/config/{name}.json" for name in ("topics", "subscriptionGroup", "consumerOffset"))
A, B = "a/conf/broker.conf", "b/conf/broker.conf"
HOST = {"brokerIP1": "192.0.2.7"}
SLAVE = {"brokerId": 1, "brokerRole": "SLAVE"}
STRICT = {"autoCreateSubscriptionGroup": "false"}
AUTO = {"autoCreateTopicEnable": "true"}
DLEDGER = {"enableDLegerCommitLog": "true", "dLegerSelfId": "n0", "dLegerPeers": "n0-a:1;n1-b:1;n2-c:1"}
T = topics(T=(4, 4, 6))

# name: (the files, and those that take their place in the near miss)
CASES = {
    "stale_template": ({A: conf(**AUTO), TOPICS: topics(TBW102=(4, 4, 7))}, {TOPICS: topics(TBW102=(8, 8, 7))}),
    "poisoned_template": ({A: conf(**AUTO), TOPICS: topics(TBW102=(8, 8, 6))}, {TOPICS: T}),
    "poisoned_template/no_conf": ({TOPICS: topics(TBW102=(4, 4, 6))}, {TOPICS: topics(TBW102=(4, 4, 7))}),
    "template_still_routed": ({A: conf(), TOPICS: topics(TBW102=(8, 8, 7))}, {TOPICS: T}),
    "auto_create_spread": ({A: conf(**AUTO), B: conf("broker-b")}, {B: conf("broker-b", brokerClusterName="Other")}),
    "unread_queues": ({TOPICS: topics(T=(4, 8, 6))}, {TOPICS: topics(T=(8, 4, 6))}),
    "perm_blocks": ({TOPICS: topics(**{"%DLQ%g": (1, 1, 2)})}, {TOPICS: topics(**{"%DLQ%g": (1, 1, 6)})}),
    "consume_disabled": ({TOPICS: T, GROUPS: groups("g", consumeEnable=False)}, {GROUPS: groups("g")}),
    "missing_group": (
        {A: conf(**STRICT), TOPICS: T, GROUPS: groups("g"), OFFSETS: offsets("T@g", 1, 1)}
        | {B: conf("broker-b", **STRICT), "b" + TOPICS[1:]: T, "b" + GROUPS[1:]: groups("h")},
        {B: conf("broker-b"), GROUPS: groups("g", "h")},
    ),
    "duplicate_name": ({A: conf(), B: conf()}, {B: conf(**SLAVE)}),
    "duplicate_name/dledger": ({A: conf(**DLEDGER), B: conf(**DLEDGER)}, {B: conf(**DLEDGER | {"dLegerSelfId": "n1"})}),
    "lone_sync_master": ({A: conf(brokerRole="SYNC_MASTER"), B: conf("broker-b")}, {B: conf(**SLAVE)}),
    "orphaned_slave": ({A: conf(), B: conf("broker-a-s", **SLAVE)}, {B: conf(**SLAVE)}),
    "pair_differs": ({A: conf(), B: conf(brokerClusterName="Other", **SLAVE)}, {B: conf(**SLAVE)}),
    "no_name_server": ({A: conf(), B: conf("b", namesrvAddr=None)}, {A: conf(namesrvAddr=None)}),
    "name_servers_differ": ({A: conf(), B: conf("b", namesrvAddr="192.0.2.1:9876;192.0.2.2:9876")}, {B: conf("b")}),
    "unusable_address": ({A: conf(brokerIP1="127.0.0.1")}, {A: conf(brokerIP1="127.0.0.1", namesrvAddr="localhost:1")}),
    "unusable_address/port": ({A: conf(brokerIP1="192.0.2.7:10911")}, {A: conf(brokerIP1="mq-0.example")}),
    "unusable_address/octet": ({A: conf(brokerIP1="192.0.2.777")}, {A: conf(brokerIP1="2001:db8::7")}),
    "unusable_address/slaves": ({A: conf(brokerIP2="127.0.0.1", **HOST)}, {A: conf(brokerIP2="192.0.2.8", **HOST)}),
    "shared_store": (
        {A: conf(**HOST), B: conf("b", listenPort=10921, **HOST)},
        {B: conf("b", listenPort=10921, storePathRootDir="/b", **HOST)},
    ),
    "shared_store/two_volumes": (
        {A: conf(**HOST), B: conf("b", listenPort=10921, **HOST)},
        {TOPICS: T, "b" + TOPICS[1:]: T},
    ),
    "port_clash/likely": (
        {A: conf(storePathRootDir="/a"), B: conf("b", listenPort=10912)},
        {B: conf("b", listenPort=10911)},
    ),
    "start_failed": ({A: conf(namesrvAddr="192.0.2.1")}, {A: conf()}),
    "start_failed/levels": ({A: conf(messageDelayLevel="1s,5s")}, {A: conf(messageDelayLevel="1s 5s")}),
    "unusable_file": ({A: "storePathRootDir=C:\\users\\mq"}, {A: conf()}),
    "unusable_file/utf16": ({TOPICS: T.encode("utf-16")}, {TOPICS: T.encode("utf-8-sig")}),
    "unusable_file/truncated": ({TOPICS: T[:-9]}, {TOPICS: T.replace("\n", "\r\n")}),
    "unusable_file/acl": ({"plain_acl.yml": ACCOUNT.replace("  - ", "\t- ")}, {"plain_acl.yml": ACCOUNT}),
    "table_from_backup": ({TOPICS: T[:-9], TOPICS + ".bak": T}, {TOPICS: T}),
    "table_from_backup/missing": ({TOPICS + ".bak": T}, {TOPICS: T}),
    "acl_bypass": (
        {A: conf(aclEnable="true"), "plain_acl.yml": "globalWhiteRemoteAddresses:\n- 192.168.0.*\n"},
        {"plain_acl.yml": "globalWhiteRemoteAddresses:\n- 192.168.0.7\n"},
    ),
    "acl_bypass/acl_off": ({"plain_acl.yml": ACCOUNT.replace("a-long-secret", "12345678")}, {A: conf()}),
    "acl_misread": ({"plain_acl.yml": ACCOUNT.replace("accounts", "acounts")}, {"plain_acl.yml": ACCOUNT}),
} | {
    f"port_clash/{port}": (
        {A: conf(storePathRootDir="/a", **HOST), B: conf("b", listenPort=port, **HOST)},
        {B: conf("b", listenPort=10915, **HOST)},
    )
    for port in (10911, 10912, 10913, 10914, 10908)
}
NOTES = {
    "partial_topic": (
        {A: conf(), TOPICS: T, B: conf("b"), "b" + TOPICS[1:]: topics(U=(1, 1, 7))},
        {"b" + TOPICS[1:]: T},
    ),
    "stranded_messages": (
        {TOPICS: topics(T=(1, 1, 6)), OFFSETS: offsets("T@g", 5, 5)},
        {OFFSETS: offsets("T@g", 5, 0)},
    ),
    "unwritten_queues": ({TOPICS: topics(T=(8, 4, 6))}, {TOPICS: T}),
    "lone_sync_master": ({A: conf(brokerRole="SYNC_MASTER")}, {A: conf()}),
    "orphaned_slave": ({A: conf(**SLAVE)}, {A: conf()}),
    "unusable_address": ({A: conf(brokerIP1="172.17.0.2")}, {A: conf(brokerIP1="172.16.0.2")}),
    "split_store": (
        {A: conf(storePathRootDir="/mq/store", storePathCommitLog="/mq/store1/commitlog")},
        {A: conf(storePathRootDir="/mq/store/", storePathCommitLog="/mq/store/commitlog")},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_rule_warns_on_files_and_its_near_miss_gives_no_warning(tmp_path, capsys, name):
    files, mended = CASES[name]
    assert set(serious(findings(capsys, write(tmp_path, files)))) - {"misread_line"} == {name.partition("/")[0]}
    assert mqplay(capsys, "doctor", tmp_path, "--lang", "zh")[1] != mqplay(capsys, "doctor", tmp_path)[1]
    assert serious(findings(capsys, write(tmp_path, mended))) == []


@pytest.mark.parametrize("rule", NOTES)
def test_what_files_only_suggest_is_a_note(tmp_path, capsys, rule):
    files, mended = NOTES[rule]
    assert [(f["rule"], f["severity"]) for f in findings(capsys, write(tmp_path, files))] == [(rule, "info")]
    assert findings(capsys, write(tmp_path, mended)) == []


def test_a_finding_has_its_evidence_consequence_real_fix_and_lab(tmp_path, capsys):
    write(tmp_path, {A: conf(**HOST), TOPICS: topics(order=(1, 1, 6), T=(4, 8, 6))})
    [finding] = findings(capsys, tmp_path)
    assert list(finding) == ["rule", "severity", "file", "line", "key", "message", "fix", "risk"]
    assert '"writeQueueNums": 8' in (tmp_path / finding["file"]).read_text().splitlines()[finding["line"] - 1]
    assert finding["fix"] == "sh bin/mqadmin updateTopic -n 192.0.2.1:9876 -b 192.0.2.7:10911 -t T -r 8 -w 8"
    assert "never read" in finding["message"] and "mqplay lab unread-queues" in finding["message"]


def test_the_stock_conf_and_an_installation_with_its_samples_give_no_warning(tmp_path, capsys):
    slave = STOCK.replace("ASYNC_MASTER", "SLAVE").replace("Id = 0", "Id = 1")
    samples = {
        f"conf/2m-2s-{kind}/broker-a{end}.properties": text
        for kind in ("sync", "async")
        for end, text in (("", STOCK), ("-s", slave))
    }
    others = {"bin/runbroker.sh": "", "conf/tools.yml": "accessKey: x\n", "conf/namesrv.conf": "listenPort=9876\n"}
    acl = {"conf/plain_acl.yml": "globalWhiteRemoteAddresses:\n- 192.168.0.*\n"}
    write(tmp_path, {"conf/broker.conf": STOCK} | samples | others | acl)
    assert serious(findings(capsys, tmp_path / "conf/broker.conf")) == serious(findings(capsys, tmp_path)) == []
    write(tmp_path, {"conf/2m-2s-sync/broker-a.properties": STOCK + "aclEnable=yes\n", "conf/mine.conf": conf()})
    assert serious(findings(capsys, tmp_path)) == ["misread_line"]


def test_stores_find_their_confs_by_name_whatever_the_order(tmp_path, capsys):
    files = {"1.conf": conf("east", **AUTO, defaultTopicQueueNums=4), "2.conf": conf("west", brokerClusterName="W")}
    files |= {"x/topics.json": topics(west=(1, 1, 7)), "y/topics.json": topics(east=(1, 1, 7), TBW102=(8, 8, 7))}
    [finding] = findings(capsys, *(write(tmp_path, files) / name for name in files))
    assert (finding["rule"], finding["file"], finding["line"]) == ("stale_template", str(tmp_path / "1.conf"), 4)


def test_files_with_other_names_are_known_by_their_content(tmp_path, capsys):
    files = {"prod.txt": conf(**AUTO), "dump": topics(TBW102=(4, 4, 7)), "notes.md": "# hello\n", "x.json": "{}"}
    paths = [write(tmp_path, files) / name for name in files]
    assert serious(findings(capsys, *paths)) == ["stale_template"]
    assert mqplay(capsys, "doctor", *paths)[1].count("Skipped") == 2


def test_one_host_can_be_asserted(tmp_path, capsys):
    write(tmp_path, {A: conf(), B: conf("b")})
    assert findings(capsys, tmp_path) == []
    assert serious(findings(capsys, tmp_path, "--one-host")) == ["port_clash", "shared_store"]


def test_a_real_store_is_read_and_never_written(tmp_path, capsys):
    shutil.copytree(DATA / "store", tmp_path / "store")
    write(
        tmp_path,
        {"store/commitlog/00000000000000065536": b"", "broker.conf": RECORDED_CONF + "fileReservedTime=999999"},
    )
    before = fingerprint(tmp_path)
    assert serious(findings(capsys, tmp_path)) == ["dead_letters"]
    assert fingerprint(tmp_path) == before


@pytest.mark.parametrize("key", ["mappedFileSizeCommitLog", "mappedFileSizeConsumeQueue"])
def test_a_file_size_that_does_not_match_the_store_is_an_error(tmp_path, capsys, key):
    write(tmp_path, {"broker.conf": RECORDED_CONF.replace(key, "#")})
    finding = findings(capsys, tmp_path / "broker.conf", DATA / "store")[0]
    assert (finding["rule"], finding["key"]) == ("start_failed", key)
    assert next(line for line in RECORDED_CONF.splitlines() if key in line) in finding["fix"]


def test_a_stores_queues_show_what_is_stranded_and_what_is_about_to_expire(play, tmp_path, capsys):
    play("broker add broker-a mappedFileSizeCommitLog=4096")
    play("topic create T -b broker-a -r 2 -w 2\nconsumer add c -g g -t T")
    play("send T -n 2\nadvance 6s\nconsumer stop c\nsend T -n 60\ntopic create T -c DefaultCluster -r 1 -w 1")
    play.quit()
    messages = {finding["rule"]: finding["message"] for finding in findings(capsys, play.home)}
    assert "30 messages stranded in q1" in messages["stranded_messages"]
    assert "that g has not read will be deleted" in messages["expiring_unconsumed"]
    play.conf().write_text(play.conf().read_text() + "fileReservedTime=9999999\n")
    assert serious(findings(capsys, play.home)) == ["stranded_messages"]


def test_no_secret_and_no_escape_reaches_the_output(tmp_path, capsys):
    lines = "secretKey=hunter22\njdbcPassword：hunter22\nregionId=\x1b[2J \n"
    acl = "accounts:\n- accessKey: shop-app\n  secretKy: hunter22\n- {accessKey: x, secretKey:hunter22}\n"
    write(tmp_path, {"broker\x1b.conf": conf() + lines, "plain_acl.yml": acl})
    for options in ([], ["--json"]):
        status, out = mqplay(capsys, "doctor", tmp_path, *options)
        assert status == 1 and "hunter22" not in out and "\x1b" not in out


@pytest.mark.parametrize(("name", "cause"), [("missing", "No such file"), (".", "found no broker conf")])
def test_a_path_with_nothing_to_examine_is_refused(tmp_path, capsys, name, cause):
    with pytest.raises(Problem, match=cause):
        mqplay(capsys, "doctor", tmp_path / name)
