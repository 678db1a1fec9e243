import pytest

from engine.protocol import fastjson
from engine.protocol.bodies import MessageQueue, NewOffsets
from engine.protocol.errors import Malformed

OBJECT_KEYS = b'{"offsetTable":{{"brokerName":"broker-a","queueId":3,"topic":"Orders"}:7}}'


def test_an_object_can_be_a_key():
    offsets = NewOffsets({MessageQueue("Orders", "broker-a", 3): 7})
    assert fastjson.dumps(offsets) == OBJECT_KEYS
    assert fastjson.convert(fastjson.loads(OBJECT_KEYS), NewOffsets) == offsets


def test_the_comma_left_by_deleting_a_last_entry_is_forgiven():
    assert fastjson.loads(b'{"a":{0:1,},}') == {"a": {0: 1}}


@pytest.mark.parametrize(
    ("text", "cause"), [(b'{\n"a":1\n"b":2}', "line 3"), (b'{"a":', "the end"), (b"[" * 5000, "nested")]
)
def test_an_error_says_where(text, cause):
    with pytest.raises(Malformed, match=cause):
        fastjson.loads(text)
