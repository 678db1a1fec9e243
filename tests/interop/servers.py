"""A name server and brokers in other processes: RocketMQ's or ours, from the same conf files."""

import json
import random
import re
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from functools import partial

import psutil

from engine.protocol import frames
from engine.protocol.codes import Request
from engine.protocol.command import Command
from engine.runtime.tcp import split_address
from tests.interop import toolchain
from tests.outcomes import MQPLAY, ROOT

STOP_TIMEOUT = 90


def free_port():
    """With its two neighbours that a broker takes too, and below the ports that the system hands out."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000, 10)
        with suppress(OSError), ExitStack() as stack:
            for step in (-2, 0, 1):
                stack.enter_context(socket.create_server(("127.0.0.1", port + step)))
            return port


def wait_for(condition, seconds=STOP_TIMEOUT):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("it did not happen in time")
        time.sleep(0.02)
    return value


class DidNotStart(Exception):
    pass


class Servers:
    is_5 = False

    def __init__(self, home, brokers):
        """`brokers` start together with the name server, and are not waited for."""
        self.home = home
        self.ports = {}
        self.namesrv = f"127.0.0.1:{free_port()}"
        self.acl = home / "conf" / "plain_acl.yml"
        self.acl.parent.mkdir(parents=True, exist_ok=True)
        for name in brokers:
            self.write_conf(name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def address(self, name):
        return f"127.0.0.1:{self.ports[name]}"

    def conf(self, name):
        return self.home / "conf" / f"{name}.conf"

    def store(self, name):
        return self.home / "store" / name

    def write_conf(self, name, first=b"", **settings):
        self.ports[name] = settings.get("listenPort") or free_port()
        basics = {
            "brokerName": name,
            "namesrvAddr": self.namesrv,
            "brokerIP1": "127.0.0.1",
            "brokerIP2": "127.0.0.1",
            "listenPort": self.ports[name],
            "storePathRootDir": self.store(name).as_posix(),
            "mappedFileSizeCommitLog": 8 << 20,
            "maxHashSlotNum": 5000,
            "maxIndexNum": 20_000,
            "waitTimeMillsInSendQueue": 5000,  # a busy test machine is no busy broker
            "osPageCacheBusyTimeOutMills": 5000,
        }
        self.conf(name).write_bytes(first + _lines(basics | settings))

    def proxy_conf(self, name):
        return self.home / "conf" / name / "rmq-proxy.json"

    def write_proxy_conf(self, name, **settings):
        """`address(name)` is then its gRPC endpoint."""
        port = self.ports[name] = settings.get("grpcServerPort") or free_port()
        basics = {
            "rocketMQClusterName": "DefaultCluster",
            "namesrvAddr": self.namesrv,
            "localServeAddr": "127.0.0.1",
            "remotingAccessAddr": "127.0.0.1",
            "grpcServerPort": port,
            "remotingListenPort": port + 1,
        }
        self.proxy_conf(name).parent.mkdir(exist_ok=True)
        self.proxy_conf(name).write_text(json.dumps(basics | settings))

    def add(self, *names, **settings):
        for name in names:
            self.write_conf(name, **settings)
        self.start(*names)

    def configure(self, name, **settings):
        """Edits the file of a stopped broker."""
        with self.conf(name).open("ab") as file:
            file.write(b"\n" + _lines(settings))

    def restart(self, name):
        self.stop(name)
        self.start(name)


def _lines(settings):
    return "".join(f"{key}={value}\n" for key, value in settings.items()).encode()


class RocketMq(Servers):
    version = toolchain.SERVER

    def __init__(self, home, brokers=(), flags=toolchain.QUICK_JVM):
        super().__init__(home, brokers)
        self.flags = flags
        self.processes = {}
        self.full_disks = set()
        conf = home / "namesrv.properties"
        # Unless told not to scan, a 5.x name server dials itself at the host's outer address (NamesrvController.start).
        loopback = {"scanAvailableNameSrv": "false"} if self.is_5 else {}
        conf.write_bytes(_lines({"listenPort": self.namesrv.partition(":")[2], **loopback}))
        self._launch("namesrv", "org.apache.rocketmq.namesrv.NamesrvStartup", "-c", conf)
        if brokers:
            self._launch_brokers(brokers)

    def pids(self):
        return [process.pid for process in self.processes.values()]

    def _launch(self, name, *arguments, source=None, stdin=subprocess.DEVNULL):
        """`arguments` begin with the main class. `source` is its file, if it is one of ours."""
        # How full this machine's own disk is must not matter.
        full = 0.00001 if name in self.full_disks else 0.999
        disk = [f"-Drocketmq.broker.diskSpace{what}Ratio={full}" for what in ("WarningLevel", "CleanForcibly")]
        disk.append(f"-Ddledger.disk.ratio.clean={full}")
        flags = [*self.flags, *disk, f"-DRMQ_PROXY_HOME={self.home}"]
        command = toolchain.server(self.home, self.version, *arguments, flags=flags, source=source)
        with (self.home / f"{name}.out").open("wb") as out:
            self.processes[name] = subprocess.Popen(command, 0, stdin=stdin, stdout=out, stderr=out)

    def _await_boot(self, name, words=b"boot success"):
        out, process = self.home / f"{name}.out", self.processes[name]
        wait_for(lambda: words in out.read_bytes() or process.poll() is not None)
        if process.poll() is not None:
            raise DidNotStart(out.read_text())
        with suppress(psutil.NoSuchProcess):
            sockets = psutil.Process(process.pid).net_connections("tcp")
            assert {it.laddr.ip for it in sockets if it.status == psutil.CONN_LISTEN} <= {"127.0.0.1"}, sockets

    def _launch_brokers(self, names):
        self._await_boot("namesrv")  # a broker that finds none would try again only after 10 s
        for name in names:
            self._launch(name, "org.apache.rocketmq.broker.BrokerStartup", "-c", self.conf(name), "-n", self.namesrv)

    def start(self, *names):
        self._launch_brokers(names)
        for name in names:
            self._await_boot(name)

    def add_with_full_disk(self, name):
        """Returns whether it will count as full. 5.3 takes no limit under 35%, so there it depends on this disk."""
        self.full_disks.add(name)
        self.add(name)
        return not self.is_5 or psutil.disk_usage(str(self.home)).percent > 35

    def stop(self, name):
        self.processes[name].terminate()
        self.processes[name].wait(STOP_TIMEOUT)

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def freeze(self, name):
        self.processes[name].send_signal(signal.SIGSTOP)

    def thaw(self, name):
        self.processes[name].send_signal(signal.SIGCONT)

    def let_pass(self, seconds):
        time.sleep(seconds)

    def close(self):
        for name in self.processes:
            self.kill(name)


class RocketMq5(RocketMq):
    version = toolchain.SERVER_5
    is_5 = True

    def start(self, *names):
        """A broker's first registration may come before it has found the name server. The next is 10 s later."""
        super().start(*names)
        for name in names:
            if not re.search(rb"enable(DLegerCommitLog|ControllerMode)=true", self.conf(name).read_bytes()):
                wait_for(partial(self._is_registered, name))

    def _is_registered(self, name):
        reader = frames.FrameReader()
        with socket.create_connection(split_address(self.namesrv), STOP_TIMEOUT) as connection:
            connection.sendall(frames.encode(Command(Request.GET_BROKER_CLUSTER_INFO), frames.Encoding.JSON))
            while (answer := reader.next()) is None:
                data = connection.recv(1 << 16)
                assert data, "the name server hung up"
                reader.feed(data)
        return f'"{self.address(name)}"'.encode() in answer.body

    def add_proxy(self, name="proxy", **settings):
        """Returns its gRPC endpoint. It does not start until a broker of its cluster has registered."""
        self.write_proxy_conf(name, **settings)
        self.start_proxy(name)
        return self.address(name)

    def start_proxy(self, name):
        arguments = ["-pm", "cluster", "-pc", self.proxy_conf(name), "-n", self.namesrv]
        self._launch(name, "org.apache.rocketmq.proxy.ProxyStartup", *arguments)
        self._await_boot(name, b"startup successfully")

    def restart_proxy(self, name="proxy"):
        self.kill(name)
        self.start_proxy(name)


class Mqplay(Servers):
    """`mqplay serve`, driven through its standard input."""

    def __init__(self, home, brokers=(), checkout=ROOT):
        super().__init__(home, brokers)
        port = self.namesrv.partition(":")[2]
        version = 'rocketmq = "5.3"\n' * self.is_5
        (home / "playground.toml").write_text(f'format = 1\n{version}[name_servers.ns1]\naddress = "{self.namesrv}"\n')
        self.process = subprocess.Popen(
            [*MQPLAY, "serve", "--json", "--lang", "en", "--home", home, "--port", port],
            cwd=checkout,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        assert self.process.stdout.readline() == f"ready {self.namesrv}\n"

    def pids(self):
        return [self.process.pid]

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def do(self, line):
        answer = self.tell(line)
        assert "error" not in answer, answer
        return answer["result"]

    def start(self, *names):
        self.do("conf reload")
        for name in names:
            if error := self.tell(f"broker start {name}").get("error"):
                raise DidNotStart(error["message"])

    def add_with_full_disk(self, name):
        self.add(name, **{"playground.diskSize": "100MiB", "playground.diskUsedByOthers": "95MiB"})
        return True

    def stop(self, name):
        self.do(f"broker stop {name}")

    def kill(self, name):
        self.do(f"broker kill {name}")

    def freeze(self, name):
        self.do(f"broker freeze {name}")

    def thaw(self, name):
        self.do(f"broker thaw {name}")

    def let_pass(self, seconds):
        self.do(f"advance {seconds}s")

    def close(self):
        self.process.terminate()
        self.process.communicate(timeout=STOP_TIMEOUT)
        assert self.process.returncode == 0


class Mqplay5(Mqplay):
    is_5 = True


KINDS = {"mqplay": Mqplay, "rocketmq": RocketMq}
KINDS_5 = {"mqplay-5": Mqplay5, "rocketmq-5": RocketMq5}
