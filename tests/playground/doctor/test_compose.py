"""The doctor and import on docker-compose files."""

import pytest

from playground.text.problems import Problem
from tests.deployments import conf, findings, fingerprint, mqplay, serious, topics, write
from tests.support import Play

HOME = "/home/rocketmq/rocketmq-4.9.7"
SOUND = {
    "image": "apache/rocketmq:4.9.7",
    "command": "sh mqbroker -n namesrv:9876 -c /etc/broker.conf",
    "volumes": "[./broker.conf:/etc/broker.conf]",
    "ports": '["10911:10911"]',
}
NAME_SERVER = "  namesrv:\n    image: apache/rocketmq:4.9.7\n    container_name: rmq\n    command: sh mqnamesrv\n"
DASHBOARD = (
    "  dashboard:\n    image: rocketmq-dashboard\n    environment: [JAVA_OPTS=-Drocketmq.namesrv.addr=rmq:9876]\n"
)
APP = "  app:\n    image: app\n    environment: [{}]\n"
PROXY = "  proxy:\n    image: apache/rocketmq:4.9.7\n    command: sh mqproxy -n namesrv:9876\n"


def service(name="broker", **keys):
    return f"  {name}:\n" + "".join(f"    {key}: {value}\n" for key, value in (SOUND | keys).items() if value)


def project(more="", settings=None, **keys):
    broker = conf(**{"namesrvAddr": None, "brokerIP1": "192.0.2.7"} | (settings or {}))
    return {"docker-compose.yml": "services:\n" + NAME_SERVER + service(**keys) + more, "broker.conf": broker}


@pytest.fixture
def real(tmp_path):
    return tmp_path / "real"


SOUND_WAYS = [
    {},
    {"more": DASHBOARD + APP.format("NAMESRV_ADDR=localhost:9876, JAVA_OPTS=-Drocketmq.namesrv.addr=rmq:9876")},
    {"more": APP.format("NAMESRV_ADDR=localhost:9876") + "    network_mode: host\n"},
    {"more": APP.format("DNS_NAME_SERVER=127.0.0.1:53, NAMESRV_ADDR=mq.example.com:9876")},
    {"command": '[sh, mqbroker, -c, /etc/broker.conf, "-n", "rmq:9876"]'},
    {"command": "sh mqbroker -c /etc/broker.conf", "environment": "{NAMESRV_ADDR: 'namesrv:9876'}"},
    {"command": "sh mqbroker -c /etc/broker.conf", "environment": "[JAVA_OPT=-Drocketmq.namesrv.addr=rmq:9876]"},
    {"command": 'sh -c "sleep 5 && cd /etc && exec mqbroker -n $$NS -c broker.conf"', "environment": "[NS=rmq:9876]"},
    {"entrypoint": "sh mqbroker", "command": "-n rmq:9876 --configFile=/etc/broker.conf"},
    {"command": "broker -n rmq:9876 -c ../conf/b.conf", "volumes": f"[./broker.conf:{HOME}/conf/b.conf:ro]"},
    {"command": "sh mqbroker -n rmq:9876 -c /mnt/broker.conf", "volumes": "[{type: bind, source: ., target: /mnt}]"},
    {"volumes": "[/srv/elsewhere/broker.conf:/etc/broker.conf]"},
    {"volumes": "['${CONF:-${ALSO:-./broker.conf}}:/etc/broker.conf']"},
    {"ports": '["0.0.0.0:10909-10912:10909-10912/tcp"]'},
    {"ports": "[{target: 10911, published: '10911'}]"},
    {"ports": "['${PORT}:10911']"},
    {"ports": None, "network_mode": "host", "command": "sh mqbroker -n localhost:9876 -c /etc/broker.conf"},
    {"ports": None, "settings": {"brokerIP1": None}},
    {"settings": {"brokerIP1": "127.0.0.1"}},
    {"settings": {"namesrvAddr": "localhost:9876 "}},
    {"image": "other/rocketmq:broker", "command": None},
    {"image": "other/rocketmq:4.4.0", "settings": {"mapedFileSizeCommitLog": 1024}},
]


@pytest.mark.parametrize("keys", SOUND_WAYS, ids=range(len(SOUND_WAYS)))
def test_a_sound_project_has_no_finding(real, capsys, keys):
    write(real, project(**keys))
    assert findings(capsys, real) == findings(capsys, real / "docker-compose.yml") == []
    assert "broker.conf + no store" in mqplay(capsys, "doctor", real)[1]


FAULTS = [
    ({"command": "sh mqbroker -n rmq:9876", "ports": None}, "conf_not_passed", "add -c /etc/broker.conf"),
    ({"command": "sh -c 'mqbroker -n rmq:9876;b:1 -c /etc/broker.conf'", "ports": None}, "conf_not_passed", "add -c"),
    ({"command": "mqbroker -n rmq:9876 -c ../conf/broker.conf", "ports": None}, "conf_not_passed", "own sample"),
    ({"command": "mqbroker -n rmq:9876 -c /opt/broker.conf"}, "conf_not_passed", "exits at start"),
    ({"volumes": None}, "conf_not_found", "will not start"),
    ({"volumes": "[.:/etc/broker.conf]"}, "conf_not_found", "is a folder"),
    ({"command": SOUND["command"] + " autoCreateTopicEnable=true"}, "ignored_setting", "sets nothing"),
    ({"environment": "[BROKER_IP1=192.0.2.8]"}, "ignored_setting", "set brokerIP1 in"),
    ({"ports": None}, "container_address", "not published"),
    ({"ports": '["20911:10911"]'}, "container_address", "published as 20911"),
    ({"ports": "[10911]"}, "container_address", "Docker chooses"),
    ({"ports": '["11911:10911"]', "settings": {"listenPort": 11911}}, "container_address", '"11911:11911"'),
    ({"ports": '["127.0.0.1:10911:10911"]'}, "container_address", "loopback only"),
    ({"settings": {"brokerIP1": None}}, "container_address", "its container's address"),
    ({"settings": {"brokerIP1": "broker"}}, "container_address", "advertises broker"),
    ({"settings": {"brokerIP1": "127.0.0.1"}, "more": DASHBOARD}, "container_address", "dashboard cannot reach"),
    ({"settings": {"brokerIP1": "127.0.0.1"}, "more": PROXY}, "container_address", "proxy cannot reach"),
    ({"command": "mqbroker -c /etc/broker.conf"}, "no_name_server", "-n namesrv:9876"),
    ({"command": "mqbroker -c /etc/broker.conf -n localhost:9876"}, "container_name_server", "container itself"),
    ({"command": "mqbroker -c /etc/broker.conf -n ns:9876"}, "container_name_server", "No service"),
    ({"command": "mqbroker -c /etc/broker.conf -n rmq:19876"}, "container_name_server", "the one inside"),
    ({"networks": "[other]"}, "container_name_server", "no network"),
    ({"more": DASHBOARD.replace("rmq:", "127.0.0.1:")}, "container_name_server", "dashboard cannot reach"),
    ({"more": DASHBOARD + "    networks: [other]\n"}, "container_name_server", "networks to dashboard"),
    (
        {"more": APP.format("ROCKETMQ_NAME_SERVER=rmq:19876")},
        "container_name_server",
        "replace rmq:19876 with namesrv:9876",
    ),
    ({"more": APP.format("NAMESRV_ADDR=localhost:9876")}, "container_name_server", "app cannot reach"),
    (
        {
            "command": "mqbroker -c /etc/broker.conf",
            "environment": "[NAMESRV_ADDR=rmq:9876]",
            "settings": {"namesrvAddr": "127.0.0.1:9876"},
        },
        "container_name_server",
        "broker.conf:2",
    ),
    ({"volumes": "[./broker.conf:/etc/broker.conf, ./store:/root/store]"}, "store_not_mounted", "/home/rocketmq/store"),
    ({"more": '  web:\n    image: web\n    ports: ["10911:80"]\n'}, "port_clash", "10911"),
]


@pytest.mark.parametrize(("keys", "rule", "words"), FAULTS, ids=range(len(FAULTS)))
def test_a_fault_is_found_alone_and_at_its_line(real, capsys, keys, rule, words):
    (found,) = findings(capsys, write(real, project(**keys)))
    assert (found["rule"], bool(found["file"]), bool(found["risk"])) == (rule, True, True)
    assert found["severity"] != "info" and words in found["message"] + found["fix"]
    assert "Fix on" not in mqplay(capsys, "doctor", real, "--lang", "zh")[1]


def test_a_conf_that_is_not_passed_still_has_its_lines_checked(real, capsys):
    write(real, project(command="sh mqbroker -n rmq:9876", ports=None, settings={"aclEnable": "true "}))
    found = [(one["rule"], one["line"]) for one in findings(capsys, real)]
    assert found == [("conf_not_passed", 9), ("misread_line", 4)]
    assert "estart" not in findings(capsys, real)[1]["fix"]


def test_two_projects_are_kept_apart_and_the_hosts_of_one_cluster_are_not(real, capsys):
    write(real / "dev", project())
    write(real / "test", project())
    assert findings(capsys, real) == []
    with pytest.raises(Problem, match="2 compose projects"):
        mqplay(capsys, "import", real, "--home", real.parent / "copy")
    command = "mqbroker -n 192.0.2.1:9876 -c /etc/broker.conf"
    write(real / "dev", project(command=command, settings={"brokerRole": "SYNC_MASTER"}))
    write(real / "test", project(command=command, settings={"brokerRole": "SLAVE", "brokerId": 1}))
    assert [(one["rule"], one["key"]) for one in findings(capsys, real)] == [("container_address", "brokerIP2")]


def test_containers_share_only_what_the_file_gives_both(real, capsys):
    second = {"volumes": "[./b.conf:/etc/broker.conf]", "ports": None}
    files = {"b.conf": conf("broker-b", namesrvAddr=None)}
    assert serious(findings(capsys, write(real, project(service("b", **second)) | files))) == []
    mounts = "[./broker.conf:/etc/broker.conf, ./store:/home/rocketmq/store]"
    write(real, project(service("b", volumes=mounts), volumes=mounts))
    assert sorted(serious(findings(capsys, real))) == ["duplicate_name", "port_clash", "shared_store"]
    write(real, project(service("b", volumes=mounts, profiles="[two]"), volumes=mounts, profiles="[one]"))
    assert serious(findings(capsys, real)) == []


def test_variables_overrides_includes_anchors_and_inline_confs(real, capsys):
    base = """x-broker: &broker
  image: apache/rocketmq:${TAG}
  command: sh mqbroker -c /etc/broker.conf
services:
  broker:
    <<: *broker
    env_file: broker.env
    configs: [{source: conf, target: /etc/broker.conf}]
    ports: ["10911:10911"]
configs:
  conf:
    content: |
      brokerIP1=${HOST}
      timerWheelEnable=true
      maxMessageSize=8MB
"""
    files = {
        ".env": "TAG=5.3.1 # current\nexport HOST='192.0.2.7'\n",
        "broker.env": "NAMESRV_ADDR=rmq:9876",
        "base.yml": base,
        "compose.yaml": "include: [base.yml]\nservices:\n" + NAME_SERVER,
        "compose.override.yaml": 'services:\n  broker:\n    ports: !override ["20911:10911"]\n',
    }
    found = findings(capsys, write(real, files))
    assert [(one["rule"], one["file"].removeprefix(f"{real}/"), one["line"]) for one in found] == [
        ("container_address", "compose.override.yaml", 3),
        ("misread_line", "base.yml", 15),
        ("version_5", "base.yml", 2),
    ]
    assert "5.x, and is checked here against the keys of 5.3.3" in found[2]["message"]


def test_the_image_decides_how_a_line_is_read(real, capsys):
    settings = {"brokerClusterName": "shop ", "timerWheelEnable": "true"}
    assert [one["key"] for one in findings(capsys, write(real, project(settings=settings)))] == [*settings]
    write(real, project(settings=settings, image="apache/rocketmq:5.3.1"))
    assert [one["rule"] for one in findings(capsys, real)] == ["version_5"]


@pytest.mark.parametrize(("release", "is_guarded"), [("4.9.8", True), ("5.3.2", False)])
def test_an_import_says_that_acl_refuses_everything_only_where_it_will(real, capsys, release, is_guarded):
    write(real, project(settings={"aclEnable": "true"}, image=f"apache/rocketmq:{release}"))
    assert ("ACL is on" in mqplay(capsys, "import", real, "--home", real.parent / "copy")[1]) == is_guarded


def test_a_mount_is_followed_only_inside_what_was_named(real, capsys):
    write(real / "docker", project(volumes="[../private.conf:/etc/broker.conf]"))
    write(real, {"private.conf": conf(brokerIP1="192.0.2.7", aclEnable="yes")})
    (real / "docker" / "broker.conf").unlink()
    assert [one["rule"] for one in findings(capsys, real / "docker")] == ["conf_not_found"]
    assert serious(findings(capsys, real / "docker", real / "private.conf")) == ["misread_line"]


def test_a_conf_that_the_command_writes_is_not_guessed_at(real, capsys):
    command = "sh -c 'envsubst < /etc/broker.conf > /tmp/b.conf && mqbroker -n rmq:9876 -c /tmp/b.conf'"
    found = findings(capsys, write(real, project(command=command, settings={"brokerIP1": "${IP}"})))
    assert [(one["rule"], one["severity"]) for one in found] == [("conf_not_found", "info")]


def test_the_mounted_store_goes_with_its_broker(real, capsys):
    mounts = "[./broker.conf:/etc/broker.conf, ./data/a:/home/rocketmq/store]"
    write(real, project(volumes=mounts) | {"data/a/config/topics.json": topics(Orders=(4, 8, 6))})
    assert (
        serious(findings(capsys, real)) == serious(findings(capsys, real / "docker-compose.yml")) == ["unread_queues"]
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("services:\n\tbroker: mqbroker", "line 2: this is not valid YAML"),
        ("version:\xa0'3'\n# ours\nservices:\n" + service(), "no-break space"),
        ("", "empty"),
        ("- mqbroker", "no services"),
        ("services:\n" + service(command='sh mqbroker -n "rmq'), "line 4: a quote"),
        ("services:\n" + service(extends="broker"), "circle"),
        ("services:\n" + "".join(f"  s{n}: {{}}\n" for n in range(501)), "over 500 services"),
        ("services:\n" + service(ports=str([1] * 1001)), "over 1000 entries"),
        ("services: {}\n" + "#" * (1 << 20), "over 1 MiB"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read_says_why(real, capsys, text, words):
    (found,) = findings(capsys, write(real, {"compose.yml": text}) / "compose.yml")
    assert found["rule"] == "unusable_file" and words in found["message"]


def test_another_products_compose_file_is_passed_over(real, capsys):
    write(real, {"broker.conf": conf(), "docker-compose.yml": "services:\n  db:\n    image: mysql\n"})
    write(real, {"chart/values.yaml": "services:\n  image: {{ .Values.rocketmq }}: [\n"})
    assert findings(capsys, real) == []


def test_repeats_are_printed_once_and_stay_in_json(real, capsys):
    copied = {"mapedFileSizeCommitLog": 1024, "storePathIndex": "/index", "fileReservedTime": "48 "}
    write(real, {f"broker-{name}.conf": conf(f"broker-{name}", **copied) for name in "abcd"})
    out = mqplay(capsys, "doctor", real)[1]
    assert out.count("⚠") == 3 and out.endswith("3 warnings; 9 repeats merged\n")
    places = [f"{one['file']}:{one['line']}" for one in findings(capsys, real)]
    assert len(set(places)) == 12 and all(place in out for place in places)


@pytest.mark.parametrize(
    ("keys", "rule"),
    [
        ({}, None),
        ({"image": "apache/rocketmq:5.3.1", "settings": {"storePathRootDir": "/data "}}, None),
        ({"settings": {"brokerIP1": None}}, "unreachable_address"),
        ({"command": "sh mqbroker -n rmq:9876"}, "unreachable_address"),
        ({"ports": '["20911:10911"]'}, "unreachable_address"),
        ({"ports": None}, "unreachable_address"),
        ({"command": "mqbroker -c /etc/broker.conf -n localhost:9876"}, "no_name_server"),
        ({"command": "mqbroker -c /etc/broker.conf"}, "no_name_server"),
    ],
    ids=range(8),
)
def test_an_import_has_the_same_fault_and_its_fix_works(real, tmp_path, capsys, keys, rule):
    keys = keys | {"settings": {"autoCreateTopicEnable": "true"} | keys.get("settings", {})}
    before = fingerprint(write(real, project(**keys)))
    mqplay(capsys, "import", real / "docker-compose.yml", "--home", tmp_path / "copy")
    with Play(tmp_path / "copy") as play:
        assert bool(play.codes("send T")) == bool(rule)
        if rule:
            play(f"fix {rule}\nadvance 1m")
            assert play.codes("send T") == []
    assert fingerprint(real) == before


@pytest.mark.parametrize(("published", "rules"), [(20000, []), (10912, ["container_address"])])
def test_a_slave_of_5_dials_ha_listen_port(real, capsys, published, rules):
    image = "apache/rocketmq:5.3.3"
    slave = f"""  slave:
    image: {image}
    command: sh mqbroker -n rmq:9876 -c /etc/slave.conf
    volumes: [./slave.conf:/etc/slave.conf]
"""
    settings = {"brokerIP2": "192.0.2.7", "haListenPort": 20000}
    files = project(slave, settings, image=image, ports=f'["10911:10911", "{published}:{published}"]')
    write(real, files | {"slave.conf": conf(namesrvAddr=None, brokerId=1, brokerRole="SLAVE")})
    assert serious(findings(capsys, real)) == rules
