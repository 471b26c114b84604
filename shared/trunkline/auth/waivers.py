"""Waivers: Cedar rules, marked `@waiver`, that say when a tool's write needs no approval.

They are kept apart from the other rules. So no waiver permits a call, and no plain `permit` waives.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from trunkline.auth.cedar import CONTEXT, actions_of, paths_read, totals_in
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json

MARK = "waiver"
_ANY = "*"
_DOMAINS = {".": {"left": CONTEXT, "attr": "domains"}}
_UNKNOWN = "(not an address)"
_PLAIN = r"[A-Za-z0-9._+'-]{1,64}@([A-Za-z0-9.-]{1,253})"
"""No quotes, comments, `%` or `!`, by which one address can hold another."""
_ADDRESS = re.compile(rf"{_PLAIN}|[\w .'-]{{0,100}}<{_PLAIN}>")


@dataclass(frozen=True)
class Waiver:
    """One such rule. A `forbid` keeps the approval, whatever else would waive it."""

    name: str
    rule: Json

    @property
    def waives(self) -> bool:
        return bool(self.rule["effect"] == "permit")

    @property
    def free(self) -> set[str]:
        """The arguments that its annotation lets hold anything."""
        return set((self.rule["annotations"][MARK] or "").replace(",", " ").split())

    def covers(self, arguments: Json) -> bool:
        """Whether it has allowed for every argument, so that a forgotten `bcc` is asked about."""
        if _has(self.rule, _DOMAINS):
            return True
        paths = paths_read(self.rule)
        read = {".".join(path) for path in paths - {each[:-1] for each in paths}}
        return not any(True for _ in _values(arguments, self.free | read))

    def given(self, arguments: Json) -> Json:
        """The rule, with these arguments' domains written in for `context.domains`."""
        domains = {each for value in _values(arguments, self.free) for each in _domains(value)}
        written = {"Set": [{"Value": each} for each in sorted(domains) or [_UNKNOWN]]}
        return dict(_replacing(self.rule, _DOMAINS, written))

    def check(self, source: str) -> None:
        """Refuses one that would waive more than its writer is likely to have meant."""
        actions, where = actions_of(self.rule), f"{source}: rule {self.name}"
        if self.waives and (not actions or actions & {"read", "write"}):
            raise Invalid(f'{where}: a waiver must name its tools: action == Action::"mail.send"')
        if any(totals_in(self.rule)):
            raise Invalid(f"{where}: a waiver cannot read a total; limit it with a `forbid`")
        if self.waives and any('{"Literal": "@"}' in each for each in _wildcards(self.rule)):
            why = "`like` would also match a list that begins with an outside address"
            raise Invalid(f'{where}: {why}; use ["example.com"].containsAll(context.domains)')


def apart(rules: Json) -> tuple[Json, list[Waiver]]:
    """The other rules, and the waivers."""
    written, waivers = dict(rules["staticPolicies"]), []
    for key, rule in rules["staticPolicies"].items():
        marks = rule.get("annotations", {})
        name = marks.get("id") or key
        for mark in marks.keys() - {MARK}:
            if mark.lower().startswith("waiv"):  # or it would be a plain `permit`
                raise Invalid(f"rule {name} is marked @{mark}; a waiver is marked @{MARK}")
        if MARK in marks:
            waivers.append(Waiver(name, written.pop(key)))
    return rules | {"staticPolicies": written}, waivers


def _values(value: Any, skipped: set[str], path: str = "") -> Iterator[Any]:
    """Each single value that says anything, outside the skipped arguments."""
    if _ANY in skipped or (path and path in skipped) or value is None or value == "":
        return
    if isinstance(value, dict):
        for name, item in value.items():
            step = name if name and "." not in name else repr(name)
            yield from _values(item, skipped, f"{path}.{step}" if path else step)
    elif isinstance(value, list):
        for item in value:
            yield from _values(item, skipped, path)
    else:
        yield value


def _domains(value: object) -> Iterator[str]:
    """What is not plainly an address may be an alias or a group's id, and so may be anybody."""
    for piece in re.split("[,;]", value) if isinstance(value, str) else [""]:
        found = _ADDRESS.fullmatch(piece.strip(" "))
        yield (found[1] or found[2]).lower() if found else _UNKNOWN


def _nodes(node: object) -> Iterator[object]:
    yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _nodes(child)


def _has(rule: Json, wanted: Json) -> bool:
    return wanted in _nodes(rule)


def _wildcards(rule: Json) -> Iterator[str]:
    for node in _nodes(rule):
        if isinstance(node, dict) and "Wildcard" in node.get("pattern", ()):
            yield json.dumps(node["pattern"])


def _replacing(node: Any, old: Json, new: Json) -> Any:
    if isinstance(node, dict):
        return new if node == old else {k: _replacing(v, old, new) for k, v in node.items()}
    return [_replacing(each, old, new) for each in node] if isinstance(node, list) else node
