"""Reading each team's own file into the fleet. A fault in one affects that team alone."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import SecretStr, TypeAdapter, ValidationError

from trunkline.config.environment import setting
from trunkline.config.files import check_within
from trunkline.config.values import Name, Section
from trunkline.fleet.allowances import check_allowed, foreign_variables, narrowed
from trunkline.fleet.entry import Entry, SaidByTeam, TeamEntry
from trunkline.fleet.model import Fleet, variable
from trunkline.fleet.policies import PolicyStore
from trunkline.fleet.teams import fits, team_that_owns
from trunkline.fleet.yaml_files import (
    read_yaml,
    resolved,
    variables_in,
    without_secrets,
    written_in,
)
from trunkline_protocols.errors import Invalid, explain

Trial = Callable[[Fleet, str], object]
"""Raises if that agent of the fleet cannot be put in force."""
_NAME = TypeAdapter[str](Name)
_MOST_AGENTS = 200
_MOST_FAULTS = 5


class FileEntry(SaidByTeam):
    """One agent in a team's file. A key that is not here is refused."""

    secret: SecretStr | None = None
    policies: tuple[Path, ...] = ()
    """Cedar files, in the folder of the team's file."""


class TeamFile(Section):
    """A team's own file."""

    agents: dict[Name, FileEntry]


def with_team_files(
    fleet: Fleet,
    *,
    secrets: bool = True,
    before: Fleet | None = None,
    taken: Mapping[str, str] | None = None,
    trial: Trial | None = None,
) -> Fleet:
    """A team whose file has a fault keeps what it had `before`, as far as that is still allowed.

    With nothing before, it has as much of its file as is sound and allowed. `taken` has the team of
    each agent that was added while the gateway ran.
    """
    agents = {name: each for name, each in fleet.agents.items() if not isinstance(each, TeamEntry)}
    fleet, problems = _with(fleet, dict(agents), {}), {}
    for team, section in fleet.teams.items():
        if section.file is None:
            continue
        reader = _Reader(fleet, team, section.file, taken or {})
        entries = reader.read(secrets, trial or _read_policies)
        if faults := reader.faults:
            more = [f"and {len(faults) - _MOST_FAULTS} more"] * (len(faults) > _MOST_FAULTS)
            problems[team] = "; ".join(faults[:_MOST_FAULTS] + more)
            if before and team in before.teams and before.teams[team].file:
                entries = dict(reader.still_allowed(before))
        agents |= entries
    return _with(fleet, agents, problems)


def check_team_files(fleet: Fleet) -> None:
    for problem in fleet.reading.team_problems.values():
        raise Invalid(problem)


def entries_written_in(path: Path) -> dict[Any, Any]:
    check_within(path.parent, path)
    raw = read_yaml(path)
    if not (isinstance(raw, dict) and "agents" in raw):
        raise Invalid(f"{path} must be a mapping with `agents:` in it; for none, `agents: {{}}`")
    for key in raw.keys() - TeamFile.model_fields.keys():
        raise Invalid(f"{path}: a team's file has only `agents`; `{key}` is for the fleet file")
    if not (isinstance(agents := raw["agents"], dict) and len(agents) <= _MOST_AGENTS):
        raise Invalid(f"{path}: agents must be a mapping of up to {_MOST_AGENTS} names to entries")
    return dict(written_in(path, agents))


@dataclass(frozen=True)
class _Reader:
    """One reading of one team's file. `fleet` has no team's agents in it."""

    fleet: Fleet
    team: str
    path: Path
    taken: Mapping[str, str]
    faults: list[str] = field(default_factory=list)

    def read(self, secrets: bool, trial: Trial) -> dict[str, TeamEntry]:
        """The entries that can be put in force, with no more than is allowed."""
        try:
            written = entries_written_in(self.path)
        except Invalid as error:
            self.faults.append(str(error))
            return {}
        entries: dict[str, TeamEntry] = {}
        for name, raw in written.items():
            if name not in self.fleet.reading.removed:
                with self._noting(name, raw):
                    self._check_name(name, entries)
                    if allowed := narrowed(self.fleet, entry := self._entry(raw, secrets)):
                        entries[name] = allowed
                    check_allowed(self.fleet, entry)
        problems = {self.team: "it has faults"} if self.faults else {}
        together, sound = _with(self.fleet, self.fleet.agents | entries, problems), {}
        for name, entry in entries.items():
            with self._noting(name, written[name]):
                trial(together, name)
                sound[name] = entry
        return sound

    def still_allowed(self, before: Fleet) -> Iterator[tuple[str, TeamEntry]]:
        for name, entry in before.agents.items():
            if not isinstance(entry, TeamEntry) or name in self.fleet.reading.removed:
                continue
            with suppress(Invalid):
                self._check_name(name, ())
                if entry.team == self.team and (allowed := narrowed(self.fleet, entry)):
                    yield name, allowed

    def _entry(self, raw: object, secrets: bool) -> TeamEntry:
        if not isinstance(raw, dict):
            raise Invalid("must be a mapping, with `url:` in it")
        for key in raw.keys() & (Entry.model_fields.keys() - FileEntry.model_fields.keys()):
            raise Invalid(f"only the fleet file can give `{key}`")
        if variables_in(raw.get("policies")):
            raise Invalid("the path of a policy file cannot have a variable in it")
        variables = tuple(dict.fromkeys(found[1] for found in variables_in(raw)))
        for refusal in foreign_variables(self.fleet, self.team, *variables):
            raise refusal
        given = resolved(raw if secrets else without_secrets(raw), self.path)
        said = FileEntry.model_validate(given)
        if said.team not in ("", self.team):
            raise Invalid(f"this file is for the team {self.team}, and cannot name another")
        ours: dict[str, Any] = {"team": self.team, "file": self.path, "variables": variables}
        return TeamEntry(**dict(said) | ours)

    def _check_name(self, name: str, siblings: Collection[str]) -> None:
        fleet, team = self.fleet, self.team
        if team_that_owns(_NAME.validate_python(name), fleet.teams) != team:
            own = ", ".join(fleet.teams[team].own_names(team))
            raise Invalid(
                f"that is not one of this team's own names ({own}); "
                f"an operator can add it to teams.{team}.names"
            )
        if self.taken.get(name, team) != team:
            raise Invalid(f"the team {self.taken[name]} has added an agent of that name")
        for other in (*fleet.agents, *fleet.clients, *siblings):
            if variable(other, "") == variable(name, ""):
                raise Invalid(f"the fleet has {other} already")

    @contextmanager
    def _noting(self, name: object, raw: object) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # whatever one team writes, the others' files must be read
            why = explain(error) if isinstance(error, ValidationError) else str(error)
            why = self._without_values(why.removeprefix(f"{self.path} "), raw)
            self.faults.append(f"{self.path}: agents.{name}: {why}")

    def _without_values(self, message: str, raw: object) -> str:
        """With `${NAME}` where its value was, unless that is so short that it could be any word."""
        for name in {found[1] for found in variables_in(raw)}:
            with suppress(Invalid):
                if fits(name, self.fleet.teams[self.team].variables) and len(setting(name)) > 3:
                    value = re.compile(re.escape(setting(name)), re.IGNORECASE)
                    message = value.sub(f"${{{name}}}", message)
        return message


def _with(fleet: Fleet, agents: Mapping[str, Entry], problems: Mapping[str, str]) -> Fleet:
    reading = replace(fleet.reading, team_problems=problems)
    return fleet.model_copy(update={"agents": agents, "reading": reading})


def _read_policies(fleet: Fleet, name: str) -> None:
    PolicyStore(fleet).read(name)
