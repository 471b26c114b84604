"""Default-deny Cedar policy for one agent. The gateway and the service each decide with it."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import NamedTuple

import cedarpy

from trunkline.auth.cedar import (
    Path,
    actions_of,
    assuming,
    input_type,
    paths_read,
    readings,
    totals_in,
)
from trunkline.auth.principal import Principal
from trunkline.auth.rules import (
    as_json,
    as_text,
    parse_policies,
    parsed,
    resource_of,
    schema_for,
    split_waivers,
    totals_named,
    users_named,
    without_totals,
)
from trunkline.auth.waivers import Waiver
from trunkline_protocols.errors import Denied, Invalid, NotFound
from trunkline_protocols.extension import Json, SkillSpec

log = logging.getLogger(__name__)
Totals = Mapping[str, Decimal]


class _Asker(NamedTuple):
    """All that rules can see of a principal."""

    kind: str
    id: str
    roles: tuple[str, ...]
    chain: tuple[str, ...]


class Policy:
    """One agent's Cedar rules, parsed against the schemas of its skills."""

    def __init__(self, agent: str, text: str, skills: Iterable[SkillSpec]) -> None:
        """Skills are named in full, as `orders.status`."""
        self._policies, self._whole_text = parse_policies(text, f"the policy of {agent}"), text
        text, self._waivers = split_waivers(text)
        if self._waivers:
            self._policies = parse_policies(text, f"the policy of {agent}")
        self._agent, self._text = agent, text
        skills = list(skills)
        self._inputs = {skill.name: input_type(skill.input_schema) for skill in skills}
        self.skills = self._inputs.keys()
        self._totals = totals_named(text)
        self._totals_read = dict(_totals_by_skill(text, skills)) if self._totals else {}
        self._lenient = self._policies
        if self._totals:
            self._lenient = parse_policies(without_totals(text), f"the policy of {agent}")
        schema = schema_for(skills, self._totals)
        self._schema = cedarpy.Schema.from_json_str(schema)
        self.revision = hashlib.sha256(f"{self._whole_text}{schema}".encode()).hexdigest()[:16]

    def totals_read(self, skill: str, *, whole: bool = False) -> frozenset[str]:
        """The running totals that can decide a call to this skill."""
        return self._totals if whole else self._totals_read.get(skill, frozenset())

    def paths_read(self, skill: SkillSpec) -> set[Path]:
        """The fields of its input that can decide a call to this skill."""
        return {path for ids, paths in self._reading if _takes_in(ids, skill) for path in paths}

    def waivers_of(self, skill: SkillSpec) -> list[Waiver]:
        return [each for each in self._waivers if _takes_in(actions_of(each.rule), skill)]

    def matches(
        self, rule: Json, principal: Principal, skill: str, input: Json, granted: bool
    ) -> bool | None:
        """Whether this one rule applies to the call. None if it fails, or rounding decides."""
        alone = cedarpy.PolicySet.from_str(as_text(rule | {"effect": "permit"}))
        results = [
            self._ask(alone, self._as_seen(principal), skill, reading, granted)
            for reading in readings(self._inputs[skill], input, lambda path: True)
        ]
        found = {None if each.diagnostics.errors else each.allowed for each in results}
        return None if len(found) > 1 else found.pop()

    def may_allow(self, principal: Principal, skill: str) -> bool:
        """Whether there is any input with which the call could be allowed."""
        return _allowed_at_best(self, self._as_seen(principal), skill)

    def _as_seen(self, principal: Principal) -> _Asker:
        """Rules tell users apart only by roles and by name, so all whom none names are one user.

        What is kept for a decision then grows with the sets of roles, and not with the users.
        """
        named, stranger = self._users
        is_stranger = principal.kind == "user" and principal.subject not in named
        subject = stranger if is_stranger else principal.subject
        return _Asker(principal.kind.title(), subject, principal.roles, principal.chain)

    @cached_property
    def _users(self) -> tuple[frozenset[str], str]:
        """Those whom the rules name, and a name that is none of theirs."""
        named = frozenset(users_named(as_json(self._whole_text)))
        return named, max(named, key=len, default="") + "?"

    @cached_property
    def _reading(self) -> list[tuple[set[str] | None, set[Path]]]:
        rules = as_json(self._text)["staticPolicies"].values()
        return [(actions_of(rule), paths) for rule in rules if (paths := paths_read(rule))]

    def authorize(
        self,
        principal: Principal,
        skill: str,
        input: Json | None = None,
        *,
        granted: bool = False,
        whole: bool = False,
        totals: Totals | None = None,
    ) -> str:
        """The rule that allows the call. Raises `Denied` if there is none, or on any doubt.

        With `whole`, each of the agent's other skills must be allowed too. `totals` are as they
        would be after the call. With none, each test of one goes in the call's favour.
        """
        if skill not in self._inputs:
            raise NotFound(f"{self._agent} has no skill {skill}")
        try:
            rule = self._decide(principal, skill, input, granted, totals)
            for other in sorted(self._inputs.keys() - {skill}) if whole else ():
                # If no rule reads the input, it need not fit the other skills' schemas.
                self._decide(principal, other, input if self._extremes else None, granted, totals)
        except Invalid as error:
            raise Invalid(f"bad input for {skill}: {error}") from None
        return rule

    def check_any_input(
        self,
        principal: Principal,
        skill: str,
        *,
        granted: bool = False,
        whole: bool = False,
        totals: Totals | None = None,
    ) -> None:
        """Raises `Denied` if what the input holds could decide whether the call is allowed."""
        if not self._extremes:
            return
        for each in sorted(self._inputs) if whole else [skill]:
            if rules := self._deciding(principal, each, granted, totals):
                fields = ", ".join(self._inputs[each]["attributes"])
                raise Denied(
                    f"rule {rules} depends on the input of {each}, which the gateway cannot read "
                    "from words or files, or from other parts; "
                    f"send only a data part, with its fields ({fields})",
                    rule=rules,
                )

    def _deciding(
        self, principal: Principal, skill: str, granted: bool, totals: Totals | None
    ) -> str:
        """The rules by which some input would be allowed and some other refused, if any."""
        worst, best = (
            self._ask(each, self._as_seen(principal), skill, None, granted, totals)
            for each in self._extremes
        )
        return (_rules(worst) or _rules(best)) if best.allowed and not worst.allowed else ""

    @cached_property
    def _extremes(self) -> tuple[cedarpy.PolicySet, ...]:
        """The rules as the worst input would meet them, and the best. None, if they read none."""
        rules = as_json(self._text)
        worst, best = (assuming("input", rules, allowed=allowed) for allowed in (False, True))
        return () if worst == best else tuple(map(parsed, (worst, best)))

    def _may_read(self, path: str) -> bool:
        return bool(self._extremes) and path.rpartition(".")[2] in self._text

    def _ask(
        self,
        policies: cedarpy.PolicySet,
        asker: _Asker,
        skill: str,
        input: Json | None,
        granted: bool,
        totals: Totals | None = None,
    ) -> cedarpy.AuthzResult:
        """`input` is in Cedar's form."""
        sums = {name: f"{(totals or {}).get(name, 0):.4f}" for name in self._totals}
        request = {
            "principal": {"type": asker.kind, "id": asker.id},
            "action": {"type": "Action", "id": skill},
            "resource": resource_of(self._agent),
            "context": {
                "via": asker.chain[-1] if asker.chain else "",
                "chain": asker.chain,
                "granted": granted,
                "input": input or {},
                **({"totals": sums} if sums else {}),
            },
        }
        entities = _entities(self._schema, asker.kind, asker.id, asker.roles)
        return cedarpy.is_authorized(request, policies, entities, self._schema)

    def _decide(
        self,
        principal: Principal,
        skill: str,
        input: Json | None,
        granted: bool,
        totals: Totals | None,
    ) -> str:
        asker = self._as_seen(principal)
        if input or totals:
            policies = self._policies if totals else self._lenient
            for reading in readings(self._inputs[skill], input or {}, self._may_read):
                result = self._ask(policies, asker, skill, reading, granted, totals)
                if not result.allowed or result.diagnostics.errors:
                    break
        else:
            result = _asked_without_input(self, asker, skill, granted)
        found, rules = result.diagnostics, _rules(result)
        if found.errors:  # Cedar skips a `forbid` that fails, and would then allow
            log.error("policy for %s failed to evaluate: %s", skill, found.errors)
            why, rules = "a rule could not be evaluated", "evaluation-error"
        elif result.allowed:
            return rules
        else:
            why = f"rule {rules} forbids it" if rules else "no rule permits it"
        caller = principal.subject + (f" (through {principal.via})" if principal.via else "")
        raise Denied(f"{caller} may not use {skill}: {why}", rule=rules or "default-deny")


@lru_cache(maxsize=4096)
def _asked_without_input(
    policy: Policy, asker: _Asker, skill: str, granted: bool
) -> cedarpy.AuthzResult:
    """A `Policy` never changes, and these are all that its answer depends on."""
    return policy._ask(policy._lenient, asker, skill, None, granted)


@lru_cache(maxsize=4096)
def _allowed_at_best(policy: Policy, asker: _Asker, skill: str) -> bool:
    best = policy._extremes[1] if policy._extremes else policy._lenient
    return bool(policy._ask(best, asker, skill, None, False).allowed)


def _totals_by_skill(text: str, skills: list[SkillSpec]) -> Iterator[tuple[str, frozenset[str]]]:
    """Those that are read by the rules whose `action` takes in each skill."""
    rules = as_json(text)["staticPolicies"].values()
    reading = [(name, actions_of(rule)) for rule in rules for name in totals_in(rule)]
    for skill in skills:
        yield skill.name, frozenset(name for name, ids in reading if _takes_in(ids, skill))


def _takes_in(actions: set[str] | None, skill: SkillSpec) -> bool:
    return not actions or bool(actions & {skill.name, skill.effect})


def _rules(result: cedarpy.AuthzResult) -> str:
    found = result.diagnostics
    return ", ".join(sorted(found.id_annotations_by_reason.get(r, r) for r in found.reasons))


@lru_cache(1024)
def _entities(
    schema: cedarpy.Schema, kind: str, id: str, roles: tuple[str, ...]
) -> cedarpy.Entities | str:
    """Parsing them is a third of what a decision costs."""
    parents = [{"type": "Role", "id": role} for role in roles]
    text = json.dumps([{"uid": {"type": kind, "id": id}, "attrs": {}, "parents": parents}])
    try:
        return cedarpy.Entities.from_json_str(text, schema)
    except ValueError:
        return text  # the decision then fails, and says why
