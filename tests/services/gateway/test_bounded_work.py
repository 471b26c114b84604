"""Whatever an agent reports or declares, and whatever a contract asks, the work has a bound."""

import json
import threading

import pytest

from tests.support.bare import Bare
from tests.support.waiting import eventually
from trunkline.tasks.records import Records
from trunkline_gateway.admission import contracts, spend
from trunkline_gateway.registry import instances


def step(number, **more):
    times = {"started_ns": number, "ended_ns": number}
    return {"id": str(number), "name": "n", "kind": "step", "status": "ok"} | times | more


def posting(path, bodies):
    async def behave(turn):
        gateway = await turn.gateway()
        codes = [(await gateway.api("POST", path, json=body)).status_code for body in bodies]
        await turn.answer("posted", codes)

    return Bare("busy", behave)


async def test_steps_past_what_a_request_keeps_are_listed_without_their_content(each_lab):
    large = json.dumps({"input": "x" * 1_000_000})
    reports = [{"steps": [step(number, content=large)]} for number in range(18)]
    lab = await each_lab.start(posting("/api/steps", reports))
    task = await lab.client().send("go", skill="busy.run")
    path = f"/api/tasks/{task.id}/steps?content=true"
    steps = (await lab.client("ines", "inspector").api("GET", path)).json()
    assert ["left out" in each["content"]["input"] for each in steps] == [False] * 16 + [True] * 2


async def test_steps_cannot_be_made_large_by_what_is_not_their_content(lab):
    reports = [{"steps": [step(number, cost="1" * 1_000_000)]} for number in range(17)]
    await lab.start(posting("/api/steps", reports))
    assert (await lab.client().send("go", skill="busy.run")).data == [200] * 16 + [413]


async def test_a_task_makes_only_so_many_charges_and_can_still_settle_those(lab, monkeypatch):
    monkeypatch.setattr(spend, "_MOST_CHARGES", 2)
    charges = [{"key": "a"}, {"key": "b"}, {"key": "c"}, {"key": "b", "used": True}]
    await lab.start(posting("/api/spend", charges))
    assert (await lab.client().send("go", skill="busy.run")).data == [200, 200, 413, 200]


def doubling(levels):
    """Each level checks the one beneath it twice."""
    dialect = {"$schema": "http://json-schema.org/draft-07/schema#"}
    twice = {
        str(level): dialect | {"allOf": [{"$ref": f"#/$defs/{level + 1}"}] * 2}
        for level in range(levels)
    }
    return {"$ref": "#/$defs/0", "$defs": twice | {str(levels): {}}}


@pytest.mark.parametrize(
    ("schema", "data", "outcome"),
    [
        ({"items": {"pattern": "^(a+)+$"}}, ["a" * 60 + "!"], "$[0] fails pattern"),
        ({"items": {"pattern": r"\d{3}"}}, ["room 101"], "fits"),
        ({"uniqueItems": True}, [{"n": n} for n in range(20_000)], "fits"),
        ({"uniqueItems": True}, [{"a": 1, "b": 2}, {"b": 2, "a": 1}], "fails uniqueItems"),
        (doubling(40), {}, "make it simpler"),
        ({"pattern": r"(a+)+\1"}, {}, "back-reference"),
        ({"patternProperties": {"^(a+)+$": {}}}, {}, "may not use patternProperties"),
    ],
    ids=["backtracking", "search", "unique", "repeated", "references", "backreference", "keys"],
)
async def test_no_contract_holds_the_gateway_up(lab, schema, data, outcome, monkeypatch):
    if outcome == "make it simpler":
        monkeypatch.setattr(contracts, "_MOST_SECONDS", 0.3)
    await lab.start(Bare("a", lambda turn: turn.answer("fits", data)))
    contract = {"contract": {"output_schema": schema}}
    assert outcome in (await lab.client().send("go", skill="a.run", metadata=contract)).text
    assert (await lab.client("bob").send("go", skill="a.run")).state == "COMPLETED"


@pytest.mark.parametrize(
    ("text", "result", "metadata", "first_slow"),
    [
        ("go", "done", {"contract": {"output_schema": {}}}, 0),
        ("word " * 10_000, "done", {}, 0),
        ("go", "word " * 10_000, {}, 1),
    ],
    ids=["a schema", "a large request", "a large result"],
)
async def test_a_read_that_could_be_slow_is_stored_off_the_event_loop(
    lab, monkeypatch, text, result, metadata, first_slow
):
    on_the_loop, save = [], Records.save

    def watched(records, hop, **options):
        on_the_loop.append(threading.current_thread() is threading.main_thread())
        return save(records, hop, **options)

    monkeypatch.setattr(Records, "save", watched)
    answering = Bare("a", lambda turn: turn.answer("done" if turn.text == "hi" else result, {}))
    await lab.start(answering, agents={"a": {"skills": {"run": {"effect": "read"}}}})

    async def a_small_one_is_stored_on_it():
        on_the_loop.clear()
        await lab.client().send("hi", skill="a.run")
        return on_the_loop == [True, True]

    await eventually(a_small_one_is_stored_on_it)  # a chore may have had the database
    on_the_loop.clear()
    assert (await lab.client().send(text, skill="a.run", metadata=metadata)).state == "COMPLETED"
    assert not any(on_the_loop[first_slow:])


async def test_a_card_that_grows_too_large_to_route_on_is_refused(lab, monkeypatch, caplog):
    class Growing(Bare):
        examples = ()

        def card(self, url):
            card = super().card(url)
            card.skills[0].examples.extend(self.examples)
            return card

    monkeypatch.setattr(instances, "_REFRESH_SECONDS", 0.1)
    await lab.start(growing := Growing("growing"), Bare("echo"))
    await lab.down("growing")
    growing.examples = [f"say {number}" for number in range(25_000)]
    await lab.servers["growing"].start(growing.app(lab.servers["growing"].url, lab))
    await eventually(lambda: "give it fewer examples" in caplog.text)
    assert (await lab.client().send("hi", skill="echo.run")).text == "hi"
