"""Which files of a home are a playground's state, by their paths within it. No such path leads out of the home."""

import re

from engine.conf.dledger import MEMBER_ID
from engine.home.plan import NODE_NAME

_TABLES = "topics|subscriptionGroup|consumerOffset|delayOffset"
_STORE = f"store/{NODE_NAME.pattern}"
EDITABLE = re.compile(
    rf"conf/(?:{NODE_NAME.pattern}\.conf|plain_acl\.yml|rmq-proxy\.json|controller\.properties)"
    rf"|{_STORE}/config/(?:{_TABLES})\.json"
)
_LEDGER = f"dledger-{MEMBER_ID.pattern}"
SEGMENT = re.compile(rf"{_STORE}/(?:commitlog|{_LEDGER}/data)/0[0-8][0-9]{{18}}")
QUEUE_FILE = re.compile(rf"{_STORE}/(?:consumequeue/[%|+a-zA-Z0-9_-]+/[0-9]{{1,10}}|{_LEDGER}/index)/0[0-8][0-9]{{18}}")
INDEX_FILE = re.compile(rf"{_STORE}/index\.sqlite(?:-wal|-shm)?")
_OTHER = re.compile(
    rf"playground\.toml|(?:history|memory|lab)\.json|{_STORE}/(?:playground\.json|config/(?:{_TABLES})\.json\.bak)"
    rf"|{_STORE}/(?:{_LEDGER}/currterm|config/timercheck|epochFileCheckpoint|brokerIdentity|controller\.json)"
    rf"|{_STORE}/config/(?:consumerOrderInfo|messageRequestMode)\.json(?:\.bak)?"
)
_REBUILT = re.compile(rf"{_STORE}/(?:abort|checkpoint|consumequeue/.*|{_LEDGER}/(?:checkpoint|index/.*))")


def belongs(name: str) -> bool:
    """Whether a save may hold a file of this name."""
    return any(pattern.fullmatch(name) for pattern in (EDITABLE, SEGMENT, _OTHER))


def is_foreign(name: str) -> bool:
    """Someone else's file, such as a backup of a conf. It stays when the state is replaced."""
    return not (belongs(name) or INDEX_FILE.fullmatch(name) or _REBUILT.fullmatch(name))
