"""A conversation outlasts a gateway, and its length adds nothing to the cost of a turn."""

import sqlite3

import sqlalchemy as sa

from tests.support.help_desk import Talk, start


async def test_it_goes_on_after_a_restart_and_at_another_replica(each_lab):
    say = Talk(await start(each_lab))
    asked = await say("open a ticket")
    await say("what is the weather today?")
    await each_lab.restart()
    if each_lab.database:
        await each_lab.twin("gateway")
        say.client = each_lab.client(say.user, at="gateway 2")
    assert (await say("thank you")).hop["skill"] == "weather.run"
    assert (await say("back to my ticket")).id == asked.id


async def test_the_database_does_no_more_for_a_late_turn_than_for_an_early_one(lab):
    steps = []

    def count_steps(connection, _):
        if isinstance(connection, sqlite3.Connection):
            connection.set_progress_handler(lambda: steps.append(1), 10)

    async def cost_after(turns):
        for _ in range(turns):
            await say("", {}, skill="weather.run")
        costs = []
        for _ in range(3):  # the least, since the gateway's chores are counted too
            steps.clear()
            await say("will it rain tomorrow?")
            costs.append(len(steps))
        return min(costs)

    sa.event.listen(sa.pool.Pool, "connect", count_steps)
    try:
        say = Talk(await start(lab, history=4))
        early, late = await cost_after(35), await cost_after(70)
    finally:
        sa.event.remove(sa.pool.Pool, "connect", count_steps)
    assert late <= 1.1 * early
    assert len(lab.agents["weather"].turns[-1].metadata["history"]) == 4
