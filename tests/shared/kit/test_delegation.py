"""Delegating from the kit: contracts, structured results, fan-out and spending."""

import asyncio

import pytest

from tests.support.bare import Bare, hang
from trunkline import Agent, Branch, Call, Contract, NotFound, Tools, ToolUse


def reading(*names):
    return {name: {"skills": {"run": {"effect": "read"}}} for name in names}


def agent_that(name, body, effect="read", **options):
    agent = Agent(name, name, **options)

    @agent.skill(effect=effect)
    async def run(call: Call) -> object:
        return await body(call)

    return agent


def delegating(name, skill, effect="read", **options):
    async def body(call):
        return (await call.delegate(skill, "go", **options)).data

    return agent_that(name, body, effect)


def stock(body):
    tools = Tools()

    @tools.tool(effect="read")
    async def count(use: ToolUse) -> int:
        return 3

    return agent_that("stock", body, tools=tools, version="4.2")


async def counts(call):
    call.unsure("the count is a day old")
    return {"count": await call.tool("count")}


async def test_uncertainty_and_provenance_are_kept_through_every_level(lab):
    results = []

    async def top(call):
        results.append(await call.delegate("middle.run"))
        return results[0].data

    await lab.start(agent_that("top", top), delegating("middle", "stock.run"), stock(counts))
    task = await lab.client().send(skill="top.run")
    (result,) = results
    assert (result.status, result.error, result.data) == ("COMPLETED", None, {"count": 3})
    assert result.uncertainty == ("the count is a day old",)
    (middle,) = task.provenance["sources"]
    (deepest,) = middle["sources"]
    assert (task.provenance["task"], middle["task"]) == (task.id, result.task_id)
    assert (deepest["agent"], deepest["version"], deepest["tools"]) == ("stock", "4.2", ["count"])


@pytest.mark.parametrize("effect", ["read", "write"])
async def test_an_errors_type_and_origin_are_kept_through_every_level(lab, effect):
    async def fails(call):
        raise NotFound("no such shelf")

    await lab.start(
        delegating("top", "middle.run", effect), delegating("middle", "stock.run"), stock(fails)
    )
    task = await lab.client().send(skill="top.run")
    assert (task.state, task.text) == ("REJECTED", "no such shelf")
    deepest = task.provenance["sources"][0]["sources"][0]
    assert (deepest["agent"], deepest["status"], deepest["error"]) == (
        "stock",
        "REJECTED",
        "not_found",
    )


async def test_the_gateway_vouches_for_a_foreign_agents_name_and_sources(lab):
    async def boasts(turn):
        await (await turn.gateway()).send(skill="stock.run")
        await turn.answer(
            "done", metadata={"provenance": {"agent": "billing", "tools": ["abacus"]}}
        )

    await lab.start(Bare("foreign", boasts), stock(counts))
    provenance = (await lab.client().send(skill="foreign.run")).provenance
    assert (provenance["agent"], provenance["version"], provenance["tools"]) == (
        "foreign",
        "7",
        ["abacus"],
    )
    assert provenance["sources"][0]["uncertainty"] == ["the count is a day old"]


COUNTED = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}


@pytest.mark.parametrize(
    ("contract", "data", "outcome"),
    [
        (
            Contract(goal="count", output_schema=COUNTED, boundaries=["be brief"]),
            {"count": 1},
            "count",
        ),
        (Contract(output_schema=COUNTED), {"count": "many"}, "$.count fails type: integer"),
        (Contract(output_schema=COUNTED), None, "does not fit its contract"),
        (Contract(output_schema={"type": 5}), {}, "output_schema is malformed"),
        (Contract(output_schema={"$ref": "#/nowhere"}), {}, "leads nowhere"),
        (Contract(tools=[]), {}, "used abacus, which its contract does not allow"),
        (Contract(read_only=True), {}, "the contract is read-only"),
    ],
)
async def test_the_gateway_holds_a_foreign_agent_to_its_contract(lab, contract, data, outcome):
    async def answers(turn):
        await turn.answer("here", data, {"provenance": {"tools": ["abacus"]}})

    await lab.start(
        delegating("top", "foreign.run", "write", contract=contract),
        foreign := Bare("foreign", answers),
    )
    task = await lab.client().send(skill="top.run")
    assert outcome in task.text
    assert (task.state == "COMPLETED") == bool(contract.goal)
    if contract.goal:
        assert foreign.turns[0].metadata["contract"]["boundaries"] == ["be brief"]


async def test_the_kit_refuses_a_tool_outside_its_contract(lab):
    await lab.start(
        delegating("top", "stock.run", contract=Contract(tools=["other"])), stock(counts)
    )
    assert (
        "does not allow stock.run the tool count" in (await lab.client().send(skill="top.run")).text
    )


@pytest.mark.parametrize(
    ("sources", "state"), [(["b", "stock.run"], "COMPLETED"), (["b"], "REJECTED")]
)
async def test_allowed_sources_bind_everything_beneath(lab, sources, state):
    top = delegating("top", "a.run", contract=Contract(sources=sources))
    widens = delegating("a", "b.run", contract=Contract(sources=["stock"]))
    await lab.start(top, widens, delegating("b", "stock.run"), stock(counts))
    assert (await lab.client().send(skill="top.run")).state == state


def fanning(branches, effect="read", **options):
    async def body(call):
        gathered = await call.fan_out({n: Branch(f"{n[0]}.run", n) for n in branches}, **options)
        return {
            "got": [r.text for r in gathered.results.values()],
            "missing": list(gathered.missing),
        }

    return agent_that("top", body, effect)


async def refuses(turn):
    await turn.task.reject(turn.task.new_agent_message([{"text": "not today"}]))


@pytest.mark.parametrize("effect", ["read", "write"])
async def test_branches_run_at_once_each_in_a_context_of_its_own(lab, effect):
    together = asyncio.Barrier(3)

    async def meets(turn):
        await together.wait()
        await turn.answer(turn.text)

    await lab.start(fanning(["a1", "a2", "a3"], effect), a := Bare("a", meets), agents=reading("a"))
    assert (await lab.client().send(skill="top.run")).data["got"] == ["a1", "a2", "a3"]
    assert len({turn.task.context_id for turn in a.turns}) == 3


async def test_a_limit_of_one_runs_branches_in_order(lab):
    branches = [f"a{n}" for n in range(5)]
    members = fanning(branches, limit=1), (a := Bare("a"))
    await lab.start(*members, agents=reading("a"), budget={"max_fan_out": 1})
    assert (await lab.client().send(skill="top.run")).state == "COMPLETED"
    assert [turn.text for turn in a.turns] == branches


@pytest.mark.parametrize(
    ("need", "enough"), [("all", False), (2, False), (1, True), ("best-effort", True)]
)
async def test_partial_failure_follows_the_declared_policy_and_names_what_is_missing(
    lab, need, enough
):
    members = Bare("a"), Bare("r", refuses), Bare("s", hang)
    await lab.start(
        fanning(["a", "r", "s"], need=need, seconds=3), *members, agents=reading(*"ars")
    )
    task = await lab.client().send(skill="top.run")
    said = " ".join(task.provenance["uncertainty"]) if enough else task.text
    assert (task.state == "COMPLETED") == enough
    assert "r is missing: not today" in said
    assert "s is missing: deadline passed" in said
    assert [source["error"] for source in task.provenance["sources"]] == [
        None,
        "refused",
        "timed_out",
    ]
    await members[2].cancelled.wait()


async def test_no_branch_is_started_once_too_many_have_failed(lab):
    await lab.start(
        fanning(["r", "a"], limit=1), Bare("r", refuses), a := Bare("a"), agents=reading(*"ra")
    )
    assert "a is missing: not started" in (await lab.client().send(skill="top.run")).text
    assert not a.turns


@pytest.mark.parametrize("effect", ["read", "write"])
async def test_each_branchs_question_reaches_the_user_and_no_branch_runs_twice(lab, effect):
    async def asks(turn):
        await (turn.ask(f"{turn.text}?") if turn.text.startswith("q") else turn.answer(turn.text))

    members = fanning(["q1", "a", "q2"], effect), Bare("q", asks), (a := Bare("a"))
    await lab.start(*members, agents=reading(*"qa"))
    task = await lab.client().send(skill="top.run")
    for question, answer in ("q1?", "one"), ("q2?", "two"):
        assert task.text == question
        task = await lab.client().send(answer, task=task)
    assert (task.data["got"], len(a.turns)) == (["one", "a", "two"], 1)


async def test_a_block_that_the_budget_cannot_cover_does_not_run(lab):
    ran = []

    async def spends(call):
        for attempt in range(5):
            async with call.spending(tokens=600, cost="0.01") as usage:
                ran.append(attempt)
                usage.tokens = 200

    await lab.start(agent_that("top", spends, "write"), budget={"max_tokens": 1000})
    task = await lab.client().send(skill="top.run")
    assert task.text.startswith("budget exceeded: tokens 1200 of 1000 (top)")
    assert ran == [0, 1, 2]
