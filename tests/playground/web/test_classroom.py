import asyncio
import hashlib
import shutil
import zipfile

import pytest

pytest.importorskip("textual_serve")

from aiohttp import WSServerHandshakeError

from playground import cli
from playground.cli.programs.web import _program
from playground.history.shipped import SAVES
from playground.labs import library
from playground.text.problems import Problem
from playground.web import room as rooms
from playground.web.seats import MOST_GUESSES, JoinCode
from playground.web.server import COOKIE
from tests.playground.web.visitors import Visitor, classroom


async def test_the_join_code_the_seats_and_the_guessing_are_limited(tmp_path):
    join_code = JoinCode()
    async with classroom(tmp_path, most=1, join_code=join_code) as (_, visitor):
        ada, bob = visitor(), visitor()
        with pytest.raises(WSServerHandshakeError):
            await ada.http.ws_connect("/ws")
        assert await ada.join(code="AAAA-AAAA") == 403
        assert not list(tmp_path.iterdir())
        assert await ada.join("<b>=Ada\x1b", code=join_code.code.lower().replace("-", " ")) == 200
        assert "&lt;b&gt;=Ada␛" in ada.page and join_code.code not in ada.page
        assert await bob.join(code=join_code.code, lang="zh") == 503
        assert "名额已满" in bob.page
        assert [await bob.join(code="x") for _ in range(MOST_GUESSES)][-2:] == [403, 429]
        assert await ada.join("Ada L.") == 200  # whoever has a seat is not asked again
        assert [path.read_text() for path in tmp_path.glob("*/name.txt")] == ["Ada L."]


async def test_other_sites_and_borrowed_folder_names_get_nothing(tmp_path):
    async with classroom(tmp_path) as (_, visitor):
        ada, eve = visitor(), visitor()
        await ada.join()
        (home,) = tmp_path.iterdir()
        assert (await ada.http.post("/seat", data={"name": "x"}, headers={"Origin": "http://a.test"})).status == 403
        assert (await eve.http.get("/", headers={"Host": "rebound.test"})).status == 403
        for token in (home.name, f"../{home.name}", hashlib.sha256(b"").hexdigest()):
            assert (await eve.http.get("/ws", headers={"Cookie": f"{COOKIE}={token}"})).status == 403
        for path in ("/own/..%2fseats.py", "/static/%2e%2e/server.py", "/static/", "/download/x"):
            assert (await eve.http.get(path)).status in (403, 404)


async def test_a_visitor_keeps_a_cluster_and_reaches_nothing_else(tmp_path):
    psutil = pytest.importorskip("psutil")
    (outside := tmp_path / "outside.mqp").write_text("broker add stolen\n")
    async with classroom(tmp_path / "class") as (school, visitor):
        ada = visitor()
        await ada.join()
        await ada.connect()
        ((seat, terminal),) = school.room.terminals.items()
        for nonsense in ("{", '["stdin", 5]', '["resize", {"width": 1e99}]', "[]"):
            await ada.socket.send_str(nonsense)
        await ada.socket.send_json(["resize", {"width": 120, "height": 40}])
        await ada.run(f"load {outside}", "no save called")
        await ada.run("save 我的", "Saved")
        assert psutil.Process(terminal._process.pid).net_connections("inet") == []

        await ada.socket.send_json(["stdin", "S"])
        await ada.sees("download")
        await ada.socket.send_json(["stdin", "d"])
        key = (await ada.sees("deliver_file_start")).rpartition(b'deliver_file_start", "')[2].partition(b'"')[0]
        (copy := tmp_path / "copy").write_bytes(await (await ada.http.get(f"/download/{key.decode()}")).read())
        assert "conf/broker-a.conf" in zipfile.ZipFile(copy).namelist()

        first_tab = Visitor(ada.http)
        first_tab.socket = ada.socket
        await ada.connect()
        assert await first_tab.is_cut_off()
        assert school.room.terminals[seat] is terminal

        await ada.socket.close()
        terminal.page, terminal.left_at = None, -rooms.IDLE_SECONDS
        await school.room.stop_idle_and_overfull()
        assert not school.room.terminals and not (seat.home / "store" / "broker-a" / "abort").exists()


async def test_a_visitor_who_takes_too_much_disk_is_stopped_and_can_start_over(tmp_path):
    async with classroom(tmp_path, disk=2 << 20) as (school, visitor):
        ada = visitor()
        await ada.join()
        await ada.connect()
        (seat,) = school.room.terminals
        (seat.home / "bulk").write_bytes(b"x" * (5 << 20))
        await school.room.stop_idle_and_overfull()
        assert await ada.is_cut_off()
        assert (await ada.http.get("/")).status == 507
        assert await ada.join(clear="on") == 200
        await ada.connect()


async def test_two_clicks_on_join_take_one_seat_even_if_it_is_the_last(tmp_path):
    async with classroom(tmp_path, most=2) as (school, visitor):
        for taken, person in enumerate((visitor(), visitor()), 1):  # two people of one name, at one address
            await person.read("/")
            assert await asyncio.gather(person.join(), person.join()) == [200, 200]
            assert len(school.seats.taken) == taken and 'href="/seat"' in person.page


async def test_a_returning_visitor_keeps_their_own_cluster_when_the_class_moves_to_a_lab(tmp_path):
    async with classroom(tmp_path) as (school, visitor):
        ada = visitor()
        await ada.join()
        await ada.connect()
        await ada.run("topic create OnlyAdas -c DefaultCluster", "OnlyAdas is on")
        await school.room.stop_all()
        school.room.program = _program("1", None)
        await ada.connect("OnlyAdas")
        bob = visitor()
        await bob.join("Bob")
        assert b"OnlyAdas" not in await bob.connect("Your first message")


async def test_visitors_play_a_teachers_own_labs_and_no_others_beside_them(tmp_path):
    for name in ("ours", "next-week"):
        shutil.copytree(SAVES / "stale-tbw102", tmp_path / name)
        lesson = tmp_path / name / "lesson.en.md"
        lesson.write_text(f"# Lab-of-{name}\n" + lesson.read_text("utf-8").partition("\n")[2], "utf-8")
    (tmp_path / "track.toml").write_text('name = "Monday"\nlabs = ["ours", 1]\n')
    track = library.track(str(tmp_path / "track.toml"))
    async with classroom(tmp_path / "class", program=_program(None, track), track=track) as (school, visitor):
        ada, teacher = visitor(), visitor()
        await ada.join()
        await ada.connect("Lab-of-ours")
        await ada.run("lab answer 2", "lab answer 2")
        await ada.run(f"lab open {tmp_path / 'next-week'}", "There is no lab")
        page = await teacher.read(f"/class?key={school.teacher.key}")
        assert all(text in page for text in ("Monday", "Lab-of-ours", "step 2/", "1 answered", "1 connected"))
        await ada.run("lab next", "Your first message")
        await ada.run("lab open ours", "Lab-of-ours")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--track", "nowhere.toml"], "nowhere.toml"), (["--track", "hour", "--lab", "24"], "one hour")],
)
def test_a_bad_track_is_refused_before_anyone_can_join(tmp_path, flags, cause):
    with pytest.raises(Problem, match=cause):
        cli.run(["web", "--home", str(tmp_path / "class"), "--port", "0", *flags])
    assert not list(tmp_path.iterdir())
