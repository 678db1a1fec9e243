"""`send`, and recalling a timer message."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.client.sending import Message, SendResult
from engine.client.settings import Decision
from engine.protocol.bodies import MessageQueue
from engine.protocol.errors import MqError
from engine.protocol.names import TIMER_TOPIC
from engine.protocol.reasons import Reason
from engine.protocol.recall import handle_of
from engine.runtime.tasks import Steps, wait
from engine.snapshot.search import Search
from engine.store.index import Query
from playground.commands.verbs.send_delay import DELAY, TimeGiven, not_a_level
from playground.commands.verbs.send_versions import emit_refused_recall, ignored_timers
from playground.language import kinds
from playground.language.catalogue import Kind, Needs, Result, arg, command, opt, switch
from playground.session.session import Session
from playground.text.problems import Problem
from playground.text.words import listed, t

MOST_LISTED = 1000
LARGEST_BATCH = 100_000
MOST_THREADS = 20_000  # enough to fill a send queue of the usual capacity
DECISION = kinds.choice("commit", "rollback", "unknown")


@dataclass
class Tally:
    sent: Counter[MessageQueue] = field(default_factory=Counter)
    statuses: Counter[str] = field(default_factory=Counter)
    errors: list[dict[str, object]] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    handles: list[str] = field(default_factory=list)
    failures: dict[tuple[int, Reason], tuple[int, MqError]] = field(default_factory=dict)  # how many, and the last
    abandoned: bool = False

    def count(self, steps: Steps[SendResult], messages: int = 1) -> Steps[None]:
        try:
            result = yield from steps
        except MqError as error:
            self.failures[error.kind] = self.failures.get(error.kind, (0,))[0] + messages, error
            if len(self.errors) < MOST_LISTED:
                self.errors.append({"code": error.code, "message": error.message})
        else:
            self.sent[result.queue] += messages
            self.statuses[result.status] += messages
            if len(self.ids) < MOST_LISTED:
                self.ids += result.msg_id.split(",")
                self.handles += filter(None, [result.recall_handle])

    def result(self) -> Result:
        sent = {queue.label: count for queue, count in sorted(self.sent.items())}
        lines = []
        if sent:
            where = [label if count == 1 else f"{label} ×{count}" for label, count in sent.items()]
            statuses = listed(self.statuses)
            shown = listed(where) if len(where) <= 8 else t("results.many_queues", count=len(where))
            lines.append(t("results.sent", count=self.sent.total(), where=shown, statuses=statuses))
        for count, last in self.failures.values():
            message = last.message.partition("\n")[0]
            lines.append(t("results.send_failed", count=count, code=last.code, message=message))
        data = {
            "sent": sent,
            "statuses": dict(self.statuses),
            "errors": self.errors,
            "failed": sum(count for count, _ in self.failures.values()),
            "ids": self.ids,
            **({"recallHandles": self.handles} if self.handles else {}),
        }
        return Result(data, "\n".join(lines))


def _compatible(arguments: Mapping[str, Any]) -> None:
    for one, other in (("batch", "transaction"), ("batch", "threads"), ("queue", "sharding_key")):
        if arguments[one] and arguments[other]:
            raise Problem(t("errors.not_both", one=f"--{one}", other=f"--{other.replace('_', '-')}"))
    if arguments["takes"] is not None and not arguments["transaction"]:
        raise Problem(t("errors.takes_needs_transaction"))
    if arguments["batch"] and arguments["count"] > LARGEST_BATCH:
        raise Problem(t("errors.not_integer", word=arguments["count"], low=1, high=LARGEST_BATCH))


@command(
    "send",
    arg("topic", kinds.TOPIC),
    opt("--from", kinds.PRODUCER, name="sender"),
    opt("-n --count", kinds.COUNT, 1),
    opt("--tag", Kind("TAG")),
    opt("--key", Kind("KEY")),
    opt("--body", kinds.TEXT),
    opt("--size", kinds.SIZE),
    opt("--delay", DELAY),
    opt("--timer", kinds.SPAN),
    opt("--property", kinds.PAIR, name="properties", many=True),
    opt("--sharding-key", Kind("KEY")),
    opt("--queue", kinds.QUEUE),
    switch("--batch"),
    opt("--threads", kinds.integer(1, MOST_THREADS)),
    opt("--transaction", DECISION),
    opt("--on-check", DECISION, "unknown"),
    opt("--takes", kinds.SPAN),
    check=_compatible,
    needs=Needs.REQUESTS,
    in_labs=True,
)
async def send(
    session: Session,
    topic: str,
    sender: str | None,
    count: int,
    tag: str | None,
    key: str | None,
    body: str | None,
    size: int | None,
    delay: int | TimeGiven | None,
    timer: int | None,
    properties: list[tuple[str, str]],
    sharding_key: str | None,
    queue: tuple[str, int] | None,
    batch: bool,
    threads: int | None,
    transaction: Decision | None,
    on_check: Decision,
    takes: int | None,
) -> Result:
    if isinstance(delay, TimeGiven):
        raise not_a_level(delay, topic, session.snapshot())
    producer, tally = session.backend.producer(sender), Tally()
    if producer.spec.proxy and (queue or delay):
        option = "--queue" if queue else "--delay LEVEL"
        raise Problem(t("proxy.no_such_option", client=producer.name, proxy=producer.spec.proxy, option=option))
    content = b"" if size == 0 else None if body is None else body.encode("utf-8", "replace")
    named = {"TAGS": tag, "KEYS": key, "DELAY": str(delay) if delay else None}
    named["TIMER_DELAY_MS"] = None if timer is None else str(timer)
    given = {name: value for name, value in [*properties, *named.items()] if value}

    def compose(number: int) -> Message:
        message = producer.compose(topic, content, size or 0)
        message.properties |= {name: value.replace("{n}", str(number)) for name, value in given.items()}
        message.sharding_key = sharding_key and sharding_key.replace("{n}", str(number))
        message.queue = MessageQueue(topic, *queue) if queue else None
        return message

    def send_batch() -> Steps[SendResult]:
        return (yield from producer.deliver(producer.pack(compose, count)))

    numbers = iter(range(count))  # each thread takes the next

    def send_each() -> Steps[None]:
        for number in numbers:
            if tally.abandoned:
                return
            message = compose(number)
            yield from tally.count(
                producer.deliver_in_transaction(message, transaction, on_check, takes or 0)
                if transaction
                else producer.deliver(message)
            )

    def send_all() -> Steps[None]:
        others = [producer.spawn(send_each()) for _ in range(min(threads or 1, count) - 1)]
        yield from send_each()
        for thread in others:
            yield from wait(thread)

    try:
        await session.backend.driver.finish(producer.spawn(tally.count(send_batch(), count) if batch else send_all()))
    finally:
        tally.abandoned = True
    result = tally.result()
    notes = ignored_timers(session, producer.name, topic, given, {queue.broker_name for queue in tally.sent})
    if transaction and tally.sent:
        notes.insert(0, t(f"results.transaction.{'timed' if tally.handles else transaction}"))
    elif tally.handles:
        notes.insert(0, t("results.recall_with", handle=tally.handles[-1]))
    return Result(result.data, "\n".join([result.text, *notes]))


@command(
    "message recall",
    arg("handle", Kind("HANDLE|ID|KEY")),
    opt("--from", kinds.PRODUCER, name="sender"),
    needs=Needs.REQUESTS,
    in_labs=True,
)
async def recall(session: Session, handle: str, sender: str | None) -> Result:
    """An application has only the handle. Here the message's id or key will do too."""
    browser = session.backend.browser
    for query in (Query(topic=TIMER_TOPIC, key=handle), Query(topic=TIMER_TOPIC, msg_id=handle)):
        for place in await browser.next_page(Search(query), 1) if session.offers(Needs.FILES) else ():
            if (record := browser.record(place)) and (broker := session.snapshot().broker(place.node)):
                handle = handle_of(record, broker.broker_name) or handle
    producer = session.backend.producer(sender)
    try:
        msg_id = await session.backend.driver.finish(producer.spawn(producer.recall(handle)))
    except MqError as error:
        if not producer.spec.proxy:  # a proxy tells of its own refusals
            emit_refused_recall(session, producer.name, handle, error)
        raise
    return Result({"id": msg_id}, t("results.recalled", id=msg_id))
