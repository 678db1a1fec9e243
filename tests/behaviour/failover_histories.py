"""Seeded random faults on one replica group, and what must hold whichever way it replicates.

A way of replicating adds a function of a random generator to `MODES`, which returns the `Setup` of one history.
"""

import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass, field

from engine.events.consuming import MessageConsumed
from engine.events.failover import AcknowledgedLost, LossCause
from engine.events.sending import MessageSent

GROUP = "broker-a"
SPANS = ("5ms", "20ms", "400ms", "1500ms", "3s", "7s", "12s", "35s")
CRASHES = ("kill", "stop", "freeze", "restart", "stall", "powercut", "cut", "isolate", "delay")


@dataclass
class Setup:
    script: str  # makes the group, with a master
    keeps_acknowledged: bool  # whether its settings promise that, under its faults
    faults: tuple[str, ...] = CRASHES  # "wipe", and "blackout" for a power cut of all, may be added
    others: dict[str, str] = field(default_factory=dict)  # more nodes to disturb, each with its kind
    cures: tuple[str, ...] = ()  # doctor rules whose fixes it may need in the end, as the real one would
    last_resort: tuple[str, ...] = ()  # commands, if it has no master once every fault is mended


def dledger(rng):
    replicas, is_safe = rng.choice([3, 3, 3, 5, 2]), rng.random() < 0.75
    preferred = rng.choice(["", "", "preferredLeaderId=n1"])
    version = rng.choice(["", "playground.rocketmq=5.3"])
    script = f"cluster add --dledger --replicas {replicas} mappedFileSizeCommitLog=4096 {preferred} {version}"
    return Setup(
        script, is_safe, CRASHES if is_safe else (*CRASHES, "wipe", "wipe", "blackout"), cures=("stranded_member",)
    )


def controller(rng):
    """allAckInSyncStateSet keeps what was acknowledged, as long as only members of the set are elected."""
    replicas, is_safe = rng.choice([2, 2, 3]), rng.random() < 0.6
    risks = [
        "allAckInSyncStateSet=false",
        "allAckInSyncStateSet=false inSyncReplicas=2",
        "enableElectUncleanMaster=true",
    ]
    settings = [
        rng.choice(["", "minInSyncReplicas=2"] if is_safe else [*risks, f"{risks[0]} {risks[2]}", ""]),
        rng.choice(["", "", "notifyBrokerRoleChanged=false"]),
        rng.choice(["", "", "haMaxTimeSlaveNotCatchup=4000 haHousekeepingInterval=8000"]),
        "flushDiskType=SYNC_FLUSH" if is_safe else "",
    ]
    script = f"cluster add --controller --replicas {replicas} mappedFileSizeCommitLog=4096 {' '.join(settings)}"
    faults = (*CRASHES, "elect") if is_safe else (*CRASHES, "elect", "wipe", "blackout")
    last_resort = () if is_safe else ("controller set enableElectUncleanMaster=true",)  # the set's one member was wiped
    return Setup(
        script, is_safe, faults, {"controller": "controller"}, ("stranded_replica", "logs_differ"), last_resort
    )


MODES: dict[str, Callable[[random.Random], Setup]] = {"dledger": dledger, "controller": controller}


class History:
    def __init__(self, play, mode, seed):
        self.play, self.rng, self.lines = play, random.Random(f"{mode}/{seed}"), []
        self.setup = MODES[mode](self.rng)
        self.masters, self.acknowledged, self.consumed, self.reported = {}, set(), set(), set()
        self.has_amnesia = False  # a wiped replica has forgotten its epoch
        self.second_masters = []
        self.undelivered = set()  # delayed messages that were reported as lost. No setting protects them

    # Watching

    def hear(self, event):
        if isinstance(event, MessageSent) and event.status == "SEND_OK":
            self.acknowledged.add(event.msg_id)
        elif isinstance(event, MessageConsumed):
            self.consumed.add(event.msg_id)
        elif isinstance(event, AcknowledgedLost):
            (self.undelivered if event.cause is LossCause.DELIVERY else self.reported).update(event.ids)
        self.look_at_masters()

    def look_at_masters(self):
        for name, host in self.play.cluster.hosts.items():
            if host.broker and host.role.is_master:
                epoch = host.replica_status().epoch
                if self.masters.setdefault(epoch, name) != name and not self.has_amnesia:
                    self.second_masters.append((epoch, self.masters[epoch], name))

    def do(self, *lines):
        """A command may be refused, as when its node is down already."""
        for line in lines:
            if self.hear not in self.play.cluster.events.listeners:
                self.play.cluster.events.listeners.append(self.hear)
            self.lines.append(line)
            self.play.attempt(line)
            self.look_at_masters()

    # Acting

    def nodes(self):
        return dict.fromkeys(self.play.cluster.hosts, "broker") | self.setup.others

    def victim(self):
        masters = [name for name, host in self.play.cluster.hosts.items() if host.broker and host.role.is_master]
        return self.rng.choice(masters if masters and self.rng.random() < 0.5 else list(self.nodes()))

    def break_something(self):
        rng, node, hosts = self.rng, self.victim(), list(self.play.cluster.hosts)
        kind, others = self.nodes()[node], [name for name in self.nodes() if name != node]
        match rng.choice(self.setup.faults):
            case "cut":
                self.do(f"link cut {node} {rng.choice([*others, 'ns1'])}")
            case "isolate":
                self.do(*(f"link cut {node} {other}" for other in others), "send T -n 2")
            case "delay":
                self.do(f"link delay {node} {rng.choice(others)} {rng.choice(['3ms', '200ms', '1200ms'])}")
            case "stall" if kind == "broker":
                self.do(f"broker stall {node} {rng.choice(SPANS)}")
            case "powercut" if kind == "broker":
                self.do(*["advance 10ms"] * self.setup.keeps_acknowledged)  # for DLedger's flush
                store = self.play.cluster.hosts[node].store
                if not (self.setup.keeps_acknowledged and store and store.flushed < store.log.end):
                    self.do(f"broker powercut {node}")
            case "elect":
                self.do(f"mqadmin electMaster -bn {GROUP} -b {rng.randint(1, len(hosts))}")
            case "blackout":
                self.do("send T -n 2", *(f"broker powercut {name}" for name in hosts))
            case "wipe" if kind == "broker":
                self.has_amnesia = True
                self.do(f"broker kill {node}", f"broker wipe {node}", f"broker start {node}")
            case "kill" | "stop" | "freeze" | "restart" as verb:
                self.do(f"{kind} {verb} {node}")

    def mend(self, share):
        cluster = self.play.cluster
        for name, kind in self.nodes().items():
            node = cluster.node(name)
            if not (node and node.running) and self.rng.random() < share:
                self.do(f"{kind} {'thaw' if node else 'start'} {name}")
        for link in list(cluster.network.links.values()):
            if self.rng.random() < share:
                self.do("link heal {} {}".format(*link.between))

    def cure(self):
        self.do(*(f"fix {rule}" for rule in self.play.rules() if rule in self.setup.cures))

    def go_back_and_forth(self):
        """Everything that the nodes hold in memory has to come through this."""
        self.do("save here", "load here")

    def live(self, steps=30):
        self.play(self.setup.script)
        self.lines.append(self.setup.script)
        self.do(f"topic create T -b {GROUP} -r 2 -w 2", "consumer add c1 -g g -t T", "advance 45s")
        for step in range(steps):
            chance = self.rng.random()
            if chance < 0.3:
                self.break_something()
            elif chance < 0.5:
                self.mend(0.7)
            elif chance < 0.75:
                kinds = ["", "" if self.setup.keeps_acknowledged else "--property WAIT=false", "--batch", "--delay 1"]
                self.do(f"send T -n {self.rng.randint(1, 6)} {self.rng.choice(kinds)}")
            elif step == steps // 2:
                self.go_back_and_forth()
            else:
                self.do(f"advance {self.rng.choice(SPANS)}")
        self.mend(1)
        self.do("advance 1m")
        appointed = [it.sets[GROUP].master for it in self.play.session.snapshot().controllers]
        if not all([self.play(f"show replicas {GROUP}")["master"], *appointed]):  # a replaced one may still act
            self.do(*self.setup.last_resort, "advance 1m")
        self.cure()
        self.do("advance 1m", f"topic create T -b {GROUP} -r 2 -w 2", "advance 35s")
        for _ in range(2):
            self.do("send T", "advance 10s")
            self.cure()
            self.do("advance 40s")

    # Judging

    def check(self):
        play = self.play
        assert not self.second_masters, "two masters in one epoch"
        assert play("send T -n 2\nadvance 1m\nshow replicas broker-a")["master"], "no master, with every fault mended"
        hosts = play.cluster.hosts
        master = hosts[play("show replicas broker-a")["master"]].store
        assert sorted(play("show replicas broker-a")["inSync"]) == sorted(hosts), "a replica has not caught up"
        log = list(master.log.records(0))
        for name, host in hosts.items():
            own = list(host.store.log.records(0))
            assert own and own == log[-len(own) :], f"{name} has another log"
            assert [host.store.bounds("T", n)[1] for n in range(4)] == [master.bounds("T", n)[1] for n in range(4)]
        queued = [master.message("T", n, offset) for n in range(4) for offset in range(*master.bounds("T", n))]
        assert sorted(r.physical_offset for r in queued) == [r.physical_offset for r in log if r.topic == "T"]
        lost = self.acknowledged - {record.msg_id for record in log}
        assert lost <= self.reported, "an acknowledged message was lost, and no event says so"
        undelivered = self.acknowledged - {record.msg_id for record in queued}
        assert undelivered <= self.reported | self.undelivered, "a delayed message was lost, and no event says so"
        if self.setup.keeps_acknowledged:
            assert not lost and not self.reported, "an acknowledged message was lost"
            assert self.undelivered <= undelivered, "a delayed message was reported as lost, and was not"
            assert self.acknowledged - self.undelivered <= self.consumed, "an acknowledged message was never consumed"
        for host in hosts.values():
            runs = host.replica_status().runs
            assert all(a.epoch < b.epoch and a.end == b.start for a, b in itertools.pairwise(runs))
