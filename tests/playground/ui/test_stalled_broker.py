from tests.screen import at_the_screen

PRODUCERS = "".join(f"producer add p{n} -t T --rate 100\n" for n in range(5))


async def test_the_queue_is_drawn_under_its_broker_and_outlives_the_stall_for_a_minute(tmp_path):
    script = f"broker add broker-a\ntopic create T -b broker-a\n{PRODUCERS}broker stall broker-a 500ms\nadvance 100ms"
    async with at_the_screen(tmp_path, script) as person:
        assert "send ●● ▮▮▮ 3" in person.sees
        await person.run(*(f"producer stop p{n}" for n in range(5)), "advance 1s")
        assert "●● " not in person.sees.partition("Topics")[0] and "3 refused" in person.sees
        await person.run("advance 1m")
        assert "3 refused" not in person.sees


async def test_its_producers_say_that_it_is_busy(tmp_path):
    script = "broker add broker-a\nproducer add p1 -t T --rate 5\nadvance 1s\nbroker stall broker-a 1m\nadvance 10s"
    async with at_the_screen(tmp_path, script) as person:
        assert "✗ busy" in person.sees and "disk 50s" in person.sees
