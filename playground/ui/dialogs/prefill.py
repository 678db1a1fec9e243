"""What a form starts out with, from what the person is looking at."""

import itertools
from collections.abc import Collection

from engine.runtime.process import NodeState
from engine.snapshot import queues
from engine.snapshot.views import Snapshot
from playground.commands.verbs.brokers import free_broker_names
from playground.language import kinds
from playground.language.catalogue import CommandSpec
from playground.ui.tabs import Selection


def _fresh(prefix: str, taken: Collection[str]) -> str:
    return next(name for number in itertools.count(1) if (name := f"{prefix}{number}") not in taken)


def group_for(topic: str | None, snapshot: Snapshot, chosen: str | None) -> str:
    """One that a plain consumer of this topic can join without harm: members must all subscribe alike."""

    def suits(group: str) -> bool:
        members = [consumer for consumer in snapshot.consumers if consumer.group == group]
        return all(dict(member.subscriptions) == {topic: "*"} and not member.broadcasting for member in members)

    reading = sorted(queues.groups_of(snapshot, topic or ""), key=lambda group: group != chosen)
    return next(filter(suits, reading), None) or _fresh("group-", list(kinds.GROUP.options(snapshot)))


def prefill(command: CommandSpec, snapshot: Snapshot, selection: Selection) -> dict[str, str]:
    taken = list(kinds.NODE.options(snapshot))
    cluster = next((broker.cluster for broker in snapshot.brokers), None)
    by_kind = {"TOPIC": selection.topic, "GROUP": selection.group, "BROKER": selection.broker, "CLUSTER": cluster}
    values = {
        param.name: by_kind.get(param.kind.placeholder) for param in command.params if param.kind and param.required
    }

    suggestions: dict[str, dict[str, str | None]] = {
        "broker add": {"name": free_broker_names(taken)[0]},
        "namesrv add": {"name": _fresh("ns", taken)},
        "proxy add": {"name": _fresh("proxy", taken)},
        "producer add": {
            "name": _fresh("p", taken),
            "topic": selection.topic,
            "rate": "2" if selection.topic else None,
        },
        "consumer add": {"name": _fresh("c", taken), "group": group_for(selection.topic, snapshot, selection.group)},
        "send": {"sender": next((p.name for p in snapshot.producers if p.spec and p.state is NodeState.RUNNING), None)},
        "topic create": {"topic": None, "clusters": cluster},
        "mqadmin cloneGroupOffset": {"destination": None},
        "mqadmin producerConnection": {"group": None},
        "advance": {"span": "30s"},
    }
    values |= suggestions.get(command.name, {})
    return {name: value for name, value in values.items() if value}
