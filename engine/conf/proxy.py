"""rmq-proxy.json: its keys, how fastjson reads it, and editing it in place.

keys-proxy.json has the names of 5.3.3's keys by type. fastjson ignores a key that it does not know, matches the others
whatever their case, dashes and underscores, and takes a number or a boolean in quotes too.
"""

import json
import re
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from engine.conf import keys as broker_keys
from engine.conf.document import MAX_BYTES
from engine.protocol import fastjson
from engine.protocol.errors import Malformed

FILE_NAME = "rmq-proxy.json"
FIRST_CONTENT = b'{\n  "rocketMQClusterName": "DefaultCluster"\n}\n'
DEFAULT_SYNCER_TOPIC = "DefaultHeartBeatSyncerTopic"
Value = str | int | bool


class ProxyConf(Struct, rename="camel", frozen=True):
    """The keys that mqplay acts on, with ProxyConfig's defaults."""

    cluster_name: str = field(name="rocketMQClusterName", default="DefaultCluster")
    heartbeat_syncer_topic_cluster_name: str = ""
    heartbeat_syncer_topic_name: str = DEFAULT_SYNCER_TOPIC
    namesrv_addr: str = ""
    proxy_mode: str = "CLUSTER"
    grpc_server_port: int = 8081
    grpc_max_inbound_message_size: int = 130 << 20
    use_endpoint_port_from_request: bool = False
    max_message_size: int = 4 << 20
    enable_message_body_empty_check: bool = True
    max_user_property_size: int = 16 << 10
    user_property_max_num: int = 128
    max_message_group_size: int = 64
    default_invisible_time_mills: int = 60_000
    min_invisible_time_mills_for_recv: int = 10_000
    max_invisible_time_mills: int = 12 * 3_600_000
    max_delay_time_mills: int = 86_400_000
    max_transaction_recovery_second: int = 3600
    enable_topic_message_type_check: bool = True
    grpc_client_producer_max_attempts: int = 3
    grpc_client_producer_backoff_initial_millis: int = 10
    grpc_client_producer_backoff_max_millis: int = 1000
    grpc_client_producer_backoff_multiplier: int = 2
    grpc_client_consumer_min_long_polling_timeout_millis: int = 5000
    grpc_client_consumer_max_long_polling_timeout_millis: int = 20_000
    grpc_client_consumer_long_polling_batch_size: int = 32
    topic_route_service_cache_expired_seconds: int = 300
    topic_route_service_cache_refresh_seconds: int = 20
    topic_config_cache_expired_seconds: int = 300
    topic_config_cache_refresh_seconds: int = 20
    subscription_group_config_cache_expired_seconds: int = 300
    subscription_group_config_cache_refresh_seconds: int = 20
    transaction_heartbeat_period_second: int = 20
    transaction_data_expire_millis: int = 30_000
    invisible_time_millis_when_clear: int = 1000
    enable_proxy_auto_renew: bool = True
    use_delay_level: bool = False
    message_delay_level: str = "1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h"
    channel_expired_timeout: int = 120_000

    @property
    def syncer_cluster(self) -> str:
        return self.heartbeat_syncer_topic_cluster_name.strip() or self.cluster_name

    def values(self) -> dict[str, Value]:
        return dict(msgspec.to_builtins(self))


_BY_TYPE: dict[str, list[str]] = json.loads(Path(__file__).with_name("keys-proxy.json").read_bytes())
KEY_TYPES = {name: kind for kind, names in _BY_TYPE.items() for name in names}
DEFAULTS = ProxyConf().values()
# A real proxy copies these into its parts as it starts. The others it looks up at each use.
READ_AT_START = frozenset(
    key
    for key in DEFAULTS
    if "Cache" in key
    or key.startswith("heartbeatSyncer")
    or key in ("namesrvAddr", "proxyMode", "grpcServerPort", "grpcMaxInboundMessageSize", "channelExpiredTimeout")
)
# What they turn on is left out, and its absence would mislead.
LEFT_OUT = frozenset(
    {"authenticationEnabled", "authorizationEnabled", "enableAclRpcHookForClusterMode", "sendLatencyEnable"}
)
_BOOLEANS = {"true": True, "1": True, "y": True, "t": True, "false": False, "0": False, "n": False, "f": False}
_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_TOKEN = re.compile(rf"/\*.*?\*/|//[^\r\n]*+|({_STRING}|[{{}}\[\]:,]|[^\s{{}}\[\]:,\"'/]++)", re.DOTALL)


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _squashed(name: str) -> str:
    return re.sub("[-_]", "", name).lower()


_KEY_OF = {_squashed(name): name for name in KEY_TYPES}


def key_named(name: str) -> str | None:
    return _KEY_OF.get(_squashed(name))


def is_proxy_conf(name: str, data: bytes) -> bool:
    return (
        name.lower() == FILE_NAME
        or re.search(rb"(?i)rocketMQClusterName|grpcServerPort|remotingListenPort", data) is not None
    )


def taken_as(key: str, value: object) -> Value | None:
    """None leaves the default. Raises Malformed for a value that keeps a real proxy from starting."""
    kind, text = KEY_TYPES[key], as_text(value)
    if value is None or (kind != "String" and text in ("", "null")):
        return None
    if kind == "String":
        return text
    if kind == "boolean" and (isinstance(value, int) or text.lower() in _BOOLEANS):
        return _BOOLEANS.get(text.lower(), False)
    number = re.fullmatch(r"([-+]?[0-9]{1,30})(?:\.0*)?", str(int(value)) if isinstance(value, float) else text)
    if number and broker_keys.fits(int(number[1]), kind):
        return int(number[1])
    raise Malformed(f"{key}: can not cast to {kind}, value : {text[:40]}")


class JsonMember(NamedTuple):
    name: str  # as written
    line: int
    start: int  # of its value, in the text
    end: int


def _entries(text: str) -> tuple[list[JsonMember], int]:
    """The members of the outermost object, and where the last token before its closing brace ends."""
    entries: list[JsonMember] = []
    tokens = [token for token in _TOKEN.finditer(text) if token[1]]
    depth, line, counted, colon = 0, 1, 0, None
    for at, token in enumerate(tokens):
        if depth == 1 and token[1] == ":":
            colon = at
        elif depth == 1 and token[1] in ",}" and colon is not None:
            name = tokens[colon - 1]
            line, counted = line + text.count("\n", counted, name.start()), name.start()
            entries.append(JsonMember(name[1].strip("\"'"), line, tokens[colon + 1].start(), tokens[at - 1].end()))
            colon = None
        depth += (token[1] in "{[") - (token[1] in "}]")
    return entries, tokens[-2].end()


class ProxyDocument:
    """Raises Malformed for a file that a real proxy would not start with.

    With `keep_bad_values`, values of the wrong type are only listed, so that the rest can still be checked.
    """

    def __init__(self, data: bytes = FIRST_CONTENT, *, keep_bad_values: bool = False) -> None:
        if len(data) > MAX_BYTES:
            raise Malformed(f"larger than {MAX_BYTES} bytes")
        plain = fastjson.loads(data)
        if not isinstance(plain, dict):
            raise Malformed("line 1: expected {")
        self.data, self._text = data, data.decode("utf-8", "surrogateescape")
        self.entries, self._tail = _entries(self._text)
        self.values: dict[str, Value] = {}
        self.bad_values: dict[str, str] = {}  # what is wrong with each, by key
        for name, value in plain.items():
            if key := key_named(str(name)):
                try:
                    if (taken := taken_as(key, value)) is not None:
                        self.values[key] = taken
                except Malformed as error:
                    self.bad_values[key] = f"line {self.line_of(key) or 1}: {error}"
        if self.bad_values and not keep_bad_values:
            raise Malformed(next(iter(self.bad_values.values())))
        self.conf = msgspec.convert(self.values, ProxyConf)

    def _entry(self, key: str) -> JsonMember | None:
        return next((entry for entry in reversed(self.entries) if key_named(entry.name) == key), None)

    def line_of(self, key: str) -> int | None:
        return entry.line if (entry := self._entry(key)) else None

    def with_value(self, key: str, value: Value) -> "ProxyDocument":
        text, written = self._text, json.dumps(value, ensure_ascii=False)
        if entry := self._entry(key):
            text = text[: entry.start] + written + text[entry.end :]
        else:
            newline = "\r\n" if "\r\n" in text else "\n"
            head, rest = text[: self._tail], text[self._tail :]
            comment = re.match(r"[ \t]*//[^\r\n]*|", rest)  # stays on its own line
            kept, rest = rest[: comment.end() if comment else 0], rest[comment.end() if comment else 0 :]
            comma = "" if head[-1] in "{," else ","
            text = f'{head}{comma}{kept}{newline}  "{key}": {written}' + (rest if "\n" in rest else newline + rest)
        return ProxyDocument(text.encode("utf-8", "surrogateescape"), keep_bad_values=bool(self.bad_values))


class Mistake(StrEnum):
    MISSPELT = auto()
    BROKER_KEY = auto()
    UNKNOWN = auto()
    REPEATED = auto()
    LEFT_OUT = auto()
    LOCAL_MODE = auto()
    COMMAS = auto()  # between name servers


class ProxyMisread(NamedTuple):
    line: int
    key: str
    mistake: Mistake
    hint: str = ""


def lint(document: ProxyDocument) -> list[ProxyMisread]:
    found, lines = [], {key_named(entry.name): entry.line for entry in document.entries}
    for name, line, *_ in document.entries[:1000]:
        key = key_named(name)
        value = document.values.get(key or "")
        if key is None:
            near = broker_keys.nearest_key(name, KEY_TYPES) or ""
            mistake = Mistake.BROKER_KEY if name in broker_keys.KEYS else Mistake.MISSPELT if near else Mistake.UNKNOWN
            found.append(ProxyMisread(line, name, mistake, near))
        elif lines[key] != line:
            found.append(ProxyMisread(line, name, Mistake.REPEATED, str(lines[key])))
        elif key in LEFT_OUT and value is True:
            found.append(ProxyMisread(line, key, Mistake.LEFT_OUT))
        elif key == "proxyMode" and str(value).upper() == "LOCAL":
            found.append(ProxyMisread(line, key, Mistake.LOCAL_MODE))
        elif key == "namesrvAddr" and "," in str(value):
            found.append(ProxyMisread(line, key, Mistake.COMMAS, str(value).replace(",", ";")))
    return found
