import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.protocol import frames
from engine.protocol.command import Command
from engine.protocol.errors import Malformed
from tests.fuzzing import seeded
from tests.support import DATA

ROWS = [json.loads(line) for path in sorted((DATA / "wire").iterdir()) for line in path.read_text().splitlines()]
RECORDED = [(row, side, base64.b64decode(row[side])) for row in ROWS for side in ("request", "response") if row[side]]


def read(*chunks):
    reader, commands = frames.FrameReader(), []
    for chunk in chunks:
        reader.feed(chunk)
        commands += iter(reader.next, None)
    return commands


def framed(header, encoding=0):
    return (len(header) + 4).to_bytes(4) + bytes([encoding]) + len(header).to_bytes(3) + header


def test_every_recorded_frame_is_read_and_written_back():
    assert {data[4] for *_, data in RECORDED} == {0, 1}
    for row, side, data in RECORDED:
        [command] = read(data)
        assert command.code == row["code" if side == "request" else "responseCode"]
        again = frames.encode(command, data[4])
        assert again == data or (data[4] == 0 and again[8:] == data[8:].replace(b'"extFields":{},', b""))


def test_frames_may_arrive_together_or_byte_by_byte():
    stream = b"".join(data for *_, data in RECORDED[-12:])
    whole = read(stream + b"\0\0")
    assert len(whole) == 12
    assert read(*(stream[at : at + 1] for at in range(len(stream)))) == whole


def test_numbers_are_taken_where_java_writes_strings():
    [command] = read(framed(b'{"code":11,"language":1,"extFields":{"queueId":3,"batch":false,"gone":null}}'))
    assert (command.language, command.fields()) == ("CPP", {"queueId": "3", "batch": "false"})


@pytest.mark.parametrize(
    "data",
    [
        (16 << 20).to_bytes(4),
        b"GET / HTTP/1.1",
        b"\0\0\0\0",
        b"\0\0\0\x08\0\0\0\x09abcd",
        framed(b"{}", 2),
        framed(b"{}"),
        framed(b"[" * 5000),
        framed(b'{"code":99999999999}'),
        framed(b"short", 1),
        framed(bytes(13) + b"\xff" * 4, 1),
        framed(bytes(17) + b"\0\0\0\x07\0\x01k\xff\xff\xff\xff", 1),
    ],
)
def test_what_is_no_frame_is_refused(data):
    with pytest.raises(Malformed):
        read(data)


@seeded
@given(st.dictionaries(st.text(), st.text(), min_size=1), st.binary(min_size=1), st.sampled_from(frames.Encoding))
def test_any_fields_survive_both_encodings(fields, body, encoding):
    command = Command(310, fields, body, "备注", -7, 2, "GO", 317)
    assert read(frames.encode(command, encoding)) == [command]
