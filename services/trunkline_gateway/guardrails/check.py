"""Which guardrails apply to something, and putting its text through each of them in turn."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import httpx

from trunkline.api.verdicts import GuardrailVerdict, Outcome
from trunkline.auth.principal import Principal
from trunkline.fleet.guardrails import Guardrail, InputType
from trunkline_gateway.callers import Caller
from trunkline_gateway.guardrails.texts import Change
from trunkline_gateway.guardrails.wire import NoVerdict, ask
from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Snapshot
from trunkline_protocols.a2a.parts import new_id
from trunkline_protocols.errors import Busy, Refused, TrunklineError

log = logging.getLogger(__name__)
T = TypeVar("T")

FLEET = ""
"""In place of an agent's name, it stands for the guardrails of the whole fleet."""
WITHHELD = "[withheld by a guardrail]"
_LONGEST_REASON = 1000


class Blocked(Refused):
    """A guardrail's no."""

    @property
    def for_the_sender(self) -> TrunklineError:
        """As the error of a request that leaves no task to end."""
        return self


class Unchecked(Blocked):
    """A refusal of text on which a guardrail gave no verdict."""

    @property
    def for_the_sender(self) -> TrunklineError:
        return Busy(str(self), rule=self.rule)


@dataclass(frozen=True)
class Check:
    """The guardrails that apply to one message or reply, and what they have said so far."""

    _http: httpx.AsyncClient
    config: Snapshot
    principal: Principal
    owners: tuple[str, ...]
    """Whose guardrails these are: `FLEET`, and the agents at either end."""
    root_id: str = ""
    verdicts: list[GuardrailVerdict] = field(default_factory=list)

    def of(self, *owners: str) -> Self:
        """With these owners' guardrails instead. Their verdicts are added to the same list."""
        return replace(self, owners=owners)

    def without_the_fleets(self) -> Self:
        return self.of(*(owner for owner in self.owners if owner != FLEET))

    def covers(self, input_type: InputType) -> bool:
        return any(self._guardrails(input_type))

    async def apply(self, input_type: InputType, rewrite: Callable[[Change], T]) -> T:
        """What `rewrite` gives once its texts are masked. Raises `Blocked`.

        It is called first to find the texts, with a change that changes nothing.
        """
        found: dict[str, str] = {}
        unchanged = rewrite(lambda text: found.setdefault(text, text) if text.strip() else text)
        texts = sent = list(found)
        for name, guardrail in self._guardrails(input_type) if sent else ():
            texts = await self._ask(name, guardrail, input_type, texts)
        if texts == sent:
            return unchanged
        masked = dict(zip(sent, texts, strict=True))
        return rewrite(lambda text: masked.get(text, text))

    def _guardrails(self, input_type: InputType) -> Iterator[tuple[str, Guardrail]]:
        asked: set[Guardrail] = set()
        for owner in self.owners:
            for number, guardrail in enumerate(self._listed_by(owner), start=1):
                if input_type in guardrail.checks and guardrail not in asked:
                    asked.add(guardrail)
                    yield guardrail.name or f"{owner or 'fleet'}-{number}", guardrail

    def _listed_by(self, owner: str) -> Sequence[Guardrail]:
        if owner == FLEET:
            return self.config.fleet.guardrails
        return self.config.guardrails_of(owner)

    async def _ask(
        self, name: str, guardrail: Guardrail, input_type: InputType, texts: list[str]
    ) -> list[str]:
        def note(outcome: Outcome) -> None:
            verdict = GuardrailVerdict(guardrail=name, input_type=input_type, outcome=outcome)
            self.verdicts[:] = merged(self.verdicts, [verdict])

        rule = f"guardrail.{name}"
        body = {
            "input_type": input_type,
            "texts": texts,
            "request_data": {"user_api_key_user_id": self.principal.subject},
            "litellm_call_id": new_id(),
            "litellm_trace_id": self.root_id or None,
        }
        try:
            answer = await ask(self._http, guardrail, body)
        except NoVerdict as why:
            log.warning("the guardrail %s gave no verdict: %s", name, why)
            if guardrail.on_failure == "allow":
                note("skipped")
                return texts
            note("failed")
            said = f"The guardrail {name} is unavailable, so the {input_type} was refused: {why}"
            raise Unchecked(said, rule=f"{rule}.failed") from None
        if answer.action == "BLOCKED" or answer.texts is None:
            note("blocked")
            reason = (answer.blocked_reason or "")[:_LONGEST_REASON].strip() or "it gave no reason"
            raise Blocked(f"The guardrail {name} blocked the {input_type}: {reason}", rule=rule)
        note("passed" if answer.texts == texts else "masked")
        return answer.texts


@dataclass(frozen=True)
class Guardrails:
    """The source of checks. With no guardrail in the fleet file, a check covers nothing."""

    _http: httpx.AsyncClient

    def of(self, caller: Caller) -> Check:
        """For what a caller sends, before anything but its URL says whom that is for."""
        owners = (FLEET, *filter(None, (caller.agent, caller.door)))
        root_id = caller.parent.root_id if caller.parent else ""
        return Check(self._http, caller.config, caller.principal, owners, root_id)

    def on(self, config: Snapshot, hop: Hop) -> Check:
        """For what passes between a hop's caller and its agent."""
        is_an_agents = hop.lineage.path or hop.principal.kind == "agent"
        caller = hop.callers[-1] if is_an_agents and hop.callers else ""
        owners = (FLEET, *filter(None, (caller, hop.agent)))
        return Check(self._http, config, hop.principal, owners, hop.root_id)


def merged(*lists: Iterable[GuardrailVerdict]) -> tuple[GuardrailVerdict, ...]:
    """Each verdict once, so that a long task keeps no more than a short one."""
    return tuple(dict.fromkeys(verdict for each in lists for verdict in each))


def with_verdicts(hop: Hop, verdicts: Sequence[GuardrailVerdict]) -> Hop:
    if not verdicts:
        return hop
    return replace(hop, permit=replace(hop.permit, verdicts=merged(hop.permit.verdicts, verdicts)))
