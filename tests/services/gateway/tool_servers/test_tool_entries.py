"""Who may list a tool server, what it is sent as a credential, and what is kept of its results."""

import json

import pytest
import yaml
from mcp import MCPError
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import CallToolResult
from playwright.async_api import expect

from tests.support.guardrail import CARD, FORBIDDEN, MASK, Guardrail
from tests.support.processes import Up
from tests.support.processes import command as trunkline
from tests.support.tool_server import EVERYTHING, command
from trunkline.fleet.file import load_fleet
from trunkline_protocols.a2a import exact
from trunkline_protocols.errors import Invalid
from trunkline_protocols.mcp import results

URL = "http://127.0.0.1:1/mcp"
KEY = "a-key-for-the-mail-server"


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"mcp": "mcp-server-time"}, "a URL, or a command as a list"),
        ({"mcp": []}, "must begin with a program"),
        ({"mcp": URL, "url": URL}, "give either"),
        ({"mcp": URL, "env": {"A": "b"}}, "`env` for that or a command"),
        ({"mcp": URL, "instances": [URL]}, "`instances` is not for an MCP server"),
        ({"mcp": ["x"], "api_key": {"key": "k"}}, "`api_key` is not for a command"),
        ({"url": URL, "skills": {"a": {"approval": False}}}, "for a tool of an MCP server"),
    ],
)
def test_a_mistaken_entry_is_named(tmp_path, entry, problem):
    (file := tmp_path / "trunkline.yaml").write_text(yaml.safe_dump({"agents": {"mail": entry}}))
    with pytest.raises(Invalid, match=problem):
        load_fleet(file)


def test_a_file_can_put_a_url_in_the_place_of_its_bases_command(tmp_path):
    (tmp_path / "base.yaml").write_text("agents: {mail: {mcp: [x], env: {A: b}, allow: [staff]}}")
    (file := tmp_path / "over.yaml").write_text(
        f"extends: base.yaml\nagents: {{mail: {{mcp: '{URL}'}}}}"
    )
    entry = load_fleet(file).agents["mail"]
    assert (entry.mcp, entry.env, entry.allow) == (URL, {}, ("staff",))


@pytest.mark.parametrize(
    ("server", "problem"),
    [
        (["touch", "ran"], "only the fleet file gives a command"),
        ("http://127.0.0.1:2/mcp", "not in teams.post.urls"),
        (URL, ""),
    ],
)
def test_a_teams_file_gives_only_a_url_of_its_own(tmp_path, server, problem):
    (tmp_path / "post.yaml").write_text(yaml.safe_dump({"agents": {"post": {"mcp": server}}}))
    team = {"role": "postie", "file": "post.yaml", "urls": [URL], "names": ["post"]}
    (file := tmp_path / "trunkline.yaml").write_text(yaml.safe_dump({"teams": {"post": team}}))
    fleet = load_fleet(file)
    assert problem in fleet.reading.team_problems.get("post", "")
    assert ("post" in fleet.agents) == (not problem)


async def test_a_team_adds_a_url_of_its_own_and_never_a_command(lab):
    entry = await lab.serve("mail") | {"team": "post"}
    await lab.start(teams={"post": {"role": "postie", "urls": [entry["mcp"]]}})

    def add(**changes):
        return lab.client("pat", "postie").api("PUT", "/api/agents/mail", json=entry | changes)

    assert "only the fleet file gives a command" in (await add(mcp=["touch", "ran"])).text
    assert "not in teams.post.urls" in (await add(mcp=URL)).text
    assert "sned" in (await add(skills={"sned": {"effect": "read"}})).text
    assert (await add()).json()["skills"]["mail.find"] == "read"
    await lab.restart_gateway()
    assert (await lab.call("mail.find", words="x")).state == "COMPLETED"
    lab.fronts["mail"].server.add_tool(lambda: "wiped", "wipe")
    assert (await add()).json()["unserved"].keys() == {"mail.wipe"}  # adding again accepts nothing
    assert (await lab.operator().api("DELETE", "/api/agents/mail")).is_success


@pytest.mark.parametrize("written", [KEY, f"Bearer {KEY}"])
async def test_a_key_is_sent_as_a_bearer_token_and_never_shown(lab, written):
    key = {"api_key": {"key": written, "header": "Authorization"}}
    agents = {"mail": await lab.serve("mail") | key}
    agents["wrong"] = agents["mail"] | {"api_key": {"key": "no", "header": "Authorization"}}
    lab.fronts["mail"].tokens = {f"Bearer {KEY}"}
    await lab.start(agents=agents)
    assert "does not take the credential" in await lab.until("wrong", "down")
    await lab.until("mail", "up")
    assert (await lab.call("mail.look_around")).data["authorization"] == "Bearer [hidden]"


@pytest.mark.slow
async def test_a_large_number_in_a_result_stays_as_it_was_written(lab):
    await lab.start(agents={"mail": await lab.serve("mail")})
    await lab.has_agents(1)
    part = {"data": {}}
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [part]}
    message["metadata"] = {"skillId": "mail.everything"}
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    reply = await lab.client().api("POST", "/", json=body, headers={"A2A-Version": "1.0"})
    assert str(2**63 + 1) in json.dumps(reply.json()["result"]["task"]["artifacts"])


async def test_guardrails_see_every_text_of_a_result_and_leave_the_rest(lab):
    server = MCPServer("bank", log_level=None)

    @server.tool()
    def tell(words: str) -> CallToolResult:
        words = words[::-1]
        blocks = [
            {"type": "text", "text": words},
            {"type": "resource", "resource": {"uri": f"bank://{words}", "text": words}},
            {"type": "resource_link", "uri": "bank://1", "name": words, "description": words},
        ]
        result = {"content": blocks, "structuredContent": {"a": [words]}, "_meta": {"b": words}}
        return CallToolResult.model_validate(result)

    @server.tool()
    def stumble(words: str) -> None:
        raise MCPError(-32050, words[::-1], {"a": words[::-1]})

    reads = {"skills": {"tell": {"effect": "read"}, "stumble": {"effect": "read"}}}
    agents = {"bank": await lab.serve("bank", server) | reads, "mail": await lab.serve("mail")}
    async with Guardrail() as guardrail:
        await lab.start(agents=agents, guardrails=[{"url": guardrail.url}])
        await lab.has_agents(2)
        masked = await lab.call("bank.tell", words=CARD[::-1])
        assert json.dumps(results.result_in(masked.task)).count(MASK) == 7
        stumbled = await lab.call("bank.stumble", words=CARD[::-1])
        assert CARD not in json.dumps([masked.json, stumbled.json])
        blocked = await lab.call("bank.tell", words=FORBIDDEN[::-1])
        assert (blocked.state, results.result_in(blocked.task)) == ("REJECTED", None)
        whole = exact.plain(results.result_in((await lab.call("mail.everything")).task))
        assert whole["content"] == EVERYTHING["content"]


@pytest.mark.slow
async def test_an_older_server_may_ask_and_answer_outside_the_calls_own_stream(lab):
    server = MCPServer("desk", log_level=None)

    @server.tool(structured_output=False)
    async def visit(context: Context):
        asked = await context.session.elicit_url("Pay here.", "http://127.0.0.1:1/pay", "1")
        return asked.action

    entry = await lab.serve("desk", server, older=True, json_response=True)
    await lab.start(agents={"desk": entry | {"skills": {"visit": {"effect": "read"}}}})
    await lab.has_agents(1)
    asked = await lab.call("desk.visit")
    assert asked.data["elicitation"]["url"] == "http://127.0.0.1:1/pay"
    assert (await lab.client().send("done", task=asked)).text == "accept"


@pytest.mark.slow
async def test_up_and_doctor_take_commands_even_beside_one_that_fails(tmp_path):
    skills = {"look_around": {"effect": "read"}}
    mail = {"mcp": command("notes"), "allow": ["customer"], "skills": skills}
    agents = {"mail": mail, "broken": {"mcp": ["false"], "allow": ["customer"]}}
    file = tmp_path / "trunkline.yaml"
    file.write_text(yaml.safe_dump({"agents": agents, "routing": {"encoder": "none"}}))
    with Up(tmp_path / "up", str(file)) as fleet:
        seen = await fleet.client("alice", "customer").send(data={}, skill="mail.look_around")
        assert not [name for name in seen.data["env"] if name.startswith("TRUNKLINE")]
        where = "--data", fleet.data
        report = (await trunkline("doctor", file, *where)).stdout
    lines = {line.split()[0] for line in report.splitlines() if " mail" in line}
    assert (lines, "stdio:broken is down" in report) == ({"ok"}, True)


@pytest.mark.slow
async def test_a_call_that_needs_a_link_visited_is_made_again_only_after_it(lab):
    server, tries = MCPServer("desk", log_level=None), []
    link = {"mode": "url", "message": "Pay.", "url": "http://127.0.0.1:1/pay", "elicitationId": "1"}

    @server.tool(structured_output=False)
    def book():
        tries.append(None)
        if len(tries) < 3:
            raise MCPError(-32042, "pay first", {"elicitations": [link]})
        return "booked"

    await lab.start(agents={"desk": await lab.serve("desk", server, older=True)})
    await lab.has_agents(1)
    assert (await lab.client().send("no", task=await lab.call("desk.book"))).state == "REJECTED"
    assert (await lab.client().send("done", task=await lab.call("desk.book"))).text == "booked"
    assert len(tries) == 3


@pytest.mark.slow
async def test_the_console_lists_a_server_and_its_tools(lab, visit):
    await lab.start(agents={"mail": await lab.serve("mail")})
    await lab.has_agents(1)
    page = await visit(lab, "olga", "operator", "inspector")
    await page.goto(f"{lab.url}/console#/fleet")
    await expect(page.get_by_role("main")).to_contain_text("mail")
    await page.goto(f"{lab.url}/console#/skills/mail.find")
    await expect(page.get_by_role("main")).to_contain_text("Find messages in the mailbox.")
