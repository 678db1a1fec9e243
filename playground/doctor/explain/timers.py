"""Why a timer message, or its recall, was refused."""

from engine.events.applications import RequestRefused
from engine.events.sending import SendFailed
from engine.protocol.reasons import Reason
from engine.snapshot.views import BrokerView
from playground.doctor.explain.builder import ExplanationBuilder, explains
from playground.doctor.fixes import common


@explains(SendFailed)
def timer_refused(event: SendFailed, why: ExplanationBuilder) -> None:
    for attempt in event.attempts[-1:]:
        explain_timer(why, attempt.queue.broker_name, attempt.reason)


def explain_timer(why: ExplanationBuilder, broker_name: str, reason: Reason) -> None:
    if reason.startswith("timer_") and (broker := why.snapshot.serving.get(broker_name)):
        limit = int(broker.conf.in_force.get("timerMaxDelaySec", 0)) * 1000
        why.because(f"timers.{reason}", broker, limit=limit)
        if reason is Reason.TIMER_OFF:
            why.offer(common.set_conf(broker, "timerWheelEnable", "true", restart=True))


@explains(RequestRefused)
def recall_refused(event: RequestRefused, why: ExplanationBuilder) -> None:
    if event.reason is Reason.RECALL_OFF and why.broker:
        explain_recall_off(why, why.broker)


def explain_recall_off(why: ExplanationBuilder, broker: BrokerView) -> None:
    why.because("proxy.recall_off", broker)
    why.offer(common.set_conf(broker, "recallMessageEnable", "true"))
