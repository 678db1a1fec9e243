"""Lines of a broker.conf that do not do what they seem to. RocketMQ reports none of them."""

import json
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from engine.conf import lint_values
from engine.conf.document import ConfDocument, ConfLine, as_typed
from engine.conf.keys import KEYS, nearest_key, squashed, taken_as
from engine.conf.lint_values import visible
from engine.conf.versions import DEFAULT, Profile

_BOM = "\xef\xbb\xbf"
# BrokerStartup hands these two to the address server's client, outside the four config classes.
_ALSO_READ = ("rmqAddressServerDomain", "rmqAddressServerSubGroup")
_WRITTEN_BACK = ("isEnableBatchPush", "false")  # updateBrokerConfig writes fields, and this one is not a key
_RENAMED = {
    "mapedfilesizecommitlog": "mappedFileSizeCommitLog",
    "mapedfilesizeconsumequeue": "mappedFileSizeConsumeQueue",
}
_DEAD_PATHS = ("storepathconsumequeue", "storepathindex", "storecheckpoint", "abortfile")
# These are set, and then nothing in 4.9.8 reads them.
_INERT = frozenset(
    {
        "channelNotActiveInterval",
        "clientPooledByteBufAllocatorEnable",
        "commercialBigCount",
        "commercialEnable",
        "commercialTimerCount",
        "commercialTransCount",
        "filterServerNums",
        "flushConsumerOffsetHistoryInterval",
        "highSpeedMode",
        "maxDelayTime",
        "putMsgIndexHightWater",
    }
)


class Misread(Struct, frozen=True):
    cause: str
    line: int
    key: str
    typed: str
    taken: str | None  # None: the line sets nothing
    meant_key: str | None = None
    meant_value: str | None = None
    other_line: int | None = None
    swallowed: tuple[tuple[str, str], ...] = ()  # settings that became part of this one's value
    release: str = DEFAULT.release  # that judged an unknown key
    default: str | None = None  # of its key, in that release


def lint(document: ConfDocument, profile: Profile = DEFAULT) -> list[Misread]:
    settings = ((line, line.key) for line in document.lines if line.key is not None)
    misreads = (misread for line, key in settings for misread in _check(line, key, document, profile))
    return [replace(one, default=profile.keys[one.key].default) if one.key in profile.keys else one for one in misreads]


def _check(line: ConfLine, key: str, document: ConfDocument, profile: Profile) -> Iterator[Misread]:
    last, typed = document.settings[key], as_typed(line.value)
    if key in KEYS and key not in profile.keys:
        newer = next((new for new, old in profile.renamed.items() if old == key), None)
        place = "v5" if profile is DEFAULT else "renamed_in_5" if newer else "v4"
        yield Misread(
            place, line.number, key, typed, None, newer, newer and taken_as(key, line.value), release=profile.release
        )
    elif key not in KEYS:
        is_harmless = key in _ALSO_READ or (key, line.value) == _WRITTEN_BACK
        if key != _BOM and not is_harmless and not key.startswith((f"{_BOM}#", f"{_BOM}!")):
            yield _unknown(line, key, profile)
    elif key in profile.unread:
        if taken_as(key, line.value) == "true":
            yield Misread("old_acl", line.number, key, typed, None)
    elif last is not line:
        if last.value != line.value:
            yield Misread("duplicate", line.number, key, typed, last.value, other_line=last.number)
    elif cause := lint_values.cause_of(replace(line, value=profile.trimmed(key, line.value)), key):
        meant, swallowed = lint_values.intended(line, key, cause)
        yield Misread(
            cause, line.number, key, typed, profile.taken_as(key, line.value), key, meant, swallowed=swallowed
        )
    elif overruled := _overruled(key, document, profile):
        cause, taken = overruled
        yield Misread(cause, line.number, key, typed, taken, key, taken)


def _overruled(key: str, document: ConfDocument, profile: Profile) -> tuple[str, str | None] | None:
    """A value that parses, and that RocketMQ then replaces or never uses."""
    values, role = profile.values(document), document.settings.get("brokerRole")
    if key in _INERT and key not in profile.revived and values[key] != KEYS[key].default:
        return "inert", None
    if key == "haListenPort" and not profile.reads_ha_port:
        port = str(int(values.get("listenPort", "10911")) + 1)
        return ("ha_port", port) if values[key] != port else None
    is_elected = "true" in (values.get("enableDLegerCommitLog"), values.get("enableControllerMode"))
    if key == "brokerId" and values[key] != "0" and not is_elected:
        return None if role and "slave" in role.value.lower() else ("master_id", "0")
    if key == "diskMaxUsedSpaceRatio" and not 10 <= int(values[key]) <= 95:
        return "clamped", str(min(max(int(values[key]), 10), 95))
    return None


@cache
def _foreign() -> dict[str, str]:
    """Keys that mean something elsewhere, each with where: v5, client, namesrv, topic or acl."""
    places = json.loads(Path(__file__).with_name("foreign.json").read_bytes())
    return {squashed(key): place for place, keys in places.items() for key in keys}


def _unknown(line: ConfLine, key: str, profile: Profile) -> Misread:
    typed, value = as_typed(key), as_typed(line.value)
    plain = visible(unicodedata.normalize("NFKC", typed))
    name = re.split(r"[^\w.]", plain, maxsplit=1)[0]
    shown, meant = visible(typed), name if name in profile.keys else None
    if key.startswith(_BOM):
        cause, meant = "bom", meant or nearest_key(name, profile.keys)
    elif not plain and value:
        # An invisible character and a space came first, so the whole setting is the value.
        name, _, value = (part.strip() for part in value.partition("="))
        cause, shown, meant = "invisible", name, name if name in profile.keys else None
    elif name == plain and meant:
        cause = "invisible"
    elif meant:
        cause, value = "separator", plain[len(name) + 1 :] or value
    elif plain.startswith(("#", "//", "/*", ";", "--")):
        cause, shown, value = "not_comment", plain[:2] if plain[0] in "/-" else shown[0], ""
    else:
        # What follows a full-width separator may be a secret, and is not shown.
        shown, _, rest = re.sub(":", "=", plain, count=1).partition("=")
        (cause, meant), value = _unknown_cause(shown, profile), rest or value
    guess = lint_values.meant(meant, value) if meant else None
    return Misread(cause, line.number, shown[:80], value, None, meant, guess, release=profile.release)


def _unknown_cause(name: str, profile: Profile) -> tuple[str, str | None]:
    form = squashed(name)
    if form in _RENAMED:
        return "renamed", _RENAMED[form]
    if form in _DEAD_PATHS:
        return "dead", None
    if form in _foreign():
        return "other_5" if _foreign()[form] == "v5" and profile is not DEFAULT else _foreign()[form], None
    from engine.conf.proxy import KEY_TYPES  # not needed for the first frame

    if name in KEY_TYPES:
        return "proxy", None
    meant = nearest_key(name, profile.keys) or nearest_key(name.rpartition(".")[2], profile.keys, cutoff=1)
    return "misspelt" if meant else "unknown", meant
