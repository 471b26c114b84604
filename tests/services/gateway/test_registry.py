"""Teams change their own agents while the gateway runs."""

import asyncio
from contextlib import AsyncExitStack

import pytest
import yaml
from pydantic import BaseModel

from tests.support.bare import Bare
from tests.support.client import http
from tests.support.lab import Server
from trunkline import Agent, Call, Settings
from trunkline.kit.app import agent_app

NOBODY = "// No rule."
on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.fixture
async def outside(each_lab):
    """A gateway with the teams red and blue. Gives a way to run an agent at a URL of a team's."""
    spare = {team: [Server(), Server()] for team in ("red", "blue")}
    teams = {t: {"role": f"{t}-dev", "urls": [s.url for s in spare[t]]} for t in spare}
    entry = {"shop": {"team": "red", "allow": ["customer"]}}
    async with AsyncExitStack() as stack:
        for server in (*spare["red"], *spare["blue"]):
            stack.push_async_callback(server.stop)
        await each_lab.start(shop(), policy=NOBODY, teams=teams, agents=entry)

        async def run(agent, team="blue"):
            server = spare[team].pop()
            if isinstance(agent, Agent):
                data = each_lab.location(f"shop{server.port}")
                app = agent_app(agent, Settings("shop", each_lab.url, "secret-of-shop", data), "")
            else:
                app = agent.app(server.url, each_lab)
            return (await server.start(app)).url

        yield run


def shop(version="1", order=None):
    agent = Agent("shop", "Sells", version=version)

    @agent.skill(effect="read", examples=["where is my order?", "track my order", "order status"])
    async def status(call: Call, which: order or Which) -> str:
        """Say where an order is."""
        return f"{await call.ask('Which?') if call.text == 'ask' else ''}{version}"

    return agent


class Which(BaseModel):
    order: str = ""


def developer(lab, team):
    return lab.client(f"someone in {team}", f"{team}-dev")


async def add(lab, name, url, team="blue", by=None, params=None, **more):
    entry = {"url": url, "team": team, "allow": ["customer"]} | more
    return await developer(lab, by or team).api(
        "PUT", f"/api/agents/{name}", json=entry, params=params
    )


async def weigh(lab, url, weight, **more):
    asked = {"url": url, "weight": weight} | more
    return await developer(lab, "red").api("PUT", "/api/agents/shop/versions", json=asked)


async def token_status(lab, name, secret):
    async with http(lab.url) as connection:
        form = {"grant_type": "client_credentials"}
        return (await connection.post("/oauth/token", auth=(name, secret), data=form)).status_code


async def test_a_team_adds_updates_and_removes_its_agent_and_a_restart_keeps_that(lab, outside):
    url = await outside(Bare("poems"))
    examples = {"run": {"examples": ["write me a poem", "compose a sonnet", "a poem please"]}}
    secret = (await add(lab, "poems", url, skills=examples)).json()["secret"]
    await lab.restart()
    assert (await lab.client().send("write me a poem")).hop["skill"] == "poems.run"
    assert (await token_status(lab, "poems", secret), secret.encode() in lab.stored()) == (
        200,
        False,
    )

    assert (await add(lab, "poems", url, allow=[])).json()["secret"] is None
    assert (await lab.client().send(skill="poems.run")).state == "REJECTED"
    assert (await add(lab, "poems", url, params={"new_secret": True})).json()["secret"]
    assert await token_status(lab, "poems", secret) == 401

    assert (await developer(lab, "blue").api("DELETE", "/api/agents/poems")).is_success
    assert "unknown agent" in (await lab.client().send(skill="poems.run")).text
    await lab.restart()
    assert "unknown agent" in (await lab.client().send(skill="poems.run")).text
    assert [entry["action"] for entry in await lab.audit(who="someone in blue")][-1] == "unregister"


@on_sqlite
async def test_a_team_gets_nothing_that_is_anothers(lab, outside):
    blues, reds = await outside(Bare("poems")), await outside(Bare("other"), "red")
    await lab.set_policy('permit (principal, action, resource) when { context.via == "boss" };')
    await add(lab, "poems", blues)
    on_shop = 'permit (principal, action == Action::"shop.status", resource);'
    refused = {
        "the role of the team": add(lab, "other", blues, by="red"),
        "belongs to another team": add(lab, "poems", reds, "red"),
        "is in the fleet file": add(lab, "shop", blues),
        "not in teams.blue.urls": add(lab, "front", lab.servers["shop"].url),
        "policy speaks of boss": add(lab, "boss", blues),
        "can decide nothing there": add(lab, "other", blues, policy=on_shop),
        "not in teams.blue.may_give.context": add(lab, "other", blues, context=["secret"]),
        "a name is up to": add(lab, "Bad.Name", blues),
        "team 'blue'": developer(lab, "red").api("DELETE", "/api/agents/poems"),
        "team 'red'": developer(lab, "blue").api("GET", "/api/agents/shop"),
    }
    replies = dict(zip(refused, await asyncio.gather(*refused.values()), strict=True))
    assert {why: r.text for why, r in replies.items() if r.is_success or why not in r.text} == {}
    await developer(lab, "blue").api("DELETE", "/api/agents/poems")
    assert (await add(lab, "poems", reds, "red")).status_code == 409


@on_sqlite
async def test_an_agent_with_open_tasks_is_moved_or_removed_only_by_force(lab, outside):
    async def asks_or_commits(turn):
        if decision := (turn.data or {}).get("decision"):
            path = f"/api/approvals/{decision['approval']}/commit"
            token = (await lab.agent_client("poems", turn.parent, secret)).api("POST", path)
            (await token).raise_for_status()
            return await turn.ask("Committed")
        return await turn.ask("Sure?", {"approval": {"action": ""}})

    first, second = [await outside(Bare("poems", asks_or_commits)) for _ in range(2)]
    secret, blue = (await add(lab, "poems", first)).json()["secret"], developer(lab, "blue")
    task = await lab.client().send(skill="poems.run")
    assert "still open" in (await add(lab, "poems", second)).text
    assert "still open" in (await blue.api("DELETE", "/api/agents/poems")).text
    assert (await lab.client().send("yes", task=task)).text == "Committed"
    assert "approved change" in (await blue.api("DELETE", "/api/agents/poems?force=true")).text


@on_sqlite
async def test_what_is_in_the_fleet_file_or_is_unknown_is_not_removed(lab, outside):
    olga, shop_url = lab.client("olga", "operator"), lab.servers["shop"].url
    refused = {
        "remove it there": olga.api("DELETE", "/api/agents/shop"),
        "give it the weight 0": olga.api("DELETE", f"/api/agents/shop/versions?url={shop_url}"),
        "has no version": olga.api("DELETE", f"/api/agents/shop/versions?url={lab.url}"),
        "not in teams.red.urls": weigh(lab, await outside(shop("2")), 1),
        "key none not found": olga.api("DELETE", "/api/keys/none"),
        "has a credential": olga.api(
            "POST", "/api/revocations", json={"kind": "agent", "subject": "x"}
        ),
    }
    replies = dict(zip(refused, await asyncio.gather(*refused.values()), strict=True))
    assert {why: r.text for why, r in replies.items() if r.is_success or why not in r.text} == {}


async def test_a_new_card_cannot_take_another_teams_requests_unless_an_operator_agrees(
    lab, outside
):
    examples = ["where is my order?", "where is my order", "write me a poem", "compose a sonnet"]
    added = await add(
        lab, "poems", await outside(Bare("poems")), skills={"run": {"examples": examples}}
    )
    held = {each["text"]: each["rival"] for each in added.json()["heldBack"]}
    assert held == dict.fromkeys(examples[:2], "shop.status")
    for _ in "before a restart", "after it":
        assert (await lab.client().send("where is my order?")).hop["skill"] == "shop.status"
        assert (await lab.client().send("write me a poem")).hop["skill"] == "poems.run"
        await lab.restart()
    agreed = {"text": "where is my order?", "label": "poems.run"}
    await lab.client("olga", "operator").api("POST", "/api/route/corrections", json=agreed)
    shown = await developer(lab, "blue").api("GET", "/api/agents/poems")
    assert [each["text"] for each in shown.json()["heldBack"]] == ["where is my order"]


async def test_a_swap_under_load_loses_nothing_and_a_task_stays_with_its_version(lab, outside):
    old, new, answers = lab.servers["shop"].url, await outside(shop("2"), "red"), []

    async def ask(times):
        for _ in range(times):
            answers.append((await lab.client().send(skill="shop.status")).text)

    waiting = await lab.client().send("ask", skill="shop.status")
    async with asyncio.TaskGroup() as load:
        load.create_task(ask(8))
        assert (await weigh(lab, new, 100)).is_success
        drained = (await weigh(lab, old, 0)).json()["versions"]
    await ask(2)
    assert (set(answers) <= {"1", "2"}, answers[-2:]) == (True, ["2", "2"])
    assert [(each["version"], each["weight"]) for each in drained] == [("1", 0), ("2", 100)]
    await lab.restart()
    assert (await lab.client().send("v", task=waiting)).text == "v1"

    waiting = await lab.client().send("ask", skill="shop.status")
    await weigh(lab, old, 100), await weigh(lab, new, 0)
    assert (await lab.client().send(skill="shop.status")).text == "1"

    def retire():
        return developer(lab, "red").api("DELETE", "/api/agents/shop/versions", params={"url": new})

    assert "still open there: 1" in (await retire()).text
    assert (await lab.client().send("v", task=waiting)).text == "v2"
    assert len((await retire()).json()["versions"]) == 1


@on_sqlite
async def test_a_version_that_would_break_callers_is_refused_with_each_change(lab, outside):
    class Stricter(BaseModel):
        order: int
        shop: str

    url = await outside(shop("2", Stricter), "red")
    why = (await weigh(lab, url, 1)).json()["message"]
    assert "input.shop is needed" in why
    assert "input.order may be string" in why
    assert "shop.status is gone" in (await weigh(lab, await outside(Bare("x"), "red"), 1)).text
    assert (await weigh(lab, url, 1, force=True)).is_success


async def test_the_commands(lab, tmp_path):
    spare = Server()
    await lab.start(shop(), teams={"blue": {"urls": [spare.url]}})
    await spare.start(Bare("poems").app(spare.url, lab))
    (tmp_path / "own.cedar").write_text('forbid (principal == User::"bob", action, resource);')
    entry = {
        "team": "blue",
        "skills": {"run": {"examples": ["write a poem"]}},
        "policies": ["own.cedar"],
    }
    (tmp_path / "poems.yaml").write_text(yaml.safe_dump(entry))

    async def agents(*arguments):
        done = await lab.command("agents", *arguments, "--as", "olga", "--role", "operator")
        return done.stdout + done.stderr

    try:
        assert "TRUNKLINE_SECRET=" in await agents(
            "add", "poems", spare.url, "--file", tmp_path / "poems.yaml"
        )
        assert (await lab.client("bob").send(skill="poems.run")).state == "REJECTED"
        assert f"{spare.url}  version 7  up  weight 5" in await agents(
            "weigh", "poems", spare.url, 5
        )
        assert "poems  blue  up" in await agents("list")
        assert "poems.run" in (await agents("search", "a poem for me")).splitlines()[0]
        assert "Removed" in await agents("remove", "poems")
        assert "unknown agent 'poems'" in await agents("show", "poems")
    finally:
        await spare.stop()
