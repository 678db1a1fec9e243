"""What a broker's next start changes, and settings with which it can start."""

import itertools

from engine.cluster import preflight
from engine.events.settings import Effect
from engine.snapshot.views import BrokerView, Snapshot


def pending(broker: BrokerView) -> list[str]:
    """The keys of its conf file that only a restart will put in force."""
    return [key for key, effect in broker.conf.effects.items() if effect is Effect.RESTART]


def free_port(snapshot: Snapshot, broker: BrokerView) -> int:
    """Clear of the name servers, and of every broker that may share its machine, running or not."""
    machines = (None, broker.machine)
    neighbours = [
        b for b in snapshot.brokers if b.name != broker.name and (b.machine in machines or not broker.machine)
    ]
    ports = [b.conf.says("listenPort") for b in neighbours] + [b.address.rpartition(":")[2] for b in neighbours]
    taken = [f"127.0.0.1:{one}" for port in ports if port.isdecimal() for one in preflight.ports_from(int(port))]
    taken += [f"127.0.0.1:{server.address.rpartition(':')[2]}" for server in snapshot.name_servers]
    return preflight.free_port("127.0.0.1", taken)


def free_slave_id(snapshot: Snapshot, broker: BrokerView) -> int:
    taken = {other.broker_id for other in snapshot.brokers if other.broker_name == broker.broker_name}
    return next(number for number in itertools.count(1) if number not in taken)
