"""The doctor and import on a real deployment's rmq-proxy.json and proxy services."""

import json

import pytest

from tests.deployments import conf, findings, mqplay, serious, write
from tests.support import Play

IMAGE = "apache/rocketmq:5.3.3"
INSIDE = "/home/rocketmq/rocketmq-5.3.3/conf/rmq-proxy.json"
STOCK = '{\n  "rocketMQClusterName": "DefaultCluster"\n}'
MOUNTED = f"[./rmq-proxy.json:{INSIDE}]"


def project(settings=None, cluster="DefaultCluster", broker="-n namesrv:9876", **keys):
    proxy = {"image": IMAGE, "command": "sh mqproxy -n namesrv:9876", "ports": '["8081:8081"]'} | keys
    compose = f"""services:
  namesrv: {{image: "{IMAGE}", command: sh mqnamesrv}}
  broker:
    image: {IMAGE}
    command: sh mqbroker {broker} -c /etc/broker.conf
    volumes: [./broker.conf:/etc/broker.conf]
  proxy:
""" + "".join(f"    {key}: {value}\n" for key, value in proxy.items())
    files = {"docker-compose.yml": compose, "broker.conf": conf(namesrvAddr="namesrv:9876", brokerClusterName=cluster)}
    return files | ({"rmq-proxy.json": json.dumps(settings, indent=2)} if settings is not None else {})


@pytest.mark.parametrize(
    ("files", "rules"),
    [
        (project(), []),
        (project({"rocketMQClusterName": "shop"}, "shop", volumes=MOUNTED), []),
        (
            project(
                {"rocketMQClusterName": "shop"},
                "shop",
                volumes="[.:/etc/mq]",
                command="mqproxy -n namesrv:9876 -pc /etc/mq/rmq-proxy.json",
            ),
            [],
        ),
        (project({"rocketMQClusterName": "shop"}, "shop", volumes=MOUNTED, image="apache/rocketmq"), []),
        (project({"namesrvAddr": "namesrv:9876"}, volumes=MOUNTED, command="sh mqproxy"), []),
        (project({"namesrvAddr": "localhost:9876"}, volumes=MOUNTED), []),
        (project({"useEndpointPortFromRequest": True}, volumes=MOUNTED, ports='["18081:8081"]'), []),
        (project({"authenticationEnabled": True}, volumes=MOUNTED), []),
        (project(cluster="shop", image="example/rocketmq-own"), []),
        (project(cluster="shop"), ["proxy_start_failed"]),
        (project(command="sh mqproxy"), ["proxy_start_failed"]),
        (project(command="sh mqproxy -n namesrv:9876 -pm clustre"), ["proxy_start_failed"]),
        (project(broker="--enable-proxy"), ["proxy_start_failed"]),
        (project(command="sh mqproxy -n localhost:9876"), ["container_name_server"]),
        (
            project(
                {"namesrvAddr": "127.0.0.1:9876"},
                volumes=MOUNTED,
                command="sh mqproxy",
                environment="[NAMESRV_ADDR=namesrv:9876]",
            ),
            ["container_name_server"],
        ),
        (project(ports='["18081:8081"]'), ["proxy_port"]),
        (project({}, volumes=MOUNTED.replace("5.3.3", "5.1.0")), ["proxy_file_unread"]),
        (project({"maxMesageSize": 1}, volumes=MOUNTED), ["proxy_misread"]),
        (project({"grpcServerPort": "eighty"}, volumes=MOUNTED), ["unusable_file"]),
        (project({"grpcServerPort": "18081 "}, volumes=MOUNTED, ports='["18081:8081"]'), ["unusable_file"]),
    ],
)
def test_a_proxy_service_is_judged_by_what_its_container_gets(tmp_path, capsys, files, rules):
    write(tmp_path, files)
    assert serious(findings(capsys, tmp_path)) == rules
    assert serious(findings(capsys, "--lang", "zh", tmp_path / "docker-compose.yml")) == rules


BAD_VALUES = {"grpcServerPort": "eighty", "maxMesageSize": 1, "useDelayLevel": "yes", "namesrvAddr": "localhost:9876"}


def test_a_bad_value_hides_no_other_finding(tmp_path, capsys):
    write(tmp_path, project(BAD_VALUES, "shop", volumes=MOUNTED, command="sh mqproxy"))
    assert {(it["rule"], it["line"]) for it in findings(capsys, tmp_path) if it["severity"] != "info"} == {
        ("unusable_file", 2),
        ("proxy_misread", 3),
        ("unusable_file", 4),
        ("container_name_server", 5),
        ("proxy_start_failed", None),
    }


def test_an_import_keeps_a_bad_value_and_the_proxy_does_not_start(tmp_path, capsys):
    write(tmp_path / "real", project(BAD_VALUES, volumes=MOUNTED))
    assert mqplay(capsys, "import", tmp_path / "real", "--home", tmp_path / "trial")[0] == 0
    assert json.loads((tmp_path / "trial/conf/rmq-proxy.json").read_text()) == BAD_VALUES | {"namesrvAddr": ""}
    with Play(tmp_path / "trial") as play:
        assert play("show proxy proxy")["state"] == "failed"
        assert "proxy_file_unusable" in play.rules()


def test_a_file_alone_is_linted_by_any_name(tmp_path, capsys):
    write(tmp_path, {"prod.txt": '{\n"rocketMQClusterName": "shop",\n"grpcServrPort": 9000\n}'})
    [found] = findings(capsys, tmp_path / "prod.txt")
    assert (found["rule"], found["file"], found["line"]) == ("proxy_misread", str(tmp_path / "prod.txt"), 3)
    assert "replace grpcServrPort with grpcServerPort" in found["fix"]


@pytest.mark.parametrize(("content", "severity"), [(STOCK, "info"), ('{"rocketMQClusterName": "shp"}', "warning")])
def test_the_file_that_every_installation_has_is_only_a_note(tmp_path, capsys, content, severity):
    write(tmp_path, {"conf/broker.conf": conf(brokerClusterName="shop"), "conf/rmq-proxy.json": content})
    assert [(it["rule"], it["severity"]) for it in findings(capsys, tmp_path)] == [("proxy_start_failed", severity)]
    assert "checked as RocketMQ 5.3.3, since there is a proxy" in mqplay(capsys, "doctor", tmp_path)[1]


@pytest.mark.parametrize(("cluster", "state"), [("shop", "running"), ("shp", "failed")])
def test_import_brings_the_proxy_with_its_fault(tmp_path, capsys, cluster, state):
    settings = {"rocketMQClusterName": cluster, "namesrvAddr": "namesrv:9876", "maxMessageSize": 2048}
    write(tmp_path / "real", project(settings, "shop", volumes=MOUNTED))
    assert mqplay(capsys, "import", tmp_path / "real", "--home", tmp_path / "trial")[0] == 0
    assert json.loads((tmp_path / "trial/conf/rmq-proxy.json").read_text()) == settings | {"namesrvAddr": ""}
    with Play(tmp_path / "trial") as play:
        play("advance 5s")
        assert play("show proxy proxy")["state"] == state
