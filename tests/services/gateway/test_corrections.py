"""Correcting the router of a running gateway. The examples are model-labelled."""

from tests.services.gateway.test_routing import home, routed
from trunkline import Call

PATH = "/api/route/corrections"


async def post(lab, text, label, path=PATH):
    given = {"text": text, "label": label}
    reply = await lab.client("olga", "operator").api("POST", path, json=given)
    assert reply.is_success, reply.text
    return reply.json()


async def test_a_correction_outranks_rules_and_out_of_scope_and_a_write_still_asks(lab):
    agent, sold = home(), []

    @agent.skill(effect="write", examples=["sell the house"])
    async def sell(call: Call) -> str:
        sold.append(call.text)
        return "sold"

    rules = [{"match": "(?i)disco", "skill": "home.lights"}]
    await lab.start(agent, routing={"rules": rules, "out_of_scope": ["put it on the market"]})
    await post(lab, "play disco", "home.music")
    await post(lab, "book a disco", "oos")
    await post(lab, "put it on the market", "home.sell")

    texts = ("Play  DISCO!", "book a disco.", "disco time")
    assert [(await routed(lab, text))[0] for text in texts] == ["home.music", None, "home.lights"]
    task = await lab.client().send("Put it on the market")
    assert (task.hop["skill"], task.state == "COMPLETED", sold) == ("home.sell", False, [])


async def test_whoever_corrects_is_shown_the_examples_that_move_and_can_look_first(lab):
    await lab.start(home())
    text, operator = "Play some jazz!", ("--token", lab.token("olga", "operator"))
    move = {"text": "play some jazz", "skill": "home.music", "to": "home.lights"}

    assert await post(lab, "qwerty", "oos", f"{PATH}/preview") == []
    tried = await lab.command("route", "correct", text, "oos", "--dry-run", *operator)
    assert "'play some jazz': from home.music to no skill" in tried.stdout
    assert (await routed(lab, text))[0] == "home.music"

    assert await post(lab, text, "home.lights") == [
        {"text": text, "label": "home.lights", "moves": [move]}
    ]
    assert await post(lab, "play some JAZZ", "oos") == [{"text": "play some JAZZ", "label": "oos"}]
    assert await post(lab, "play  some jazz", None) == []
    assert (await routed(lab, text))[0] == "home.music"
