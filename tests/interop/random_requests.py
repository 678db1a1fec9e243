"""Random requests about a few topics, groups and queues, valid and not, and what counts in the answer to each."""

import random
import re

from engine.protocol import bodies, fastjson, headers
from engine.protocol import record as codec
from engine.protocol.codes import Request
from engine.protocol.command import Command

TAGS = ("paid", "退款", "Aa", "BB")  # the last two have one hash
EXPRESSIONS = ("*", "paid", "Aa", "paid || 退款", "nothing")
SQL = ("n > 4", "TAGS IN ('paid', 'BB')", "n BETWEEN 2 AND 6 AND missing IS NULL", "n >")
# What differs from one process to another.
_VOLATILE = re.compile(r"timestamp|tps|dataVersion|clientAddr|brokerAddrs|indexLastUpdate", re.IGNORECASE)
_ADDRESS = re.compile(r"/?127\.0\.0\.1:\d+")


class Requests:
    """`stored` is what the broker has acknowledged, as (commitlog position, queue offset)."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.topics = [f"T{seed}-{letter}" for letter in "abc"]
        self.groups = [f"g{seed}-{letter}" for letter in "ab"]
        self.stored = []
        self.made = 0

    def __next__(self):
        kinds = {self.send: 10, self.pull: 10, self.change_topic: 2, self.change_group: 1, self.offsets: 5}
        kinds |= {self.membership: 4, self.lock: 2, self.report: 4, self.about_a_message: 4}
        self.made += 1
        return self.random.choices(list(kinds), list(kinds.values()))[0]()

    def pick(self, *choices):
        return self.random.choice(choices)

    def topic(self):
        odd = ("no such", "SCHEDULE_TOPIC_XXXX", "x" * 128, f"%RETRY%{self.groups[0]}", f"%DLQ%{self.groups[0]}")
        return self.pick(*self.topics) if self.random.random() < 0.9 else self.pick(*odd)

    def group(self):
        return self.pick(*self.groups)

    def queue(self):
        return self.pick(0, 0, 0, 1, 1, 2, 5)

    def properties(self):
        number = self.random.randrange(10)
        return {"TAGS": self.pick(*TAGS), "KEYS": f"k{number}", "n": str(number), "UNIQ_KEY": f"ID{self.made}"}

    def send(self):
        properties, body = self.properties() | {"WAIT": "true"}, self.random.randbytes(self.pick(1, 20, 300))
        kind = self.pick(*["plain"] * 6, "first version", "batch", "delayed", "half")
        if kind == "batch":
            body = b"".join(codec.pack_batch_item(body, self.properties() | {"WAIT": "true"}) for _ in range(3))
            properties = {"WAIT": "true"}
        properties |= {
            "delayed": {"DELAY": self.pick("18", "99", "0")},
            "half": {"TRAN_MSG": "true", "PGROUP": "p"},
        }.get(kind, {})
        header = headers.Send(
            "p", self.topic(), self.pick("TBW102", "TBW102", "Nowhere"), self.pick(1, 2, 4, 32), self.queue(),
            codec.PREPARED if kind == "half" else 0, 1 << 50, self.pick(0, 7), codec.join_properties(properties),
            self.pick(0, 0, 3), self.pick(None, 2, 16), kind == "batch",
        )  # fmt: skip
        request = Command(Request.SEND_BATCH_MESSAGE if kind == "batch" else Request.SEND_MESSAGE_V2, header, body)
        if kind != "first version":
            return request
        short = request.fields()
        return Command(
            Request.SEND_MESSAGE, {k: short[v] for k, v in headers.SEND_V1_NAMES.items() if v in short}, body
        )

    def pull(self):
        kind = self.pick("TAG", "TAG", "TAG", "SQL92")
        flags = self.pick(4, 4, 5, 0, 1) if kind == "TAG" else 4
        header = headers.Pull(
            self.group(), self.topic(), self.queue(), self.pick(0, 0, 0, 1, 2, 5, 50), self.pick(1, 3, 32), flags,
            self.pick(0, 1, 3), 0, self.pick(0, 0, 5), kind, self.pick(*(EXPRESSIONS if kind == "TAG" else SQL)),
        )  # fmt: skip
        if header.topic == "SCHEDULE_TOPIC_XXXX":
            return self.pull()  # earlier sequences have left their messages there
        return Command(Request.PULL_MESSAGE, header)

    def change_topic(self):
        if self.random.random() < 0.15:
            return Command(Request.DELETE_TOPIC_IN_BROKER, headers.Topic(self.topic()))
        counts = self.pick(1, 2, 4, 8), self.pick(1, 2, 4, 8)
        header = headers.CreateTopic(self.topic(), *counts, self.pick(6, 6, 6, 6, 4, 2), order=self.pick(False, True))
        return Command(Request.UPDATE_AND_CREATE_TOPIC, header)

    def change_group(self):
        if self.random.random() < 0.4:
            return Command(Request.DELETE_SUBSCRIPTIONGROUP, headers.DeleteGroup(self.group(), self.pick(False, True)))
        config = bodies.GroupConfig(
            self.group(), self.pick(True, True, False), True, self.pick(True, False), self.pick(1, 1, 0)
        )
        return Command(Request.UPDATE_AND_CREATE_SUBSCRIPTIONGROUP, body=config)

    def offsets(self):
        group, topic, queue = self.group(), self.pick(*self.topics), self.queue()
        return self.pick(
            Command(Request.UPDATE_CONSUMER_OFFSET, headers.GroupOffset(group, topic, queue, self.pick(0, 1, 4, -1))),
            Command(Request.QUERY_CONSUMER_OFFSET, headers.GroupOffset(group, topic, queue)),
            Command(self.pick(Request.GET_MAX_OFFSET, Request.GET_MIN_OFFSET), headers.QueueOffset(topic, queue)),
            Command(Request.SEARCH_OFFSET_BY_TIMESTAMP, headers.QueueOffset(topic, queue, self.pick(0, 1 << 50))),
            Command(
                Request.INVOKE_BROKER_TO_RESET_OFFSET,
                headers.ResetOffset(topic, group, self.pick(0, -1), self.pick(False, True)),
            ),
        )

    def membership(self):
        subscription = bodies.subscribe(self.pick(*self.topics), self.pick(*EXPRESSIONS), version=self.pick(1, 9))
        model = self.pick(*[bodies.CLUSTERING] * 3, bodies.BROADCASTING)
        data = bodies.ConsumerData(self.group(), model, subscription_data_set=(subscription,))
        heartbeat = Command(Request.HEART_BEAT, body=bodies.Heartbeat(self.pick("c1", "c2"), (), (data,)))
        check = bodies.CheckClient("c1", self.group(), bodies.subscribe(self.topics[0], self.pick(*SQL), "SQL92"))
        return self.pick(
            heartbeat,
            heartbeat,
            Command(Request.UNREGISTER_CLIENT, headers.Unregister("c1", None, self.group())),
            Command(Request.CHECK_CLIENT_CONFIG, body=check),
            Command(
                self.pick(Request.GET_CONSUMER_LIST_BY_GROUP, Request.GET_CONSUMER_CONNECTION_LIST),
                headers.Group(self.group()),
            ),
        )

    def lock(self):
        queues = tuple({bodies.MessageQueue(self.topics[0], "broker-a", self.queue()): 0 for _ in range(2)})
        code = self.pick(Request.LOCK_BATCH_MQ, Request.LOCK_BATCH_MQ, Request.UNLOCK_BATCH_MQ)
        return Command(code, body=bodies.Lock(self.group(), self.pick("c1", "c2"), queues))

    def report(self):
        topic = self.pick(*self.topics)
        return self.pick(
            Command(self.pick(Request.GET_TOPIC_STATS_INFO, Request.QUERY_TOPIC_CONSUME_BY_WHO), headers.Topic(topic)),
            Command(Request.GET_CONSUME_STATS, headers.Group(self.group(), self.pick(None, topic))),
            Command(Request.QUERY_MESSAGE, headers.QueryMessage(topic, f"k{self.random.randrange(10)}")),
            Command(self.pick(4242, Request.GET_PRODUCER_CONNECTION_LIST), headers.ProducerGroup("nobody")),
        )

    def about_a_message(self):
        position, offset = self.pick(*self.stored[-10:]) if self.stored else (1 << 40, 0)
        back = headers.SendBack(self.group(), position, self.pick(0, 18, -1), self.pick(None, 0, 16), "T")
        end = headers.EndTransaction(
            self.pick("p", "p", "q"), offset, position, self.pick(codec.COMMIT, codec.ROLLBACK), "ID"
        )
        return self.pick(
            Command(Request.VIEW_MESSAGE_BY_ID, headers.Offset(position)),
            Command(Request.CONSUMER_SEND_MSG_BACK, back),
            Command(Request.END_TRANSACTION, end),
        )

    def note(self, request, response):
        fields = response.fields()
        if "msgId" in fields:
            self.stored.append(
                (codec.parse_offset_id(fields["msgId"].partition(",")[0])[1], int(fields["queueOffset"]))
            )


def _steady(plain):
    if isinstance(plain, dict):
        return {str(_steady(k)): _steady(v) for k, v in sorted(plain.items(), key=str) if not _VOLATILE.search(str(k))}
    return sorted(map(_steady, plain), key=str) if isinstance(plain, list) else plain


def _message(record):
    properties = {
        name: value[-16:] if name == "ORIGIN_MESSAGE_ID" else value for name, value in record.properties.items()
    }
    place = (record.topic, record.queue_id, record.queue_offset, record.physical_offset, record.size)
    return (*place, record.body_crc, record.flag, record.sys_flag, record.reconsume_times, sorted(properties.items()))


def is_exception(remark):
    """RocketMQ sometimes answers with a Java exception. Then only the codes are compared."""
    return re.match(r"(java|org\.apache)\.[\w.]+Exception", remark) is not None


def essence(request, response):
    """The code, the header and the body, and a refusal's words."""
    fields = _steady(response.fields()) if response.code in (0, 19, 20, 21) else {}
    if "msgId" in fields:
        fields["msgId"] = [codec.parse_offset_id(part)[1] for part in fields["msgId"].split(",")]
    if request.code in (Request.PULL_MESSAGE, Request.VIEW_MESSAGE_BY_ID, Request.QUERY_MESSAGE):
        body = sorted(map(_message, codec.decode_all(response.body_bytes())))
    else:
        body = _steady(fastjson.loads(response.body)) if response.body else None
    remark = _ADDRESS.sub("ADDRESS", response.remark or "") if response.code else ""
    return {"code": response.code, "fields": fields, "body": body, "remark": remark}


def without_known_differences(request, seen, ours):
    """Of 5.3.3: docs/fidelity.md lists them. Positions go because it notes ended transactions in batches."""
    fields = {k: v for k, v in seen["fields"].items() if k != "msgId"}
    body = None if request.code == Request.QUERY_TOPIC_CONSUME_BY_WHO else seen["body"]
    if request.code in (Request.PULL_MESSAGE, Request.VIEW_MESSAGE_BY_ID, Request.QUERY_MESSAGE):
        body = [(*m[:3], *m[5:-1], [pair for pair in m[-1] if pair[0] != "ORIGIN_MESSAGE_ID"]) for m in body]
    elif request.code == Request.GET_CONSUME_STATS:
        body = {queue: row for queue, row in body["offsetTable"].items() if queue in ours["body"]["offsetTable"]}
    return seen | {"fields": fields, "body": body, "remark": re.sub(r"(%RETRY%.*) order=\w+", r"\1", seen["remark"])}
