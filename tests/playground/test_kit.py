"""The test kit, used as another project would use it."""

import asyncio
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

import mqplay
from tests.outcomes import ROOT

FAILING = """
def test_that_fails(rocketmq):
    rocketmq.do("conf set broker-a autoCreateTopicEnable=false\\ntopic create T -b broker-a -r 1 -w 2")
    assert rocketmq.do("send Typo")["errors"] == []


def test_own_packages_are_the_projects():
    import sys

    import engine, themes

    assert engine.MINE and themes.MINE and "playground" not in sys.modules
"""


def test_the_manuals_example_in_a_project_with_its_own_engine_and_themes(tmp_path):
    for name in ("engine", "themes"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("MINE = True\n")
    example = (ROOT / "docs/testing.md").read_text("utf-8").split("```python\n")[1].partition("```")[0]
    (tmp_path / "test_orders.py").write_text(example + FAILING)
    command = [sys.executable, "-m", "pytest", "-q", "-n", "2", "--strict-markers", "--basetemp", "temp"]
    path = os.pathsep.join([str(tmp_path), str(Path(mqplay.__file__).parents[1])])
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True)
    said = done.stdout.decode()
    assert "1 failed, 3 passed" in said, said
    assert "written but never read" in said and "autoCreateTopicEnable=false." in said


def test_whole_messages_in_order(rocketmq):
    rocketmq.do("\ufeff# as read from a script that has a byte-order mark")
    rocketmq.do(f"topic create T -b broker-a\n\n# a comment\nsend T --body {'长' * 3000} --tag A\nsend T -n 30 --tag B")
    first, *rest = rocketmq.messages("T")
    assert first.body == "长".encode() * 3000 and first.properties["TAGS"] == "A"
    assert [message.body.split()[1] for message in rest] == [b"%d" % number for number in range(1, 31)]
    assert rocketmq.messages("T", tag="B") == rest


def test_a_mistake_is_refused_and_the_cluster_goes_on(rocketmq):
    for line in ("nonsense", "send 'unclosed", "expect topic.Nope.messages == 1", "send T --body " + "x" * (17 << 20)):
        with pytest.raises(mqplay.Refused) as refusal:
            rocketmq.do(line)
        assert refusal.value.code == -1
    assert rocketmq.do("send T")["errors"] == []


def test_a_group_that_does_not_catch_up_says_why(rocketmq):
    for group in ("g", "retry"):  # the second is also a term that `why` knows
        with pytest.raises(mqplay.NotCaughtUp, match="has not subscribed"):
            rocketmq.wait_until_caught_up(group, timeout=0)
    rocketmq.do("topic create T -b broker-a -r 1 -w 2\nconsumer add c -g g -t T --rate 0\nsend T -n 4")
    with pytest.raises(mqplay.NotCaughtUp, match="is 4 behind"):
        rocketmq.wait_until_caught_up("g", timeout=0)


@pytest.mark.parametrize("rocketmq", ["4.9", "5.3"], indirect=True)
async def test_async_tests_on_either_version(rocketmq, request):
    conf, _ = await asyncio.gather(rocketmq.aio.do("show conf broker-a"), rocketmq.aio.do("topic create T -b broker-a"))
    assert conf["playground.rocketmq"] == request.node.callspec.params["rocketmq"]
    await rocketmq.aio.do("consumer add c -g g -t T\nsend T --delay 17")
    await rocketmq.aio.advance(timedelta(hours=1))
    await rocketmq.aio.wait_until_caught_up("g")
    assert len(await rocketmq.aio.messages("T")) == 1


def test_a_cluster_that_does_not_start_or_is_closed_says_so():
    with pytest.raises(mqplay.ServerGone, match="is not one of"):
        mqplay.RocketMQ("6")
    with mqplay.RocketMQ("4.9.8") as cluster:
        assert cluster.home.is_dir()
    assert not cluster.home.exists()
    with pytest.raises(mqplay.ServerGone, match="closed"):
        cluster.do("show cluster")


def test_the_plugin_imports_only_a_little_of_the_standard_library():
    code = "import sys, pytest; before = {*sys.modules}; import mqplay.plugin; print(*{*sys.modules} - before)"
    folder = Path(mqplay.__file__).parents[1]
    added = subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).split()
    assert {name.partition(".")[0] for name in added} - sys.stdlib_module_names == {"mqplay"}
    assert "asyncio" not in added


@pytest.mark.rocketmq("5.3")
def test_a_group_that_pops_has_caught_up_only_when_it_has_answered(rocketmq):
    rocketmq.do("topic create T -b broker-a\nconsumer add hung -g g -t T --proxy proxy --rate 0")
    rocketmq.do("consumer add failing -g h -t T --proxy proxy --fail-rate 1\nsend T -n 3\nadvance 1s")
    with pytest.raises(mqplay.NotCaughtUp, match="has not acknowledged 3"):
        rocketmq.wait_until_caught_up("g", timeout=0)
    rocketmq.wait_until_caught_up("h")
