"""`trunkline ask --task ID --wait`, on a task that is still at work when it is first read."""

import asyncio

from typer.testing import CliRunner

from tests.support.bare import Bare
from trunkline import cli
from trunkline.client.connection import Connection


async def test_it_shows_only_the_result_even_if_that_comes_before_it_listens(lab, monkeypatch):
    may_finish, loop = asyncio.Event(), asyncio.get_running_loop()
    next_change = Connection.next_change

    async def slow(turn):
        await may_finish.wait()
        await turn.answer("Done.")

    await lab.start(Bare("slow", slow))
    alice = lab.client(door="slow")
    task = await alice.send("go", immediately=True)

    async def late(*arguments):
        loop.call_soon_threadsafe(may_finish.set)
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(alice.ended(task.id), loop))
        return await next_change(*arguments)

    monkeypatch.setattr(Connection, "next_change", late)
    as_alice = "--gateway", lab.url, "--token", lab.token("alice")
    words = ["ask", "--task", task.id, "--wait", *as_alice]
    ran = await asyncio.to_thread(CliRunner().invoke, cli.app, words)
    assert (ran.exit_code, ran.output) == (0, "Done.\n")
