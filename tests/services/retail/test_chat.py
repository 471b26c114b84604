"""The shop, through the official `openai` client."""

import subprocess
import sys

from tests.support.chat import Chat
from tests.support.manual import blocks
from tests.support.processes import environment


async def test_an_order_is_cancelled_in_talk_and_the_managers_approval_is_learnt_later(shop, alice):
    chat = Chat(alice)
    assert "Which order" in await chat.say("Please cancel my order, I ordered it by mistake")
    assert alice.large in await chat.say("the laptop")
    assert "Waiting for a manager" in await chat.say("yes, cancel it")
    task = await alice.get(chat.ids["task"])
    assert "manager" in await chat.say("any news?")
    await shop.client("mona", "manager").decide(task.approval)
    done = await alice.ended(task)
    news = await chat.say("any news?")
    assert "a manager approved it" in news and news.count(done.text) == 1
    assert "cancelled" in await chat.say(f"What is the status of order {alice.large}?")


def test_the_manuals_example_runs(shop, alice):
    code = blocks("docs/how-to/connect-chat-client.md", "python")[0].replace(
        "#W1000002", alice.large
    )
    ran = subprocess.run(
        [sys.executable, "-c", code.replace("http://127.0.0.1:8000", shop.url)],
        env=environment({"TRUNKLINE_TOKEN": alice.token}),
        capture_output=True,
        text=True,
    )
    assert "Waiting for a manager" in ran.stdout, ran.stderr
