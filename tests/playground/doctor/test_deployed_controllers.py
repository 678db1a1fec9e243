"""The doctor and import on the controllers of a compose project."""

import pytest

from tests.deployments import conf, findings, mqplay, write
from tests.support import Play

UNCLEAN = "controllerDLegerPeers=n0-controller:9878\ncontrollerDLegerSelfId=n0\nenableElectUncleanMaster=true\n"
BROKER = """  broker:
    image: apache/rocketmq:5.3.3
    command: sh mqbroker -c /etc/broker.conf
    volumes: [./broker.conf:/etc/broker.conf]
"""


def project(command="sh mqcontroller -c /etc/mq/own.conf", volume="./mq/own.conf:/etc/mq/own.conf", broker=BROKER):
    controller = f"  controller: {{image: 'apache/rocketmq:5.3.3', command: '{command}', volumes: ['{volume}']}}\n"
    return {
        "docker-compose.yml": f"services:\n{controller}{broker}",
        "broker.conf": conf(enableControllerMode="true", controllerAddr="controller:9878", allAckInSyncStateSet="true"),
        "mq/own.conf": UNCLEAN,
    }


def unclean_at(capsys, path):
    return [(it["file"], it["line"]) for it in findings(capsys, path) if "UncleanMaster" in str(it)]


@pytest.mark.parametrize("named", ["", "docker-compose.yml"])
@pytest.mark.parametrize(
    "files",
    [
        project(),
        project(volume="./mq:/etc/mq"),
        project('sh -c "cd /etc/mq && mqnamesrv --configFile=own.conf"'),
        project(broker=""),
    ],
)
def test_the_conf_that_a_controller_is_given_is_read_once(tmp_path, capsys, files, named):
    write(tmp_path, files)
    assert unclean_at(capsys, tmp_path / named) == [(str(tmp_path / "mq/own.conf"), 3)]


@pytest.mark.parametrize(("files", "named"), [(project(), "docker-compose.yml"), (project("./start.sh"), "")])
def test_an_import_elects_as_that_conf_says(tmp_path, capsys, files, named):
    assert mqplay(capsys, "import", write(tmp_path / "real", files) / named, "--home", tmp_path / "home")[0] == 0
    with Play(tmp_path / "home") as play:
        assert play("show controller")["enableElectUncleanMaster"] is True
