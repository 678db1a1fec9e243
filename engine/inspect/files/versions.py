"""Which RocketMQ a broker's files belong to."""

import re
from pathlib import Path

from engine.conf.document import ConfDocument
from engine.conf.keys import KEYS_4_9, KEYS_5_3, VERSION_KEY
from engine.conf.versions import profile_of
from engine.inspect.files.stores import RealStore
from engine.protocol.codes import Version
from engine.protocol.names import TIMER_TOPIC
from engine.snapshot.views import VersionSource

_INSTALLED = re.compile(r"rocketmq-(?:all-)?([345])\.[0-9]+\.[0-9]+")


def version_in(conf: tuple[Path, ConfDocument] | None, store: RealStore | None) -> tuple[Version, VersionSource]:
    """An upgrade inherits the store, so the installation's folder and a controller count before that."""
    values = conf[1].values if conf else {}
    if VERSION_KEY in values:
        return profile_of(values).version, "conf"
    if conf and (majors := _INSTALLED.findall(str(conf[0].resolve()))):
        return Version.V5_3 if majors[-1] == "5" else Version.V4_9, "folder"
    if store and store.topics and values.get("enableControllerMode", "").strip().lower() != "true":
        is_5 = any(name == TIMER_TOPIC or name.startswith("rmq_sys_REVIVE_LOG_") for name in store.topics)
        return Version.V5_3 if is_5 else Version.V4_9, "store"
    if any(key in KEYS_5_3 and key not in KEYS_4_9 for key in values):
        return Version.V5_3, "keys"
    return Version.V4_9, "default"
