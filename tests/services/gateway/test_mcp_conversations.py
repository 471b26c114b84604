"""`gateway_ask` within a conversation."""

from tests.support.bare import Bare
from tests.support.mcp_client import connect, said, task_of


def following(result, text):
    return "gateway_ask", {"text": text, "conversation": task_of(result)["conversation"]}


async def test_a_conversation_is_named_in_each_result_and_goes_on_by_that_name(lab):
    async def book(turn):
        await (turn.ask("Which day?") if turn.text == "a table" else turn.answer(turn.text))

    await lab.start(desk := Bare("desk", book))
    async with connect(lab.client()) as alice, connect(lab.client("bob")) as bob:
        asked = await alice.call_tool("gateway_ask", {"text": "a table", "skill": "desk.run"})
        assert task_of(asked)["conversation"] in asked.content[-1].text
        assert (
            task_of(await bob.call_tool(*following(asked, "Monday")))["id"] != task_of(asked)["id"]
        )
        booked = await alice.call_tool(*following(asked, "Friday"))
        assert (said(booked), task_of(booked)["id"]) == ("Friday", task_of(asked)["id"])
        tool, arguments = following(booked, "for two")
        await alice.call_tool(tool, arguments | {"skill": "desk.run"})
    assert desk.turns[-1].message["contextId"] == desk.turns[0].message["contextId"]


async def test_a_models_yes_in_a_conversation_approves_nothing(lab):
    shredder = Bare("shredder")
    await lab.start(shredder, agents={"shredder": {"skills": {"run": {"approval": "owner"}}}})
    async with connect(alice := lab.client()) as client:
        asked = await client.call_tool("gateway_ask", {"text": "go", "skill": "shredder.run"})
        for words in "yes", f"yes {task_of(asked)['approval']['id'][-4:]}":
            assert said(await client.call_tool(*following(asked, words))).startswith("Not finished")
    assert ((await alice.get(task_of(asked)["id"])).state, shredder.turns) == ("INPUT_REQUIRED", [])
