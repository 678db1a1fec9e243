"""The proxy in the Cluster and Config tabs."""

from tests.screen import at_the_screen

SETUP = """
    broker add broker-a playground.rocketmq=5.3
    proxy add px enableTopicMessageTypeCheck=false
    topic create T -b broker-a
    producer add p --proxy px -t T
"""


async def test_its_row_has_a_menu_and_its_producer_says_what_is_wrong(tmp_path):
    async with at_the_screen(tmp_path, SETUP) as person:
        assert ":8081" in person.sees and "through px" in person.sees
        await person.click("● px")
        await person.press("enter")
        await person.click("proxy kill px")
        await person.run("advance 2s")
        assert "no proxy" in person.sees


async def test_its_file_is_linted_as_it_is_typed_and_a_save_takes_effect(tmp_path):
    async with at_the_screen(tmp_path, SETUP) as person:
        await person.press("2")
        await person.click("rmq-proxy.json  ")
        await person.click("{")
        await person.press("end")
        await person.type('"maxMesageSize":9,')
        assert "maxMesageSize is ignored" in person.sees
        await person.type('"maxMessageSize":9,')
        await person.press("ctrl+s")
        assert person.session.snapshot().proxy("px").conf.max_message_size == 9
        await person.press("enter")
        await person.type('"useDelayLevel":"yes",')
        assert "can not cast" in person.sees and "maxMesageSize is ignored" in person.sees
