"""The size of saves, and the processor time of save, load and undo: python -m tests.benchmarks.saves"""

import tempfile
import time
from pathlib import Path

from tests.support import Play

CASES = {
    "The starter": "",
    "The starter, an hour on": "advance 1h",
    "100,000 messages of 1 KiB": "send Bulk -n 100000 --size 1k",
}


def timed(play, line):
    began = time.process_time()
    return play(line), time.process_time() - began


if __name__ == "__main__":
    for name, script in CASES.items():
        with tempfile.TemporaryDirectory(prefix="mqplay-") as folder, Play(Path(folder)) as play:
            play(f"load starter\n{script}\nsend Orders")
            (_, undo), (saved, save), (_, load) = (timed(play, line) for line in ("undo", "save it", "load it"))
            print(f"{name}: {saved['bytes'] / 1024:,.0f} KiB; save {save:.2f} s, load {load:.2f} s, undo {undo:.2f} s")
