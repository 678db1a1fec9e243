"""The manual's JUnit example, as printed."""

import os
import subprocess
import sys
from pathlib import Path

from tests.interop import toolchain
from tests.outcomes import ROOT


def test_the_manuals_junit_example(tmp_path):
    source = tmp_path / "OrdersTest.java"
    source.write_text((ROOT / "docs/testing.md").read_text("utf-8").split("```java\n")[1].partition("```")[0])
    classes = toolchain.class_path(source, toolchain.JUNIT)
    command = toolchain.java(
        tmp_path, classes, "org.junit.platform.console.ConsoleLauncher", "execute", "-c", "OrdersTest"
    )
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert "1 tests successful" in done.stdout and done.returncode == 0, done.stdout + done.stderr
    assert '"type": "ReplyDropped"' in done.stderr
