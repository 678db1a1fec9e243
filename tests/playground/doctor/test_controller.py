"""The doctor and `why` on brokers under a controller: live, and from their files."""

import pytest

from engine.events.sending import SendDegraded
from tests.deployments import conf, findings, mqplay, serious, topics, write
from tests.playground.doctor.test_rules import tell
from tests.support import Play

N0, N1 = "broker-a-n0", "broker-a-n1"
GROUP = "cluster add --controller; topic create T -b broker-a; advance 45s; send T"
PARTITION = f"link cut {N0} controller; link cut {N0} {N1}"
LAX = f"conf set {N0} allAckInSyncStateSet=false"
STALE = f"broker kill {N1}; send T -n 2; broker kill {N0}; broker start {N1}; advance 10s"

# For test_replica_rules.py. name: (what makes it fire, the near miss)
STORIES = {
    "controller_down": ("controller kill", "controller restart"),
    "controller_down/frozen": ("controller freeze", ""),
    "controller_cut_off": (f"link cut {N1} controller", f"link delay {N1} controller 1s"),
    "controller_cut_off/address": (f"conf set {N1} controllerAddr=127.0.0.1:1; broker restart {N1}", ""),
    "two_masters": (f"{PARTITION}; advance 16s", f"{PARTITION}; advance 8s"),
    "no_master/electing": (f"broker freeze {N0}", f"broker kill {N0}"),
    "no_master/controller": (f"controller kill; broker kill {N0}", "controller kill"),
    "no_master/nobody": (STALE, f"controller set enableElectUncleanMaster=true; {STALE}"),
    "no_master/wiped": (
        f"broker kill {N1}; broker kill {N0}; broker wipe {N0}; broker start {N0}; broker start {N1}",
        "",
    ),
    "out_of_sync": (f"link cut {N0} {N1}", f"broker restart {N1}; advance 5s"),
    "too_few_in_sync": (f"conf set {N0} minInSyncReplicas=2; broker kill {N1}", f"conf set {N0} minInSyncReplicas=2"),
    "stranded_replica": (
        f"controller stop; broker restart {N0}; broker stop {N1}; controller start; advance 10s; "
        f"broker start {N1}; advance 45s",
        "",
    ),
    "controller_can_lose": (LAX, f"{LAX} inSyncReplicas=2"),
    "controller_can_lose/unclean": ("controller set enableElectUncleanMaster=true", ""),
    "successor_lacks": ("topic create New -b broker-a", "topic create New -b broker-a; advance 15s"),
    "master_lacks": (
        f"topic create New -b broker-a; broker kill {N0}",
        f"topic create New -b broker-a; advance 15s; broker kill {N0}",
    ),
}
EVERY_EVENT = (
    f"{PARTITION}; send T; advance 30s; link heal; advance 45s; conf set {N1} minInSyncReplicas=2; broker kill {N0}; "
    f"send T; broker kill {N1}; broker start {N0}; controller set enableElectUncleanMaster=true; advance 10s"
)


def test_brokers_without_a_controller_get_one(play):
    settings = "enableControllerMode=true allAckInSyncStateSet=true controllerAddr=127.0.0.1:9999"
    play(f"broker add a playground.rocketmq=5.3 {settings}")
    assert play.rules() == ["controller_down"]
    assert play("fix controller_down\nshow replicas a")["master"] == "a"


def test_the_fix_that_loses_messages_comes_last_and_says_so(play):
    tell(play, GROUP, STALE)
    safe, unclean = play("why broker-a")["fixes"]
    assert safe["commands"][0] == f"broker start {N0}" and "is lost" in unclean["risk"]


def test_a_master_that_waits_for_more_replicas_than_it_has_is_offered_no_plain_slave(play):
    tell(play, GROUP, f"{LAX} inSyncReplicas=3; producer add p sendMsgTimeout=4000; send T --from p")
    [entry] = (entry for entry in play.cluster.events.decisions() if isinstance(entry.event, SendDegraded))
    assert "broker add" not in str(play(f"why {entry.number}")["fixes"])


LOSSES = {
    "allAckInSyncStateSet": (f"{LAX}; {PARTITION}; send T -n 2; advance 16s", f"conf/{N0}.conf"),
    "minInSyncReplicas": (f"controller set enableElectUncleanMaster=true; {STALE}", f"conf/{N0}.conf"),
    "enableElectUncleanMaster": (
        f"controller set enableElectUncleanMaster=true; {STALE}",
        "conf/controller.properties",
    ),
}


@pytest.mark.parametrize("key", LOSSES)
def test_a_lost_message_names_the_setting_that_allowed_it(play, key):
    tell(play, GROUP, LOSSES[key][0])
    [lost] = (entry.event for entry in play.cluster.events.decisions() if entry.event.bad_outcome == "lost")
    told = play(f"why {lost.ids[0]}")
    assert [cause["file"] for cause in told["causes"] if cause["text"].startswith(f"{key}=")] == [LOSSES[key][1]]
    assert key in str(told["fixes"])


@pytest.mark.parametrize(
    ("story", "cause"),
    [
        (f"broker kill {N0}", "is the master now"),
        (f"controller kill; broker kill {N0}", "controller is not running"),
        (STALE, "waits rather than lose messages"),
        (f"conf set {N0} minInSyncReplicas=2; broker kill {N1}", "fewer copies than minInSyncReplicas"),
        (PARTITION, "times out before it gets FLUSH_SLAVE_TIMEOUT"),
        (f"producer set p sendMsgTimeout=4000; {PARTITION}", "after 3000 ms too few replicas"),
    ],
)
def test_a_send_that_does_not_get_send_ok_is_explained(play, story, cause):
    tell(play, GROUP, "producer add p -t T --rate 1; advance 2s", story, "advance 5s")
    assert cause in str(play("why p")["causes"])


def pair(second=None, **settings):
    shared = {"enableControllerMode": "true", "controllerAddr": "192.0.2.8:9878;192.0.2.9:9878", "brokerId": -1}
    shared |= {"brokerRole": "SLAVE", "allAckInSyncStateSet": "true"} | settings
    own = [{"brokerIP1": "192.0.2.1"}, {"brokerIP1": "192.0.2.2"} | (second or {})]
    return {f"n{n}/broker.conf": conf(**shared | own[n]) for n in range(2)}


CONTROLLER = "controllerDLegerPeers=n0-192.0.2.8:9878;n1-192.0.2.9:9878\ncontrollerDLegerSelfId=n0\n"
BESIDE = {"brokerIP1": "192.0.2.1", "listenPort": 10921, "storePathRootDir": "/data/n1"}
FILES = {
    "controllers_differ/some": pair({"controllerAddr": "192.0.2.8:9878"}),
    "controllers_differ/all": pair({"controllerAddr": "192.0.2.7:9878"}),
    "controllers_differ/plain": pair({"enableControllerMode": None, "brokerRole": None, "brokerId": 0}),
    "controller_address/unset": pair({"controllerAddr": None}),
    "controller_address/name_server": pair(controllerAddr="192.0.2.1:9876"),
    "controller_can_lose/async": pair({"allAckInSyncStateSet": None}),
    "controller_can_lose/temporary": pair(storePathRootDir="/tmp/rmqstore"),
    "shared_replica_file/epochs": pair(BESIDE, storePathEpochFile="/data/epochs"),
    "shared_replica_file/identity": pair(BESIDE, storePathBrokerIdentity="/data/identity"),
    "controller_can_lose/unclean": pair() | {"controller.conf": CONTROLLER + "enableElectUncleanMaster=true\n"},
    "successor_lacks": pair()
    | {f"n{n}/store/config/topics.json": topics(**{"T": (4, 4, 6)} if n < 1 else {}) for n in range(2)},
    "shared_store": pair(BESIDE | {"storePathRootDir": None}),
}


@pytest.mark.parametrize("name", FILES)
def test_a_rule_warns_on_files(tmp_path, capsys, name):
    found = findings(capsys, write(tmp_path, FILES[name]), "--rocketmq", "5.3")
    assert set(serious(found)) == {name.partition("/")[0]}


@pytest.mark.parametrize(
    "files",
    [
        pair({"controllerAddr": "192.0.2.9:9878;192.0.2.8:9878"}),
        pair(BESIDE) | {"controller.conf": CONTROLLER},
        pair(storePathEpochFile="/data/epochs"),
    ],
)
def test_sound_confs_give_no_warning(tmp_path, capsys, files):
    assert serious(findings(capsys, write(tmp_path, files))) == []


def test_an_import_elects_as_the_real_controller_would(tmp_path, capsys):
    mqplay(
        capsys, "import", write(tmp_path / "real", FILES["controller_can_lose/unclean"]), "--home", tmp_path / "home"
    )
    with Play(tmp_path / "home") as play:
        assert play("show controller")["enableElectUncleanMaster"] is True


@pytest.mark.parametrize("layout", ["--controller", "--dledger preferredLeaderId=n0"])
def test_why_tells_of_a_fresh_election_and_later_of_the_replica_that_is_still_missing(play, layout):
    tell(play, GROUP.replace("--controller", layout), f"broker kill {N0}; advance 10s")
    told = play("why broker-a")
    assert "elected leader" in told["title"] or "in epoch 2" in told["title"]
    assert f"{N0} is not running" in str(told["causes"]) and told["fixes"][0]["commands"][0] == f"broker start {N0}"
    assert play("advance 3m\nwhy broker-a")["title"] == play("show findings")[0]["message"]
