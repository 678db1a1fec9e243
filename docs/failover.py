"""Makes the picture of the Replicas tab in screens.md: python docs/failover.py"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from playground.cli.sessions import opened
from playground.language.script import parse_script
from playground.sharing.svg import Picture, drawn
from playground.text import words
from playground.ui.picture import cells_of, unseen_app

SIZE = (132, 40)
SCRIPT = """
cluster add --dledger preferredLeaderId=n0
topic create Orders -b broker-a
advance 45s
send Orders -n 12
link cut broker-a-n0 broker-a-n1
link cut broker-a-n0 broker-a-n2
send Orders
advance 35s
send Orders -n 5
advance 1200ms
clock pause
"""


async def record(home: Path) -> Picture:
    async with opened(home, autosave=False) as session:
        await session.execute_all([line.call for line in parse_script(SCRIPT)])
        async with session.busy, unseen_app(session, SIZE) as app:
            await app.main.action_tab("replicas")
            await asyncio.sleep(0.5)  # for the layout to follow
            return cells_of(app)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MQPLAY_CONFIG"] = scratch  # the default theme and keys, whoever runs this
        words.set_language("en")
        picture = asyncio.run(record(Path(scratch, "home")))
    Path(__file__).with_suffix(".svg").write_text(drawn([picture], "mqplay"), "utf-8")
