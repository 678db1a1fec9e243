"""What two playgrounds must share to count as the same, and mqplay as a process."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
MQPLAY = [sys.executable, "-m", "playground"]
ENVIRONMENT = os.environ | {"MQPLAY_LANG": "en", "PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"}


def outcome(play):
    """The time, every commitlog byte, the topics and settings in force, and each client's counts and queues."""
    cluster = play.session.cluster
    hosts = sorted(cluster.hosts.items())
    return {
        "now": cluster.clock.now,
        "states": {name: host.state for name, host in hosts},
        "logs": {
            name: [host.store.log.bytes_at(record.physical_offset) for record in host.store.log.records(0)]
            for name, host in hosts
            if host.store
        },
        "topics": {name: dict(host.broker.topics.table) for name, host in hosts if host.broker},
        "confs": {name: (host.conf(), host.file.content.values) for name, host in hosts},
        "sent": {name: tally.sent for name, tally in cluster.history.producers.items()},
        "received": {name: tally.received for name, tally in cluster.history.consumers.items()},
        "owned": {name: sorted(consumer.owned) for name, consumer in cluster.consumers.nodes.items()},
    }


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def mqplay(*arguments, script="", env=ENVIRONMENT, **options):
    command = [*MQPLAY, *map(str, arguments)]
    return subprocess.run(command, input=script, capture_output=True, encoding="utf-8", env=env, **options)
