"""The start of a visitor's process: python -m playground.cli.visitor HOME BYTES ARGUMENT..."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from playground import cli
from playground.session import visitors

if sys.platform != "win32":
    import resource

MOST_MEMORY = 2 << 30  # of address space


def _confine(home: Path, disk: str) -> None:
    (home / "tmp").mkdir(exist_ok=True)
    os.environ[visitors.FLAG], os.environ[visitors.DISK] = "1", disk
    os.environ.update(MQPLAY_HOME=str(home), MQPLAY_CONFIG=str(home / "config"), TMPDIR=str(home / "tmp"))
    os.environ["WATCHFILES_FORCE_POLLING"] = "1"  # a class would use up the system's watches
    if sys.platform != "win32":
        os.setsid()  # the teacher's Ctrl-C is for the server, which then stops everyone in good order
        os.nice(5)  # the server answers first, however busy a visitor is
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(30)
    os._exit(1)


if __name__ == "__main__":
    _confine(Path(sys.argv[1]), sys.argv[2])
    threading.Thread(target=_exit_with, args=[os.getppid()], daemon=True).start()
    sys.argv[1:] = ["--home", sys.argv[1], *sys.argv[3:]]
    cli.main()
