"""What a fleet file may say, how its sections must agree, and what an edit of it changes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import filterfalse
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, InstanceOf, model_validator
from pydantic.json_schema import SkipJsonSchema

from trunkline.auth.principal import Principal
from trunkline.config.urls import is_allowed
from trunkline.config.values import QUEUE, Name, Origin, Section, Url, UrlPattern
from trunkline.fleet import sections
from trunkline.fleet.entry import Entry, TeamEntry
from trunkline.fleet.guardrails import Guardrail, Guardrails
from trunkline.fleet.identity import Identity, ServiceAccount
from trunkline.fleet.models import EVERY, GatewayModels, PeriodBudget
from trunkline.fleet.teams import Team, team_that_owns
from trunkline.fleet.totals import Total


@dataclass(frozen=True)
class Reading:
    """What came of reading a fleet's files, and is not written in any."""

    removed: Mapping[str, str | None] = field(default_factory=dict)
    """The agents that an overlay has taken out, each with its team if it had an entry."""
    team_problems: Mapping[str, str] = field(default_factory=dict)
    """By team, why its own file is not in force as it is on disk."""
    folder: Path = field(default=Path(), compare=False)
    """The fleet file's, in which its commands are run."""


class Fleet(Section):
    """A whole fleet file, checked."""

    agents: dict[Name, Entry] = {}
    """The agents and tool servers, by name."""
    teams: dict[str, Team] = {}
    """By name, what applies to all of a team's agents, and what it may set for itself."""
    policies: tuple[Path, ...] = ()
    """Cedar files that apply to every agent. See docs/how-to/write-policy.md."""
    queues: dict[Name, sections.Queue] = {}
    """By name, the groups of people to whom a conversation can be handed."""
    memory: dict[Name, sections.Namespace] = {}
    """By name, the namespaces of the memory that agents share about each user."""
    public_url: Url | None = None
    """The gateway's address in cards and links. Set it when the gateway is behind a proxy."""
    public_metrics: bool = False
    """Whether `/metrics` needs no token."""
    allowed_urls: tuple[UrlPattern, ...] | None = None
    """Where agents, guardrails, the webhook and the URLs of file parts may be.

    Unset, only the origins in this file are allowed, and no file part may have a URL.
    """
    push_urls: tuple[UrlPattern, ...] = ()
    """Where A2A push notifications may be sent. None by default. See docs/reference/a2a.md."""
    cors_origins: tuple[Origin, ...] = ()
    """The sites whose pages may call the gateway from a browser."""
    grpc: sections.Grpc | None = None
    """Serves A2A over gRPC too."""
    routing: sections.Routing = sections.Routing()
    """How the gateway chooses a skill from a user's words."""
    budget: sections.Budget = sections.Budget()
    """What one request, with all the calls that it leads to, may spend."""
    period_budgets: tuple[PeriodBudget, ...] = ()
    """What each user, agent and team may spend in a day or a month."""
    models: GatewayModels = {}
    """By the name that agents use, the providers' models that they call through the gateway."""
    limits: sections.Limits = sections.Limits()
    """Limits on rates and sizes."""
    retention: sections.Retention = sections.Retention()
    """How long tasks and traces are kept."""
    approvals: sections.Approvals = sections.Approvals()
    """When approvals expire, and where approvers are told of them."""
    totals: dict[Name, Total] = {}
    """Running totals, such as each user's refunds in a day."""
    identity: Identity = Identity()
    """Who gives users their tokens, such as the company's sign-in provider."""
    clients: dict[Name, ServiceAccount] = {}
    """Service accounts: callers that serve nothing, such as a nightly job."""
    discovery: sections.Discovery = sections.Discovery()
    """What the public cards show."""
    guardrails: Guardrails = ()
    """Services that mask or block text, for every agent."""
    reading: SkipJsonSchema[InstanceOf[Reading]] = Field(Reading(), exclude=True)

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        for problem in self._problems():
            raise ValueError(problem)
        return self

    def _problems(self) -> Iterator[str]:
        if not (self.agents or any(team.urls for team in self.teams.values())):
            yield "there are no agents, and no team has `urls` at which to add one"
        if len({variable(name, "") for name in self.agents}) < len(self.agents):
            yield "two agents' names differ only in - and _"
        for where, skill in self.skills_named():
            agent, _, short = skill.partition(".")
            if not (self.may_have(agent) and short):
                yield f"{where} names {skill}, which is no agent's skill"
        yield from self._team_problems()
        yield from self._spending_problems()
        for name, space in self.memory.items():
            for agent in filterfalse(self.may_have, space.agents):
                yield f"memory.{name} names {agent}, which is no agent"
        given = {f"agents.{name}": entry.memory for name, entry in self.agents.items()}
        given |= {f"teams.{name}.may_give": t.may_give.memory for name, t in self.teams.items()}
        for where, access in given.items():
            for name in {*access.read, *access.write} - self.memory.keys():
                yield f"{where}.memory names {name}, which is not under `memory:`"
        for where, url in self.urls_named():
            if self.allowed_urls is not None and not is_allowed(url, self.allowed_urls):
                yield f"{where} is not in allowed_urls"

    def _team_problems(self) -> Iterator[str]:
        in_use = {*(entry.team for entry in self.agents.values()), *self.reading.removed.values()}
        owners: dict[str, str] = {}
        for name, team in self.teams.items():
            if not (name in in_use or team.urls):  # with those, it may add some
                yield f"no agent has `team: {name}`"
            for pattern in team.own_names(name):
                if owners.setdefault(pattern, name) != name:
                    yield f"the teams {owners[pattern]} and {name} both have the name {pattern}"

    def _spending_problems(self) -> Iterator[str]:
        listed = (entry.team for entry in self.agents.values())
        teams = {*self.teams, *listed, *self.reading.removed.values()} - {""}
        for name, model in self.models.items():
            for agent in filterfalse(self.may_have, model.agents):
                yield f"models.{name} names {agent}, which is no agent"
            for team in set(model.teams) - teams:
                yield f"models.{name} names {team!r}, which is no team"
        named = set[tuple[str, str, str]]()
        for each in self.period_budgets:
            is_agent = self.may_have(each.name) or each.name in self.reading.removed
            known = {"user": True, "agent": is_agent, "team": each.name in teams}[each.kind]
            if not (known or each.name == EVERY):
                yield f"period_budgets names {each.name}, which is no {each.kind}"
            if (key := (each.kind, each.name, each.per)) in named:
                yield f"period_budgets has the {each.per} of the {each.kind} {each.name} twice"
            named.add(key)

    def may_have(self, agent: str) -> bool:
        """Whether it is listed, or has a name that is kept for some team's own agents."""
        is_kept = agent not in self.reading.removed and team_that_owns(agent, self.teams)
        return agent in self.agents or bool(is_kept)

    def skills_named(self) -> Iterator[tuple[str, str]]:
        yield from (("a routing rule", rule.skill) for rule in self.routing.rules)
        for key in "several", "fallback":
            if skill := getattr(self.routing, key):
                yield f"routing.{key}", skill
        for name, total in self.totals.items():
            yield from ((f"totals.{name}", skill) for skill in total.skills)
        queues = [QUEUE + name for name in self.queues]
        for name, entry in self.agents.items():
            targets = [rule.to for rule in entry.handoffs if rule.to not in queues]
            yield from ((f"a handoff of {name}", target) for target in targets)

    def urls_named(self) -> Iterator[tuple[str, str]]:
        """The cards and webhooks that the gateway is to call."""
        for name, entry in self.agents.items():
            if isinstance(entry, TeamEntry):  # which has only its team's `urls`
                continue
            for url in entry.urls:
                key = "mcp" if entry.mcp else "url" if url == entry.url else "instances"
                yield f"agents.{name}.{key}", url
            if entry.oauth:
                yield f"agents.{name}.oauth.token_url", entry.oauth.token_url
        for where, guardrail in self.all_guardrails():
            yield f"{where}.url", guardrail.url
        if self.approvals.webhook:
            yield "approvals.webhook.url", self.approvals.webhook.url

    def owners_of(self, principal: Principal) -> tuple[str, ...]:
        """The users who answer for it, if it is a service account."""
        return self.clients[principal.client].owners if principal.client in self.clients else ()

    def all_guardrails(self) -> Iterator[tuple[str, Guardrail]]:
        lists = {f"agents.{name}.": entry.guardrails for name, entry in self.agents.items()}
        lists |= {f"teams.{name}.": team.guardrails for name, team in self.teams.items()}
        for where, listed in {"": self.guardrails, **lists}.items():
            yield from ((f"{where}guardrails.{n}", each) for n, each in enumerate(listed))

    def secrets(self) -> set[str]:
        held = [entry.secret for entry in self.agents.values()]
        held += [entry.api_key.key for entry in self.agents.values() if entry.api_key]
        held += [entry.oauth.client_secret for entry in self.agents.values() if entry.oauth]
        held += [model.key for entry in self.agents.values() for model in entry.models.values()]
        held += [model.key for model in self.models.values()]
        held += [client.secret for client in self.clients.values()]
        held += [each.client_secret for each in self.identity.every_provider.values()]
        held.append(self.approvals.webhook.secret if self.approvals.webhook else None)
        held.append(self.routing.model.key if self.routing.model else None)
        held += [guardrail.key for _, guardrail in self.all_guardrails()]
        return {secret.get_secret_value() for secret in held if secret}


def variable(agent: str, what: str) -> str:
    """Where the gateway reads the URL or the SECRET of an agent that has `run:`."""
    return f"TRUNKLINE_{agent.upper().replace('-', '_')}_{what}"


_FIXED_AT_START = ("grpc", "push_urls", "routing.encoder", "routing.model")


def changed_keys(old: object, new: object, path: str = "") -> Iterator[str]:
    """Such as `budget.max_depth`. It gives no values, since some are secrets."""
    if isinstance(old, BaseModel | dict) and isinstance(new, BaseModel | dict):
        before, after = dict(old), dict(new)
        for key in before | after:
            yield from changed_keys(before.get(key), after.get(key), f"{path}.{key}".lstrip("."))
    elif old != new and not isinstance(new, Reading):
        yield path


def needing_restart(running: Fleet, edited: Fleet) -> tuple[str, ...]:
    return tuple(key for key in _FIXED_AT_START if _at(running, key) != _at(edited, key))


def without_restart(running: Fleet, edited: Fleet) -> Fleet:
    """The edited fleet, with the settings that need a restart as they are now."""
    for key in needing_restart(running, edited):
        section, _, name = key.partition(".")
        value = _at(running, key)
        kept = getattr(edited, section).model_copy(update={name: value}) if name else value
        edited = edited.model_copy(update={section: kept})
    return edited


def _at(fleet: Fleet, key: str) -> object:
    return reduce(getattr, key.split("."), fleet)
