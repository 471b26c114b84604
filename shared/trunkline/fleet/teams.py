"""A team's section of the fleet file: where its own file is, and what it may give its agents."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from trunkline.config.values import Header, Section, UrlPattern, must_be
from trunkline.fleet.entry import History, MemoryAccess
from trunkline.fleet.guardrails import Guardrails
from trunkline.fleet.sections import OwnLimits

Pattern = Annotated[
    str, Field(pattern=r"^[^*]+$|^[^*]*\*$"), must_be("a name, with any * at its end")
]
"""A name or, with `*` at its end, every name that begins so."""


class Allowance(Section):
    """The most that a team may give an agent, in its own file or while the gateway runs."""

    context: tuple[str, ...] = ()
    """The context keys that its agents may be sent."""
    headers: tuple[Header, ...] = ()
    """The headers that its agents may be sent."""
    history: History = 0
    """The most earlier turns that its agents may be sent."""
    handoffs: tuple[Pattern, ...] = ()
    """Where its agents may hand off, such as `billing.dispute`, `billing.*` or `queue:disputes`."""
    memory: MemoryAccess = MemoryAccess()
    """The namespaces of memory that its agents may use."""


class Team(Section):
    """What applies to all of a team's agents, and what the team may set for itself.

    See docs/how-to/give-a-team-a-file.md.
    """

    file: Path | None = None
    """The team's own file of agents."""
    names: tuple[Pattern, ...] | None = None
    """The agents' names that only it may use. With `file`, the default is `TEAM` and `TEAM-*`."""
    variables: tuple[Pattern, ...] = ()
    """The environment variables that its file may read. A `*` at the end is any ending."""
    urls: tuple[UrlPattern, ...] = ()
    """Where the agents in its file, and those that it adds, may be."""
    may_give: Allowance = Allowance()
    """The most that it may give those agents."""
    role: str | None = None
    """The role of the people who manage its agents while the gateway runs."""
    policies: tuple[Path, ...] = ()
    """Cedar files for all its agents, beside the fleet's."""
    guardrails: Guardrails = ()
    """Guardrails for all its agents, beside the fleet's."""
    requests_per_minute: PositiveInt | None = None
    """One rate for all its agents, in place of `limits.team_requests_per_minute`."""
    limits: OwnLimits = OwnLimits()
    """The deadline and sizes for its agents. One that it adds can set its own no higher."""

    @model_validator(mode="after")
    def _its_agents_can_be_somewhere(self) -> Self:
        if self.file and not self.urls:
            raise ValueError("a team with a `file` needs `urls`, which say where its agents may be")
        return self

    def own_names(self, team: str) -> tuple[str, ...]:
        if self.names is None:
            return (team, f"{team}-*") if self.file else ()
        return self.names


def fits(name: str, patterns: Iterable[str]) -> bool:
    return any(name.startswith(p[:-1]) if p.endswith("*") else name == p for p in patterns)


def team_that_owns(name: str, teams: Mapping[str, Team]) -> str | None:
    """The closest pattern decides, so that `it-ops-*` is not within `it-*`."""
    claims = [
        (each == name, len(each), team)
        for team, section in teams.items()
        for each in section.own_names(team)
        if fits(name, [each])
    ]
    return max(claims)[2] if claims else None
