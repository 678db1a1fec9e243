"""Which messages a subscription lets through, on the broker's side."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from msgspec import Struct

from engine.conf.settings import BrokerConf
from engine.protocol.bodies import Subscription
from engine.protocol.codes import Response
from engine.protocol.errors import Refusal
from engine.protocol.names import java_hash
from engine.protocol.reasons import Reason
from engine.protocol.record import Record

Predicate = Callable[[Mapping[str, str]], bool]


class Filter(Struct, frozen=True):
    """Tags are matched by hash, from the consume queue alone. SQL92 has to read each message."""

    tag_codes: frozenset[int] | None = None
    predicate: Predicate | None = None

    def takes(self, record: Record) -> bool:
        if self.tag_codes is not None:
            return java_hash(record.tag) in self.tag_codes
        return self.predicate is None or self.predicate(record.properties)


EVERYTHING = Filter()


@lru_cache(maxsize=256)
def compile_sql(expression: str) -> Predicate:
    from engine.broker.sql92 import compile_expression  # building the parser is slow

    return compile_expression(expression)


def require_sql_enabled(conf: BrokerConf, subscription: Subscription) -> None:
    if not conf.enable_property_filter:
        message = f"The broker does not support consumer to filter message by {subscription.expression_type}"
        raise Refusal(Response.SYSTEM_ERROR, message, Reason.SQL_DISABLED)


def filter_for(subscription: Subscription) -> Filter:
    if subscription.expression_type != "TAG":
        return Filter(predicate=compile_sql(subscription.sub_string))
    return EVERYTHING if subscription.sub_string == "*" else Filter(frozenset(subscription.code_set))
