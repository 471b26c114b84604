"""Cedar rules as text and as JSON, and the schema that they are read against."""

import json
from collections.abc import Collection, Iterable, Iterator

import cedarpy

from trunkline.auth.cedar import (
    assuming,
    input_type,
    totals_in,
    totals_type,
)
from trunkline.auth.waivers import Waiver, apart
from trunkline.config.values import MODEL
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json, SkillSpec

_ENTITY_TYPES: Json = {"Role": {}, "User": {"memberOfTypes": ["Role"]}, "Agent": {}, "Model": {}}


def parse_policies(text: str, source: str) -> cedarpy.PolicySet:
    try:
        return cedarpy.PolicySet.from_str(text)
    except ValueError as error:
        raise Invalid(f"{source} is not valid Cedar: {error}") from None


def totals_named(text: str) -> frozenset[str]:
    """The running totals that any of these rules reads."""
    return frozenset(totals_in(as_json(text))) if "totals" in text else frozenset()


def without_totals(text: str) -> str:
    """The rules as they stand while every total is within its limits. Services decide by these."""
    return _as_text(assuming("totals", as_json(text), allowed=True)) if totals_named(text) else text


def split_waivers(text: str) -> tuple[str, list[Waiver]]:
    """The rules that decide whether a call is allowed, and the waivers."""
    if "waiv" not in text.lower():
        return text, []
    rules, waivers = apart(as_json(text))
    return _as_text(rules) if waivers else text, waivers


def as_text(rule: Json) -> str:
    return _as_text({"staticPolicies": {"only": rule}, "templates": {}, "templateLinks": []})


def parsed(rules: Json) -> cedarpy.PolicySet:
    return cedarpy.PolicySet.from_str(_as_text(rules))


def _as_text(rules: Json) -> str:
    return cedarpy.policies_from_json_str(json.dumps(rules))


def as_json(text: str) -> Json:
    return dict(json.loads(cedarpy.policies_to_json_str(text)))


def users_named(node: object) -> Iterator[str]:
    """Each that the rules, as JSON, single out."""
    if isinstance(node, dict) and node.get("type") == "User" and isinstance(node.get("id"), str):
        yield node["id"]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from users_named(child)


def schema_for(skills: Iterable[SkillSpec], totals: Collection[str] = ()) -> str:
    """Cedar's schema: each skill is an action, and is in the action `read` or `write`."""
    actions: Json = {"read": {}, "write": {}}
    actions |= {skill.name: _action(skill, totals) for skill in skills}
    return json.dumps({"": {"entityTypes": _ENTITY_TYPES, "actions": actions}})


def resource_of(name: str) -> Json:
    return {"type": "Model" if name.startswith(MODEL) else "Agent", "id": name.removeprefix(MODEL)}


def _action(skill: SkillSpec, totals: Collection[str]) -> Json:
    context = {
        "via": {"type": "String"},
        "chain": {"type": "Set", "element": {"type": "String"}},
        "granted": {"type": "Boolean"},
        "input": input_type(skill.input_schema),
        **({"totals": totals_type(totals)} if totals else {}),
    }
    return {
        "memberOf": [{"id": skill.effect}],
        "appliesTo": {
            "principalTypes": ["User", "Agent"],
            "resourceTypes": [resource_of(skill.name)["type"]],
            "context": {"type": "Record", "attributes": context},
        },
    }
