"""Reading a fleet file, with the files that it extends and those of its teams."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from trunkline.config.files import find
from trunkline.fleet.commands import are_bridged, give_bridges, without_commands
from trunkline.fleet.entry import ApiKey, Entry, OAuth, TeamEntry
from trunkline.fleet.model import Fleet, Reading
from trunkline.fleet.overlays import laid_over, section_of
from trunkline.fleet.policies import read_policy
from trunkline.fleet.team_files import entries_written_in, with_team_files
from trunkline.fleet.teams import team_that_owns
from trunkline.fleet.yaml_files import (
    Written,
    read_yaml,
    resolved,
    without_secrets,
    written_in,
)
from trunkline_protocols.errors import Invalid, explain
from trunkline_protocols.extension import Json

T = TypeVar("T")


def find_fleet(name: str, folder: Path = Path()) -> Path:
    return find("fleet", name, folder)


def load_fleet(path: Path, *, secrets: bool = True, gateway: bool = False) -> Fleet:
    """Without `secrets`, as in a team's CI, nobody's are read.

    A fault in a team's file is not raised, but is in `reading.team_problems`.
    """
    fleet = load_without_team_files(path, secrets=secrets, gateway=gateway)
    return with_team_files(fleet, secrets=secrets)


def load_without_team_files(path: Path, *, secrets: bool = True, gateway: bool = False) -> Fleet:
    written, removed = fleet_as_written(path)
    written = for_gateway(written) if gateway else written
    written = without_commands(written) if (bridged := are_bridged()) else written
    fleet = resolved(written if secrets else without_secrets(written), path)
    if bridged:
        give_bridges(fleet)
    for team, file in _team_files(written).items():
        fleet["teams"][team]["file"] = file
    try:
        checked = Fleet.model_validate(
            {"reading": Reading(removed, folder=path.parent.absolute())} | fleet
        )
    except ValidationError as error:
        raise Invalid(f"{path}: {explain(error)}") from None
    for name in removed:
        if removed[name] is None and not team_that_owns(str(name), checked.teams):
            raise Invalid(f"{path} removes the agent {name}, which no file that it extends has")
    return checked


def with_credentials(path: Path, fleet: Fleet, agent: str) -> Entry:
    """Its entry in a fleet that was loaded without secrets, with those that it is called with."""
    entry = fleet.agents[agent]
    if isinstance(entry, TeamEntry) and entry.file:
        written = entries_written_in(path := entry.file)[agent]
    else:
        written = fleet_as_written(path)[0]["agents"][agent]
    kinds: dict[str, type[BaseModel]] = {"api_key": ApiKey, "oauth": OAuth}
    try:
        read = {
            key: kind.model_validate(resolved(written[key], path))
            for key, kind in kinds.items()
            if getattr(entry, key)
        }
    except ValidationError as error:
        raise Invalid(f"{path}: agents.{agent}: {explain(error)}") from None
    return entry.model_copy(update=read)


def for_gateway(written: Json) -> Json:
    """Less what is for a `run:` agent's process alone, so the gateway needs none of its secrets."""
    trimmed = {
        name: {key: value for key, value in entry.items() if key not in ("env", "models")}
        for name, entry in section_of(written, "agents").items()
        if isinstance(entry, dict) and "run" in entry
    }
    return written | {"agents": written["agents"] | trimmed} if trimmed else written


def load_team_file(path: Path, team: str, file: Path | None = None) -> list[str]:
    """The names of a team's agents, if its file is sound. No other team's file is needed."""
    fleet = load_without_team_files(path, secrets=False)
    if not (team in fleet.teams and fleet.teams[team].file):
        raise Invalid(f"{path} has no teams.{team}.file")
    if file:
        moved = fleet.teams[team].model_copy(update={"file": file.absolute()})
        fleet = fleet.model_copy(update={"teams": fleet.teams | {team: moved}})
    whole = with_team_files(fleet, secrets=False)
    if problem := whole.reading.team_problems.get(team):
        raise Invalid(problem)
    return [n for n, entry in whole.agents.items() if entry.team == team and n not in fleet.agents]


def files_of_fleet(path: Path) -> list[Path]:
    """The file and those that it extends, as far as they can be read."""
    files = [path]
    with suppress(Invalid):
        while isinstance(raw := read_yaml(path), dict) and "extends" in raw:
            path = find_fleet(str(resolved(raw["extends"], path)), path.parent)
            if path.resolve() in map(Path.resolve, files):
                break
            files.append(path)
    return files


def load_registration(path: Path) -> Json:
    """One agent's entry, to send to a gateway. Its policy files go along as text."""
    if not isinstance(raw := read_yaml(path), dict):
        raise Invalid(f"{path} must be a mapping, like an agent's entry in a fleet file")
    entry: Json = resolved(json.loads(json.dumps(raw, default=str)), path)
    files = entry.pop("policies", [])
    if not (isinstance(files, list) and all(isinstance(each, Path) for each in files)):
        raise Invalid(f"{path}: policies must be a list of files")
    return entry | {"policy": "\n".join(map(read_policy, files))}


def read_list(path: Path, kind: type[list[T]], what: str) -> list[T]:
    try:
        return TypeAdapter(kind).validate_python(read_yaml(path))
    except ValidationError as error:
        raise Invalid(
            f"{path} must be a list of {what}, counted from 0: {explain(error)}"
        ) from None


def fleet_as_written(path: Path) -> tuple[Json, dict[str, str | None]]:
    """The merged files, and the team of each agent that one of them has removed."""
    removed: dict[str, str | None] = {}
    return _read(path, (), removed), removed


def _read(path: Path, extending: tuple[Path, ...], removed: dict[str, str | None]) -> Json:
    if path.resolve() in extending:
        raise Invalid(f"{path} extends itself")
    raw = read_yaml(path)
    if not isinstance(raw, dict):
        raise Invalid(f"{path} must be a mapping with `agents:` in it")
    fleet: Json = written_in(path, raw)
    if (base := resolved(fleet.pop("extends", None), path)) is None:
        return fleet
    extended = _read(find_fleet(str(base), path.parent), (*extending, path.resolve()), removed)
    for name, entry in section_of(fleet, "agents").items():
        before = section_of(extended, "agents")
        if entry is not None:
            removed.pop(name, None)
        elif name in before:
            removed[name] = str(section_of(before, name).get("team", ""))
        else:
            removed.setdefault(name, None)
    return laid_over(extended, fleet)


def _team_files(written: Json) -> dict[str, Path]:
    teams = section_of(written, "teams")
    named = {team: section_of(teams, team).get("file") for team in teams}
    return {
        team: file.path.parent / resolved(file, file.path)
        for team, file in named.items()
        if isinstance(file, Written)
    }
