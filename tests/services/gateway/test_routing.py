"""The cascade, on lexical features so that it needs no model. The examples are model-labelled."""

import asyncio
import json
import threading

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.support.bare import Bare
from tests.support.lab import served
from tests.support.waiting import eventually
from trunkline import Agent, Call
from trunkline.routing.corpus import Corpus
from trunkline_gateway.registry import instances
from trunkline_gateway.routing import fitting

EXAMPLES = {
    "weather": [
        "what is the weather today?",
        "will it rain tomorrow?",
        "weather forecast for Oslo",
        "is it sunny outside?",
    ],
    "music": ["play some jazz", "play the next song", "turn the music up", "put on my playlist"],
    "lights": [
        "switch the lights off",
        "dim the kitchen lights",
        "turn on the lamp",
        "make the lights brighter",
    ],
}
NONSENSE = "qwerty zxcvb"


def home():
    agent = Agent("home", "Runs the house")
    for name, examples in EXAMPLES.items():

        @agent.skill(effect="read", name=name, examples=examples)
        async def skill(call: Call) -> str:
            return call.text

    return agent


async def routed(lab, text, **options):
    task = await lab.client(door=options.pop("door", None)).send(text, **options)
    return task.hop["skill"], task.hop["stage"], task.hop["decider"]


async def test_a_named_skill_then_a_rule_then_the_classifier(lab):
    await lab.start(home(), routing={"rules": [{"match": "(?i)disco", "skill": "home.lights"}]})
    assert await routed(lab, "play some disco", skill="home.weather") == (
        "home.weather",
        "named",
        "code",
    )
    assert await routed(lab, "play some DISCO") == ("home.lights", "rule", "rule")
    assert await routed(lab, "play some jazz music") == ("home.music", "classifier", "code")
    assert await routed(lab, "hi", skill="music", door="home") == ("home.music", "named", "code")


async def test_when_unsure_it_asks_and_the_first_words_are_kept(lab):
    await lab.start(home())
    task = await lab.client().send(NONSENSE)
    assert (task.state, task.hop["skill"]) == ("INPUT_REQUIRED", None)
    await lab.restart()
    chosen = await lab.client().send("2", task=task)
    assert (chosen.hop["skill"], chosen.hop["decider"]) == (
        task.data["choices"][1]["value"],
        "human",
    )
    assert chosen.text == NONSENSE


async def test_the_answer_may_put_it_another_way_or_give_up(lab):
    await lab.start(home())
    await lab.client().send(NONSENSE, context="chat")
    assert await routed(lab, "will it rain today?", context="chat") == (
        "home.weather",
        "classifier",
        "code",
    )
    task = await lab.client().send("never mind", task=await lab.client().send(NONSENSE))
    assert task.state == "REJECTED"


async def test_a_request_for_a_forbidden_skill_is_refused_and_not_sent_to_the_next_best(lab):
    await lab.start(home(), policy='permit (principal, action == Action::"home.music", resource);')
    task = await lab.client().send("switch the kitchen lights off")
    assert (task.state, task.text) == (
        "REJECTED",
        "alice may not use home.lights: no rule permits it",
    )


async def test_the_fallback_takes_what_nothing_else_can_place(lab):
    await lab.start(home(), Bare("helper"), routing={"fallback": "helper.run"})
    assert await routed(lab, NONSENSE) == ("helper.run", "fallback", "rule")


SEVERAL = "what is the weather today? and play the next song"


async def test_several_requests_go_to_the_supervisor_and_a_rule_is_kept_for_its_part(lab):
    rules = [{"match": "weather today", "skill": "home.lights"}]
    await lab.start(home(), Bare("boss"), routing={"several": "boss.run", "rules": rules})
    assert await routed(lab, SEVERAL) == ("boss.run", "several", "code")
    explained = await lab.client().api("POST", "/api/route", json={"text": SEVERAL})
    assert [part["skill"] for part in explained.json()["parts"]] == ["home.lights", "home.music"]


async def test_with_no_supervisor_several_requests_are_asked_about(lab):
    await lab.start(home())
    task = await lab.client().send(SEVERAL)
    assert [choice["value"] for choice in task.data["choices"]] == ["home.weather", "home.music"]


@pytest.mark.parametrize(
    ("says", "route"),
    [
        ('{"choice": "home.lights"}', ("home.lights", "model", "model")),
        ('{"choice": "none"}', (None, "classifier", "code")),
        ('{"choice": "billing.refund"}', (None, "classifier", "code")),
        ("I would say the lights", (None, "classifier", "code")),
        (None, (None, "classifier", "code")),
    ],
)
async def test_a_scripted_model_is_asked_only_when_unsure_and_only_of_declared_skills(
    lab, says, route
):
    asked = []

    async def complete(request):
        asked.append(await request.json())
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": says},
        }
        reply = {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": "m",
            "choices": [choice],
        }
        return JSONResponse(reply, 200 if says else 500)

    async with served(
        Starlette(routes=[Route("/v1/chat/completions", complete, methods=["POST"])])
    ) as model:
        await lab.start(
            home(), routing={"model": {"url": f"{model.url}/v1", "name": "m", "seconds": 60}}
        )
        await routed(lab, "play some jazz")
        assert not asked
        assert await routed(lab, NONSENSE) == route
    schema = asked[0]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["choice"]["enum"] == [
        *(f"home.{name}" for name in EXAMPLES),
        "none",
    ]


async def test_a_correction_becomes_an_example_and_explain_shows_it(each_lab):
    lab = await each_lab.start(home())
    operator = ("--token", lab.token("olga", "operator"))
    assert (
        await lab.command("route", "correct", NONSENSE, "home.lights", *operator)
    ).returncode == 0
    await lab.restart()
    explained = await lab.command("route", "explain", NONSENSE, "--json", *operator)
    route = json.loads(explained.stdout)
    assert (route["skill"], route["stage"]) == ("home.lights", "classifier")
    assert route["confidence"] > max(route["runnersUp"].values())

    async def correct(text, label):
        given = {"text": text, "label": label}
        return await lab.client("olga", "operator").api(
            "POST", "/api/route/corrections", json=given
        )

    assert (await correct("hello", "home.nothing")).status_code == 400
    await correct(NONSENSE, None)
    await correct("play some jazz", "oos")
    assert [(await routed(lab, text))[0] for text in (NONSENSE, "play some jazz")] == [None, None]


async def test_a_refit_holds_up_no_request(lab, monkeypatch):
    await lab.start(home())
    loop, began, go_on = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

    def held_back(*args, **options):
        loop.call_soon_threadsafe(began.set)
        go_on.wait()
        return Corpus(*args, **options)

    monkeypatch.setattr(fitting, "Corpus", held_back)
    given = {"text": NONSENSE, "label": "home.lights"}
    async with asyncio.TaskGroup() as group:
        group.create_task(
            lab.client("olga", "operator").api("POST", "/api/route/corrections", json=given)
        )
        await began.wait()
        try:
            assert (await routed(lab, "play some jazz"))[0] == "home.music"
        finally:
            go_on.set()


async def test_a_changed_card_is_routed_to_without_a_restart(lab, monkeypatch):
    monkeypatch.setattr(instances, "_REFRESH_SECONDS", 0.1)
    await lab.start(agent := home())

    @agent.skill(effect="read", examples=["order a pizza", "get me a large pepperoni pizza"])
    async def pizza(call: Call) -> str:
        return "on its way"

    async def reaches():
        return (await lab.client().send("order a large pizza")).text == "on its way"

    await lab.down("home")
    await lab.up("home")
    assert await eventually(reaches)
