"""What the replicas of one brokerName have asked each other lately, with the answers."""

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum, auto
from typing import NamedTuple

from engine.snapshot.replicas import ReplicaGroup, ReplicaStatus, Transfer, TransferKind

_TO_ALL = (TransferKind.VOTE, TransferKind.HEARTBEAT)  # so a round of these that lacks a receiver is half forgotten


class Stage(StrEnum):
    LOST = auto()
    ASKING = auto()  # the request is on a slow link
    UNANSWERED = auto()
    ANSWERING = auto()
    AGREED = auto()
    REFUSED = auto()


class Exchange(NamedTuple):
    request: Transfer
    answer: Transfer | None
    stage: Stage

    @property
    def travelling(self) -> Transfer | None:
        return self.request if self.stage is Stage.ASKING else self.answer if self.stage is Stage.ANSWERING else None


class Round(NamedTuple):
    """The same request, sent at one instant to one node or to several."""

    sent_at: int
    sender: str
    kind: TransferKind
    epoch: int


def _stage(request: Transfer, answer: Transfer | None, now: int) -> Stage:
    if request.arrives_at is None:
        return Stage.LOST
    if request.arrives_at > now:
        return Stage.ASKING
    if answer is None or answer.arrives_at is None:
        return Stage.UNANSWERED
    return Stage.ANSWERING if answer.arrives_at > now else Stage.REFUSED if answer.refusal else Stage.AGREED


def _paired(
    receiver: str, requests: list[Transfer], answers: list[Transfer]
) -> Iterator[tuple[Transfer, Transfer | None]]:
    """The latest first. A sender that has died has forgotten its requests, but their answers tell of them."""
    if not requests:
        for answer in reversed(answers):
            yield Transfer(receiver, answer.kind, False, answer.sent_at, answer.sent_at, answer.epoch), answer
    for request in reversed(requests):
        while answers and answers[-1].epoch > request.epoch:
            answers.pop()
        is_answered = answers and request.arrives_at is not None and request.arrives_at <= answers[-1].sent_at
        yield request, answers.pop() if is_answered and answers[-1].epoch == request.epoch else None


def rounds_of(group: ReplicaGroup, now: int) -> dict[Round, dict[str, Exchange]]:
    """Each with its exchanges by receiver, oldest first. Of rounds that went alike, only the latest is given."""
    nodes = {replica.status.member: replica.name for replica in group.replicas if replica.status}
    sent: defaultdict[tuple[str, str, TransferKind], tuple[list[Transfer], list[Transfer]]]
    sent = defaultdict(lambda: ([], []))
    for replica in group.replicas:
        for transfer in replica.status.transfers if replica.status else ():
            other = nodes.get(transfer.receiver, transfer.receiver)  # one that it never reached has only its id
            asker, asked = (other, replica.name) if transfer.is_answer else (replica.name, other)
            sent[asker, asked, transfer.kind][transfer.is_answer].append(transfer)

    rounds: defaultdict[Round, dict[str, Exchange]] = defaultdict(dict)
    for (asker, asked, kind), (requests, answers) in sorted(sent.items()):
        for request, answer in _paired(asked, sorted(requests, key=lambda one: one.sent_at), answers):
            exchange = Exchange(request, answer, _stage(request, answer, now))
            rounds[Round(request.sent_at, asker, kind, request.epoch)].setdefault(asked, exchange)

    everyone = {(one.sender, one.kind): len(rounds[one]) for one in sorted(rounds, key=lambda one: len(rounds[one]))}
    whole = [one for one in rounds if one.kind not in _TO_ALL or len(rounds[one]) == everyone[one.sender, one.kind]]
    latest: dict[object, Round] = {}
    for one in sorted(whole, key=lambda one: (one.sent_at, list(TransferKind).index(one.kind))):
        outcomes = ((to, e.stage, e.answer and e.answer.refusal, e.travelling) for to, e in rounds[one].items())
        latest.pop(alike := (one.sender, one.kind, one.epoch, *outcomes), None)
        latest[alike] = one
    return {one: rounds[one] for one in latest.values()}


def progress_of(status: ReplicaStatus, now: int) -> object:
    """It differs once something has happened. Trying again to copy to a peer that is out of reach does not count."""
    sent = [
        (transfer, (transfer.arrives_at or 0) > now)
        for transfer in status.transfers
        if transfer.arrives_at is not None or transfer.kind not in (TransferKind.COMPARE, TransferKind.COPY)
    ]
    return status.standing, status.epoch, status.end, status.committed, status.in_sync, sent
