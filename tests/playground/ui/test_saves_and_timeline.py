from tests.outcomes import mqplay
from tests.screen import at_the_screen


async def test_saving_and_loading_in_the_browser(tmp_path):
    async with at_the_screen(tmp_path, "broker add broker-a\nsend Orders -n 3", size=(80, 24)) as person:
        await person.press("S", "s")
        await person.type("mine")
        await person.press("enter")
        await person.run("send Later")
        (tmp_path / "saves" / "[red]bad.mqsave").write_bytes(b"PK")
        await person.press("S")
        assert "1 broker, 3 messages" in person.sees and "[red]bad" in person.sees
        await person.press("down", "enter")
        assert "load before-load-1" in person.sees
        assert "Later" not in person.app.snapshot.brokers[0].topics
        await person.press("S")
        await person.click("before-load-1")
        await person.press("delete", "y")
        assert (tmp_path / "removed" / "before-load-1-1" / "before-load-1.mqsave").exists()


async def test_rewinding_from_the_timeline_and_with_the_keys(tmp_path):
    def topics():
        return {"One", "Two"} & set(person.app.snapshot.brokers[0].topics)

    async with at_the_screen(
        tmp_path, "broker add broker-a\nsend One\nconf set broker-a brokerId=0\nsend Two"
    ) as person:
        await person.press("2", "3", "4", "1", "z")
        assert topics() == {"One"}
        await person.press("Z")
        assert topics() == {"One", "Two"}
        await person.press("T")
        assert "◆ conf set broker-a" in person.sees
        await person.press("up", "up", "enter", "2", "3", "4", "5", "T")
        assert topics() == set()
        assert "○ send One" in person.sees and "✗" not in person.sees


def test_a_damaged_file_is_refused_before_any_home_is_made(tmp_path):
    (tmp_path / "bad.mqsave").write_bytes(b"PK\3\4 and no more")
    run = mqplay("open", tmp_path / "bad.mqsave", "--home", tmp_path / "home")
    assert run.returncode == 2 and "bad.mqsave is damaged" in run.stderr
    assert not (tmp_path / "home").exists()


async def test_a_dropped_state_is_told_in_the_feed_whether_the_screen_was_open_or_not(tmp_path, monkeypatch):
    monkeypatch.setattr("playground.history.checkpoints.MOST_KEPT", 2)
    async with at_the_screen(tmp_path, "broker add broker-a\n" + "send A\nundo\n" * 3) as person:
        assert "were deleted: before-rewind-1" in person.sees
        await person.run("send A", "undo")
        assert "were deleted: before-rewind-2" in person.sees


async def test_a_small_screen_has_room_for_the_kept_states_name_and_what_it_is(tmp_path):
    async with at_the_screen(tmp_path, "broker add broker-a\nsend Orders --key beta", size=(80, 24)) as person:
        await person.run("lab open 4")
        assert "before-load-1" in person.sees
        await person.press("S")
        assert "after send Orders --key beta" in person.sees
