"""How a fleet file is laid over the one that it extends."""

from collections.abc import Collection
from typing import Any

from trunkline_protocols.extension import Json

_ADDED_TO = ("policies", "rules", "handoffs", "guardrails")
BY_NAME = ("agents", "teams", "queues", "memory", "models", "clients", "totals")


def laid_over(base: Json, over: Json) -> Json:
    """In the sections `BY_NAME`, `NAME: null` removes one."""
    gone = {name for name, entry in section_of(over, "agents").items() if entry is None}
    fleet = _merged(_without_mention(base, gone) if gone else base, over)
    for section in BY_NAME:
        for name, value in section_of(over, section).items():
            if value is None:
                fleet[section] = {k: v for k, v in fleet[section].items() if k != name}
    return fleet


def _merged(base: Json, over: Json, added_to: Collection[str] = _ADDED_TO) -> Json:
    merged = dict(base)
    if "url" in over and "run" in base:  # the agent has moved elsewhere
        of_running = ("run", "tools", "env", "models")
        merged = {key: value for key, value in base.items() if key not in of_running}
    elif _moves_to_a_server(base, over):
        of_another_place = ("run", "url", "tools", "env", "models")
        merged = {key: value for key, value in base.items() if key not in of_another_place}
    elif isinstance(base.get("mcp"), str | list) and ("url" in over or "run" in over):
        merged = {key: value for key, value in base.items() if key not in ("mcp", "env")}
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            # A team's allowance is a ceiling, which an overlay must be able to lower.
            value = _merged(base[key], value, () if key == "may_give" else added_to)
        elif key in added_to and isinstance(value, list) and isinstance(base.get(key), list):
            value = value + base[key]
        merged[key] = value
    return merged


def _moves_to_a_server(base: Json, over: Json) -> bool:
    """One command in the place of another keeps its `env`."""
    now, was = over.get("mcp"), base.get("mcp")
    is_an_entry = "run" in base or "url" in base
    return isinstance(now, str | list) and (is_an_entry or (isinstance(now, str) and bool(was)))


def _without_mention(base: Json, gone: Collection[str]) -> Json:
    """Less whatever sends requests to those agents, or gives them something. It edits `base`."""

    def is_gone(name: object) -> bool:
        return isinstance(name, str) and name.partition(".")[0] in gone

    def drop(section: object, key: str, field: str | None = None) -> None:
        if not isinstance(section, dict):
            return
        if isinstance(listed := section.get(key), list):
            named = [each.get(field) if isinstance(each, dict) else each for each in listed]
            section[key] = [a for a, name in zip(listed, named, strict=True) if not is_gone(name)]
        elif is_gone(listed):
            del section[key]

    agents = section_of(base, "agents")
    for entry in agents.values():
        drop(entry, "handoffs", "to")
    for key in "rules", "several", "fallback":
        drop(base.get("routing"), key, "skill")
    for namespace in section_of(base, "memory").values():
        for key in "owner", "read", "write":
            drop(namespace, key)
    for model in section_of(base, "models").values():
        drop(model, "agents")
    for name, total in [*section_of(base, "totals").items()]:
        drop(total, "skills")
        if isinstance(total, dict) and total.get("skills") == []:
            del base["totals"][name]
    return base


def section_of(section: Json, key: str) -> dict[Any, Any]:
    """What is malformed is left for the fleet's own check, which says where it is."""
    return found if isinstance(found := section.get(key), dict) else {}
