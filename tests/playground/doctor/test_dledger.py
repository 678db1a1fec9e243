"""The doctor on DLedger groups: live, and from their files."""

import pytest

from tests.deployments import conf, findings, mqplay, serious, topics, write
from tests.playground.doctor.test_rules import tell
from tests.support import Play

N0, N1, N2 = (f"broker-a-n{number}" for number in range(3))
GROUP = "cluster add --dledger preferredLeaderId=n0; topic create T -b broker-a; advance 45s; send T"
PEERS = "n0-192.0.2.1:40911;n1-192.0.2.2:40911;n2-192.0.2.3:40911"


def changed(node, setting):
    return f"conf set {node} {setting}; broker restart {node}; advance 10s"


# For test_replica_rules.py. name: (what makes it fire, the near miss)
STORIES = {
    "no_quorum": (f"broker kill {N0}; broker freeze {N1}", f"broker kill {N0}"),
    "no_quorum/links": (
        f"link cut {N0} {N1}; link cut {N0} {N2}; link delay {N1} {N2} 2s",
        f"link cut {N0} {N1}; link cut {N0} {N2}",
    ),
    "electing": (f"broker kill {N0}", f"broker kill {N0}; advance 8s"),
    "member_missing": (f"broker stop {N2}", f"broker restart {N2}"),
    "peers_differ/group": (changed(N2, "dLegerGroup=other"), ""),
    "peers_differ/peers": (
        changed(N2, "dLegerPeers=n2-127.0.0.1:40913"),
        changed(N2, "dLegerPeers=n2-0.0.0.0:40913;n1-127.0.0.1:40912;n0-localhost:40911"),
    ),
    "peers_differ/name": (changed(N2, "brokerName=broker-b"), ""),
    "peers_differ/preferred": (changed(N2, "preferredLeaderId=n1"), ""),
    "two_members": ("cluster add --dledger --replicas 2", "cluster add --dledger --replicas 5"),
    "successor_lacks": ("topic create New -b broker-a", "topic create New -b broker-a; advance 10s"),
    "master_lacks": (
        f"topic create New -b broker-a; broker kill {N0}; advance 8s",
        f"topic create New -b broker-a; advance 10s; broker kill {N0}; advance 8s",
    ),
}
EVERY_EVENT = (
    f"broker kill {N2}; advance 1s; send T; broker powercut {N1}; send T; advance 15s; broker freeze {N0}; "
    f"broker start {N1}; broker start {N2}; advance 45s; send T; broker thaw {N0}; advance 30s; broker kill {N0}; "
    "advance 10s"
)


def test_a_member_with_a_later_term_and_a_shorter_log_stays_out_until_the_next_election(play):
    tell(play, GROUP, f"broker stop {N2}; send T")
    (play.store(N2) / "dledger-n2" / "currterm").write_text("currTerm=9\nvoteLeader=\n")
    play(f"broker start {N2}\nadvance 5m")
    assert play.rules() == ["stranded_member"]
    assert N2 in play("fix stranded_member\nshow replicas broker-a")["inSync"]


def members(count=3, **settings):
    shared = {"enableDLegerCommitLog": "true", "dLegerGroup": "g", "dLegerPeers": PEERS} | settings
    return {
        f"n{n}/broker.conf": conf(dLegerSelfId=f"n{n}", brokerIP1=f"192.0.2.{n + 1}", **shared) for n in range(count)
    }


FILES = {
    "two_members": members(2, dLegerPeers=PEERS.rpartition(";")[0]),
    "peers_differ": members() | members(1, dLegerPeers=PEERS.replace(".3:", ".4:")),
    "peers_differ/plain": members() | {"n2/broker.conf": conf(brokerIP1="192.0.2.3", brokerRole="SLAVE", brokerId=7)},
    "dledger_can_lose/flush": members(flushDiskType="SYNC_FLUSH"),
    "dledger_can_lose/temporary": members(storePathRootDir="/tmp/rmqstore"),
    "dledger_can_lose/one_host": members(dLegerPeers="n0-192.0.2.1:1;n1-192.0.2.1:2;n2-192.0.2.3:1"),
    "successor_lacks": members()
    | {f"n{n}/store/config/topics.json": topics(**{"T": (4, 4, 6)} if n < 2 else {}) for n in range(3)},
}


@pytest.mark.parametrize("name", FILES)
def test_a_rule_warns_on_files(tmp_path, capsys, name):
    found = findings(capsys, write(tmp_path, FILES[name]))
    assert name.partition("/")[0] in serious(found)
    assert mqplay(capsys, "doctor", tmp_path, "--lang", "zh")[1] != mqplay(capsys, "doctor", tmp_path)[1]


@pytest.mark.parametrize("count", [1, 3])
def test_sound_confs_give_no_warning_and_elect_a_master_once_imported(tmp_path, capsys, count):
    assert serious(findings(capsys, write(tmp_path / "real", members(count)))) == []
    mqplay(capsys, "import", tmp_path / "real", "--home", tmp_path / "home")
    with Play(tmp_path / "home") as play:
        assert len(play("show replicas broker-a")["inSync"]) == count
        assert play("topic create T -b broker-a\nsend T")["statuses"] == {"SEND_OK": 1}


@pytest.mark.parametrize("given", ["", "store", f"store/{N1}"])
def test_exported_stores_are_read_and_imported_with_their_messages(play, tmp_path, capsys, given):
    tell(play, GROUP, "send T -n 4; advance 2s")
    play.quit()
    mqplay(capsys, "export", tmp_path / "out", "--home", play.home)
    assert set(serious(findings(capsys, tmp_path / "out" / given))) <= {"dledger_can_lose"}  # if that is in /tmp
    mqplay(capsys, "import", tmp_path / "out" / given, "--home", tmp_path / "again")
    with Play(tmp_path / "again") as again:
        assert again("consumer add c1 -g g -t T\nsend T\nadvance 1s\nshow consumer c1")["received"] == 6


def test_what_a_leader_of_its_own_acknowledged_is_lost_when_it_rejoins(play):
    tell(play, GROUP, changed(N0, "dLegerPeers=n0-127.0.0.1:40911"), f"broker kill {N1}; broker kill {N2}")
    assert play("advance 40s\nsend T -n 3")["errors"] == []
    tell(play, f"broker start {N1}; broker start {N2}; advance 10s")
    assert play.rules() == ["peers_differ"]
    assert "two leaders with two logs" in str(play("why T")["causes"])


def test_a_clean_stop_of_the_leader_leaves_only_a_missing_member(play):
    tell(play, GROUP, f"broker stop {N0}; advance 10s")
    assert play.rules() == ["member_missing"]


def test_a_duplicate_names_the_tries_that_waited_for_a_majority(play):
    tell(play, GROUP, f"consumer add c1 -g g -t T; broker kill {N1}; broker kill {N2}; send T; advance 10s")
    play(f"broker start {N1}\nadvance 1m")
    assert "stayed in the leader's log" in str(play("why c1")["causes"])
