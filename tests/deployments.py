"""Small deployments written as files, and the mqplay command run on them."""

import hashlib
import json
import os
from pathlib import Path

import pytest

from playground import cli

# A folder of files that people saved in public repositories, with an expected.json. It is no part of this project.
WILD = Path(os.environ.get("MQPLAY_WILD_FILES") or os.devnull)
needs_wild = pytest.mark.skipif(not (WILD / "expected.json").exists(), reason="set MQPLAY_WILD_FILES")
STOCK = """brokerClusterName = DefaultCluster
brokerName = broker-a
brokerId = 0
deleteWhen = 04
fileReservedTime = 48
brokerRole = ASYNC_MASTER
flushDiskType = ASYNC_FLUSH
"""
ACCOUNT = "accounts:\n  - accessKey: shop-app\n    secretKey: a-long-secret\n"


def conf(name="broker-a", **settings):
    """A sound production conf. None leaves a key out."""
    usual = {"brokerName": name, "namesrvAddr": "192.0.2.1:9876", "autoCreateTopicEnable": "false"}
    return "".join(f"{key}={value}\n" for key, value in (usual | settings).items() if value is not None)


def topics(**counts):
    """Each as (read, write, perm)."""
    table = {
        name: {"topicName": name, "readQueueNums": read, "writeQueueNums": write, "perm": perm}
        for name, (read, write, perm) in counts.items()
    }
    return json.dumps({"topicConfigTable": table}, indent="\t")


def groups(*names, **fields):
    return json.dumps({"subscriptionGroupTable": {name: {"groupName": name, **fields} for name in names}}, indent="\t")


def offsets(key, *values):
    return '{"offsetTable":{"' + key + '":{' + ",".join(f"{n}:{value}" for n, value in enumerate(values)) + "}}}"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def overwrite(path, position, data):
    with path.open("r+b") as file:
        file.seek(position)
        file.write(data)


def fingerprint(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path: (path.stat().st_mtime_ns, hashlib.sha1(path.read_bytes()).digest()) for path in files}


def mqplay(capsys, *words):
    status = cli.run([str(word) for word in words])
    return status, capsys.readouterr().out


def findings(capsys, *words):
    status, out = mqplay(capsys, "doctor", "--json", *words)
    found = json.loads(out)["findings"]
    assert status == any(finding["severity"] != "info" for finding in found)
    assert all(finding["fix"] for finding in found), "every finding says what to do"
    return found


def serious(found):
    return [finding["rule"] for finding in found if finding["severity"] != "info"]
