"""mqplay explain, on logs as they really come."""

import gzip
import io
import json
import random
import textwrap

import pytest

from playground import cli
from playground.explaining import reading
from playground.text.problems import Problem

FULL_DISK = """2026-03-02 10:00:01 ERROR 订单发送失败
org.apache.rocketmq.client.exception.MQClientException: Send [3] times, still failed, cost [9]ms, Topic: Orders
\tat org.apache.rocketmq.client.impl.producer.DefaultMQProducerImpl.sendDefaultImpl(DefaultMQProducerImpl.java:665)
Caused by: MQBrokerException: CODE: 14  DESC: service not available now. [CL:  0.95]
\t... 12 more
"""
DOCKER = "RemotingConnectException: connect to <172.17.0.2:10911> failed"
ROUTINE = "2026-03-02 10:00:00 INFO rebalanced result changed. group=billing\n"


@pytest.fixture
def explain(tmp_path, capsys):
    def run(content, *flags):
        (tmp_path / "app.log").write_bytes(content if isinstance(content, bytes) else content.encode())
        assert cli.run(["explain", str(tmp_path / "app.log"), *flags]) == 0
        out, run.notes = capsys.readouterr()
        return json.loads(out)["matches"] if "--json" in flags else out

    run.ids = lambda content: [match["id"] for match in run(content, "--json")]
    return run


def test_a_chain_gives_its_root_cause_with_the_causes_in_order_and_a_lab(explain):
    (match,) = explain(FULL_DISK, "--json")
    assert (match["error"], match["lab"], match["line"]) == ("service not available now", "full-disk", 4)
    assert "90%" in match["causes"][0] and "df -h" in match["causes"][0]
    assert "mqplay lab full-disk" in explain(FULL_DISK)
    assert "磁盘使用率" in explain(FULL_DISK, "--lang", "zh")


def test_evidence_in_the_text_reorders_the_causes(explain):
    (match,) = explain(FULL_DISK.replace("0.95", "0.31"), "--json")
    assert "slave" in match["causes"][0] and match["lab"] == "read-from-slave"


@pytest.mark.parametrize(
    "content",
    [
        FULL_DISK.encode("gbk"),
        FULL_DISK.encode("utf-16"),
        b"\xfe\xff" + FULL_DISK.encode("utf-16-be"),
        FULL_DISK.encode("utf-16-le"),
        FULL_DISK.replace("\n", "\r\n").encode("utf-8-sig"),
        gzip.compress(FULL_DISK.encode()),
        FULL_DISK.replace("not avail", "\x1b[1;31mnot\x1b[0m avail"),
        json.dumps({"log": FULL_DISK}),
        FULL_DISK.replace(" ", "\xa0"),
        textwrap.indent(textwrap.fill(FULL_DISK, 23), "> "),
        "\n".join(FULL_DISK[at : at + 7] for at in range(0, len(FULL_DISK), 7)),
        b"\0" * 5000 + b"\xff\x01" + FULL_DISK.encode(),
    ],
    ids=range(12),
)
def test_the_form_of_the_text_does_not_matter(explain, content):
    assert explain.ids(content) == ["not_writable"]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (DOCKER, ["broker_unreachable"]),
        (DOCKER.replace("<", "\\u003c").replace(">", "&gt;"), ["broker_unreachable"]),
        (DOCKER.replace("10911", "10909"), ["vip_unreachable"]),
        (DOCKER.replace("10911", "30911"), ["unreachable"]),
        ("RemotingConnectException: connect to [192.0.2.1:9876] failed", ["name_server_unreachable"]),
        ("CODE: 17  DESC: No topic route info in name server for the topic: TBW102", ["no_template"]),
        ("CODE: 17  DESC: topic[Orders] not exist, apply first please!", ["topic_not_on_broker"]),
        ("MQBrokerException: CODE: 26  DESC: words of another version", ["no_group"]),
        ("Expected the service ProducerImpl-0 [FAILED] to be RUNNING, but the service has FAILED", ["grpc_start"]),
        ("错误: 找不到或无法加载主类 Files\\Java".encode("gbk"), ["no_main_class"]),
        (f"MQClientException: No route info of this topic: T\nCaused by: {DOCKER}", ["broker_unreachable", "no_route"]),
        ("Unrecognized VM option 'UseBiasedLocking'", ["vm_option"]),
        ("why are my messages consumed twice?", ["repeats"]),
        ("java.lang.OutOfMemoryError: Java heap space\n\tat com.example.shop.Cart.add(Cart.java:3)", []),
        ("nginx: bind() to 0.0.0.0:80 failed (98: Address already in use)", []),
        ("java.net.ConnectException: Connection refused", []),
        ("MQBrokerException: CODE: 1  DESC: words that nobody has seen", []),
        ("I lost my keys", []),
        ("WARN main - found a illegal magic code 0x0", ["routine_recovery"]),
        ("WARN main - found a illegal magic code 0x7b22", ["damaged_store"]),
        ("WARN AllocateMappedFileService - create mappedFile spent time(ms) 23 queue size 1", []),
        (ROUTINE, []),
    ],
)
def test_what_is_found(explain, text, found):
    assert explain.ids(text) == found


def test_a_wrapper_is_kept_when_its_own_record_says_no_more(explain):
    text = f"10:00:00 Send [3] times, still failed\n10:00:01 {DOCKER}"
    assert explain.ids(text) == ["retries_spent", "broker_unreachable"]


def test_repeats_are_counted_once_each_across_blocks_and_harmless_lines_come_last(explain, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK", 400)
    idle = "2026-03-02 09:00:00 closeChannel: close the connection to remote address[192.0.2.1:9876] result: true\n"
    matches = explain(idle + (ROUTINE * 3 + FULL_DISK) * 40, "--json")
    found = [(match["id"], match["count"], match["line"], match["harmless"]) for match in matches]
    assert found == [("not_writable", 40, 8, False), ("channel_closed", 1, 1, True)]


def test_an_error_is_found_at_any_place_in_one_endless_line(explain, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK", 300)
    for padding in range(230, 310, 9):
        (match,) = explain("x" * padding + DOCKER + "y" * 900, "--json")
        assert match["count"] == 1 and len(match["text"]) < 210


def test_of_a_huge_file_the_end_is_read_and_of_a_stream_the_beginning(explain, monkeypatch, capsys):
    monkeypatch.setattr(reading, "BLOCK", 1000)
    monkeypatch.setattr(reading, "MAX_BYTES", 4000)
    text = f"10:00:00 {DOCKER}\n" + ROUTINE * 100 + FULL_DISK
    for encoding in ("utf-8", "utf-16"):
        assert [(m["id"], m["line"]) for m in explain(text.encode(encoding), "--json")] == [("not_writable", None)]
        assert "only its last 256 MiB" in explain.notes
    assert explain.ids(gzip.compress(text.encode())) == ["broker_unreachable"] and "only its first" in explain.notes


def test_it_says_when_it_knows_none(explain):
    assert "knows none" in explain(ROUTINE)
    assert explain("", "--json") == [] and "is empty" in explain.notes


@pytest.mark.parametrize(
    ("content", "reason"),
    [(random.Random(1).randbytes(9000), "is not text"), (gzip.compress(b"x" * 900)[:-9], "damaged")],
    ids=["noise", "cut"],
)
def test_what_is_no_log_is_refused(explain, content, reason):
    with pytest.raises(Problem, match=reason):
        explain(content)


def test_standard_input_a_folder_and_the_error_itself(tmp_path, monkeypatch, capsys):
    def found(*words):
        assert cli.run(["explain", *map(str, words), "--json"]) == 0
        return [
            (match["id"], match["count"], match["file"]) for match in json.loads(capsys.readouterr().out)["matches"]
        ]

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(DOCKER.encode())))
    assert found("-") == found(DOCKER) == found(*DOCKER.split()) == [("broker_unreachable", 1, None)]
    with pytest.raises(Problem, match=r"no \*.log"):
        found(tmp_path)
    for name in ("a.log", "b.log", "c.txt"):
        (tmp_path / name).write_text(DOCKER)
    assert found(tmp_path) == [("broker_unreachable", 2, str(tmp_path / "a.log"))]
    with pytest.raises(Problem, match="No such file"):
        found(tmp_path / "broker-busy.log")


def test_an_error_that_it_does_not_know_is_not_passed_over_in_silence(explain):
    text = FULL_DISK + "2026-03-02 10:00:02 MQBrokerException: CODE: 1  DESC: words that nobody has seen"
    assert "errors that mqplay does not know" in explain(text) and "line 6: " in explain(text)
    assert explain.ids(text) == ["not_writable"] and "errors that mqplay does not know" not in explain(FULL_DISK)


def test_a_time_before_every_line_does_not_break_a_chain(explain):
    assert explain.ids(textwrap.indent(FULL_DISK, "broker-1 | 2026-03-02T10:00:01.123456789Z ")) == ["not_writable"]
