"""From what is typed in the search box to searches. It is no shell: `#1001` and `o'brien` are plain keys."""

import re

from engine.protocol.pop import REVIVE_PREFIX
from engine.snapshot.search import Query, Search
from playground.commands.verbs.messages import FILTERS, search_for
from playground.language.parser import parse_words
from playground.session.session import Session

_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")
_FLAG = re.compile(r"--?[a-zA-Z]")
_ID = re.compile("[0-9A-Fa-f]{32,}")


def searches_for(session: Session, text: str, *, oldest_first: bool) -> list[Search]:
    """The flags of `message find`, after at most one bare word. That may be a topic, an id or a key, in that order.

    Raises Problem.
    """
    words = ["".join(found) for found in _WORD.findall(text)]
    readings = [words]
    if words and not _FLAG.match(words[0]):
        word, *rest = words
        is_topic = any(word in broker.topics or word in broker.queues for broker in session.snapshot().brokers)
        flags = [("-t", word)] * is_topic + [("-i", word.upper())] * bool(_ID.fullmatch(word)) + [("-k", word)]
        unused = [flag for flag in flags if flag[0] not in rest] or flags
        readings = [[*flag, *rest] for flag in unused]
    searches = []
    for reading in readings:
        filters = parse_words("message", "find", *reading).arguments
        searches.append(search_for(session, **{param.name: filters[param.name] for param in FILTERS}))
        searches[-1].oldest_first = oldest_first
        if not words:  # POP writes two records there for each delivery
            searches[-1].query = Query(not_under=REVIVE_PREFIX)
    return searches
