"""Policy on a call of a tool: whether it is allowed, and whether its approval is waived.

A tool's schema is someone else's, and its server makes no second check. So whatever a rule could
miss is refused, or is asked about.
"""

from collections.abc import Collection
from dataclasses import dataclass

from trunkline.auth.cedar import Path, input_type, paths_read
from trunkline.auth.policy import Policy
from trunkline.auth.principal import Principal
from trunkline.auth.waivers import Waiver
from trunkline.config.schemas import resolved
from trunkline_protocols.errors import Denied, Invalid
from trunkline_protocols.extension import Json, SkillSpec


@dataclass(frozen=True)
class ToolDecision:
    """One call, as its server's policy sees it."""

    policy: Policy
    principal: Principal
    tool: SkillSpec
    arguments: Json
    granted: bool = False

    def allowing_rule(self) -> str:
        """Raises `Denied` if there is none."""
        name = self.tool.name
        return self.policy.authorize(self.principal, name, self.input, granted=self.granted)

    @property
    def input(self) -> Json:
        """What the rules are shown."""
        return self._shown(self.policy.paths_read(self.tool))

    def waiving_rule(self, *, by_entry: bool) -> str:
        """What lets it go with no approval, or "". The entry's waiver is named by its key."""
        waivers = self.policy.waivers_of(self.tool)
        if any(self._holds(each) is not False for each in waivers if not each.waives):
            return ""
        if by_entry:
            return "agents.{}.skills.{}.approval".format(*self.tool.name.split(".", 1))
        covering = (each for each in waivers if each.waives and each.covers(self.arguments))
        return next((each.name for each in covering if self._holds(each)), "")

    def _holds(self, waiver: Waiver) -> bool | None:
        """None on any doubt."""
        try:
            rule, input = waiver.given(self.arguments), self._shown(paths_read(waiver.rule))
            return self.policy.matches(rule, self.principal, self.tool.name, input, self.granted)
        except (Denied, Invalid):
            return None

    def _shown(self, paths: Collection[Path]) -> Json:
        """The arguments that are read. One that is left out has its default, as at the server."""
        if not paths:
            return {}
        root = self.tool.input_schema or {}
        fields = resolved(root, root).get("properties", {})
        whole = {name: resolved(each, root).get("default") for name, each in fields.items()}
        whole |= {name: value for name, value in self.arguments.items() if value is not None}
        kind = input_type(root)
        for path in paths:
            if _is_hidden(path, whole, kind):
                raise Denied(
                    f"a rule reads {'.'.join(path)} of {self.tool.name}, and cannot be shown it: "
                    "Cedar has no type for it, or another argument differs from it only in case",
                    rule="unreadable-argument",
                )
        read = {path[0] if path else name for path in paths for name in whole}
        return {name: value for name, value in whole.items() if name in read}


def _is_hidden(path: Path, value: object, kind: Json | None) -> bool:
    """Whether the server may find a value there while Cedar finds none, or finds another."""
    if not path or not isinstance(value, dict):
        return value is not None and kind is None
    name = path[0]
    # Servers that are written in Go or C# match names in any case.
    if any(other != name and other.casefold() == name.casefold() for other in value):
        return True
    return _is_hidden(path[1:], value.get(name), (kind or {}).get("attributes", {}).get(name))
