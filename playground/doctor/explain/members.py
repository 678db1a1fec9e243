"""Why a consumer fell silent, so that a broker or a proxy dropped it from its group."""

from engine.events.nodes import MemberExpired, NodeKind
from engine.runtime.process import NodeState
from playground.doctor.explain.builder import ExplanationBuilder, explains
from playground.doctor.fixes import common
from playground.doctor.fixes.commands import SetClient
from playground.doctor.model import fix

EXPIRY, USUAL_HEARTBEAT = 120_000, 30_000


@explains(MemberExpired)
def member_expired(event: MemberExpired, why: ExplanationBuilder) -> None:
    member = why.snapshot.consumer(event.client)
    pops = why.snapshot.proxy(event.node) or (member and member.pops)
    why.because("silent_member.pops" if pops else "silent_member.pulls")
    if member is None:
        return
    if member.state is NodeState.FROZEN:
        why.because("silent_member.frozen")
        why.offer(common.revive(NodeKind.CONSUMER, member.name, member.state))
    if common.link_between(why.snapshot, event.node, member.name).cut:
        why.because("silent_member.cut")
        why.offer(common.heal(why.snapshot, member.name, event.node))
    if member.spec and (interval := member.spec.settings.heartbeat_broker_interval) > EXPIRY:
        why.because("silent_member.rare", interval=interval)
        usual = SetClient(NodeKind.CONSUMER, member.name, (f"heartbeatBrokerInterval={USUAL_HEARTBEAT}",))
        why.offer(fix("usual_heartbeat", [usual], client=member.name))
