"""A kit agent's tasks, as the a2a-sdk client sees them through the gateway."""

import asyncio
from decimal import Decimal
from typing import Literal

import jsonschema
import pytest
from a2a.utils import errors
from pydantic import BaseModel, Field

from tests.support.client import http
from trunkline import Agent, Call, NotFound


class Parcel(BaseModel):
    code: str = Field(pattern=r"^P\d{3}$", description="Which parcel?")
    speed: Literal["slow", "express"]


class Quote(BaseModel):
    code: str
    price: Decimal
    days: int


class Post:
    def __init__(self):
        self.agent = agent = Agent("post", "Parcels", version="2.1")
        self.started, self.go_on, self.stopped = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.runs = 0

        @agent.skill(effect="read", examples=["how much is postage?"])
        async def quote(call: Call, parcel: Parcel) -> Quote:
            """Price a parcel."""
            self.runs += 1
            if parcel.code == "P404":
                raise NotFound("no such parcel")
            if parcel.code == "P500":
                raise KeyError("a secret of the service's own")
            return Quote(code=parcel.code, price=Decimal("4.10"), days=3)

        @agent.skill(effect="read")
        async def slow(call: Call) -> str:
            """Take a while."""
            await call.progress("looking")
            await call.artifact("draft", "half of it", {"n": 1})
            self.started.set()
            try:
                await self.go_on.wait()
            finally:
                self.stopped.set()
            return "all of it"


@pytest.fixture
async def post(lab):
    post = Post()
    await lab.start(post.agent)
    return post


FULL = {"code": "P123", "speed": "slow"}


async def test_a_result_has_text_data_and_provenance(lab, post):
    task = await lab.client().send(data=FULL, skill="post.quote")
    assert task.state == "COMPLETED"
    assert task.data == {"code": "P123", "price": "4.10", "days": 3}
    assert "4.10" in task.text
    assert (task.provenance["agent"], task.provenance["version"]) == ("post", "2.1")


async def test_the_cards_schemas_describe_the_input_and_the_result(lab, post):
    async with http(lab.url) as anyone:
        card = (await anyone.get("/agents/post/.well-known/agent-card.json")).json()
    details = card["capabilities"]["extensions"][0]["params"]["skills"]["post.quote"]
    assert details["effect"] == "read"
    jsonschema.validate(FULL, details["inputSchema"])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(FULL | {"colour": "red"}, details["inputSchema"])
    task = await lab.client().send(data=FULL, skill="post.quote")
    jsonschema.validate(task.data, details["outputSchema"])


async def test_input_is_taken_from_plain_text(lab, post):
    task = await lab.client().send("P123 by Express, please", skill="post.quote")
    assert (task.state, task.data["code"]) == ("COMPLETED", "P123")


async def test_a_choice_that_is_ruled_out_is_not_taken_for_the_choice(lab, post):
    task = await lab.client().send("P123, but not express", skill="post.quote")
    assert task.state == "INPUT_REQUIRED"


async def test_an_answer_stands_though_a_label_changed_while_the_user_thought(lab):
    agent, label = Agent("a", "Asks"), ["pending"]

    @agent.skill(effect="read")
    async def run(call: Call) -> str:
        return await call.ask("Which?", {"one": label[0], "two": "lost"})

    await lab.start(agent)
    task = await lab.client().send(skill="a.run")
    label[0] = "delivered"
    assert (await lab.client().send("2", task=task)).text == "two"


async def test_what_is_missing_is_asked_for_with_the_choices(lab, post):
    alice = lab.client()
    task = await alice.send("a quote please", skill="post.quote")
    assert (task.state, task.text) == ("INPUT_REQUIRED", "Which parcel?")
    task = await alice.send("no idea", task=task)
    assert task.text.startswith("That does not fit")
    task = await alice.send("it is P777", task=task)
    assert [choice["value"] for choice in task.data["choices"]] == ["slow", "express"]
    task = await alice.send("the second one", task=task)
    assert (task.state, task.data["code"]) == ("COMPLETED", "P777")


async def test_a_question_can_be_answered_with_data(lab, post):
    task = await lab.client().send(data={"speed": "slow"}, skill="post.quote")
    task = await lab.client().send(data={"code": "P001"}, task=task)
    assert task.data["code"] == "P001"


async def test_a_question_outlasts_a_restart(each_lab):
    await each_lab.start(Post().agent)
    task = await each_lab.client().send("P123", skill="post.quote")
    await each_lab.restart()
    assert (await each_lab.client().send("slow", task=task)).state == "COMPLETED"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (FULL | {"colour": "red"}, "colour: unknown field"),
        (FULL | {"speed": "warp"}, "speed: Input should be"),
        (FULL | {"code": 5}, "code must be text"),
        (FULL | {"code": "P404"}, "no such parcel"),
        (["P123"], "must be a JSON object"),
    ],
)
async def test_bad_input_is_rejected_with_its_cause(lab, post, data, cause):
    task = await lab.client().send(data=data, skill="post.quote")
    assert task.state == "REJECTED"
    assert cause in task.text


async def test_a_fault_in_a_skill_is_logged_and_not_shown(lab, post, caplog):
    task = await lab.client().send(data=FULL | {"code": "P500"}, skill="post.quote")
    assert task.state == "FAILED"
    assert "secret" not in task.text
    assert "a secret of the service's own" in caplog.text


async def test_events_arrive_while_the_skill_is_still_running(lab, post):
    seen = []
    async for event in lab.client().stream(skill="post.slow"):
        seen.append(event)
        if event.get("artifactUpdate", {}).get("artifact", {}).get("name") == "draft":
            post.go_on.set()
    names = [e["artifactUpdate"]["artifact"]["name"] for e in seen if "artifactUpdate" in e]
    assert names == ["draft", "result"]
    assert "task" in seen[0]
    assert seen[-1]["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"


async def test_a_task_finishes_and_keeps_its_artifacts_after_its_client_hangs_up(lab, post):
    events = lab.client().stream(skill="post.slow")
    first = await anext(events)
    await post.started.wait()
    await events.aclose()
    post.go_on.set()
    task = await lab.client().ended(first["task"]["id"])
    assert [artifact["name"] for artifact in task.json["artifacts"]] == ["draft", "result"]


async def test_a_subscriber_follows_a_task_past_its_question(lab, post):
    task = await lab.client().send("P123", skill="post.quote")
    events = lab.client().subscribe(task)
    assert (await anext(events))["task"]["status"]["state"] == "TASK_STATE_INPUT_REQUIRED"
    await lab.client().send("slow", task=task)
    rest = [event async for event in events]
    assert rest[-1]["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"


async def test_cancelling_stops_the_skill(lab, post):
    task = await lab.client().send(skill="post.slow", immediately=True)
    async for event in (events := lab.client().subscribe(task)):
        if "draft" in str(event):
            break
    await events.aclose()
    assert (await lab.client().cancel(task)).state == "CANCELED"
    await post.stopped.wait()
    with pytest.raises(errors.TaskNotCancelableError):
        await lab.client().cancel(task)


async def test_a_finished_task_takes_no_answer(lab, post):
    task = await lab.client().send(data=FULL, skill="post.quote")
    with pytest.raises(errors.UnsupportedOperationError, match="not waiting"):
        await lab.client().send("more", task=task)


async def test_a_repeated_message_gives_the_first_task(each_lab):
    post = Post()
    await each_lab.start(post.agent)
    sends = [each_lab.client().send(data=FULL, skill="post.quote", id="m1") for _ in range(5)]
    assert len({task.id for task in await asyncio.gather(*sends)}) == 1
    assert post.runs == 1
    await each_lab.client("bob").send(data=FULL, skill="post.quote", id="m1")
    assert post.runs == 2


async def test_tasks_are_listed_latest_first_in_pages(each_lab):
    await each_lab.start(Post().agent)
    alice = each_lab.client()
    sent = [await alice.send(data=FULL, skill="post.quote", context=f"c{n % 2}") for n in range(5)]
    await each_lab.client("bob").send(data=FULL, skill="post.quote")
    first = await alice.list(pageSize=3)
    rest = await alice.list(pageSize=3, pageToken=first.next_page_token)
    assert [task.id for task in [*first.tasks, *rest.tasks]] == [task.id for task in sent[::-1]]
    assert (first.total_size, rest.next_page_token) == (5, "")
    assert (await alice.list(contextId="c1")).total_size == 2
    with pytest.raises(errors.InvalidParamsError, match="pageToken"):
        await alice.list(pageToken="nonsense")


async def test_a_read_that_a_restart_cut_off_runs_once_more_and_then_fails_with_the_reason(
    lab, post
):
    task = await lab.client().send(skill="post.slow", immediately=True)
    for _ in "first run", "second run":
        await post.started.wait()
        post.started.clear()
        await lab.restart()
    task = await lab.client().ended(task)
    assert (task.state, "post stopped twice" in task.text) == ("FAILED", True)


def test_a_malformed_skill_is_refused_where_it_is_written():
    agent = Agent("post", "Parcels")
    with pytest.raises(TypeError, match="pydantic model"):

        @agent.skill(effect="read")
        async def quote(call: Call, code: str) -> str: ...
