"""What keeps a broker from starting, apart from its store (BrokerStartup, BrokerController.start)."""

import re
from collections.abc import Iterable

from engine.broker.replication.choice import strategy_for
from engine.conf.dledger import mistake_in
from engine.conf.keys import parse_delay_levels
from engine.conf.settings import BrokerConf
from engine.events.nodes import StartCause
from engine.runtime.network import canonical
from engine.store.files import StartError

SMALLEST_SEGMENT = 1024
DEFAULT_PORT, PORT_STEP = 10911, 10
PORTS = range(3, 65535)


def ports_from(listen_port: int) -> set[int]:
    """For clients, for slaves, and the VIP channel."""
    return {listen_port, listen_port + 1, listen_port - 2}


def addresses_of(conf: BrokerConf) -> set[str]:
    """A broker takes three ports: listenPort, one for other replicas, and the one two before it."""
    return {canonical(address) for address in (conf.address, conf.vip_address, *strategy_for(conf).ports_of(conf))}


def free_port(ip: str, taken: Iterable[str], port: int = DEFAULT_PORT) -> int:
    used, port = set(taken), port if port in PORTS else DEFAULT_PORT
    while used & {canonical(f"{ip}:{one}") for one in ports_from(port)}:
        port += PORT_STEP
    return port


def check_conf(conf: BrokerConf) -> None:
    names = conf.namesrv_addr
    if names is not None and not all(re.fullmatch(r".*:[0-9]{1,5}", part) for part in names.rstrip(";").split(";")):
        message = (
            f'The Name Server Address[{names}] illegal, please set it as follows, "127.0.0.1:9876;192.168.0.1:9876"'
        )
        raise StartError(StartCause.VALUE, message, "namesrvAddr")
    if conf.enable_controller_mode and conf.enable_d_leger_commit_log:
        message = "The config enableControllerMode and enableDLegerCommitLog cannot both be true."
        raise StartError(StartCause.VALUE, message, "enableControllerMode", "false")
    if not conf.enable_controller_mode and conf.broker_role == "SLAVE" and conf.broker_id <= 0:
        raise StartError(StartCause.SLAVE_ID, "Slave's brokerId must be > 0", "brokerId", "1")
    if conf.enable_d_leger_commit_log and (mistake := mistake_in(conf.membership)):
        raise StartError(StartCause.VALUE, mistake[1], mistake[0])
    if parse_delay_levels(conf.message_delay_level) is None:
        raise StartError(
            StartCause.VALUE, f"parseDelayLevel exception: {conf.message_delay_level}", "messageDelayLevel"
        )
    for key, value, least in (
        ("mappedFileSizeCommitLog", conf.mapped_file_size_commit_log, SMALLEST_SEGMENT),
        ("mappedFileSizeConsumeQueue", conf.mapped_file_size_consume_queue, 1),
        ("flushConsumerOffsetInterval", conf.flush_consumer_offset_interval, 1),
        ("flushDelayOffsetInterval", conf.flush_delay_offset_interval, 1),
        ("timerPrecisionMs", conf.timer_precision_ms, 1),
        ("timerRollWindowSlot", conf.timer_roll_window_slot, 2),
        ("cleanResourceInterval", conf.clean_resource_interval, 1),
        ("sendMessageThreadPoolNums", conf.send_message_thread_pool_nums, 1),
        ("sendThreadPoolQueueCapacity", conf.send_thread_pool_queue_capacity, 1),
        ("pullMessageThreadPoolNums", conf.pull_message_thread_pool_nums, 1),
        ("pullThreadPoolQueueCapacity", conf.pull_thread_pool_queue_capacity, 1),
        ("endTransactionThreadPoolNums", conf.end_transaction_thread_pool_nums, 1),
        ("endTransactionPoolQueueCapacity", conf.end_transaction_pool_queue_capacity, 1),
    ):
        if value < least:
            raise StartError(StartCause.VALUE, f"{key} must be at least {least}", key)


def check_port(conf: BrokerConf, taken: Iterable[str] | None = None) -> None:
    """Given the addresses that are taken, the error names a port that is not."""
    if conf.listen_port not in PORTS:
        hint = "" if taken is None else str(free_port(conf.broker_ip1, taken))
        raise StartError(StartCause.VALUE, f"port out of range:{conf.listen_port}", "listenPort", hint)


def check_neighbours(conf: BrokerConf, running: dict[str, BrokerConf], listening: Iterable[str]) -> None:
    """Brokers with one brokerIP1 are on one machine, and so share its folders and ports."""
    taken = set(listening)
    check_port(conf, taken)
    for name, other in running.items():
        if (canonical(other.broker_ip1), other.store_path_root_dir) == (
            canonical(conf.broker_ip1),
            conf.store_path_root_dir,
        ):
            raise StartError(StartCause.STORE_LOCKED, "Lock failed,MQ already started", "storePathRootDir", name)
    if clashes := sorted(addresses_of(conf) & taken):
        if not taken & {canonical(at) for at in (conf.address, conf.vip_address, conf.ha_address)}:
            message = f"java.net.BindException: Address already in use ({clashes[0]})"
            raise StartError(StartCause.VALUE, message, "dLegerPeers")
        port = free_port(conf.broker_ip1, taken | {f"{conf.broker_ip1}:{at.rpartition(':')[2]}" for at in clashes})
        raise StartError(
            StartCause.PORT, f"java.net.BindException: Address already in use ({clashes[0]})", "listenPort", str(port)
        )
