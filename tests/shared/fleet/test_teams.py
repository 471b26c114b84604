"""What a team's own file may say, and what an overlay may remove."""

import os

import pytest
import yaml
from jsonschema import Draft202012Validator

from tests.support.lab import ANYONE
from tests.support.processes import trunkline
from trunkline.fleet.allowances import reachable
from trunkline.fleet.file import load_fleet, load_without_team_files
from trunkline.fleet.policies import PolicyStore
from trunkline.fleet.schema import fleet_schema, team_file_schema
from trunkline.fleet.team_files import FileEntry, with_team_files
from trunkline_protocols.a2a import AgentCard
from trunkline_protocols.errors import Invalid

FLEET = """
agents:
  it-desk: {url: "https://desk.example.com"}
clients:
  it-job: {secret: shh}
memory:
  profile: {owner: it-bot}
  salaries: {owner: hr}
routing: {rules: [{match: vpn, skill: it-bot.run}]}
teams:
  it:
    file: it/agents.yaml
    urls: ["https://*.it.example.com"]
    variables: [IT_*]
    may_give:
      context: [employee]
      headers: [X-Ticket]
      history: 5
      handoffs: [hr.*]
      memory: {read: [salaries]}
  it-ops: {file: it/ops/agents.yaml, urls: ["https://ops.example.com"]}
  hr: {file: hr/agents.yaml, urls: ["https://hr.example.com"], variables: [HR_KEY]}
"""
URL = "https://bot.it.example.com"
VALUES = {
    "IT_KEY": "it-s3cret",
    "IT_URL": "https://S3cret.example.com",
    "IT_HEADER": "Content-S3cret",
    "HR_KEY": "hr-s3cret",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, value in VALUES.items():
        monkeypatch.setenv(name, value)
    files = {
        "trunkline.yaml": FLEET,
        "hr/agents.yaml": "agents: {hr: {url: 'https://hr.example.com', secret: '${HR_KEY}'}}",
        "it/ops/agents.yaml": "agents: {}",
        "it/.env": "KEY=s3cret",
        "it/on-hr.cedar": 'permit (principal, action == Action::"hr.run", resource);',
    }
    files |= dict.fromkeys(["hr/own.cedar", "it/own.cedar", "it/ops/own.cedar"], ANYONE)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "it/link.cedar").symlink_to(tmp_path / "hr/own.cedar")
    os.mkfifo(tmp_path / "it/pipe.cedar")
    write(tmp_path)
    return tmp_path


def write(folder, name="it-bot", **entry):
    text = yaml.safe_dump({"agents": {name: {"url": URL} | entry}})
    (folder / "it/agents.yaml").write_text(text)


def load(folder, **options):
    return load_fleet(folder / "trunkline.yaml", **options)


def reload(folder, before):
    return with_team_files(load_without_team_files(folder / "trunkline.yaml"), before=before)


def test_a_team_gives_its_agent_what_it_is_allowed(folder):
    given = {
        "secret": "${IT_KEY}",
        "context": ["employee"],
        "headers": ["x-ticket"],
        "history": 5,
        "handoffs": [{"to": "hr.run", "when": "pay", "match": "(?i)pay"}],
        "memory": {"read": ["salaries"]},
        "policies": ["own.cedar"],
        "limits": {"deadline_seconds": 10},
    }
    write(folder, **given)
    fleet = load(folder)
    entry = fleet.agents["it-bot"]
    assert fleet.reading.team_problems == {}
    assert (entry.team, entry.history, entry.secret.get_secret_value()) == ("it", 5, "it-s3cret")
    assert ANYONE in PolicyStore(fleet).read("it-bot").text
    assert PolicyStore(fleet).read("hr").text == ""
    assert [entry.handoffs[0].is_borne_out_by([t]) for t in ("my PAY slip", "hi")] == [True, False]
    Draft202012Validator(fleet_schema()).validate(yaml.safe_load(FLEET))
    written = yaml.safe_load((folder / "it/agents.yaml").read_text())
    Draft202012Validator(team_file_schema()).validate(written)


def test_a_key_is_a_teams_to_give_only_once_it_is_listed_here():
    """Whoever adds one must first bound it in `allowances.py`."""
    listed = """url instances concurrency limits team allow skills api_key oauth card_keys
        context headers history handoffs memory secret policies via mcp sign_in"""
    assert FileEntry.model_fields.keys() == set(listed.split())


OAUTH = {"token_url": "https://hr.example.com", "client_id": "a", "client_secret": "b"}
REFUSED = [
    ({"run": "os:system"}, "only the fleet file can give `run`"),
    ({"env": {"A": "b"}}, "only the fleet file can give `env`"),
    ({"tools": "stdio"}, "only the fleet file can give `tools`"),
    ({"models": {}}, "only the fleet file can give `models`"),
    ({"guardrails": []}, "only the fleet file can give `guardrails`"),
    ({"command": ["sh"]}, "command: unknown field"),
    ({"variables": []}, "variables: unknown field"),
    ({"team": "hr"}, "cannot name another"),
    ({"name": "hr"}, "not one of this team's own names (it, it-*)"),
    ({"name": "it-ops-bot"}, "not one of this team's own names"),
    ({"name": "helpdesk"}, "teams.it.names"),
    ({"name": "it-desk"}, "the fleet has it-desk already"),
    ({"name": "it-job"}, "the fleet has it-job already"),
    ({"name": "it-Bot"}, "a name is up to 40"),
    ({"url": "https://hr.example.com"}, "https://hr.example.com is not in teams.it.urls"),
    ({"instances": ["https://it.example.com.example.org"]}, "is not in teams.it.urls"),
    ({"oauth": OAUTH}, "is not in teams.it.urls"),
    ({"api_key": {"key": "hr.example.com", "header": "HOST"}}, "cannot be Host"),
    ({"url": "${IT_URL}"}, "${IT_URL} is not in teams.it.urls"),
    ({"headers": ["${IT_HEADER}"]}, "the header ${IT_HEADER} cannot"),
    ({"api_key": {"key": "${HR_KEY}"}}, "${HR_KEY} is not in teams.it.variables"),
    ({"secret": "${HR_KEY:-x}"}, "${HR_KEY} is not in teams.it.variables"),
    ({"skills": {"run": {"examples": ["a ${HR_KEY}"]}}}, "not in teams.it.variables"),
    ({"url": "${IT_UNSET}"}, "uses ${IT_UNSET}, which is not set"),
    ({"policies": ["${IT_KEY}.cedar"]}, "cannot have a variable"),
    ({"policies": ["../hr/own.cedar"]}, "leads outside"),
    ({"policies": ["link.cedar"]}, "leads outside"),
    ({"policies": ["ops/own.cedar"]}, "in the folder of the team it-ops"),
    ({"policies": [".env"]}, "must be a .cedar file"),
    ({"policies": ["pipe.cedar"]}, "must be a plain file"),
    ({"policies": ["on-hr.cedar"]}, "can decide nothing there"),
    ({"limits": {"deadline_seconds": 301}}, "deadline_seconds cannot be over 300"),
    ({"skills": {"run": {"limits": {"body_bytes": 10**8}}}}, "body_bytes cannot be over"),
    ({"concurrency": 10**6}, "concurrency cannot be over 2500"),
    ({"context": ["salary"]}, "salary is not in teams.it.may_give.context"),
    ({"headers": ["x-token"]}, "x-token is not in teams.it.may_give.headers"),
    ({"history": 6}, "history cannot be over 5"),
    ({"handoffs": [{"to": "queue:vip", "when": "x"}]}, "not in teams.it.may_give.handoffs"),
    ({"handoffs": [{"to": "hr.run", "when": "x", "match": r"(a)\1"}]}, "refer back"),
    ({"memory": {"write": ["salaries"]}}, "not in teams.it.may_give.memory.write"),
]


@pytest.mark.parametrize(("entry", "why"), REFUSED)
def test_an_entry_that_reaches_too_far_is_refused_and_changes_nothing(folder, entry, why):
    before = load(folder)
    write(folder, **entry)
    for fleet in reload(folder, before), load(folder, secrets=False):
        ((team, problem),) = fleet.reading.team_problems.items()
        assert (team, "it/agents.yaml: agents." in problem) == ("it", True)
        assert why in problem
        assert "s3cret" not in problem.lower()
    assert reload(folder, before).agents == before.agents


def laughs(levels):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, levels)]
    return "\n".join(["a0: &a0 ha", *lines])


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("{agents: {}, budget: {max_depth: 99}}", "`budget` is for the fleet file"),
        ("{agents: {}, extends: retail}", "`extends` is for the fleet file"),
        ("{agents: {}, guardrails: []}", "`guardrails` is for the fleet file"),
        ("{agents: {hr: null}}", "not one of this team's own names"),
        ("{agents: {it-a: {url: a}, it-a: {url: b}}}", "it-a is here twice"),
        ("agents: [", "line 1"),
        ("", "must be a mapping with `agents:`"),
        pytest.param(laughs(30), "its aliases add over", id="aliases"),
        pytest.param("#" * 2**21, "up to 1 MiB", id="large"),
    ],
)
def test_a_broken_file_leaves_out_its_own_team_and_no_other(folder, text, why):
    (folder / "it/agents.yaml").write_text(text)
    fleet = load(folder)
    assert why in fleet.reading.team_problems["it"]
    assert list(fleet.agents) == ["it-desk", "hr"]


def test_a_card_cannot_lead_to_another_path_or_port_of_a_shared_host(folder):
    (folder / "trunkline.yaml").write_text(FLEET.replace("*.it.example.com", "example.com/it"))
    write(folder, url=(url := "https://example.com/it"))
    entry = (fleet := load(folder)).agents["it-bot"]
    endpoints = [("GRPC", "example.com:50051"), ("JSONRPC", "https://example.com/hr")]
    card = AgentCard(supported_interfaces=[{"protocol_binding": b, "url": u} for b, u in endpoints])
    with pytest.raises(Invalid, match=r"no endpoint in teams\.it\.urls"):
        reachable(fleet, entry, card, url)
    own = card.supported_interfaces.add(protocol_binding="JSONRPC", url=f"{url}/a2a")
    assert [*reachable(fleet, entry, card, url).supported_interfaces] == [own]


def test_a_teams_pattern_cannot_take_for_ever(folder):
    write(folder, handoffs=[{"to": "hr.run", "when": "x", "match": "^(a+)+$"}])
    assert not load(folder).agents["it-bot"].handoffs[0].is_borne_out_by(["a" * 1999 + "!"])


@pytest.mark.parametrize(
    ("old", "new", "history"),
    [
        ("history: 5", "history: 2", 2),
        ("[IT_*]", "[]", None),
        ("*.it.example.com", "it.example.org", None),
    ],
)
def test_a_narrower_allowance_holds_at_once_and_after_a_restart(folder, old, new, history):
    write(folder, history=5, secret="${IT_KEY}")
    before = load(folder)
    (folder / "trunkline.yaml").write_text(FLEET.replace(old, new))
    fleets = [reload(folder, before), load(folder)]
    (folder / "it/agents.yaml").write_text("[")
    for fleet in *fleets, reload(folder, before):
        assert getattr(fleet.agents.get("it-bot"), "history", None) == history
        assert list(fleet.reading.team_problems) == ["it"]


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("variables: [HR_KEY]", "names: [it-*, hr]", "both have the name it-*"),
        ('urls: ["https://hr.example.com"], ', "", "needs `urls`"),
        ("read: [salaries]", "read: [wages]", "may_give.memory names wages"),
        ("owner: hr", "owner: payroll", "payroll, which is no agent"),
        ("teams:", "reading: {}\nteams:", "reading"),
    ],
)
def test_a_mistake_in_a_teams_section_is_the_fleet_files(folder, old, new, why):
    (folder / "trunkline.yaml").write_text(FLEET.replace(old, new))
    with pytest.raises(Invalid, match=why.replace("*", r"\*")):
        load(folder)


def test_a_teams_ci_needs_no_secret_and_no_other_teams_file(folder):
    (folder / "hr/agents.yaml").unlink()
    write(folder, secret="${IT_UNSET}", policies=["own.cedar"])
    done = trunkline("agents", "check-file", "it", cwd=folder)
    assert (done.returncode, done.stdout) == (0, "The file of the team it is valid, with it-bot.\n")
    (folder / "mine.yaml").write_text(f"agents: {{it-bot: {{url: '{URL}', history: 9}}}}")
    done = trunkline("agents", "check-file", "it", "mine.yaml", cwd=folder)
    assert (done.returncode != 0, "history cannot be over 5" in done.stderr) == (True, True)


def test_up_names_a_broken_team_file_and_starts_nothing(folder):
    write(folder, run="a:b")
    done = trunkline("up", "trunkline.yaml", "--port", 0, cwd=folder)
    assert (done.returncode != 0, "only the fleet file" in done.stderr) == (True, True)


def overlaid(folder, text):
    (folder / "over.yaml").write_text(text)
    Draft202012Validator(fleet_schema()).validate(yaml.safe_load(text))
    return load_fleet(folder / "over.yaml")


def test_an_overlay_removes_an_agent_with_whatever_sent_requests_to_it(folder):
    fleet = overlaid(folder, "{extends: retail, agents: {billing: null, policy: null}}")
    assert list(fleet.agents) == list(PolicyStore(fleet).read_all()) == ["orders", "supervisor"]
    assert (fleet.agents["supervisor"].handoffs, fleet.memory["disputes"].owner) == ((), None)
    assert {rule.skill.partition(".")[0] for rule in fleet.routing.rules} == {"orders"}
    assert overlaid(folder, "{extends: retail, agents: {supervisor: ~}}").routing.several is None


def test_a_removed_agent_needs_no_variable_and_a_shared_policy_may_still_name_it(folder):
    (folder / "base.yaml").write_text(
        """
        agents:
          a: {url: "https://a.example.com"}
          hr: {url: "${UNSET}", team: people}
        teams: {people: {requests_per_minute: 5}}
        queues: {desk: {role: staff}}
        models: {m: {url: "https://m.example.com/v1", name: m, agents: [a, hr]}}
        period_budgets: [{agent: hr, per: day, max_tokens: 5}]
        totals: {pay: {skills: [hr.run]}, calls: {skills: [hr.run, a.run]}}
        policies: [it/on-hr.cedar]
        """
    )
    fleet = overlaid(folder, "{extends: base.yaml, agents: {hr: null}, queues: {desk: null}}")
    assert (list(PolicyStore(fleet).read_all()), fleet.queues) == (["a"], {})
    assert fleet.models["m"].agents == ("a",)
    assert {name: total.skills for name, total in fleet.totals.items()} == {"calls": ("a.run",)}


@pytest.mark.parametrize("handoffs", [(), ("hr.leave",)])
def test_an_overlay_can_narrow_the_handoffs_that_a_team_may_give(folder, handoffs):
    assert load(folder).teams["it"].may_give.handoffs
    teams = {"it": {"may_give": {"handoffs": [*handoffs]}}}
    fleet = overlaid(folder, yaml.dump({"extends": "trunkline.yaml", "teams": teams}))
    assert fleet.teams["it"].may_give.handoffs == handoffs


def test_an_overlay_removes_an_agent_of_a_teams_file(folder):
    fleet = overlaid(folder, "{extends: trunkline.yaml, agents: {it-bot: null}}")
    assert (list(fleet.agents), fleet.routing.rules) == (["it-desk", "hr"], ())
    assert fleet.reading.team_problems == {}


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("{extends: retail, agents: {biling: null}}", "removes the agent biling, which no file"),
        ("{extends: trunkline.yaml, agents: {it_dsk: null}}", "removes the agent it_dsk"),
        (
            "{extends: retail, agents: {policy: null}, routing: {fallback: policy.answer}}",
            "routing.fallback names policy.answer",
        ),
    ],
)
def test_an_overlay_cannot_remove_what_is_not_there_or_use_what_it_removes(folder, text, why):
    with pytest.raises(Invalid, match=why):
        overlaid(folder, text)
