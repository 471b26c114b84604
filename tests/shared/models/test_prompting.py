"""`call.model`, on scripted models."""

from decimal import Decimal

import pytest
from pydantic import BaseModel

from tests.support.flows import never
from tests.support.waiting import eventually
from trunkline import Agent, Call, Unavailable
from trunkline.flows import step
from trunkline.kit.prompting import SCRIPTED
from trunkline.models import Price, Scripted

PRICE = Price(input=1000, output=1000)


class Count(BaseModel):
    count: int


def counting(**options):
    return lambda call: call.model("how many?", output=Count, **options)


def test_a_reply_that_does_not_fit_is_sent_back_with_its_problem(bench):
    odd = counting(check=lambda said: "it must be even" if said.count % 2 else None)
    replies = {"count": "many"}, {"count": 3}, '```json\n{"count": 4}\n```'
    assert bench.value(odd, *replies) == Count(count=4)
    _, second, third = (prompt.messages[-1].text for prompt in bench.model.prompts)
    assert ("count: Input should be a valid integer" in second, "even" in third) == (True, True)


@pytest.mark.parametrize("repairs", [0, 2])
def test_repair_is_bounded_and_the_error_does_not_quote_the_model(bench, repairs):
    reply = bench(counting(repairs=repairs), "a secret")
    assert (reply.error, "secret" in reply.text) == ("breach", False)
    assert len(bench.model.prompts) == repairs + 1


def test_a_model_that_is_down_gives_way_to_its_fallback(bench):
    def ask(call):
        return call.model("hello")

    first = Scripted(Unavailable("down"), fallback="spare")
    assert bench.value(ask, first, spare=Scripted("from the spare")) == "from the spare"
    reply = bench(ask, first, spare=Scripted(Unavailable("down too"), fallback="default"))
    assert (reply.error, reply.text) == ("unavailable", "down too")


def test_with_no_model_the_error_says_what_to_set(bench):
    assert "set TRUNKLINE_MODELS" in bench(counting()).text


def test_a_step_that_declares_a_rule_cannot_ask_a_model(bench):
    @step("rule")
    async def review(call: Call) -> str:
        return await call.model("is it safe?")

    assert "declares that rule decides" in bench(review, "yes").text
    assert not bench.model.prompts


def test_even_a_read_skill_keeps_its_models_reply_over_a_question(bench):
    async def flow(call):
        return await call.ask(f"Is it {await call.model('guess')}?")

    reply = bench(flow, "one", "another", effect="read")
    assert (reply.answer("yes").status, len(bench.model.prompts)) == ("COMPLETED", 1)


def writer_of(model):
    writer = Agent("writer", "Writes", models={"default": model})

    @writer.skill(effect="read")
    async def write(call: Call) -> str:
        return await call.model(call.text, instructions="House style", max_tokens=100, stream="ink")

    return writer


def editor_of(times):
    editor = Agent("editor", "Commissions")

    @editor.skill(effect="read")
    async def commission(call: Call) -> list[str]:
        return [(await call.delegate("writer.write", f"piece {n}")).text for n in range(times)]

    return editor


async def looked_at(client, task, what, **query):
    return await client.api("GET", f"/api/tasks/{task.id}/{what}", params=query)


async def test_use_is_charged_to_the_tree_and_a_scripted_result_says_so(lab):
    await lab.start(editor_of(2), writer_of(Scripted("some words", price=PRICE)))
    task = await lab.client().send(skill="editor.commission")
    assert [each["uncertainty"] for each in task.provenance["sources"]] == [[SCRIPTED]] * 2
    steps = (await looked_at(lab.client(), task, "steps")).json()
    assert [(each["agent"], each["scripted"]) for each in steps] == [("writer", True)] * 2
    tokens = sum(each["input_tokens"] + each["output_tokens"] for each in steps)
    tree = (await looked_at(lab.client(), task, "trace")).json()
    assert (tree["tokens"], Decimal(tree["cost"])) == (tokens, Decimal(tokens) / 1000)


@pytest.mark.parametrize("budget", [{"max_tokens": 200}, {"max_cost": "0.2"}])
async def test_a_request_that_might_go_over_the_budget_is_never_made(lab, budget):
    model = Scripted("word " * 60, price=PRICE)
    await lab.start(editor_of(5), writer_of(model), budget=budget)
    task = await lab.client().send(skill="editor.commission")
    assert (task.state, "budget exceeded" in task.text) == ("REJECTED", True)
    assert len(model.prompts) == 1


async def test_a_reply_streams_to_the_caller_and_is_stored_whole(lab):
    await lab.start(writer_of(Scripted("one two three")))
    events = [event async for event in lab.client().stream("go", skill="writer.write")]
    made = [each["artifactUpdate"]["artifact"] for each in events if "artifactUpdate" in each]
    pieces = [each["parts"][0]["text"] for each in made if each["name"] == "ink"]
    assert pieces == ["one", " two", " three", "one two three"]
    ink, _ = (await lab.client().get(events[0]["task"]["id"])).json["artifacts"]
    assert [part["text"] for part in ink["parts"]] == ["one two three"]


async def test_a_cancellation_does_not_wait_for_the_model(lab):
    await lab.start(writer_of(model := Scripted(never)))
    task = await lab.client().send("go", skill="writer.write", immediately=True)
    await eventually(lambda: model.prompts)
    assert (await lab.client().cancel(task)).state == "CANCELED"


async def test_only_an_inspector_reads_prompts_and_that_is_audited(each_lab):
    lab = await each_lab.start(writer_of(Scripted("a \x1b[2Jreply")))
    task = await lab.client().send("a request", skill="writer.write")
    assert "content" not in (await looked_at(lab.client(), task, "steps")).json()[0]
    assert (await looked_at(lab.client(), task, "steps", content=True)).status_code == 403
    assert (await looked_at(lab.client("bob"), task, "steps")).status_code == 404
    assert (await lab.client().api("POST", "/api/steps", json={"steps": []})).status_code == 403
    inspector = lab.token("ines", "inspector")
    shown = await lab.command("flow", "steps", task.id, "--content", "--token", inspector)
    for text in "writer: model default  [model]  ok", "scripted", "House style", "a request":
        assert text in shown.stdout, shown
    assert "\x1b[2J" not in shown.stdout
    assert [entry["action"] for entry in await lab.audit()].count("inspect") == 1
