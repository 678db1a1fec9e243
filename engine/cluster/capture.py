"""Taking a snapshot of the embedded cluster."""

from collections import Counter
from collections.abc import Mapping

from engine.broker.parts import wheel_of
from engine.broker.topics import topics_at_start
from engine.client.consumer import Consumer
from engine.client.ledger import ConsumerTally
from engine.client.producer import ProducerTally
from engine.client.proxy_consumer import ProxyConsumer
from engine.client.pulling import flow_limit
from engine.cluster import preflight
from engine.cluster.cluster import Cluster
from engine.cluster.disk import stall_view
from engine.cluster.effects import effect_of
from engine.cluster.host import Host
from engine.cluster.parked import ParkedCounter
from engine.cluster.popping import pop_views
from engine.cluster.progress import BuiltInConsumers, ProgressReader, built_in_listener
from engine.conf import retention
from engine.conf.acl import FILE_NAME as ACL_FILE
from engine.conf.acl import Acl
from engine.conf.acl_lint import lint_acl
from engine.conf.keys import KEYS, VERSION_KEY
from engine.conf.lint import lint
from engine.conf.settings import typed
from engine.events.nodes import StartCause, StartFailed
from engine.events.settings import Effect
from engine.home.watched import MISSING
from engine.namesrv.server import EXPIRY
from engine.protocol.bodies import MessageQueue, Route
from engine.protocol.errors import MqError
from engine.protocol.names import HALF_TOPIC, SCHEDULE_TOPIC, TEMPLATE_TOPIC, TIMER_TOPIC, TRANSACTION_GROUP
from engine.runtime.network import canonical
from engine.snapshot import views
from engine.snapshot.tables import TableView
from engine.store.files import StartError


class SnapshotBuilder:
    """Keeps the parts of a snapshot that are slow to make and seldom change."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._confs: dict[str, tuple[object, views.ConfView]] = {}
        self._acl: tuple[bytes, tuple[views.AclView, ...]] = b"", ()
        self._minimums: dict[str, tuple[object, dict[str, dict[int, int]]]] = {}
        self._parked: dict[str, ParkedCounter] = {}
        self._progress: dict[str, ProgressReader] = {}

    def capture(self) -> views.Snapshot:
        cluster, clock = self.cluster, self.cluster.clock
        consumers = tuple(map(self._consumer, cluster.consumers.plans))
        built_in = BuiltInConsumers(consumers)
        return views.Snapshot(
            clock.now,
            clock.zone,
            tuple(map(self._name_server, cluster.name_servers.plans)),
            self._brokers(built_in),
            tuple(map(self._producer, cluster.producers.plans)),
            consumers,
            tuple(cluster.network.links.values()),
            tuple(
                views.TimerView(timer.owner.name, timer.label, left)
                for left, timer in clock.upcoming()
                if timer.owner.running
            ),
            self._acl_lines(),
            "" if cluster.acl.problem == MISSING else cluster.acl.problem,
            acls=self._acls(),
            proxies=tuple(map(cluster.proxies.view, cluster.proxies.plans)),
            proxy_file=cluster.proxies.file_view(),
            controllers=tuple(map(cluster.controllers.view, cluster.controllers.plans)),
            rocketmq=cluster.plan.rocketmq,
            skipped=cluster.deliveries.skipped(),
        )

    def capture_brokers(self) -> views.Snapshot:
        """Enough to cite a line of their files, and much quicker where there are many clients."""
        brokers = self._brokers(BuiltInConsumers(()))
        return views.Snapshot(self.cluster.clock.now, brokers=brokers, acl_lines=self._acl_lines())

    def _brokers(self, built_in: BuiltInConsumers) -> tuple[views.BrokerView, ...]:
        return tuple(self._broker(host, built_in) for _, host in sorted(self.cluster.hosts.items()))

    def _acl_lines(self) -> dict[str, int]:
        return {key: account.line for key, account in self.cluster.acl.content.accounts.items()}

    def _acls(self) -> tuple[views.AclView, ...]:
        data = self.cluster.acl.data
        if data != self._acl[0]:
            self._acl = data, (views.AclView(f"conf/{ACL_FILE}", tuple(lint_acl(data))),) if data else ()
        return self._acl[1]

    def _expiry(self, host: Host) -> views.Expiry | None:
        broker, store, clock = host.broker, host.store, self.cluster.clock
        if broker is None or store is None:
            return None
        full, percent = store.log.written()[:-1], broker.retention.disk_percent()
        dates = retention.due_soon(broker.conf, map(broker.retention.modified_at, full), clock.now, clock.zone, percent)
        if not dates:
            return None
        position = full[len(dates) - 1] + store.log.segments.size
        inputs = (store, position, dict(store.deleted), sum(map(len, store.queues.values())))
        if host.name not in self._minimums or self._minimums[host.name][0] != inputs:
            firsts = {
                topic: {id_: queue.first_from(position) for id_, queue in queues.items()}
                for topic, queues in store.queues.items()
            }
            self._minimums[host.name] = inputs, firsts
        return views.Expiry(dates[0], len(dates), broker.retention.modified_at(full[0]), self._minimums[host.name][1])

    def _store(self, host: Host) -> views.StoreView | None:
        store, broker = host.store, host.broker
        if store is None:
            return None
        delivered: Mapping[int, int] = broker.delays.delivered if broker else host.tables.delays.content.offset_table
        parked = store.queues.get(SCHEDULE_TOPIC, {}).items()
        if host.name not in self._parked or self._parked[host.name].store is not store:
            self._parked[host.name] = ParkedCounter(store)
        # Only a running master knows which halves are undecided.
        master = broker if broker and broker.role.is_master else None
        halves = store.bounds(HALF_TOPIC, 0)[1]
        first_half = (master.offsets.get(TRANSACTION_GROUP, HALF_TOPIC, 0) or 0) if master else halves
        waiting, is_all = self._parked[host.name].count(
            delivered, first_half, master.transactions.ended if master else ()
        )
        wheel = wheel_of(master)
        timers = wheel.waiting() if wheel else Counter()
        for (topic, queue_id), count in timers.items():
            before = waiting.setdefault(topic, {}).get(queue_id, views.Parked(0, 0))
            waiting[topic][queue_id] = before._replace(delayed=before.delayed + count)
        is_all = is_all and (wheel is not None or store.queue(TIMER_TOPIC, 0) is None)
        return views.StoreView(
            store.log.start,
            store.log.end,
            store.flushed,
            store.log.segments.size,
            broker.retention.disk_percent() if broker else None,
            bool(broker and broker.retention.disk_full),
            sum(max(queue.max - max(delivered.get(id_ + 1, 0), queue.min), 0) for id_, queue in parked)
            + timers.total(),
            master.transactions.undecided() if master else 0,
            self._expiry(host),
            waiting,
            is_all and (master is not None or not halves),
            store.log.end - store.log.start > host.conf().memory_window,
            committed=store.readable_end if store.readable_end < store.log.end else None,
            log_folder=store.log.segments.folder.relative_to(store.root).parts,
            next_timers=wheel.next_dates() if wheel else {},
        )

    def _name_server(self, name: str) -> views.NameServerView:
        registry = self.cluster.name_servers
        routes: dict[str, Route] = {}
        expiries = {}
        if server := registry.nodes.get(name):
            routes = {topic: route for topic in server.queues if (route := server.route(topic))}
            expiries = {at: EXPIRY - (live.channel.time() - live.heard_at) for at, live in server.live.items()}
        return views.NameServerView(name, registry.plans[name].address, registry.state(name), routes, expiries)

    def _conf(self, host: Host) -> views.ConfView:
        broker, document = host.broker, host.file.content
        in_force = broker.configuration.in_force if broker else host.values()
        tables = (broker.topics.table if broker else {}, host.tables.topics.content.topic_config_table)
        templates = [(table.get(TEMPLATE_TOPIC), HALF_TOPIC in table) for table in tables]  # what `effect_of` reads
        inputs = (document, host.file.problem, dict(in_force), broker, templates)
        if host.name not in self._confs or self._confs[host.name][0] != inputs:
            values = host.values()
            keys = [*document.settings, "autoCreateTopicEnable", "defaultTopicQueueNums"]
            pending = [key for key in KEYS if values.get(key) != in_force.get(key)]
            keys += [VERSION_KEY] if VERSION_KEY in pending else pending  # another version has other defaults
            view = views.ConfView(
                dict(in_force),
                f"conf/{host.file.path.name}",
                document,
                host.file.problem,
                {key: effect_of(host, key) for key in keys},
                tuple(lint(document, host.profile())),
            )
            self._confs[host.name] = inputs, view
        return self._confs[host.name][1]

    def _restart_failure(self, host: Host) -> StartFailed | None:
        if (broker := host.broker) is None:
            return None
        conf, log = typed(host.values()), broker.store.log
        others = {name: h.broker.conf for name, h in self.cluster.hosts.items() if h.broker and h is not host}
        try:
            preflight.check_conf(conf)
            preflight.check_neighbours(
                conf, others, {*self.cluster.network.listeners} - preflight.addresses_of(broker.conf)
            )
        except StartError as error:
            return StartFailed(host.name, error.cause, error.message, error.key, error.hint)
        if log.segments.paths and conf.mapped_file_size_commit_log != log.segments.size:
            message = "length not matched message store config value"
            return StartFailed(host.name, StartCause.FILE_SIZE, message, "mappedFileSizeCommitLog")
        return None

    def _progress_of(self, host: Host) -> ProgressReader | None:
        if host.broker is None:
            self._progress.pop(host.name, None)
        elif host.name not in self._progress or self._progress[host.name].broker is not host.broker:
            self._progress[host.name] = ProgressReader(host.broker)
        return self._progress.get(host.name)

    def _broker(self, host: Host, built_in: BuiltInConsumers) -> views.BrokerView:
        broker, conf, tables, now = host.broker, host.conf(), host.tables, self.cluster.clock.now
        topics, template_from = (
            (dict(broker.topics.table), broker.topics.template_from)
            if broker
            else topics_at_start(conf, tables.topics.content)
        )
        offsets = broker.offsets.table if broker else tables.offsets.content.offset_table
        queues, access = host.store.queues if host.store else {}, broker.access if broker else None
        conf_view, reader = self._conf(host), self._progress_of(host)
        return views.BrokerView(
            host.name,
            conf.broker_name,
            conf.broker_cluster_name,
            host.role.broker_id,
            host.role.name,
            conf.address,
            host.state,
            conf_view,
            topics,
            groups=dict(broker.groups.table if broker else tables.groups.content.subscription_group_table),
            queues={
                topic: {id_: views.Bounds(q.min, q.max) for id_, q in by_queue.items() if q.max}
                for topic, by_queue in queues.items()
            },
            offsets={key: dict(by_queue) for key, by_queue in offsets.items()},
            subscriptions={name: group.subscriptions for name, group in broker.members.groups.items()}
            if broker
            else {},
            rates={topic: meter.rate(now) for topic, meter in broker.stats.puts.items()} if broker else {},
            template_from=template_from,
            stored_template=tables.topics.content.topic_config_table.get(TEMPLATE_TOPIC),
            tables={
                table.path.name: TableView(f"store/{host.name}/config/{table.path.name}", table.data, table.problem)
                for table in tables.all
            },
            store=self._store(host),
            stall=stall_view(host),
            pops=pop_views(broker),
            failure=host.failure,
            restart_failure=self._restart_failure(host) if Effect.RESTART in conf_view.effects.values() else None,
            replica=broker.replication.copying if broker else None,
            replication=host.replica_status(),
            machine=canonical(conf.address).rpartition(":")[0],
            acl=Acl(access.whitelist, access.accounts) if access else None,
            lingering=tuple(
                pattern.text for pattern in access.whitelist if pattern not in self.cluster.acl.content.whitelist
            )
            if access and (access.whitelist_only_grows or access.acl is self.cluster.acl.content)
            else (),
            progress=reader.progress(built_in) if reader else {},
            failures=reader.failures() if reader else {},
        )

    def _producer(self, name: str) -> views.ProducerView:
        registry, clock = self.cluster.producers, self.cluster.clock
        node, tally = registry.nodes.get(name), self.cluster.history.producers.get(name, ProducerTally())
        routes = {
            topic: views.RouteCache(cached.route, cached.borrowed, clock.uptime - cached.fetched_at)
            for topic, cached in (node.routes.items() if node else ())
            if node and topic in node.sends_to
        }
        return views.ProducerView(
            name,
            registry.state(name),
            registry.plans[name].spec,
            routes,
            tally.sent,
            tally.failed,
            node.meter.rate(clock.now) if node else 0,
            _failure(node.last_error if node else None),
        )

    def _consumer(self, name: str) -> views.ConsumerView:
        registry = self.cluster.consumers
        node, spec = registry.nodes.get(name), registry.plans[name].spec
        tally = self.cluster.history.consumers.get(name) or ConsumerTally()
        return views.ConsumerView(
            name,
            registry.state(name),
            spec.group,
            f"127.0.0.1@{spec.settings.instance_name or name}",
            dict.fromkeys(spec.topics, spec.sql or spec.tags),
            spec.broadcasting,
            spec,
            _holdings(node) if node else {},
            dict(node.rebalance.members) if node else {},
            tally.received,
            tally.failed,
            tally.duplicates,
            tally.ignored,
            tally.filtered,
            node.consuming.stats.rate(self.cluster.clock.now) if node else 0,
            spec.threads or 1,
            len(node.consuming.pool.hung) if node else 0,
            listener=built_in_listener(node) if node else None,
            proxy=spec.proxy,
            error=next((views.Failure(*e) for e in node.errors.values()), None)
            if isinstance(node, ProxyConsumer)
            else None,
        )


def _holdings(consumer: Consumer) -> dict[MessageQueue, views.Holding]:
    """Nearly all queues of a large cluster have nothing waiting and nothing wrong."""
    pool, holdings = consumer.consuming.pool, {}
    in_listener = None
    for queue, held in consumer.owned.items():
        if not (held.pending or held.error or pool.hung or pool.running):
            holdings[queue] = views.Holding(held.offset, held.pulled_from, None, 0, None, None, held.consumed_at)
            continue
        in_listener = pool.by_queue() if in_listener is None else in_listener
        holdings[queue] = views.Holding(
            held.offset,
            held.pulled_from,
            _failure(held.error),
            len(held.pending),
            held.oldest if held.pending else None,
            held.newest if held.pending else None,
            held.consumed_at,
            in_listener.get(held, ()),
            held.pending[held.oldest].reconsume_times if held.pending else 0,
            flow_limit(consumer, held) if held.has_room else None,
        )
    return holdings


def _failure(error: MqError | None) -> views.Failure | None:
    return None if error is None else views.Failure(error.code, error.message)
