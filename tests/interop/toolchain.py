"""RocketMQ's jars and its Go and C++ clients, fetched by Maven, Go and pip into a cache outside the repository."""

import hashlib
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("MQPLAY_INTEROP_CACHE") or user_cache_path("mqplay-interop", appauthor=False))
# Maven Central has the client and the tools of 4.9.8, but its broker and name server only up to 4.9.7.
SERVER, CLIENT, CLIENT_5 = "4.9.7", "4.9.8", "5.5.0"
SERVER_5 = "5.3.3"  # the name server, the broker, the proxy and mqadmin
GO_CLIENT = "github.com/apache/rocketmq-client-go/v2@v2.1.2"
CPP_CLIENT = "rocketmq==0.4.4"  # a Python binding with the C++ library inside
GRPC_JAVA, GRPC_PYTHON, GRPC_NODE = "5.0.8", "rocketmq-python-client==5.1.2", "rocketmq-client-nodejs@1.0.8"
SPRING_STARTER, SPRING_BOOT = "2.3.6", "3.5.16"
ROCKETMQ = "org.apache.rocketmq:rocketmq-"
JUNIT = "1.10.2"
ARTIFACTS = {
    JUNIT: [f"{ROCKETMQ}client:{CLIENT}", f"org.junit.platform:junit-platform-console-standalone:{JUNIT}"],
    SERVER: [f"{ROCKETMQ}namesrv:{SERVER}", f"{ROCKETMQ}broker:{SERVER}"],
    SERVER_5: [f"{ROCKETMQ}{part}:{SERVER_5}" for part in ("namesrv", "broker", "proxy", "tools")],
    CLIENT: [f"{ROCKETMQ}tools:{CLIENT}"],
    CLIENT_5: [f"{ROCKETMQ}client:{CLIENT_5}", "com.alibaba:fastjson:1.2.83"],
    GRPC_JAVA: [f"{ROCKETMQ}client-java:{GRPC_JAVA}", "com.alibaba:fastjson:1.2.83"],
    SPRING_STARTER: [
        f"org.springframework.boot:spring-boot-starter:{SPRING_BOOT}",
        f"org.springframework.boot:spring-boot-starter-json:{SPRING_BOOT}",
        f"{ROCKETMQ}spring-boot-starter:{SPRING_STARTER}",
    ],
}
SPRING_VERSIONS = (
    "<dependencyManagement><dependencies><dependency><groupId>org.springframework.boot</groupId>"
    f"<artifactId>spring-boot-dependencies</artifactId><version>{SPRING_BOOT}</version><type>pom</type>"
    "<scope>import</scope></dependency></dependencies></dependencyManagement>"
)
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
OPENS = [
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
    "--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED",
    "--add-exports=java.base/sun.nio.ch=ALL-UNNAMED",
]
LOGBACK = """<configuration>
  <appender name="file" class="ch.qos.logback.core.FileAppender">
    <file>${user.home}/NAME.log</file>
    <encoder><pattern>%d %p %m%n</pattern></encoder>
  </appender>
  <root level="WARN"><appender-ref ref="file"/></root>
</configuration>
"""


def _run(command, folder):
    if shutil.which(command[0]) is None:
        raise RuntimeError(f"the interop tests need `{command[0]}` on PATH")
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")


def _built(name, inputs, build):
    folder = CACHE / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:10]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "lock"):
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            (folder / "done").touch()
    return folder


@cache
def jars(version):
    managed = SPRING_VERSIONS if version == SPRING_STARTER else ""

    def fetch(folder):
        form = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
        (folder / "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>mqplay</groupId><artifactId>interop</artifactId>"
            f"<version>1</version><dependencies>{''.join(form.format(*it.split(':')) for it in ARTIFACTS[version])}"
            f"</dependencies>{managed}</project>"
        )
        _run(["mvn", "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=lib"], folder)

    return str(_built(f"jars-{version}", ARTIFACTS[version] + [managed] * bool(managed), fetch) / "lib" / "*")


def class_path(source, version=CLIENT):
    """For one Java file, compiled against a client."""
    libraries = jars(version)
    command = ["javac", "-nowarn", "-encoding", "UTF-8", "-cp", libraries, "-d", ".", str(source)]
    folder = _built(source.stem, (source.read_text("utf-8"), libraries), lambda folder: _run(command, folder))
    return os.pathsep.join([str(folder), libraries])


def go_program():
    source = HERE / "go" / "main.go"

    def build(folder):
        shutil.copy(source, folder)
        for words in (["mod", "init", "clients"], ["get", GO_CLIENT], ["build", "-mod=mod", "-o", "clients", "."]):
            _run(["go", *words], folder)

    return _built("go", (source.read_text("utf-8"), GO_CLIENT), build) / "clients"


def cpp_client():
    command = [sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:", "--target=.", CPP_CLIENT]
    return _built("cpp", CPP_CLIENT, lambda folder: _run(command, folder))


def grpc_python_client():
    command = [sys.executable, "-m", "pip", "install", "--target=.", GRPC_PYTHON]
    return _built("grpc-python", (GRPC_PYTHON, sys.version), lambda folder: _run(command, folder))


def grpc_node_client():
    command = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", ".", GRPC_NODE]
    return _built("grpc-node", GRPC_NODE, lambda folder: _run(command, folder)) / "node_modules"


def java(home, classes, *arguments, flags=QUICK_JVM):
    """A command line. `home` serves as ROCKETMQ_HOME and as the user's, where RocketMQ leaves its logs."""
    (home / "conf").mkdir(parents=True, exist_ok=True)
    for name in ("namesrv", "broker", "tools"):
        (home / "conf" / f"logback_{name}.xml").write_text(LOGBACK.replace("NAME", name))
    properties = [f"-Duser.home={home}", f"-Drocketmq.home.dir={home}", "-Dfile.encoding=UTF-8"]
    return ["java", "-Xmx512m", *flags, *OPENS, *properties, "-cp", classes, *map(str, arguments)]


def server(home, version, *arguments, flags, source=None):
    """The command line of a server that listens on 127.0.0.1 only."""
    classes = [class_path(file, version) for file in (HERE / "java" / "OnLoopback.java", source) if file]
    loopback = ["-Djava.net.preferIPv4Stack=true", "--add-opens=java.base/java.net=ALL-UNNAMED"]
    return java(home, os.pathsep.join(classes), "OnLoopback", *arguments, flags=[*flags, *loopback])
