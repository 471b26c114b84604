"""Text that reaches the gateway through its API, and not as a message or a reply."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from trunkline.api.people import Memory, Note
from trunkline.api.tasks import StepReport
from trunkline.fleet.guardrails import InputType
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.audit import audit
from trunkline_gateway.guardrails.check import WITHHELD, Blocked, Check, with_verdicts
from trunkline_gateway.guardrails.texts import Change, in_json, in_json_text, in_name
from trunkline_gateway.hops import Hop, Hops, current
from trunkline_protocols.errors import Refused

T = TypeVar("T")
E = TypeVar("E", Note, Memory)

_NO_CONTENT = json.dumps({"input": WITHHELD, "output": WITHHELD})


async def checked(check: Check, input_type: InputType, rewrite: Callable[[Change], T]) -> T:
    """As `Check.apply`, where a refusal is the error of the request."""
    try:
        return await check.apply(input_type, rewrite)
    except Blocked as refusal:
        raise refusal.for_the_sender from None


async def checked_text(check: Check, input_type: InputType, text: str) -> str:
    return await checked(check, input_type, lambda change: change(text))


async def note_verdicts(engine: TaskEngine[Hop], hop: Hop | None, check: Check) -> None:
    """Put them in the trace of a task that this check does not otherwise change."""

    def lacks_some(hop: Hop) -> bool:
        return not set(check.verdicts) <= set(hop.permit.verdicts)

    def save(hops: Hops, seen: Hop) -> None:
        if lacks_some(stored := current(hops, seen)):
            hops.save(with_verdicts(stored, check.verdicts), moved=False)

    if hop and lacks_some(hop):
        await engine.commit(save, hop)


@dataclass(frozen=True)
class MemoryGuard:
    """The guardrails on what one caller writes to shared memory, and reads from it."""

    _engine: TaskEngine[Hop]
    _check: Check
    _serving: Hop | None

    async def written(self, key: str, note: Note) -> Note:
        """A key cannot be masked, since two would then name one entry."""
        masked_key, note = await self._apply(
            self._check, "response", lambda change: (change(key), _in_entry(note, change))
        )
        if masked_key != key:
            why = "a guardrail would mask this key; keep that text in the entry's value"
            raise Refused(why, rule="guardrail.key")
        return note

    async def recalled(self, entries: list[Memory]) -> list[Memory]:
        """The fleet's guardrails saw each as it was written, but the reader's own may not have."""
        own = self._check.without_the_fleets()
        return await self._apply(own, "request", lambda by: [_in_entry(e, by) for e in entries])

    async def _apply(
        self, check: Check, input_type: InputType, rewrite: Callable[[Change], T]
    ) -> T:
        try:
            return await checked(check, input_type, rewrite)
        finally:
            await note_verdicts(self._engine, self._serving, check)


def _in_entry(entry: E, change: Change) -> E:
    masked = {"value": in_json(entry.value, change), "source": change(entry.source)}
    return entry.model_copy(update=masked)


async def checked_steps(
    engine: TaskEngine[Hop], check: Check, hop: Hop, report: StepReport
) -> StepReport:
    """The steps have happened, so a refusal leaves them in the trace, without their words."""

    def rewrite(change: Change, content: Callable[[str, Change], str] = in_json_text) -> StepReport:
        steps = []
        for step in report.steps:
            words = {"name": in_name(step.name, change), "content": content(step.content, change)}
            storable = {key: text.replace("\0", "") for key, text in words.items()}
            steps.append(step.model_copy(update=storable | {"name": storable["name"][:200]}))
        return StepReport(steps=steps)

    if not check.covers("response"):
        return report
    try:
        report = await check.apply("response", rewrite)
    except Blocked as refusal:
        await engine.query(audit, check.principal, "report steps", refusal, hop.skill, hop.id)
        report = rewrite(lambda _: WITHHELD, lambda content, _: content and _NO_CONTENT)
    await note_verdicts(engine, hop, check)
    return report
