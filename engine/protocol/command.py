"""A request or a response (RemotingCommand).

In process, header and body travel as the typed objects they were made from. Off the wire they are a
dict of strings and bytes. `header_as` and `body_as` hide the difference from handlers.
"""

from contextlib import suppress
from typing import TypeVar

import msgspec

from engine.protocol import fastjson, headers, lenient
from engine.protocol.codes import VERSION, Request, Response
from engine.protocol.errors import Malformed, Refusal
from engine.protocol.reasons import Reason, classify

T = TypeVar("T")
RESPONSE_FLAG, ONEWAY_FLAG = 1, 2
_BOOLEANS = ("false", "true")
_WITH_V1_HEADER = (Request.SEND_MESSAGE, Request.SEND_REPLY_MESSAGE)
_SUCCESS = Response.SUCCESS


class Command(msgspec.Struct, gc=False):
    code: int
    header: msgspec.Struct | dict[str, str] | None = None
    body: object = None
    remark: str | None = None
    opaque: int = 0
    flag: int = 0
    language: str = "JAVA"
    version: int = VERSION
    reason: Reason | None = None  # of a refusal, in process only

    def header_as(self, kind: type[T]) -> T:
        return self.header if isinstance(self.header, kind) else lenient.header(self.fields(), kind)

    def send_header(self) -> headers.Send:
        """Of a send or a reply, in either of its two versions."""
        if self.code not in _WITH_V1_HEADER:
            return self.header_as(headers.Send)
        fields = self.fields()
        renamed = {short: fields[long] for long, short in headers.SEND_V1_NAMES.items() if long in fields}
        return lenient.header(renamed, headers.Send)

    def body_as(self, kind: type[T]) -> T:
        if isinstance(self.body, kind):
            return self.body
        if not self.body:
            raise Malformed("the body is missing")
        plain = fastjson.loads(self.body_bytes())
        if self.flag & RESPONSE_FLAG:  # large, and nearly always written by fastjson itself
            with suppress(Malformed):
                return fastjson.convert(plain, kind)
        return fastjson.convert(lenient.fitted(plain, kind), kind)

    def fields(self) -> dict[str, str]:
        """The header as the wire has it: every value a string."""
        header = self.header
        if type(header) is dict:
            return header
        return {
            name: _BOOLEANS[value] if type(value) is bool else f"{value}"
            for name, value in (msgspec.to_builtins(header) or {}).items()
            if value is not None
        }

    def body_bytes(self) -> bytes:
        if isinstance(self.body, bytes):
            return self.body
        return b"" if self.body is None else fastjson.dumps(self.body)

    def refusal(self) -> Refusal:
        remark = self.remark or ""
        return Refusal(self.code, remark, self.reason or classify(self.code, remark))


def success(header: msgspec.Struct | None = None, body: object = None) -> Command:
    return Command(_SUCCESS, header, body)
