"""Entries of the audit log, each chained by hash to all before it. None holds message content."""

import hashlib
import json
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from pydantic import BeforeValidator, Field

from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json, Value

PAGE = 1000
_CANONICAL = json.JSONEncoder(sort_keys=True)


class Entry(Value, extra="forbid"):
    """One decision of the gateway."""

    number: int = 0
    """Its place in the chain, from 1."""
    time: str = ""
    """When it was decided, in UTC."""
    who: str
    """The user or agent that acted."""
    for_whom: str
    """The user or agent that it acted for."""
    action: str
    """What was asked for, such as `call` or `approve`."""
    target: str = ""
    """The skill, model or other thing that it was asked of."""
    task: str = ""
    """The id of the task that it concerns."""
    allowed: bool
    """False if it was refused."""
    rule: str
    """The rule that decided."""
    hash: str = ""
    """SHA-256 of the previous entry's hash, followed by this entry's other fields."""


def _trimmed(typed: object) -> object:
    return (typed.strip() or None) if isinstance(typed, str) else typed


_Typed = Annotated[Annotated[str, Field(pattern=r"^[^\x00]+$")] | None, BeforeValidator(_trimmed)]


class Query(Value, extra="forbid"):
    """Which entries are wanted. Spaces around a name are ignored."""

    who: _Typed = None
    """A user or an agent, whether it acted or was acted for."""
    target: _Typed = None
    """A skill, or an agent for all of its skills."""
    task: _Typed = None
    """A task's id."""
    allowed: bool | None = None
    """Only what was allowed, or only what was refused."""
    since: datetime | None = None
    """At or after this time, which is in UTC unless it names a zone."""
    until: datetime | None = None
    """Before this time."""
    after: int = Field(default=0, ge=0, lt=2**63)
    """Read forwards from the entry after this number."""
    before: int | None = Field(default=None, ge=0, lt=2**63)
    """Read backwards from the entry with this number."""


class Count(Value):
    """How many entries match a query."""

    entries: int
    """All of them."""
    unsealed: int
    """Those among them that are stored, and not yet sealed into the chain."""


def verify(entries: Iterable[Entry], head: str | None = None) -> Entry | None:
    """The last entry. `head` is a hash noted earlier, which shows a cut or a rewritten chain."""
    last, found = None, head is None
    for number, entry in enumerate(entries, start=1):
        if entry.number != number:
            raise Invalid(f"the audit log is broken: entry {number} is missing or out of place")
        if entry.hash != chained(last.hash if last else "", entry.model_dump()):
            raise Invalid(f"the audit log is broken: entry {number} was changed")
        last, found = entry, found or entry.hash == head
    if not found:
        raise Invalid(f"the audit log is broken: it was cut or rewritten, and has no entry {head}")
    return last


def chained(previous_hash: str, entry: Json) -> str:
    covered = _CANONICAL.encode({name: value for name, value in entry.items() if name != "hash"})
    return hashlib.sha256(f"{previous_hash}{covered}".encode()).hexdigest()
