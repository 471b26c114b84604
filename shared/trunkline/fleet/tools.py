"""An MCP server's tools as skills: what it lists, what is pinned, and how the two differ."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any, Self

from trunkline.fleet.cards import check_schemas, full_names, with_overlays
from trunkline.fleet.entry import Entry
from trunkline_protocols.errors import Conflict, Invalid
from trunkline_protocols.extension import Json, SkillSpec, Value

CONNECT = "connect"
"""A skill of a server that has yet to list its tools, as it wants a user's token to."""
_MOST_BYTES, _DEEPEST, _MOST_KEPT = 2**17, 64, 2000


class Listed(Value):
    """What a server says of itself."""

    instructions: str = ""
    tools: dict[str, Json] = {}
    """The definition of each sound one, by its name."""
    broken: dict[str, str] = {}
    """What is wrong with each of the others."""
    personal: frozenset[str] = frozenset()
    """Those that it has listed only for a user's own token."""

    @classmethod
    def read(cls, instructions: str, listed: Iterable[Any], sound: Self | None = None) -> Self:
        """The tools in `sound` have been checked before."""
        named = [each for each in listed if isinstance(each, dict) and _is_name(each.get("name"))]
        counts = Counter(each["name"] for each in named)
        tools, broken = {}, {}
        for each in named:
            tool, name = {key: value for key, value in each.items() if key != "_meta"}, each["name"]
            if counts[name] > 1:
                broken[name] = "it is listed twice"
            elif fault := not (sound and sound.tools.get(name) == tool) and _fault_in(tool):
                broken[name] = fault
            else:
                tools[name] = tool
        return cls(instructions=instructions[:_MOST_BYTES], tools=tools, broken=broken)


class ToolChange(Value):
    """One difference between what a server lists and what is pinned."""

    id: str
    """A digest of both sides, so that accepting it accepts nothing else."""
    tool: str | None
    """The tool's name, or None for the server's instructions."""
    pinned: Json | str | None
    """The definition that was accepted, or None for a new tool."""
    listed: Json | str
    """The definition that the server now gives."""


class Catalog(Value):
    """A server's pinned definitions, beside what it listed last."""

    pinned: Listed = Listed()
    listed: Listed = Listed()
    seen: bool = False
    """It has given a list, which was then pinned."""

    def seeing(self, now: Listed, *, by_user: bool = False) -> Self:
        """A user may be shown more tools than others, or fewer, so no such list removes one."""
        was = self.listed
        personal = was.personal | (now.tools.keys() - was.tools.keys())
        personal = personal if by_user else was.personal - now.tools.keys()
        kept = (was.tools.keys() if by_user else personal) - now.broken.keys()
        tools = {name: tool for name, tool in was.tools.items() if name in kept} | now.tools
        if len(tools) > _MOST_KEPT:
            tools = now.tools
        listed = now.model_copy(update={"tools": tools, "personal": frozenset(personal & {*tools})})
        first = Listed(instructions=now.instructions, tools=now.tools)
        return type(self)(pinned=self.pinned if self.seen else first, listed=listed, seen=True)

    def accepting(self, ids: Collection[str]) -> Self:
        """Each id is a change's, or is `digest` for them all."""
        if stale := {*ids} - {each.id for each in self.changes} - {self.digest}:
            why = "it was accepted already, or the server has changed again; look once more"
            raise Conflict(f"no change has the id {min(stale)}: {why}", rule="tools.changed")
        taken = {each.tool for each in self.changes if each.id in ids or self.digest in ids}
        tools = self.pinned.tools | {name: self.listed.tools[name] for name in taken if name}
        instructions = (self.listed if None in taken else self.pinned).instructions
        pinned = Listed(instructions=instructions, tools=tools)
        return type(self)(pinned=pinned, listed=self.listed, seen=self.seen)

    @cached_property
    def changes(self) -> list[ToolChange]:
        was, now = self.pinned, self.listed
        sides: list[tuple[str | None, Any, Any]] = [(None, was.instructions, now.instructions)]
        sides += [(name, was.tools.get(name), tool) for name, tool in now.tools.items()]
        return [
            ToolChange(
                id=digest_of([name, pinned, listed]), tool=name, pinned=pinned, listed=listed
            )
            for name, pinned, listed in sides
            if digest_of(pinned) != digest_of(listed)
        ]

    @cached_property
    def digest(self) -> str:
        return digest_of(sorted(each.id for each in self.changes)) if self.changes else ""


class ServerTools:
    """A server's tools under its entry, by the names of their skills."""

    def __init__(self, agent: str, entry: Entry, catalog: Catalog) -> None:
        """Raises if the entry speaks of a tool that the server has never had."""
        pinned, listed = catalog.pinned, catalog.listed
        self.catalog, self.instructions = catalog, pinned.instructions
        why = dict.fromkeys(pinned.tools.keys() - listed.tools.keys(), "its server has dropped it")
        why |= {name: f"its definition is broken: {fault}" for name, fault in listed.broken.items()}
        for change in catalog.changes:
            if change.tool:
                how = "its definition has changed" if change.pinned else "it is new"
                why[change.tool] = f"{how}, and its team has yet to accept that"
        self.withheld = {skill_name(agent, name): reason for name, reason in why.items()}
        """Why each tool that is not served is not."""
        every = {skill_name(agent, name): tool for name, tool in pinned.tools.items()}
        self.served = {name: tool for name, tool in every.items() if name not in self.withheld}
        self.digests = {name: digest_of(tool) for name, tool in self.served.items()}
        self._connect = f"{agent}.{CONNECT}"
        declared = [_skill(name, tool) for name, tool in every.items()]
        if not catalog.seen:
            declared = [SkillSpec(name=f"{agent}.{short}") for short in entry.skills]
        self.skills = with_overlays(agent, declared, entry)
        """Each that is pinned, served or not, since policies may name any of them."""
        self.is_whole = catalog.seen and not listed.personal
        """No user can be shown a tool that is not known here."""
        if not self.is_whole:
            about = f"Sign in to {agent}, so that its tools can be listed."
            connect = SkillSpec(name=self._connect, description=about, effect="read")
            self.skills.setdefault(connect.name, connect)
        for short in entry.skills if self.is_whole else ():
            if f"{agent}.{short}" not in every and f"{agent}.{short}" not in self.withheld:
                raise Invalid(f"the entry of {agent} names {short}, which is not one of its tools")

    def offered(self, policy: str) -> dict[str, SkillSpec]:
        """The skills that can be called.

        Until it has given a list, those are `connect` and what its entry names, which is of no
        known schema, and so only if no rule reads the arguments.
        """
        if self.catalog.seen:
            return {name: self.skills[name] for name in self.served}
        return {self._connect: self.skills[self._connect]} if "input" in policy else self.skills


def skill_name(agent: str, tool: str) -> str:
    """It depends on no other tool, so a new one cannot take over a name or its rights."""
    own = f"{agent}.{tool}"
    return full_names(agent, [own])[own]


def digest_of(definition: object) -> str:
    return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()[:32]


def _skill(name: str, tool: Json) -> SkillSpec:
    return SkillSpec(
        name=name,
        description=tool.get("description") or "",
        input_schema={"type": "object"} | (tool.get("inputSchema") or {}),
        output_schema=tool.get("outputSchema"),
    )


def _is_name(name: object) -> bool:
    return isinstance(name, str) and bool(name)


def _fault_in(tool: Json) -> str:
    if _depth(tool) > _DEEPEST or len(written := json.dumps(tool)) > _MOST_BYTES:
        return f"it is over the limit of {_MOST_BYTES // 1024} KiB or {_DEEPEST} levels"
    if json.loads(written, parse_constant=str) != tool:
        return "it has a number that is not finite"
    if not isinstance(tool.get("description") or "", str):
        return "its description is not text"
    for key in "inputSchema", "outputSchema":
        if tool.get(key) is not None and (fault := _schema_fault(tool[key])):
            return f"its {key} {fault}"
    if (schema := tool.get("inputSchema") or {}).get("type", "object") != "object":
        return "its inputSchema is not that of an object"
    try:
        check_schemas("the tool", [schema])
    except Invalid as error:
        return str(error)
    return ""


def _schema_fault(schema: object) -> str:
    """Servers write any draft, and seldom say which."""
    import jsonschema  # only a fleet with a tool server pays for it

    if not isinstance(schema, dict):
        return "is not an object"
    fault = ""
    for draft in jsonschema.Draft4Validator, jsonschema.Draft7Validator:
        if (error := next(draft(draft.META_SCHEMA).iter_errors(schema), None)) is None:
            return ""
        fault = f"is not a JSON Schema, at {error.json_path!r:.200}"
    return fault


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while level := [
        inner
        for each in level
        if isinstance(each, dict | list)
        for inner in (each.values() if isinstance(each, dict) else each)
    ]:
        depth += 1
    return depth
