"""A committed message that had a delay or a timer never comes, from mqplay or from RocketMQ."""

from contextlib import closing

from tests.interop.clients import BuiltIn, go_clients
from tests.interop.pairing import Teller


def test_only_the_ones_without_both_come(servers, tmp_path):
    servers.add("broker-a", transactionOpBatchInterval=50)
    with closing(BuiltIn(tmp_path / "ours", servers.namesrv)) as ours, closing(go_clients(tmp_path / "go")) as go:
        go.namesrv = servers.namesrv
        t, gopher = Teller(ours, servers, ours, None), Teller(go, servers, ours, None)
        t.topic("T", 1, 1)
        t("consumer add c1 -g g -t T")
        assert gopher.sent("send T --transaction commit") == {"broker-a:0": 1}
        t.gets(c1=1)
        assert gopher.sent("send T --transaction commit --delay 1") == {"broker-a:0": 1}
        if servers.is_5:
            assert t("send T --transaction commit --timer 2s")["statuses"] == {"SEND_OK": 1}
        t("send T --delay 2")  # due after the others
        t.gets(c1=2)
        servers.let_pass(6)
        t.gets(c1=2)
