"""Whose text a guardrail sees, and what its settings change."""

import asyncio
import json

import pytest
import yaml
from pydantic import ValidationError

from tests.support.bare import Bare
from tests.support.guardrail import CARD, FORBIDDEN, MASK, REASON
from tests.support.lab import served
from tests.support.processes import free_port
from tests.support.providers import Provider, Says
from tests.support.waiting import eventually
from trunkline.fleet.file import load_fleet
from trunkline.fleet.model import Fleet

READS = {"skills": {"run": {"effect": "read"}}}


async def calls_on(turn):
    if turn.text != "call":
        return await turn.answer(turn.text)
    task = await (await turn.gateway()).send(f"from me: {CARD}", skill="open.run")
    return await turn.answer(task.text)


async def test_an_agents_own_sees_all_that_goes_in_or_out_of_it_and_no_more(lab, guardrail):
    own = READS | {"guardrails": [{"url": guardrail.url}], "history": 4, "context": ["note"]}
    offer = {"to": "strict.run", "when": "money", "packet": {"goal": CARD, "ask": "help"}}

    async def hands_off(turn):
        if turn.text == "over":
            return await turn.finish("over", {"handoff": offer})
        return await turn.answer(turn.text)

    await lab.start(
        strict := Bare("strict", calls_on),
        other := Bare("open", hands_off),
        agents={
            "strict": own,
            "open": READS | {"handoffs": [{"to": "strict.run", "when": "money"}]},
        },
    )
    user = lab.client()
    first = await user.send(f"{CARD} {FORBIDDEN[:-1]}", skill="open.run")
    assert (CARD in first.text, guardrail.heard) == (True, [])

    context = {"context": {"note": CARD}}
    second = await user.send(CARD, skill="strict.run", context=first.context, metadata=context)
    assert second.text == MASK
    assert strict.turns[-1].metadata["history"][0]["text"].startswith(MASK)
    assert second.hop["guardrails"][0]["guardrail"] == "strict-1"

    await user.send("call", skill="strict.run")
    assert other.turns[-1].text == f"from me: {MASK}"
    assert f"Goal: {MASK}" in (await user.send("over", skill="open.run")).text

    for words, state in (f"quux {CARD}", "COMPLETED"), (f"quux {FORBIDDEN}", "REJECTED"):
        unsure = await user.send(words)
        chosen = await user.send(task=unsure, skill="strict.run")
        assert (chosen.id, chosen.state) == (unsure.id, state)
        assert words not in json.dumps(chosen.json)
    assert CARD.encode() not in strict.received


async def test_the_routing_model_is_sent_only_masked_words(lab, guardrail):
    provider = Provider(Says('{"choice": "desk.run"}'))
    async with served(provider.app) as model:
        routing = {"model": {"url": f"{model.url}/v1", "name": "m", "seconds": 60}}
        agents = Bare("desk"), Bare("other")
        await lab.start(*agents, routing=routing, guardrails=[{"url": guardrail.url}])
        await lab.client().send(f"quux {CARD}")
        await lab.client().api("POST", "/api/route", json={"text": f"quux {CARD}"})
        assert REASON in (await lab.client().send(f"quux {FORBIDDEN}")).text
    assert {f"quux {MASK}" in json.dumps(body) for body in provider.bodies} == {True}


async def test_the_routing_models_prompt_keeps_nothing_that_an_agents_own_masks(lab, guardrail):
    provider = Provider(Says(json.dumps({"choice": "desk.run", "why": CARD})))
    async with served(provider.app) as model:
        routing = {"model": {"url": f"{model.url}/v1", "name": "m", "seconds": 60}}
        own = {"desk": {"guardrails": [{"url": guardrail.url}]}}
        await lab.start(Bare("desk"), Bare("other"), routing=routing, agents=own)
        task = await lab.client().send(f"quux {CARD}")
    assert (task.text, len(provider.bodies)) == (f"quux {MASK}", 1)
    assert CARD.encode() not in lab.stored("gateway")


async def test_one_that_is_down_or_slow_refuses_until_the_file_says_otherwise(lab, guardrail):
    guardrail.instead = lambda body: asyncio.Event().wait()
    down = {"url": f"http://127.0.0.1:{free_port()}/check", "name": "down"}
    slow = {"url": guardrail.url, "name": "slow", "timeout_seconds": 0.1}
    await lab.start(desk := Bare("desk"), guardrails=[down, slow])

    async def says(words):
        async def it_does():
            task = await lab.client().send("hello", skill="desk.run")
            return words in task.text and task

        return await eventually(it_does)

    def allowing(position):
        fleet = yaml.safe_load(lab.file.read_text())
        fleet["guardrails"][position]["on_failure"] = "allow"
        lab.file.write_text(yaml.safe_dump(fleet))

    assert (await says("down is unavailable, so the request was refused")).state == "REJECTED"
    allowing(0)
    await says("it did not answer in 0.1 s (its timeout_seconds)")
    assert not desk.turns
    allowing(1)
    task = await says("hello")
    assert {each["outcome"] for each in task.hop["guardrails"]} == {"skipped"}
    traced = await lab.command("trace", task.id, "--token", lab.token("alice"))
    assert "guardrail slow skipped the request" in traced.stdout


async def test_one_that_checks_only_requests_leaves_replies_streaming(lab, guardrail):
    read = asyncio.Event()

    async def streams(turn):
        await turn.task.add_artifact([{"text": turn.text}], "a", last_chunk=False)
        await read.wait()
        await turn.task.complete()

    listed = [{"url": guardrail.url, "checks": ["request"]}]
    await lab.start(Bare("desk", streams), guardrails=listed)
    async for event in lab.client().stream(CARD, skill="desk.run"):
        if "artifactUpdate" in event:
            assert event["artifactUpdate"]["artifact"]["parts"] == [{"text": MASK}]
            read.set()
    assert guardrail.texts("response") == []


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"url": "guard.example.com"}, "must be an http"),
        ({"checks": []}, "at least 1 item"),
        ({"on_failure": "open"}, "'refuse' or 'allow'"),
        ({"key": "two\nlines"}, "printable ASCII"),
        ({"url": "https://elsewhere.example.com"}, r"guardrails\.0\.url is not in allowed_urls"),
    ],
)
def test_a_bad_setting_is_named(settings, problem):
    url = "https://guard.example.com"
    with pytest.raises(ValidationError, match=problem):
        Fleet(agents={"a": {"url": url}}, allowed_urls=[url], guardrails=[{"url": url} | settings])


def test_an_overlay_cannot_drop_the_guardrails_of_its_base(tmp_path):
    base = "agents: {a: {url: 'https://a.example.com'}}"
    for name, rest in ("base", base), ("overlay", "extends: base.yaml"):
        listed = f"guardrails: [{{url: 'https://guard.example.com', name: {name}}}]"
        (tmp_path / f"{name}.yaml").write_text(f"{rest}\n{listed}")
    fleet = load_fleet(tmp_path / "overlay.yaml")
    assert [each.name for each in fleet.guardrails] == ["overlay", "base"]
