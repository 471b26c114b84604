"""Each framework's own A2A server, unpatched, read through each of our clients."""

import uuid

import pytest

from tests.frameworks.model import ANSWER
from tests.frameworks.running import Recipe, helpdesk_lab, text_of
from tests.support.mcp_client import connect

RECIPES = [
    Recipe("agno"),
    Recipe("agent_framework"),
    Recipe("agent_framework", stream=True),
    Recipe("pydantic_ai"),
    Recipe("strands"),
    Recipe("strands", stream=True),
    Recipe("adk"),
    Recipe("adk", "streaming"),
    Recipe("langgraph"),
    Recipe("javascript"),
    Recipe("javascript", stream=True),
]


@pytest.fixture(scope="module", params=[recipe.param for recipe in RECIPES])
async def fleet(request, tmp_path_factory, one_loop):
    async with helpdesk_lab(request.param, tmp_path_factory.mktemp("matrix")) as lab:
        lab.framework = request.param.framework
        yield lab


async def blocking(lab, words, context=None, user="alice"):
    task = await lab.client(user).send(words, context=context)
    return task.state == "COMPLETED", text_of(task.json.get("artifacts", [])) or task.text


async def streamed(lab, words, context=None):
    """Only what the stream itself carries."""
    artifacts, status = {}, {}
    async for event in lab.client().stream(words, context=context):
        ((kind, body),) = event.items()
        status = body.get("status", status)
        if kind == "task":
            artifacts = {each["artifactId"]: each for each in body.get("artifacts", [])}
        elif body.get("append"):
            artifacts[body["artifact"]["artifactId"]]["parts"] += body["artifact"].get("parts", [])
        elif kind == "artifactUpdate":
            artifacts[body["artifact"]["artifactId"]] = body["artifact"]
    said = text_of(artifacts.values()) or text_of([status.get("message", {"parts": []})])
    return status["state"] == "TASK_STATE_COMPLETED", said


async def mcp(lab, words, context=None):
    async with connect(lab.client()) as client:
        result = await client.call_tool("gateway_ask", {"text": words})
    *answer, _conversation = result.content
    return not result.is_error, "\n".join(each.text for each in answer)


async def ask(lab, words, context=None):
    conversation = ["--conversation", context] if context else []
    ran = await lab.command("ask", words, "--as", "alice", *conversation)
    return ran.returncode == 0, ran.stdout


async def answer(client, *arguments, **options):
    completed, text = await client(*arguments, **options)
    assert completed, text
    return text.rstrip("\n")  # Strands ends an answer with a line break, and so does `ask`


every_client = pytest.mark.parametrize("client", [blocking, streamed, mcp, ask])


@every_client
async def test_the_whole_answer_arrives_once(fleet, client):
    assert await answer(client, fleet, "How long does a refund take?") == ANSWER


@pytest.mark.parametrize("client", [blocking, streamed, ask])
async def test_a_second_turn_remembers_the_first(fleet, client):
    context = f"chat {uuid.uuid4().hex}"
    assert await answer(client, fleet, "My name is Ada.", context) == "Hello, Ada."
    assert await answer(client, fleet, "What is my name?", context) == "Your name is Ada."


async def test_another_conversation_or_user_is_not_remembered(fleet):
    await answer(blocking, fleet, "My name is Ada.", "ours")
    assert await answer(blocking, fleet, "What is my name?", "another") == "I do not know."
    assert await answer(blocking, fleet, "What is my name?", "ours", "bob") == "I do not know."


@pytest.mark.parametrize("client", [blocking, streamed, mcp])
@pytest.mark.parametrize("words", ["Use", "Look up and use"])
async def test_the_answer_after_a_tool_call_arrives(fleet, client, words):
    said = await answer(client, fleet, words + ' track {"parcel": "P1"}')
    # Some frameworks count what was said before the call as part of the answer.
    assert said.removeprefix("Let me look.").lstrip() in (
        "It says: P1 is in Leeds",
        'It says: {"result": "P1 is in Leeds"}',
    )


@pytest.mark.parametrize("client", [blocking, mcp])
async def test_a_failure_that_the_agent_reports_is_a_failure(fleet, client):
    completed, text = await client(fleet, "Break down.")
    assert completed == (fleet.framework == "agno")  # which itself reports success
    assert completed or text
