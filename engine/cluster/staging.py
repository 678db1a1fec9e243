"""Checking someone else's save before it is loaded. Whatever is wrong shows here, before anything changes."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec

from engine.cluster import memory
from engine.cluster.cluster import Cluster
from engine.cluster.image import Image, unpack
from engine.home.folder import HISTORY, History, Home
from engine.protocol import fastjson
from engine.protocol.errors import Malformed
from engine.protocol.names import MAX_QUEUES
from engine.store.files import StartError

MOST_BROKERS = 256
# Each queue that is rebuilt costs a folder and a file, however little it holds.
QUEUE_COST = 16 << 10


def stage(image: Image, folder: Path, room: int) -> None:
    """Unpacks it and rebuilds its consume queues in at most `room` bytes. Raises HomeError, ValueError or OSError."""
    unpack(image, folder)
    home = Home(folder)
    if HISTORY in image:
        msgspec.json.decode(image[HISTORY].read(), type=History)
    remembered = memory.Memory()
    if memory.FILE_NAME in image:
        remembered = msgspec.json.decode(image[memory.FILE_NAME].read(), type=memory.Memory)
    cluster = Cluster(home, home.read_plan())
    cluster.files.limit_to(room, QUEUE_COST)
    tables: list[object] = [remembered.brokers, remembered.routes, remembered.running_cluster()]
    for edit in remembered.edits:
        with suppress(Malformed):
            tables += [fastjson.loads(edit.data)] if edit.data and edit.name.endswith("topics.json") else []
    try:
        for number, host in enumerate(cluster.discover(remembered)):
            if number == MOST_BROKERS:
                raise Malformed(f"it has more than {MOST_BROKERS} brokers")
            with suppress(StartError):  # a broker that does not start may be the very point of a save
                host.open_files()
            tables.append(host.tables.topics.content)
    finally:
        cluster.files.close(folder)
    if cluster.files.last_error is not None:
        raise cluster.files.last_error
    if any(
        int(count) > MAX_QUEUES for count in re.findall(rb'QueueNums":"?([0-9]{1,30})', msgspec.json.encode(tables))
    ):
        raise Malformed(f"a topic has more than {MAX_QUEUES} queues")
