"""Service accounts: the `clients` of a fleet file."""

import httpx2
import mcp
import pytest
from mcp.client.oauth import ClientCredentialsAuth
from mcp.client.streamable_http import streamable_http_client

from tests.services.gateway.test_fleet_edits import edit, until_reloaded
from tests.support.bare import Bare, hang
from tests.support.client import Client, http
from trunkline import Agent, Call
from trunkline.fleet.file import load_fleet
from trunkline_protocols.errors import Invalid

SECRET = "for+the:night%21"
NIGHTLY = {"secret": SECRET, "roles": ["employee"]}


def desk():
    agent = Agent("desk", "Keeps tickets")

    @agent.skill(effect="write")
    async def tidy(call: Call) -> str:
        """Close old tickets, once the caller agrees."""
        await call.require_approval("Close them?")
        return f"closed for {call.principal.client}"

    @agent.skill(effect="write")
    async def purge(call: Call) -> str:
        """Delete old tickets, once a manager agrees."""
        await call.require_approval("Delete them?", role="manager")
        return "deleted"

    return agent


async def issued(lab, name="nightly", secret=SECRET):
    form = {"grant_type": "client_credentials", "client_id": name, "client_secret": secret}
    async with http(lab.url) as connection:
        return await connection.post("/oauth/token", data=form)


async def nightly(lab, secret=SECRET):
    return Client(lab.url, (await issued(lab, secret=secret)).json()["access_token"])


async def status(client, path="/api/me"):
    return (await client.api("GET", path)).status_code


async def test_a_stock_oauth_client_and_a_command_call_with_its_roles(lab):
    await lab.start(
        *map(Bare, ["open", "closed"]),
        policy="// none",
        agents={"open": {"allow": ["employee"]}, "closed": {"allow": ["manager"]}},
        clients={"nightly": NIGHTLY},
        identity={"oidc": {"issuer": lab.url + "/unused", "audience": "a"}, "local_users": False},
    )
    url = f"{lab.url}/mcp"
    auth = ClientCredentialsAuth(
        url, issuer=lab.url, client_id="nightly", client_secret=SECRET, scopes=[]
    )
    async with (
        httpx2.AsyncClient(auth=auth, trust_env=False) as connection,
        mcp.Client(streamable_http_client(url, http_client=connection)) as client,
    ):
        tools = " ".join(tool.name for tool in (await client.list_tools()).tools)
    assert ("open" in tools, "closed" in tools) == (True, False)
    assert (await (await nightly(lab)).send(skill="closed.run")).state == "REJECTED"
    env = {"TRUNKLINE_TOKEN": f"nightly:{SECRET}"}
    assert (await lab.command("ask", "hello", "--to", "open.run", env=env)).stdout == "hello\n"
    assert [(await issued(lab, secret=each)).status_code for each in ("wrong", "")] == [401, 401]
    assert SECRET.encode() not in lab.stored() + lab.agents["open"].received


async def test_it_is_neither_the_user_nor_the_agent_of_its_name(lab):
    await lab.start(
        *(Bare(name, hang) for name in ("keeper", "nightly")),
        policy="""permit (principal, action == Action::"keeper.run", resource);
            permit (principal == User::"client:nightly", action, resource);""",
        clients={"nightly": NIGHTLY},
        memory={"notes": {"owner": "keeper"}},
    )
    job, person = await nightly(lab), lab.client("nightly", "employee")
    everyone = job, person, await lab.agent_client("nightly")
    sent = [await each.send(skill="nightly.run", immediately=True) for each in everyone]
    assert [each.state == "REJECTED" for each in sent] == [False, True, True]
    trace = f"/api/tasks/{sent[0].id}/trace"
    assert [await status(each, trace) for each in everyone] == [200, 404, 404]

    await job.send(skill="keeper.run", immediately=True)
    keeper = await (await lab.agents["keeper"].arrivals.get()).gateway()
    note, place = {"value": 1, "kind": "fact", "source": "s"}, {"namespace": "notes", "key": "k"}
    await keeper.api("PUT", "/api/memory", params=place, json=note)
    assert [len((await each.api("GET", "/api/memory")).json()) for each in (job, person)] == [1, 0]
    assert {each["for_whom"] for each in await lab.audit(who="client:nightly")} == {
        "user:client:nightly"
    }

    assert await status(lab.client("client:nightly")) == 401
    assert (await issued(lab, "client:nightly")).status_code == 401
    for kind in "user", "agent":
        revocation = {"kind": kind, "subject": "nightly"}
        await lab.client("olga", "operator").api("POST", "/api/revocations", json=revocation)
    assert [await status(each) for each in everyone] == [200, 401, 401]
    assert (await job.get(sent[0])).state != "CANCELED"


async def test_its_roles_secret_and_place_in_the_file_count_for_tokens_that_it_has(lab):
    await lab.start(Bare("echo"), clients={"nightly": NIGHTLY})
    job, routes = await nightly(lab), ("/api/audit", "/api/keys")
    assert [await status(job, each) for each in routes] == [403, 403]
    edit(lab, clients={"nightly": NIGHTLY | {"roles": ["auditor", "operator"]}})
    await until_reloaded(lab)
    assert [await status(job, each) for each in routes] == [200, 200]

    edit(lab, clients={"nightly": {"secret": "new"}})
    await until_reloaded(lab, 2)
    renewed, fixed = await nightly(lab, "new"), Client(lab.url, "nightly:new")
    old = job, Client(lab.url, f"nightly:{SECRET}")
    assert [await status(each) for each in (*old, renewed, fixed)] == [401, 401, 200, 200]
    edit(lab, clients={})
    await until_reloaded(lab, 3)
    assert [await status(each) for each in (renewed, fixed)] == [401, 401]


async def test_revoking_it_ends_its_secret_and_its_tasks_until_it_has_another(lab):
    await lab.start(Bare("slow", hang), clients={"nightly": NIGHTLY})
    job = await nightly(lab)
    task = await job.send(skill="slow.run", immediately=True)
    operator = "--token", lab.token("olga", "operator")
    assert "a new secret" in (await lab.command("revoke", "client", "nightly", *operator)).stdout
    await lab.restart()
    assert (await status(job), (await issued(lab)).status_code) == (401, 401)
    typo = {"kind": "client", "subject": "nighty"}
    refused = await lab.client("olga", "operator").api("POST", "/api/revocations", json=typo)
    assert "no client 'nighty'" in refused.text
    edit(lab, clients={"nightly": {"secret": "new"}})
    await until_reloaded(lab)
    renewed = await nightly(lab, "new")
    assert (await renewed.get(task)).state == "CANCELED"
    assert (await renewed.send(skill="slow.run", immediately=True)).state != "REJECTED"


async def test_people_approve_what_it_asks_for_and_it_approves_nothing(lab):
    account = {"secret": SECRET, "roles": ["manager", "operator"], "owners": ["bob"]}
    await lab.start(desk(), clients={"nightly": account})
    job, alice, morgan = await nightly(lab), lab.client(), lab.client("morgan", "manager")
    for skill, person, outcome in (
        ("desk.tidy", lab.client("bob"), "closed for nightly"),
        ("desk.purge", morgan, "deleted"),
    ):
        task = await job.send("yes", task=await job.send(skill=skill))
        assert (await job.decide(task.approval)).status_code in (403, 404)
        assert (await lab.client("nightly").decide(task.approval)).status_code == 404
        assert (await person.decide(task.approval)).status_code == 200
        assert (await job.ended(task)).text == outcome

    hers = await alice.send("yes", task=await alice.send(skill="desk.purge"))
    assert (await job.decide(hers.approval)).status_code in (403, 404)

    left = await job.send(skill="desk.purge")
    edit(lab, clients={})
    await until_reloaded(lab)
    assert (await morgan.decide(left.approval)).json()["state"] == "denied"


@pytest.mark.parametrize("entry", ["{}", "{secret: ''}", "{secret: 'x '}", "{secret: x, url: y}"])
def test_an_account_has_a_usable_secret_and_no_address(tmp_path, entry):
    file, agents = tmp_path / "trunkline.yaml", "agents: {a: {url: 'http://a'}}\n"
    file.write_text(f"{agents}clients: {{nightly: {entry}}}")
    with pytest.raises(Invalid, match=r"clients\.nightly\.(secret|url)"):
        load_fleet(file)
    file.write_text(f"{agents}clients: {{nightly: {{secret: hidden}}}}")
    assert load_fleet(file).secrets() == {"hidden"}
