"""kill -9 at random moments under load: python -m tests.benchmarks.kill_rounds [--rounds 200] [--rocketmq 5.3]"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path

from tests.durability.server import Rounds


async def main(count, seed, version):
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="mqplay-") as folder:
        rounds = Rounds(Path(folder) / "home", seed, version)
        for number in range(count):
            await rounds.play(number)
            if number % 20 == 19:
                print(f"round {number + 1}: {len(rounds.acknowledged):,} acknowledged", flush=True)
        await rounds.finish()
        torn = len(list(rounds.home.glob("store/*/damaged/*")))
    print(
        f"{count} kills under load and {rounds.kills_while_starting} more while starting, in "
        f"{time.monotonic() - began:.0f} s. The home opened every time, with {torn} torn records set aside, "
        f"and all {len(rounds.acknowledged):,} acknowledged messages were read back."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rocketmq", choices=("4.9", "5.3"), default="4.9")
    options = parser.parse_args()
    asyncio.run(main(options.rounds, options.seed, options.rocketmq))
