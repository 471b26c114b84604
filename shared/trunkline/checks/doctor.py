"""The checks of `trunkline doctor`: on a fleet's files, and on its running gateway."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from trunkline.api.agents import AgentSummary
from trunkline.api.tasks import Totals
from trunkline.auth.oidc import discover
from trunkline.checks.policy_cases import OfflinePolicies
from trunkline.checks.team_files import loose_ends
from trunkline.client.connection import Profile
from trunkline.client.gateway import GatewayClient
from trunkline.config import tls
from trunkline.fleet.entry import TeamEntry
from trunkline.fleet.file import find_fleet, load_fleet
from trunkline.fleet.identity import Oidc, section_of
from trunkline.fleet.model import Fleet
from trunkline.fleet.models import UNPRICED_MILLIONTHS, unpriced
from trunkline.fleet.policies import PolicyStore
from trunkline.telemetry import tracing
from trunkline_protocols.a2a.client import http_client
from trunkline_protocols.errors import Denied, Invalid, TrunklineError

Level = Literal["ok", "warn", "FAIL"]
Faults = Iterator[tuple[Level, str]]
"""What a check yields. One that yields nothing has passed."""

_STUCK_SECONDS = 600
_FAILING_SHARE = 0.1


@dataclass(frozen=True)
class Finding:
    """One line of the doctor's report."""

    level: Level
    subject: str
    detail: str = ""


def examine(fleet: str | None, profile: Profile) -> Iterator[Finding]:
    """The files of `fleet` if one is named, and the gateway if one is running."""
    try:
        _ = profile.url
    except Invalid as absent:
        if profile.gateway:
            raise
        yield from examine_files(fleet or "retail")
        yield Finding("warn", "the gateway", str(absent))
    else:
        yield from examine_files(fleet) if fleet else ()
        yield from examine_running(profile.api)


def _examined(subject: str, faults: Faults) -> list[Finding]:
    """A check that cannot go on has failed, and does not hide the others."""
    found = []
    try:
        for level, detail in faults:
            found.append(Finding(level, subject, detail))
    except TrunklineError as error:
        found.append(Finding("FAIL", subject, str(error)))
    return found or [Finding("ok", subject)]


def examine_files(name: str) -> Iterator[Finding]:
    """What would stop a fleet from starting, or from doing what its file says."""
    try:
        policies = OfflinePolicies(path := find_fleet(name))
    except TrunklineError as error:
        yield Finding("FAIL", "the fleet file", str(error))
        return
    yield from _examined("the fleet file", _file(path))
    for agent, entry in policies.fleet.agents.items():
        if not (
            isinstance(entry, TeamEntry) and entry.team in policies.fleet.reading.team_problems
        ):
            yield from _examined(f"the card and policy of {agent}", _agent(policies, agent))
    if policies.fleet.models or policies.fleet.routing.model:
        yield from _examined("the models", _models(policies.fleet))
    yield from _examined("this installation", _installation(policies.fleet))
    for name, oidc in policies.fleet.identity.every_provider.items():
        yield from _examined(f"the identity provider {name}".strip(), _provider(name, oidc))


def _file(path: Path) -> Faults:
    fleet = load_fleet(path)  # this time with its secrets
    yield from (("FAIL", problem) for problem in fleet.reading.team_problems.values())
    yield from (("warn", each) for each in loose_ends(fleet))
    if (fleet.public_url or "").startswith("http:"):
        yield "warn", "public_url is not https://, so tokens cross the network in the clear"


def _agent(policies: OfflinePolicies, agent: str) -> Faults:
    fleet, entry = policies.fleet, policies.fleet.agents[agent]
    try:
        policy, _ = policies.policy_of(agent)
    except TrunklineError:
        raise
    except Exception as error:  # importing it runs its author's code
        raise Invalid(f"cannot load {entry.run}: {type(error).__name__}: {error}") from None
    for where, skill in fleet.skills_named():
        if skill.partition(".")[0] == agent and skill not in policy.skills:
            yield "FAIL", f"{where} names {skill}, which is not on its card"
    team = fleet.teams.get(entry.team)
    if not (entry.allow or entry.policies or fleet.policies or (team and team.policies)):
        yield "warn", "nobody may call it; give it `allow: [ROLE]`, or `policies`"


def _models(fleet: Fleet) -> Faults:
    yield from map(_has_no_price, unpriced(fleet.models, fleet.routing.model))
    for name, model in fleet.models.items():
        if not (model.agents or model.teams):
            yield "warn", f"no agent may use models.{name}; give it `agents`"
    PolicyStore(fleet).read_models()


def _has_no_price(entry: str) -> tuple[Level, str]:
    assumed = f"budgets count it at {UNPRICED_MILLIONTHS} a million tokens"
    return "warn", f"{entry} has no known price, so {assumed}; give it a `price`"


def _installation(fleet: Fleet) -> Faults:
    tls.for_server()
    models = fleet.routing.model or any(entry.models for entry in fleet.agents.values())
    needs = [
        (models, "pydantic_ai", "models", "the fleet names a language model"),
        (fleet.grpc, "grpc", "grpc", "the fleet has `grpc`"),
        (tracing.endpoint(), "opentelemetry.sdk", "otel", "an OTLP endpoint is set"),
    ]
    for needed, module, extra, why in needs:
        if needed and not find_spec(module):
            yield "FAIL", f"{why}; install Trunkline with its `{extra}` extra"
    if fleet.routing.encoder != "none" and not find_spec("onnxruntime"):
        yield (
            "warn",
            "routing will work on spelling alone; add the `encoder` extra, if it has a wheel",
        )


def _provider(name: str, oidc: Oidc) -> Faults:
    async def find() -> None:
        async with http_client(tls.for_client()) as http:
            await discover(http, oidc.url)

    asyncio.run(find())
    if not oidc.client_id:
        why = f"without {section_of(name)}.client_id, nobody can use it for `login` or the console"
        yield "warn", why


def examine_running(api: GatewayClient) -> Iterator[Finding]:
    """What a gateway knows to be wrong. `api` calls it as an operator."""
    try:
        asyncio.run(api.check_ready())
        lately = {each.name: each for each in asyncio.run(api.activity(hours=1)).agents}
        agents = asyncio.run(api.agents())
    except Denied as error:
        way_out = "give an operator's --token or, for a local fleet, unset TRUNKLINE_TOKEN"
        yield Finding("FAIL", "the gateway", f"it was not checked, since {error}; {way_out}")
        return
    except TrunklineError as error:
        yield Finding("FAIL", "the gateway", str(error))
        return
    yield Finding("ok", "the gateway")
    yield from _examined("the configuration in force", _configuration(api))
    for agent in agents:
        faults = _running_agent(api, agent, lately.get(agent.name))
        yield from _examined(f"the agent {agent.name}", faults)
    yield from _examined("open tasks", _tasks(api))


def _configuration(api: GatewayClient) -> Faults:
    if not (status := asyncio.run(api.fleet_status())):
        return
    if why := status.problem:
        yield "FAIL", f"the fleet file was edited, and the last good one is still in force: {why}"
    for team, why in status.team_problems.items():
        yield "FAIL", f"the file of the team {team} is not in force: {why}"
    yield from map(_has_no_price, status.unpriced)
    for setting in status.needs_restart:
        yield "warn", f"{setting} was edited, and waits for a restart of the gateway"
    for agent in status.draining:
        yield "warn", f"{agent} has left the fleet file, and is draining its open tasks"


def _running_agent(api: GatewayClient, listed: AgentSummary, lately: Totals | None) -> Faults:
    shown = asyncio.run(api.agent(listed.name))
    for version in shown.versions:
        serving = version.health == "up"
        for instance in version.instances:
            if instance.health != "up":
                why = f" ({version.trouble})" if version.trouble else ""
                state = f"{instance.url} is {instance.health}{why}"
                yield "FAIL" if version.weight and not serving else "warn", state
            elif instance.circuit == "open":
                yield "FAIL", f"{instance.url} keeps failing, so it is being sent nothing"
    if problem := listed.policy_problem:
        yield "FAIL", f"its policy was edited, and the old one is still in force: {problem}"
    for why in shown.withheld:
        yield "warn", f"it has less than it was added with: {why}"
    for skill, why in shown.unserved.items():
        yield "warn", f"{skill} is not served: {why}"
    if shown.unaccepted:
        yield "warn", f"it has changed; see `trunkline agents changes {shown.name}`"
    for claim in shown.held_back:
        yield "warn", f"{claim.text!r} is routed to {claim.rival}, not to {claim.skill}"
    if lately and (failed := lately.states.get("FAILED", 0)) >= _FAILING_SHARE * lately.tasks:
        yield "warn", f"{failed} of its {lately.tasks} tasks failed in the last hour"


def _tasks(api: GatewayClient) -> Faults:
    for task in asyncio.run(api.tasks("WORKING", still_seconds=_STUCK_SECONDS)):
        minutes = (time.time() - task.updated) / 60
        what = f"{task.skill} has been working for {minutes:.0f} minutes"
        yield "warn", f"{what}; see `trunkline trace {task.task}`"
