"""What a new version of an agent would break for those who call the old one."""

from collections.abc import Iterator, Mapping
from typing import Any

from trunkline.fleet.entry import Overlay
from trunkline_protocols.extension import Json, SkillSpec, Value

_DEEPEST = 12


class Incumbent(Value):
    """What the gateway says of the agent that is to be replaced."""

    name: str
    skills: dict[str, SkillSpec]
    overlays: dict[str, Overlay]
    tokens: dict[str, str]
    """A hop token for each read skill that the caller may use."""


def breaking_changes(old: Mapping[str, SkillSpec], new: Mapping[str, SkillSpec]) -> Iterator[str]:
    """A card with no schemas promises nothing, so there is nothing in it to compare."""
    for name, was in old.items():
        if (now := new.get(name)) is None:
            yield f"{name} is gone"
            continue
        if (was.effect, now.effect) == ("read", "write"):
            yield f"{name} was a read, and is now a write"
        for what, sent, taken in (
            ("input", was.input_schema, now.input_schema),
            ("result", now.output_schema, was.output_schema),
        ):
            if sent and taken:
                for misfit in _misfits(sent, taken, (sent, taken), what):
                    yield f"{name}: {misfit}"


def _misfits(sent: Any, taken: Any, roots: tuple[Json, Json], path: str) -> Iterator[str]:
    """Where a value that fits `sent` may not fit `taken`: by its type, choices or fields."""
    sent, taken = _resolved(sent, roots[0]), _resolved(taken, roots[1])
    if path.count(".") > _DEEPEST:
        return
    if (extra := _types(sent) - _types(taken)) and _types(taken):
        yield f"{path} may be {' or '.join(sorted(extra))} on one side only"
    if "enum" in taken and (
        "enum" not in sent or any(v not in taken["enum"] for v in sent["enum"])
    ):
        yield f"{path} has choices on one side only"
    fields, known = sent.get("properties", {}), taken.get("properties", {})
    for name in taken.get("required", ()):
        if name not in sent.get("required", ()):
            yield f"{path}.{name} is needed, and may be missing"
    for name, field in fields.items():
        if name in known:
            yield from _misfits(field, known[name], roots, f"{path}.{name}")
        elif taken.get("additionalProperties") is False:
            yield f"{path}.{name} may be sent, and is refused"
    if "items" in sent and "items" in taken:
        yield from _misfits(sent["items"], taken["items"], roots, f"{path}.[]")


def _resolved(schema: Any, root: Json) -> Json:
    if isinstance(schema, dict) and "$ref" in schema:
        schema = root.get("$defs", {}).get(str(schema["$ref"]).rpartition("/")[2])
    return schema if isinstance(schema, dict) else {}


def _types(schema: Json) -> set[str]:
    named = schema.get("type") or [each.get("type", "object") for each in schema.get("anyOf", ())]
    types = {named} if isinstance(named, str) else set(named)
    return types | {"integer"} if "number" in types else types
