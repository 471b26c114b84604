"""Which deadline or size limit applies: a skill's, its agent's, its team's or the fleet's."""

from typing import Literal, NamedTuple

from trunkline.fleet.entry import Entry, TeamEntry
from trunkline.fleet.model import Fleet

LimitKey = Literal["deadline_seconds", "body_bytes", "reply_bytes"]


class Limit(NamedTuple):
    """A limit's value, and where that is set, in the words of an error."""

    value: float
    setting: str


def fleet_limit(fleet: Fleet, key: LimitKey, team: str = "") -> Limit:
    """For an agent that has none of its own."""
    if team in fleet.teams and (value := getattr(fleet.teams[team].limits, key)):
        return Limit(value, f"teams.{team}.limits.{key} in trunkline.yaml")
    section = "budget" if key == "deadline_seconds" else "limits"
    return Limit(getattr(getattr(fleet, section), key), f"{section}.{key} in trunkline.yaml")


def limit_of(fleet: Fleet, key: LimitKey, skill: str, entry: Entry) -> Limit:
    """For a skill, named in full. An entry that its own team wrote can only lower it."""
    agent, _, short = skill.partition(".")
    general, overlay = fleet_limit(fleet, key, entry.team), entry.skills.get(short)
    if overlay and (value := getattr(overlay.limits, key)):
        path = f"skills.{short}.limits.{key}"
    elif value := getattr(entry.limits, key):
        path = f"limits.{key}"
    else:
        return general
    if isinstance(entry, TeamEntry):  # the fleet's may have been lowered since
        where = f"the entry of {agent} in its team's file" if entry.file else None
        return min(general, Limit(value, f"{path} in {where or f'the registration of {agent}'}"))
    return Limit(value, f"agents.{agent}.{path} in trunkline.yaml")
