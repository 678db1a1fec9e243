"""The doctor and the import, on a running broker and on the files that it leaves."""

from contextlib import closing
from datetime import datetime

from tests.deployments import findings, fingerprint, mqplay, serious
from tests.interop.clients import BuiltIn
from tests.interop.servers import wait_for
from tests.support import Play


def test_a_broker_its_files_and_their_import_have_the_same_fault(servers, tmp_path, capsys):
    servers.add("broker-a", mappedFileSizeCommitLog=1 << 30)
    assert findings(capsys, "--namesrv", servers.namesrv) == []
    with closing(BuiltIn(tmp_path / "clients", servers.namesrv)) as clients:
        clients.do(f"mqadmin updateTopic -b {servers.address('broker-a')} -t T -r 2 -w 4")
        wait_for(lambda: "error" not in clients.do("mqadmin topicRoute -t T"))
        assert clients.do("send T -n 16")["statuses"] == {"SEND_OK": 16}
    [live] = wait_for(
        lambda: [f for f in findings(capsys, "--namesrv", servers.namesrv) if "queues: 8" in f["message"]]
    )
    mqplay(capsys, "import", "--namesrv", servers.namesrv, "--home", tmp_path / "topology")
    servers.stop("broker-a")
    paths, tables = (servers.conf("broker-a"), servers.store("broker-a")), servers.store("broker-a") / "config"
    before = fingerprint(tables)
    [on_files] = findings(capsys, *paths)
    assert on_files["message"] == live["message"]
    mqplay(capsys, "import", *paths, "--home", tmp_path / "whole")
    assert fingerprint(tables) == before
    for home, messages in (("topology", 0), ("whole", 16)):
        with Play(tmp_path / home) as play:
            assert play.rules() == ["unread_queues"]
            play("fix unread_queues\nconsumer add c -g g -t T\nadvance 1s")
            assert play.received("c") == messages


def test_a_backlog_that_is_about_to_expire(servers, tmp_path, capsys):
    hour = f"{(datetime.now().hour + 3) % 24:02}"
    servers.add("broker-a", mappedFileSizeCommitLog=8192, fileReservedTime=1, deleteWhen=hour, diskMaxUsedSpaceRatio=95)
    with closing(BuiltIn(tmp_path / "clients", servers.namesrv)) as clients:
        clients.do(f"mqadmin updateTopic -b {servers.address('broker-a')} -t T -r 1 -w 1")
        wait_for(lambda: "error" not in clients.do("mqadmin topicRoute -t T"))
        clients.do("send T")
        clients.do("consumer add c -g g -t T")
        wait_for(lambda: clients.do("show consumer c")["received"])
        clients.do("consumer stop c")
        clients.do("send T -n 100")
    # A real broker fills its queues a moment after it has answered the sends.
    assert wait_for(lambda: serious(findings(capsys, "--namesrv", servers.namesrv))) == ["expiring_unconsumed"]
    servers.stop("broker-a")
    assert serious(findings(capsys, servers.conf("broker-a"), servers.store("broker-a"))) == ["expiring_unconsumed"]
