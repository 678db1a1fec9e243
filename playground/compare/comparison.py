"""One script under two settings, a command at a time on each side, and where the two first differ."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest

from msgspec import Struct
from msgspec.structs import replace

from engine.events.settings import ConfChanged
from engine.protocol.codes import Version
from engine.runtime.event_log import LogEntry
from engine.snapshot import queues
from playground.doctor.headlines import Noticed, headline
from playground.doctor.model import Explanation
from playground.language.catalogue import Call
from playground.language.parser import parse_words
from playground.language.script import ScriptLine
from playground.session.session import Outcome, Session
from playground.text.problems import Problem
from playground.text.words import t

Facts = dict[str, object]  # by the path that `expect` would know each by


class Divergence(Struct, frozen=True):
    line: int
    command: str
    explanations: tuple[Explanation | None, ...]  # None for a side that decided nothing there


class Compared(Struct, frozen=True):
    line: int
    command: str
    facts: tuple[Facts, ...]


@dataclass
class Comparison:
    steps: list[Compared] = field(default_factory=list)
    divergence: Divergence | None = None
    ends: tuple[Facts, ...] = ()
    versions: tuple[Version, ...] = ()


def differing(facts: tuple[Facts, ...]) -> list[str]:
    one, other = facts
    return [path for path in one | other if one.get(path) != other.get(path)]


def flattened(value: object, path: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from flattened(item, f"{path}.{key}" if path else str(key))
    else:
        yield path, value


class Side:
    """A playground in which one node has settings of the comparison's, from its first moment."""

    def __init__(self, session: Session, node: str, settings: dict[str, str]) -> None:
        self.session, self.node, self.settings = session, node, settings
        self.applied = not settings
        self.decisions: list[LogEntry] = []
        self._listen()

    def _listen(self) -> None:
        if self._on_decision not in (listeners := self.session.cluster.events.decision_listeners):
            listeners.append(self._on_decision)

    def _on_decision(self, entry: LogEntry) -> None:
        # The confs differ on purpose, and findings are compared at the end.
        if not isinstance(entry.event, ConfChanged | Noticed):
            self.decisions.append(entry)

    async def _execute(self, *words: object) -> Outcome:
        return await self.session.execute(parse_words(*words))

    async def apply(self, *, afresh: bool) -> None:
        """To a node that exists. `afresh` wipes a broker's store, which it made under the other settings."""
        cluster, node = self.session.cluster, self.node
        pairs = [f"{key}={value}" for key, value in self.settings.items()]
        if self.applied or node not in (*cluster.hosts, *cluster.producers.plans, *cluster.consumers.plans):
            return
        if node in cluster.hosts:
            for words in (["broker", "stop"], *[["broker", "wipe"]] * afresh):
                await self._execute(*words, node)
            await self._execute("conf", "set", node, *pairs)
            await self._execute("broker", "start", node)
        else:
            kind = "producer" if node in cluster.producers.plans else "consumer"
            if error := (await self._execute(kind, "set", node, *pairs)).error:
                raise Problem(error.message)
        self.applied = True

    def _with_settings(self, call: Call) -> Call:
        if call.command.words[-1] != "add" or not call.command.settings or call.arguments.get("name") != self.node:
            return call
        settings = call.arguments["settings"] | self.settings
        if call.command.settings.check:
            call.command.settings.check(settings)
        self.applied = True
        return replace(call, arguments={**call.arguments, "settings": settings})

    async def run(self, call: Call) -> Facts:
        self._listen()  # a load or a rewind brings a new cluster
        outcome = await self.session.execute(self._with_settings(call))
        await self.apply(afresh=call.command.words == ("cluster", "add"))
        if outcome.error is not None:
            return {"error": outcome.error.message} | ({} if outcome.error.code == -1 else {"code": outcome.error.code})
        if outcome.result is None or call.command.words == ("expect",):
            return {"ok": True}
        facts = dict(flattened(outcome.result.data))
        return {"title": facts["title"]} if call.command.words == ("why",) and "title" in facts else facts

    def explain(self, entry: LogEntry | None) -> Explanation | None:
        return self.session.monitor.explain_entry(entry, self.session.snapshot()) if entry else None

    def end(self) -> Facts:
        snapshot = self.session.snapshot()
        self.session.monitor.look(snapshot)
        facts: Facts = {f"broker.{broker.name}.state": broker.state for broker in snapshot.brokers}
        for topic in queues.user_topics(snapshot):
            for broker in snapshot.serving.values():
                if c := broker.topics.get(topic):
                    facts[f"topic.{topic}.{broker.name}"] = f"r{c.read_queue_nums} w{c.write_queue_nums} p{c.perm}"
            facts[f"topic.{topic}.stored"] = queues.stored_count(snapshot, topic)
            for group in queues.groups_of(snapshot, topic):
                facts[f"topic.{topic}.lag.{group}"] = queues.lag(snapshot, topic, group)
        for producer in snapshot.producers:
            facts |= dict(flattened({"sent": producer.sent, "failed": producer.failed}, f"producer.{producer.name}"))
        for consumer in snapshot.consumers:
            counts = {"received": consumer.received, "duplicates": consumer.duplicates}
            facts |= dict(flattened(counts, f"consumer.{consumer.name}"))
        for finding in self.session.monitor.findings:
            facts[".".join(["finding", finding.rule, *finding.about[:2]])] = finding.explanation.title
        return facts


async def compare(steps: list[ScriptLine], sides: tuple[Side, Side]) -> Comparison:
    """A failed `expect` is an outcome like any other, and the script goes on."""
    comparison = Comparison()

    def look_for_divergence(number: int, command: str) -> None:
        pairs = zip_longest(*(side.decisions for side in sides)) if comparison.divergence is None else ()
        for pair in pairs:
            if len({entry and headline(entry.event) for entry in pair}) > 1:
                comparison.divergence = Divergence(number, command, tuple(map(Side.explain, sides, pair)))
                break
        for side in sides:
            side.decisions.clear()

    for side in sides:
        await side.apply(afresh=False)
    look_for_divergence(0, "")
    for number, call in steps:
        comparison.steps.append(Compared(number, call.text, tuple([await side.run(call) for side in sides])))
        look_for_divergence(number, call.text)
    if not sides[0].applied:
        raise Problem(t("comparing.no_such_node", node=sides[0].node))
    comparison.ends = tuple(side.end() for side in sides)
    comparison.versions = tuple(side.session.cluster.plan.rocketmq for side in sides)
    return comparison
