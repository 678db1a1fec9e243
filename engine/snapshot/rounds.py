"""What the replicas of one brokerName have asked each other lately, with the answers."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from enum import StrEnum, auto
from typing import NamedTuple

from engine.snapshot.replicas import ReplicaGroup, ReplicaStatus, Transfer, TransferKind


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

    # Everybody is asked for a vote, so a round that lacks somebody is half forgotten.
    votes = {one: len(asked) for one, asked in rounds.items() if one.kind is TransferKind.VOTE}
    voters = {one.sender: votes[one] for one in sorted(votes, key=votes.__getitem__)}
    whole = [one for one in rounds if one not in votes or votes[one] == voters[one.sender]]
    latest: dict[object, Round] = {}
    for one in sorted(whole, key=lambda one: (one.sent_at, list(TransferKind).index(one.kind))):
        outcomes = ((to, e.stage, e.answer and e.answer.refusal, e.travelling) for to, e in rounds[one].items())
        latest.pop(alike := (one.sender, one.kind, one.epoch, *outcomes), None)
        latest[alike] = one
    return {one: rounds[one] for one in latest.values()}


def progress_of(status: ReplicaStatus, now: int, controllers: Collection[str]) -> object:
    """It differs once something has happened, other than what is repeated every second or faster."""

    def is_routine(transfer: Transfer) -> bool:
        if transfer.receiver in controllers:
            return transfer.kind is TransferKind.HEARTBEAT
        return transfer.arrives_at is None and transfer.kind in (TransferKind.COMPARE, TransferKind.COPY)

    sent = [(transfer, (transfer.arrives_at or 0) > now) for transfer in status.transfers if not is_routine(transfer)]
    return status.standing, status.epoch, status.end, status.committed, status.in_sync, sent
