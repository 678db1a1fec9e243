"""ACL signatures: HMAC-SHA1 over the header's values, in the order of their names, and then the body."""

import base64
import hmac
from dataclasses import dataclass, field

from engine.protocol.command import Command

_UNSIGNED = ("Signature", "_UNIQUE_KEY_QUERY")


@dataclass(frozen=True)
class Credentials:
    access_key: str
    secret_key: str = field(repr=False)


def signature(request: Command, secret_key: str) -> str:
    values = "".join(value for name, value in sorted(request.fields().items()) if name not in _UNSIGNED)
    content = values.encode("utf-8", "replace") + request.body_bytes()
    return base64.b64encode(hmac.digest(secret_key.encode("utf-8", "replace"), content, "sha1")).decode()


def sign(request: Command, credentials: Credentials) -> None:
    fields = request.fields() | {"AccessKey": credentials.access_key}
    request.header, request.body = fields, request.body_bytes()
    fields["Signature"] = signature(request, credentials.secret_key)
