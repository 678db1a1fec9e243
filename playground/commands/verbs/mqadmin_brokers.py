"""mqadmin's subcommands for brokers."""

from functools import partial

from engine.client.admin import Admin
from engine.conf.document import ConfDocument
from engine.conf.keys import ROCKETMQ_KEYS
from engine.protocol import headers
from engine.protocol.bodies import Table
from engine.protocol.codes import Request
from engine.protocol.errors import MqError
from engine.protocol.names import MASTER_ID
from engine.runtime.tasks import Steps
from playground.commands.mqadmin import BROKER, CLUSTER, columns, masters, printed, subcommand
from playground.language import kinds
from playground.language.catalogue import REQUIRED, Kind, Result, opt, switch


def _runtime(admin: Admin, address: str) -> Steps[dict[str, str]]:
    return (yield from admin.get(address, Request.GET_BROKER_RUNTIME_INFO, None, Table)).table


def _load(stats: dict[str, str], tps: str, pool: str) -> str:
    rate = float(stats.get(tps, "").partition(" ")[0] or 0)
    size, wait = (stats.get(f"{pool}ThreadPoolQueue{figure}", "") for figure in ("Size", "HeadWaitTimeMills"))
    return f"{rate:9.2f}({size},{wait}ms)"


def _totals(stats: dict[str, str], kind: str) -> list[int]:
    yesterday, today, now = (
        int(stats.get(f"msg{kind}Total{when}", 0)) for when in ("YesterdayMorning", "TodayMorning", "TodayNow")
    )
    return [today - yesterday, now - today]


@subcommand("clusterList", switch("-m --moreStats", name="more"), changes=False)
def cluster_list(admin: Admin, more: bool) -> Steps[Result]:
    layout = "%-16s  %-32s %14s %14s %14s %14s" if more else "%-16s  %-22s  %-4s  %-22s %-16s %19s %19s %10s %5s %6s"
    titles = (
        "#InTotalYest #OutTotalYest #InTotalToday #OutTotalToday"
        if more
        else "#BID #Addr #Version #InTPS(LOAD) #OutTPS(LOAD) #PCWait(ms) #Hour #SPACE"
    )
    lines = [columns(layout, "#Cluster Name", "#Broker Name", *titles.split())]
    brokers = (yield from admin.cluster_info()).broker_addr_table.values()
    for data in sorted(brokers, key=lambda data: (data.cluster, data.broker_name)):
        for broker_id, address in data.broker_addrs.items():
            try:
                stats = yield from _runtime(admin, address)
            except MqError:
                stats = {}
            earliest = int(stats.get("earliestMessageTimeStamp", admin.clock.now))
            cells: list[object] = [
                broker_id,
                address,
                stats.get("brokerVersionDesc", ""),
                _load(stats, "putTps", "send"),
                _load(stats, "getTransferredTps" if "getTransferredTps" in stats else "getTransferedTps", "pull"),
                stats.get("pageCacheLockTimeMills", ""),
                f"{(admin.clock.now - earliest) / 3_600_000:.2f}",
                f"{float(stats.get('commitLogDiskRatio', 0)):.4f}",
            ]
            if more:
                cells = [
                    count for pair in zip(_totals(stats, "Put"), _totals(stats, "Get"), strict=True) for count in pair
                ]
            lines.append(columns(layout, data.cluster, data.broker_name, *cells))
    return printed(lines)


@subcommand("brokerStatus", BROKER, CLUSTER, changes=False)
def broker_status(admin: Admin, address: str | None, cluster: str | None) -> Steps[Result]:
    datas = (yield from admin.brokers_of(cluster)) if cluster else []
    lines = []
    for target in [address] if address else [at for data in datas for at in data.broker_addrs.values()]:
        prefix = "" if address else f"{target:<24} "
        lines += [f"{prefix}{key:<32}: {value}" for key, value in sorted((yield from _runtime(admin, target)).items())]
    return printed(lines)


@subcommand(
    "updateBrokerConfig",
    BROKER,
    CLUSTER,
    opt("-k --key", Kind("KEY", str, lambda _: ROCKETMQ_KEYS), REQUIRED),
    opt("-v --value", Kind("VALUE"), REQUIRED),
)
def update_broker_config(admin: Admin, address: str | None, cluster: str | None, key: str, value: str) -> Steps[Result]:
    body, lines = ConfDocument(b"").with_value(key.strip(), value.strip()).data, []
    for target in (yield from masters(admin, address, cluster)):
        yield from admin.do(target, Request.UPDATE_BROKER_CONFIG, body=body)
        lines.append(f"update broker config success, {target}")
    return printed(lines)


@subcommand("getBrokerConfig", BROKER, CLUSTER, changes=False)
def get_broker_config(admin: Admin, address: str | None, cluster: str | None) -> Steps[Result]:
    titles = {address: address} if address else {}
    for data in (yield from admin.brokers_of(cluster)) if cluster else []:
        master = data.broker_addrs.get(MASTER_ID, "")
        titles |= {
            at: f"Master: {at}" if at == master else f"My Master: {master}=====Slave: {at}"
            for at in data.broker_addrs.values()
        }
    lines = []
    for target, title in titles.items():
        text = (yield from admin.do(target, Request.GET_BROKER_CONFIG)).body_bytes().decode("utf-8", "replace")
        pairs = (line.partition("=") for line in text.split("\n") if line)
        lines += [f"============{title}============", *(f"{key:<50}=  {value}" for key, _, value in pairs), ""]
    return printed(lines)


def _change_write_perm(code: Request, verb: str, admin: Admin, name: str) -> Steps[Result]:
    lines = []
    for server in admin.name_servers():
        counts = (yield from admin.do(server, code, headers.BrokerName(name))).header_as(headers.TopicCount)
        count = counts.wipe_topic_count or counts.add_topic_count or 0
        lines.append(f"{verb} write perm of broker[{name}] in name server[{server}] OK, {count}")
    return printed(lines)


_NAME = opt("-b --brokerName", kinds.BROKER_NAME, REQUIRED, name="name")
subcommand("wipeWritePerm", _NAME)(partial(_change_write_perm, Request.WIPE_WRITE_PERM_OF_BROKER, "wipe"))
subcommand("addWritePerm", _NAME)(partial(_change_write_perm, Request.ADD_WRITE_PERM_OF_BROKER, "add"))
