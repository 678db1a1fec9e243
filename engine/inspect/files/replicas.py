"""Who was elected in a group that is known only by its files. No file says so, so this is the likeliest member."""

from msgspec.structs import replace

from engine.broker.replication.status import Mode
from engine.conf.dledger import MEMBER_ID, Membership
from engine.protocol.names import MASTER_ID
from engine.snapshot.views import BrokerView


def _claim(broker: BrokerView) -> tuple[object, ...]:
    status = broker.replication
    assert status is not None
    is_preferred = status.member in broker.conf.in_force.get("preferredLeaderId", "").split(";")
    if status.mode is Mode.CONTROLLER:
        messages = sum(bounds.max for queues in broker.queues.values() for bounds in queues.values())
        return "topics" not in broker.unknown, status.epoch, messages
    return "topics" not in broker.unknown, status.epoch, status.voted_for == status.member, status.end, is_preferred


def with_leaders(brokers: list[BrokerView]) -> list[BrokerView]:
    members = [broker for broker in brokers if broker.replication]
    roles = {}
    for broker in members:
        leader = max((other for other in members if other.broker_name == broker.broker_name), key=_claim)
        member = broker.replication.member if broker.replication else ""
        if broker.replication and broker.replication.mode is Mode.CONTROLLER:
            slave_id = int(member) if member else members.index(broker) + 1
        else:
            slave_id = Membership("", member, {}).slave_id if MEMBER_ID.fullmatch(member) else 1
        broker_id, role = (MASTER_ID, "SYNC_MASTER") if broker is leader else (slave_id, "SLAVE")
        roles[broker.name] = replace(broker, broker_id=broker_id, role=role)
    return [roles.get(broker.name, broker) for broker in brokers]
