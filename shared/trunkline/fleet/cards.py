"""Making use of a card that another team wrote, and finding what a new one would break."""

import hashlib
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from trunkline.config.schemas import resolved
from trunkline.fleet.entry import Entry, Overlay
from trunkline_protocols.a2a import AgentCard
from trunkline_protocols.a2a.cards import skills_of, speaks_extension
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json, SkillSpec, Value

_MOST_TEXTS, _MOST_CHARACTERS = 25_000, 1_500_000
"""That one card gives the router, which spends time and memory on each."""
_LONGEST_NAME = 200
_MOST_KEYWORDS = 200_000
"""In one card's input schemas, as policy reads them: with each `$ref` written out, to its depth."""
_POLICY_DEPTH = 6


def overlaid_skills(agent: str, card: AgentCard, entry: Entry) -> dict[str, SkillSpec]:
    """By full name, such as `orders.status`, with what the fleet file says of each."""
    declared = skills_of(card) or [SkillSpec(name="default", description=card.description)]
    names = full_names(agent, [skill.name for skill in declared])
    named = [skill.model_copy(update={"name": names[skill.name]}) for skill in declared]
    _check_size(agent, declared)
    skills = with_overlays(agent, named, entry)
    if unknown := [short for short in entry.skills if f"{agent}.{short}" not in skills]:
        raise Invalid(f"the fleet file overlays {agent}.{unknown[0]}, which is not on its card")
    if not speaks_extension(card) and any(skill.effect == "write" for skill in skills.values()):
        # It may ignore the skill that we name, so any call to it may write.
        return {name: s.model_copy(update={"effect": "write"}) for name, s in skills.items()}
    return skills


def with_overlays(agent: str, declared: list[SkillSpec], entry: Entry) -> dict[str, SkillSpec]:
    """They have their full names already."""
    skills = {}
    for skill in declared:
        changes: dict[str, object] = {}
        if overlay := entry.skills.get(skill.name.partition(".")[2]):
            changes = overlay.model_dump(exclude_none=True, exclude={"approval", "limits"})
            changes["examples"] = skill.examples + overlay.examples
        skills[skill.name] = skill.model_copy(update=changes)
    check_schemas(agent, [skill.input_schema for skill in skills.values() if skill.input_schema])
    return skills


def full_names(agent: str, ids: Collection[str]) -> dict[str, str]:
    """From each id on a card to the fleet's name for that skill. No two ids share a name."""
    names, known = {}, set(ids)
    for own in ids:
        short = own.removeprefix(f"{agent}.")
        name = f"{agent}.{own if short in known or not short else short}"
        if not (own and name.isprintable() and len(name) <= _LONGEST_NAME):
            plain = "".join(filter(str.isprintable, name[: _LONGEST_NAME - 9]))
            name = f"{plain}-{hashlib.sha256(own.encode()).hexdigest()[:8]}"
        names[own] = name
    return names


def _check_size(agent: str, skills: list[SkillSpec]) -> None:
    texts = [text for each in skills for text in (each.name, each.description, *each.examples)]
    if len(texts) > _MOST_TEXTS or sum(map(len, texts)) > _MOST_CHARACTERS:
        raise Invalid(
            f"{agent}'s card is over the limit of {_MOST_TEXTS:,} names, descriptions and "
            f"examples, or {_MOST_CHARACTERS:,} characters of them; give it fewer examples"
        )


def check_schemas(agent: str, schemas: list[Json]) -> None:
    """A small schema that refers to itself many times could keep the gateway busy for hours."""
    waiting: list[tuple[object, Json, int]] = [(each, each, 0) for each in schemas]
    count = 0
    while waiting:
        given, root, depth = waiting.pop()
        depth += isinstance(given, dict) and "$ref" in given
        schema = resolved(given, root) if depth <= _POLICY_DEPTH else {}
        inner = [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]
        same = [schema] if "$ref" in schema else schema.get("anyOf", [])
        if (count := count + len(schema) + len(inner) + len(same)) > _MOST_KEYWORDS:
            raise Invalid(
                f"{agent}'s input schemas are over the limit of {_MOST_KEYWORDS:,} fields and "
                "keywords, with each $ref written out; give them fewer references"
            )
        waiting += [(each, root, depth + 1) for each in inner]
        waiting += [(each, root, depth) for each in same]


class Incumbent(Value):
    """What the gateway says of the agent that is to be replaced."""

    name: str
    """The agent's name."""
    skills: dict[str, SkillSpec]
    """Its skills, by name."""
    overlays: dict[str, Overlay]
    """What its entry says of those skills."""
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
                for misfit in _misfits(sent, taken, what):
                    yield f"{name}: {misfit}"


def _misfits(sender: Json, taker: Json, what: str) -> Iterator[str]:
    """Where a value that fits the sender may not fit the taker: by its type, choices or fields."""
    pairs: deque[tuple[str, Any, Any]] = deque([(what, sender, taker)])
    compared = set()  # a model may contain itself
    while pairs:
        path, ours, theirs = pairs.popleft()
        if (id(ours), id(theirs)) in compared:
            continue
        compared.add((id(ours), id(theirs)))
        sent, taken = resolved(ours, sender), resolved(theirs, taker)
        if (extra := _types(sent) - _types(taken)) and _types(taken):
            yield f"{path} may be {' or '.join(sorted(extra))} on one side only"
        if "enum" in taken and (
            "enum" not in sent or any(v not in taken["enum"] for v in sent["enum"])
        ):
            yield f"{path} has choices on one side only"
        for name in taken.get("required", ()):
            if name not in sent.get("required", ()):
                yield f"{path}.{name} is needed, and may be missing"
        for name, field in sent.get("properties", {}).items():
            if name in taken.get("properties", {}):
                pairs.append((f"{path}.{name}", field, taken["properties"][name]))
            elif taken.get("additionalProperties") is False:
                yield f"{path}.{name} may be sent, and is refused"
        if "items" in sent and "items" in taken:
            pairs.append((f"{path}.[]", sent["items"], taken["items"]))


def _types(schema: Json) -> set[str]:
    options = [resolved(each, {}).get("type", "object") for each in schema.get("anyOf", ())]
    named = schema.get("type") or options
    types = {named} if isinstance(named, str) else set(map(str, named))
    return types | {"integer"} if "number" in types else types
