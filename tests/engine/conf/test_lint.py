"""Each kind of misread line, in more than one form, beside the lines that only look like it."""

import pytest

from engine.conf.acl import parse_acl
from engine.conf.acl_lint import lint_acl
from engine.conf.document import ConfDocument, settings_in
from engine.conf.lint import lint
from tests.deployments import ACCOUNT, STOCK
from tests.support import DATA

# The line, its cause, and the setting that was meant.
MISREAD = [
    ("aclEnable=true\t", "space", "aclEnable=true"),
    ("brokerClusterName=Prod ", "space", "brokerClusterName=Prod"),
    ("aclEnable=on", "boolean", "aclEnable=true"),
    ("aclEnable=true;", "boolean", "aclEnable=true"),
    ("aclEnable=ture", "boolean", None),
    ("flushDiskType=sync-flush", "choice", "flushDiskType=SYNC_FLUSH"),
    ("maxMessageSize=512k", "unit", "maxMessageSize=524288"),
    ("fileReservedTime=3d", "unit", "fileReservedTime=72"),
    ("transactionTimeOut=6s", "unit", "transactionTimeOut=6000"),
    ("diskMaxUsedSpaceRatio=80%", "unit", "diskMaxUsedSpaceRatio=80"),
    ("maxMessageSize=1024 * 1024", "number", "maxMessageSize=1048576"),
    ("maxMessageSize=1,048,576", "number", "maxMessageSize=1048576"),
    ("maxMessageSize=4294967296", "number", None),
    ("fileReservedTime=48 // two days", "comment", "fileReservedTime=48"),
    ("aclEnable=true#开启", "comment", "aclEnable=true"),
    ('regionId="east"', "quoted", "regionId=east"),
    ("regionId=“east”", "quoted", "regionId=east"),
    ("regionId==east", "doubled", "regionId=east"),
    ("regionId=华东", "encoding", None),
    ("brokerClusterName=", "empty", None),
    ("brokerClusterName=Prod;", "punctuation", "brokerClusterName=Prod"),
    ("aclEnable=true\u200b", "invisible", "aclEnable=true"),
    ("aclEnable=\xa0true", "invisible", "aclEnable=true"),
    ("fileReservedTime=４８", "invisible", "fileReservedTime=48"),
    ("namesrvAddr=127.0.0.1：9876", "invisible", "namesrvAddr=127.0.0.1:9876"),
    ("\u3000aclEnable=true", "invisible", "aclEnable=true"),
    ("\xa0 aclEnable=true", "invisible", "aclEnable=true"),
    ("acl\u200bEnable=true", "invisible", "aclEnable=true"),
    ("\ufeffaclEnable=true", "bom", "aclEnable=true"),
    ("aclEnable：true", "separator", "aclEnable=true"),
    ("brokerIP2-127.0.0.1", "separator", "brokerIP2=127.0.0.1"),
    ("namesvrAddr=127.0.0.1:9876", "misspelt", "namesrvAddr=127.0.0.1:9876"),
    ("brokerIP=127.0.0.1", "misspelt", "brokerIP1=127.0.0.1"),
    ("ACL_ENABLE=true", "misspelt", "aclEnable=true"),
    ("slave-read-enable=true", "misspelt", "slaveReadEnable=true"),
    ("rocketmq.broker.aclEnable=true", "misspelt", "aclEnable=true"),
    ("mapedFileSizeConsumeQueue=300000", "renamed", "mappedFileSizeConsumeQueue=300000"),
    ("storeCheckPoint=/data/checkpoint", "dead", None),
    ("abortFile=/data/abort", "dead", None),
    ("highSpeedMode=true", "inert", None),
    ("timerWheelEnable=true", "v5", None),
    ("consumeThreadMax=64", "client", None),
    ("kvConfigPath=/data/kv.json", "namesrv", None),
    ("retryMaxTimes=3", "topic", None),
    ("secretKey=hunter22", "acl", None),
    ("zkServer=192.0.2.5:2181", "unknown", None),
    ("// the name", "not_comment", None),
    ("＃名字", "not_comment", None),
    ("brokerId=${id}", "placeholder", None),
    ("brokerIP1=$HOST_IP", "placeholder", None),
    ("brokerIP1={{ ansible_host }}", "placeholder", None),
    ("brokerIP1=<your ip>", "placeholder", None),
    ("brokerIP1=你的公网IP", "placeholder", None),
    ("brokerIP1=192.168.x.x", "placeholder", None),
    ("brokerIP1=CHANGE_ME", "placeholder", None),
    ("storePathRootDir=~/store", "placeholder", None),
    ("storePathRootDir=%USERPROFILE%/store", "placeholder", None),
    ("brokerClusterName=east|west", "placeholder", None),
    ("storePathRootDir=D:\\rocketmq\\store", "backslash", "storePathRootDir=D:/rocketmq/store"),
    ("storePathRootDir=E:\\data\\\naclEnable=true", "joined", "storePathRootDir=E:/data"),
    ("fileReservedTime=48 aclEnable=true", "joined", "fileReservedTime=48"),
    ("namesrvAddr=127.0.0.1:9876,127.0.0.1:9877", "addresses", "namesrvAddr=127.0.0.1:9876;127.0.0.1:9877"),
    ("namesrvAddr=127.0.0.1:9876; 127.0.0.1:9877", "addresses", "namesrvAddr=127.0.0.1:9876;127.0.0.1:9877"),
    ("namesrvAddr=http://127.0.0.1", "addresses", "namesrvAddr=127.0.0.1:9876"),
    ("deleteWhen=04:00", "hours", "deleteWhen=04"),
    ("deleteWhen=04,16", "hours", "deleteWhen=04;16"),
    ("deleteWhen=24", "hours", None),
    ("haListenPort=10999", "ha_port", "haListenPort=10912"),
    ("brokerId=1", "master_id", "brokerId=0"),
    ("diskMaxUsedSpaceRatio=99", "clamped", "diskMaxUsedSpaceRatio=95"),
    ("deleteWhen=03\ndeleteWhen=05", "duplicate", None),
]
SOUND = [
    STOCK,
    "\ufeff# 注释\r\n\r\n  aclEnable : TRUE\r\n! another comment\r\nlistenPort 10921\r\nhaListenPort=10922",
    "storePathRootDir=D:\\\\rocketmq\\\\store",
    "storePathRootDir=D\\:/rocket mq/xxxl",
    "storePathCommitLog=/a/commitlog,/b/commitlog",
    "namesrvAddr=ns-0.mq:9876;\\\n    ns-1.mq:9876;",
    "messageDelayLevel=1s 5s ",
    "deleteWhen=04;16\ndeleteWhen=04;16",
    "brokerId=1\nbrokerRole=SLAVE",
    "brokerName=todos-replacement",
    "highSpeedMode=false\nhaMasterAddress=",
    "rmqAddressServerDomain=ns.example",
    "regionId=\\u534e\\u4e1c",
]


@pytest.mark.parametrize(("text", "cause", "meant"), MISREAD)
def test_a_misread_line_has_its_cause_and_what_was_meant(text, cause, meant):
    [misread] = lint(ConfDocument(f"{text}\n".encode()))
    assert (misread.cause, misread.line) == (cause, 1)
    assert (misread.meant_value and f"{misread.meant_key}={misread.meant_value}") == meant


@pytest.mark.parametrize("text", {cause: text for text, cause, _ in MISREAD}.values())
def test_the_fix_of_each_kind_leaves_a_sound_conf_and_a_broker_that_restarts(play, text):
    play.conf().write_text(f"{text}\n", encoding="utf-8")
    play.reload()
    play("fix misread_line\nbroker restart broker-a")
    assert "misread_line" not in play.rules()


def test_a_setting_that_a_backslash_swallowed_comes_back(play):
    play.conf().write_text("storePathRootDir=E:\\data\\\nslaveReadEnable=true\n")
    play.reload()
    assert play("show conf broker-a")["slaveReadEnable"] == "false"
    play("fix misread_line")
    assert play.conf().read_text() == "storePathRootDir=E:/data\nslaveReadEnable=true\n"


@pytest.mark.parametrize("text", SOUND)
def test_what_rocketmq_reads_as_written_is_left_alone(text):
    assert lint(ConfDocument(text.encode())) == []


def test_a_conf_that_update_broker_config_rewrote_is_sound():
    lines = (DATA / "mqadmin" / "getBrokerConfig.txt").read_text("utf-8").replace("<home>", "/mq").splitlines()
    assert lint(ConfDocument("\n".join(line for line in lines if line[:1].isalpha()).encode())) == []


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("GlobalWhiteRemoteAddresses: [192.0.2.1]\n", "misspelt", 1),
        (ACCOUNT + "    topicPerm:\n      - T=PUB\n", "misspelt", 4),
        (ACCOUNT + "topicPerms:\n  - T=PUB\n", "unknown", 4),
        (ACCOUNT + "    topicPerms:\n      - T=PUB\n      - U=PUB | SUB\n", "permission", 6),
        (ACCOUNT + "    defaultGroupPerm: sub\n", "permission", 4),
        (ACCOUNT + ACCOUNT.partition("\n")[2], "duplicate", 4),
        (ACCOUNT.replace("a-long-secret", "012345670"), "number", 3),
        (ACCOUNT.replace("a-long-secret", "12345678"), "stock_secret", 3),
        (ACCOUNT + "    whiteRemoteAddress: 192.0.2.*\n", "account_whitelist", 4),
        ("globalWhiteRemoteAddresses:\n  - '*'\n", "whitelist", 2),
    ],
)
def test_an_acl_slip_has_its_cause_and_line(text, cause, line):
    assert [slip[:2] for slip in lint_acl(text.encode())] == [(cause, line)]


def test_an_acl_file_is_read_as_the_real_parser_reads_it():
    text = b"accounts:\n- accesskey: lowercase\n  secret_key: 012345670\n  Admin: yes\n  whiteRemoteAddress:\n"
    account = parse_acl(text).accounts["lowercase"]
    assert (account.secret_key, account.admin) == ("2739128", True)
    assert lint_acl(text.replace(b"012345670", b"'012345670'")) == lint_acl(text.replace(b"0123", b"9123")) == []


def test_a_request_keeps_every_character_of_a_value():
    assert settings_in("regionId=café 华东 🚀\n".encode()) == {"regionId": "café 华东 🚀"}
