"""A team's own agents at a running gateway: from its file, or added while it runs."""

import pytest
import yaml

from tests.services.gateway.test_fleet_edits import edit, listed, status, until_status
from tests.support.bare import Bare
from tests.support.client import Client
from tests.support.lab import Server
from tests.support.waiting import eventually

MAY_GIVE = {
    "context": ["employee"],
    "headers": ["x-ticket"],
    "history": 2,
    "handoffs": ["echo.*"],
    "memory": {"read": ["profile"], "write": ["profile"]},
}
GIVEN = MAY_GIVE | {"handoffs": [{"to": "echo.run", "when": "asked"}]}
NOTE = {"value": 1, "kind": "fact", "source": "said"}


class Teams:
    """A fleet of `echo` and the teams it and hr, each with a file and one agent that runs."""

    def __init__(self, lab):
        self.lab, self.secret, self.urls, self.sections = lab, "secret-of-it-bot", {}, {}
        self.bot = Bare("it-bot", self._behave)

    async def start(self, *, it, it_has=None, **fleet):
        for team, agent in ("it", self.bot), ("hr", Bare("hr")):
            self.lab.servers[f"{agent.name} 2"] = server = Server()
            self.urls[team] = (await server.start(agent.app(server.url, self.lab))).url
            self.sections[team] = {"file": f"{team}/agents.yaml", "urls": [server.url]}
            self.sections[team]["role"] = f"{team}-dev"
            (self.lab.folder / team).mkdir()
        self.sections["it"] |= {"may_give": MAY_GIVE} | (it_has or {})
        self.write("it", it)
        self.write("hr", {"hr": {}})
        await self.lab.start(Bare("echo"), teams=self.sections, memory={"profile": {}}, **fleet)
        await self.lab.has_agents(2 + len(it))

    def write(self, team, agents):
        whole = {name: {"url": self.urls[team]} | entry for name, entry in agents.items()}
        (self.lab.folder / team / "agents.yaml").write_text(yaml.safe_dump({"agents": whole}))

    async def add(self, name, team="it", **entry):
        entry |= {"url": self.urls[team], "team": team}
        developer = self.lab.client("dev", f"{team}-dev")
        return await developer.api("PUT", f"/api/agents/{name}", json=entry)

    async def what_it_gets(self):
        alice = Client(self.lab.url, self.lab.token("alice"), {"X-Ticket": "7"})
        sent = {"skill": "it-bot.run", "metadata": {"context": {"employee": 1, "salary": 2}}}
        context = (await alice.send("earlier", skill="echo.run")).context
        task = await alice.send("hello", context=context, **sent)
        turn = self.bot.turns[-1]
        return {
            "context": list(turn.metadata.get("context", {})),
            "header": turn.headers.get("x-ticket"),
            "history": len(turn.metadata.get("history", [])),
            "memory": self.memory,
            "handoff": task.state,
        }

    async def _behave(self, turn):
        gateway = await self.lab.agent_client("it-bot", turn.parent, self.secret)
        entry = {"namespace": "profile", "key": turn.parent[:30]}
        read = await gateway.api("GET", "/api/memory", params=entry)
        written = await gateway.api("PUT", "/api/memory", params=entry, json=NOTE)
        self.memory = read.status_code, written.status_code
        offer = {"to": "echo.run", "when": "asked", "packet": {"goal": "a", "ask": "b"}}
        await turn.answer("Over.", {"handoff": offer})


ALL = {"context": ["employee"], "header": "7", "history": 2, "memory": (200, 200)}
ALL |= {"handoff": "COMPLETED"}
LESS = {"context": [], "header": None, "history": 1, "memory": (200, 403), "handoff": "REJECTED"}


@pytest.mark.parametrize("by", ["its file", "the API"])
async def test_an_agent_has_what_its_team_is_allowed_now_and_no_more(lab, by):
    teams = Teams(lab)
    await teams.start(it={"it-bot": GIVEN | {"secret": teams.secret}} if by == "its file" else {})
    if by == "the API":
        refused = await teams.add("it-bot", **GIVEN | {"history": 3})
        assert (refused.status_code, "may_give.history" in refused.text) == (403, True)
        teams.secret = (await teams.add("it-bot", **GIVEN)).json()["secret"]
    assert await teams.what_it_gets() == ALL

    async def allow(may_give, *, is_less):
        edit(lab, teams=teams.sections | {"it": teams.sections["it"] | {"may_give": may_give}})

        async def is_in_force():
            shown = (await lab.client("dev", "it-dev").api("GET", "/api/agents/it-bot")).json()
            return ("may_give.context" in str(shown)) == is_less

        await eventually(is_in_force)

    await allow({"history": 1, "memory": {"read": ["profile"]}}, is_less=True)
    assert await teams.what_it_gets() == LESS
    await lab.down("gateway")
    await lab.up("gateway")
    await lab.has_agents(3)
    assert await teams.what_it_gets() == LESS
    await allow(MAY_GIVE, is_less=False)
    assert await teams.what_it_gets() == ALL


async def answers(lab, agent, *roles):
    return (await lab.client("alice", *roles).send("hi", skill=f"{agent}.run")).state == "COMPLETED"


async def test_a_broken_file_holds_back_only_its_own_team(lab):
    teams, policy = Teams(lab), lab.folder / "hr/own.cedar"
    await teams.start(it={}, policy="// No rule.", routing={"fallback": "hr.run"})
    policy.write_text('permit (principal in Role::"customer", action, resource);')
    teams.write("hr", {"hr": {"policies": ["own.cedar"]}})
    await eventually(lambda: answers(lab, "hr"))

    policy.write_text("permit (")
    teams.write("hr", {"hr": {"policies": ["own.cedar"]}, "hr-2": {"run": "a:b"}})
    await until_status(lab, lambda now: "`run`" in now.get("teamProblems", {}).get("hr", ""))
    edit(lab, agents={"again": {"url": lab.servers["echo"].url, "allow": ["customer"]}})
    await eventually(lambda: answers(lab, "again"))
    assert (await status(lab))["problem"] is None

    good = lab.file.read_text()
    lab.file.write_text("[")
    teams.write("it", {"it-bot": {}})
    await lab.has_agents(4)
    assert await answers(lab, "hr")
    lab.file.write_text(good)
    report = (
        await lab.command("doctor", lab.file, "--token", lab.token("olga", "operator"))
    ).stdout
    assert "FAIL  the configuration in force: the file of the team hr is not in force" in report
    assert "FAIL  the fleet file: " in report
    assert "warn  the fleet file: routing.fallback names hr, which is in no file" in report

    await lab.down("gateway")
    await lab.up("gateway")
    assert list(await listed(lab)) == ["again", "echo", "it-bot"]
    assert (await lab.client().send("qwerty")).state == "INPUT_REQUIRED"
    teams.write("hr", {"hr": {"allow": ["staff"]}})
    await eventually(lambda: answers(lab, "hr", "staff"))
    assert "teamProblems" not in await status(lab)


@pytest.mark.slow
async def test_an_edit_that_does_not_fit_the_agents_card_is_not_taken_up(lab):
    await (teams := Teams(lab)).start(it={})
    teams.write("hr", {"hr": {"skills": {"nonesuch": {"effect": "read"}}}})
    teams.write("it", {"it-bot": {}})
    await lab.has_agents(3)
    await until_status(lab, lambda now: "nonesuch" in now.get("teamProblems", {}).get("hr", ""))
    assert await answers(lab, "hr")


@pytest.mark.slow
async def test_no_team_takes_anothers_name_by_its_file_or_by_the_api(lab):
    await (teams := Teams(lab)).start(it={})
    assert "belongs to another team" in (await teams.add("hr-payroll")).text
    assert "its team's file" in (await teams.add("hr", "hr")).text
    added = {"url": teams.urls["hr"], "team": "hr"}
    await lab.client("olga", "operator").api("PUT", "/api/agents/it-bot", json=added)
    teams.write("it", {"it-bot": {}})
    for restart in False, True:
        if restart:
            await lab.down("gateway")
            await lab.up("gateway")
        assert (await lab.client().send("hi", skill="it-bot.run")).text == "hi"
        await until_status(lab, lambda now: "the team hr has added" in str(now))
    assert not teams.bot.turns


@pytest.mark.slow
async def test_an_agent_whose_url_is_no_longer_its_teams_takes_no_new_task(lab):
    await (teams := Teams(lab)).start(it={})
    await teams.add("hr-2", "hr")
    elsewhere = teams.sections["hr"] | {"urls": ["https://hr.example.com"]}
    edit(lab, teams=teams.sections | {"hr": elsewhere})
    await until_status(lab, lambda now: "teams.hr.urls" in str(now))
    assert [await answers(lab, name) for name in ("hr", "hr-2", "echo")] == [False, False, True]


@pytest.mark.slow
async def test_a_teams_later_examples_cannot_take_anothers_requests(lab):
    examples = ["where is my parcel?", "track my parcel", "has my parcel shipped?"]
    parcels = {"skills": {"run": {"examples": examples}}}
    await (teams := Teams(lab)).start(it={"it-bot": parcels})

    async def held_back(agent):
        shown = await lab.client("olga", "operator").api("GET", f"/api/agents/{agent}")
        return [each["text"] for each in shown.json().get("heldBack", ())]

    assert await held_back("it-bot") == await held_back("hr") == []
    teams.write("hr", {"hr": parcels})
    assert sorted(await eventually(lambda: held_back("hr"))) == sorted(examples)


@pytest.mark.slow
async def test_a_card_that_points_outside_its_teams_urls_is_refused(lab):
    await (teams := Teams(lab)).start(it={})
    own = f"{teams.urls['it']}/.well-known"
    edit(lab, teams=teams.sections | {"it": teams.sections["it"] | {"urls": [own]}})
    teams.write("it", {"it-bot": {"url": f"{own}/agent-card.json"}})

    async def is_refused():
        shown = await lab.client("dev", "it-dev").api("GET", "/api/agents/it-bot")
        return "no endpoint in teams.it.urls" in shown.text

    await eventually(is_refused)
    assert not (await answers(lab, "it-bot") or teams.bot.turns)


@pytest.mark.slow
async def test_the_fleet_file_puts_a_guardrail_on_all_of_one_teams_agents(lab):
    down = {"url": (unstarted := Server()).url}
    await unstarted.stop()
    await (teams := Teams(lab)).start(it={"it-bot": {}}, it_has={"guardrails": [down]})
    await teams.add("it-2")
    assert [await answers(lab, name) for name in ("it-bot", "it-2", "hr")] == [False, False, True]
    assert not teams.bot.turns


@pytest.mark.slow
async def test_an_overlay_takes_an_agent_out_of_a_running_fleet(lab):
    await (Teams(lab)).start(it={}, routing={"rules": [{"match": "pay", "skill": "hr.run"}]})
    assert (await lab.client().send("pay")).hop["skill"] == "hr.run"
    (lab.folder / "base.yaml").write_text(lab.file.read_text())
    lab.file.write_text("{extends: base.yaml, agents: {hr: null}}")

    async def has_left():
        return "hr" not in await listed(lab)

    await eventually(has_left)
    assert (await lab.client().send("pay")).hop["skill"] != "hr.run"
