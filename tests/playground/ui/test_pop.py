"""A POP queue in the Cluster tab."""

from tests.screen import at_the_screen

SETUP = """
    broker add broker-a playground.rocketmq=5.3
    proxy add px
    topic create T -b broker-a -r 2 -w 2 --type NORMAL
    consumer add c1 -g g -t T --proxy px --rate 0
    advance 1s
    send T -n 6
    advance 20s
"""


async def test_it_has_no_owner_and_its_messages_run_out_of_time_and_come_back(tmp_path):
    async with at_the_screen(tmp_path, SETUP) as person:
        assert "shared" in person.sees and "no owner" not in person.sees
        assert "c1 holds 3 ▰▰▰▰▱▱ back in 40s" in person.sees
        await person.run("advance 45s")
        assert "retries · 6 came back" in person.sees and "c1 holds" not in person.sees


async def test_the_revive_log_does_not_crowd_the_messages_out_of_their_list(tmp_path):
    async with at_the_screen(tmp_path, SETUP) as person:
        await person.press("3")
        assert "6 messages" in person.sees and " ck " not in person.sees
        await person.press("/", *"--tag ck", "enter")
        assert " ck " in person.sees


async def test_the_groups_tab_gives_a_member_that_pops_no_queues_and_no_lag(tmp_path):
    async with at_the_screen(tmp_path, SETUP) as person:
        await person.press("7")
        assert "c1  pops, and owns no queue · through px" in person.sees


async def test_the_nodes_of_a_mixed_cluster_show_their_versions(tmp_path):
    async with at_the_screen(tmp_path, f"{SETUP}\nbroker add broker-b") as person:
        assert "5.3 :10911" in person.sees and "4.9 :10921" in person.sees
