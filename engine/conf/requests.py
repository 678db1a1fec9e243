"""Settings in the bodies of requests, which brokers, name servers and controllers all read and write alike."""

from collections.abc import Mapping, Set

from engine.conf.document import settings_in
from engine.protocol.codes import Response
from engine.protocol.command import Command
from engine.protocol.errors import Refusal


def settings_to_update(request: Command, black_list: Set[str]) -> dict[str, str]:
    settings = settings_in(request.body_bytes())
    if settings.keys() & black_list:
        raise Refusal(Response.NO_PERMISSION, "Can not update config in black list.")
    return settings


def settings_body(values: Mapping[str, object]) -> bytes:
    return "".join(f"{key}={value}\n" for key, value in values.items()).encode("utf-8", "replace")
