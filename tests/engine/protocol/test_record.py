import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.protocol import record as codec
from engine.protocol.errors import Malformed
from tests.fuzzing import seeded
from tests.support import DATA

EXPECTED = [json.loads(line) for line in (DATA / "store-messages.jsonl").read_text("utf-8").splitlines()]
LOG = b"".join(path.read_bytes() for path in sorted((DATA / "store/commitlog").iterdir()))


def recorded(expected):
    return LOG[expected["physicalOffset"] : expected["physicalOffset"] + expected["totalSize"]]


def test_recorded_records_decode_as_rocketmq_decodes_them():
    assert len(EXPECTED) == 86
    for expected in EXPECTED:
        r = codec.decode(recorded(expected))
        body = r.plain_body()
        assert body.decode().startswith(expected["bodyStart"])
        assert expected == expected | {
            "physicalOffset": r.physical_offset,
            "totalSize": r.size,
            "topic": r.topic,
            "queueId": r.queue_id,
            "queueOffset": r.queue_offset,
            "sysFlag": r.sys_flag,
            "bodyCRC": r.body_crc,
            "bornTimestamp": r.born_timestamp,
            "storeTimestamp": r.store_timestamp,
            "reconsumeTimes": r.reconsume_times,
            "offsetMsgId": r.offset_id,
            "preparedTransactionOffset": r.prepared_offset,
            "bodyLength": len(body),
            "properties": r.properties,
        }


def test_recorded_records_encode_to_the_same_bytes():
    for expected in EXPECTED:
        assert codec.encode(codec.decode(recorded(expected))) == recorded(expected)


def test_the_layout_names_every_byte_once():
    data = recorded(EXPECTED[0])
    fields = {name: data[start:end] for name, start, end in codec.layout(codec.decode(data))}
    assert b"".join(fields.values()) == data
    assert (fields["MAGICCODE"].hex(), fields["TOPIC"]) == ("daa320a7", b"Orders")


def test_a_record_that_is_cut_anywhere_is_malformed():
    data = recorded(EXPECTED[0])
    for length in range(len(data)):
        with pytest.raises(Malformed):
            codec.decode(data[:length])


WORD = st.text(st.characters(codec="utf-8", exclude_characters="\x01\x02"), min_size=1, max_size=8)


@seeded
@given(st.binary(), st.dictionaries(WORD, WORD), st.sampled_from(["127.0.0.1:1", "[::1]:65535"]))
def test_any_record_comes_back_as_it_went_in(body, properties, host):
    data = codec.encode(
        codec.Record("T", 3, body, properties, 5, codec.pack_host(host), codec.pack_host("192.0.2.1:10911"))
    )
    record = codec.decode(data + b"trailing")
    assert (record.body, record.properties, record.born_host, record.size) == (
        body,
        properties,
        codec.pack_host(host),
        len(data),
    )
