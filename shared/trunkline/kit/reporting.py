"""Reporting a turn's steps: as records that the gateway keeps, and as OpenTelemetry spans."""

import json
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.trace import SpanKind

from trunkline.api.tasks import Kind
from trunkline.kit.gateway import GatewaySession
from trunkline.kit.runs import Outcome, Turn
from trunkline.kit.scope import Scope
from trunkline.kit.steps import Steps
from trunkline.telemetry import tracing
from trunkline_protocols.errors import TrunklineError
from trunkline_protocols.extension import Decider, Json

log = logging.getLogger(__name__)

_MOST_CHARACTERS = 200_000
"""Of an input, an output, or a batch. Escaped twice, they still fit the gateway's `body_bytes`."""
_OF_A_FLOW = ("step", "section", "model", "plan")
Action = Callable[[], Awaitable[Any]]


@dataclass(frozen=True)
class StepNote:
    """A step as it begins."""

    kind: Kind
    name: str
    input: Any = None
    decider: Decider | None = None
    started_ns: int = field(default_factory=time.time_ns)
    metered: bool = False
    """The gateway has its own record of what was said and spent, or has chosen to keep none."""

    def record(self, key: str, scope: Scope, outcome: Json | None) -> Json:
        """A `StepRecord` as JSON. With no outcome, the step is waiting for a person."""
        output = outcome and outcome.get("value", outcome.get("message"))
        if self.metered and outcome and "value" in outcome:
            output = None
        record = {
            "id": key,
            "parent": scope.id if scope.parent else None,
            "name": "".join(filter(str.isprintable, self.name))[:200],
            "kind": self.kind,
            "decider": self.decider,
            "status": "waiting" if outcome is None else outcome.get("error", "ok"),
            "started_ns": self.started_ns,
            "ended_ns": time.time_ns(),
            "content": f'{{"input": {_clipped(self.input)}, "output": {_clipped(output)}}}',
        }
        if self.kind == "model" and isinstance(output, dict):
            used = ("model", "scripted", "input_tokens", "output_tokens", "cost")
            record |= {name: output[name] for name in used}
        return record


class StepReporter:
    """The sender of a turn's step records to the gateway, for those who may inspect them."""

    def __init__(self, session: GatewaySession, turn: Turn, steps: Steps, wanted: bool) -> None:
        self._client, self._turn, self._steps = session.client(turn), turn, steps
        self._wanted = wanted

    async def send(self) -> None:
        """By default, a skill with no flow and no model reports only who read its fields."""
        records = self._steps.records
        self._wanted = self._wanted or any(each["kind"] in _OF_A_FLOW for each in records)
        due = [each for each in records if self._wanted or each["kind"] == "field"]
        batches = list(_batches(due))
        records[:] = [] if self._wanted else [each for each in records if each["kind"] != "field"]
        try:
            while batches:
                await self._client.report_steps(batches[0])
                del batches[0]
        except TrunklineError as error:
            log.warning("task %s could not report its steps: %s", self._turn.task_id, error)
        finally:
            records[:0] = [record for batch in batches for record in batch]


def _batches(records: list[Json]) -> Iterator[list[Json]]:
    batch: list[Json] = []
    size = 0
    for record in records:
        length = len(record["content"]) + 400
        if batch and size + length > _MOST_CHARACTERS:
            yield batch
            batch, size = [], 0
        batch.append(record)
        size += length
    if batch:
        yield batch


def _clipped(value: Any) -> str:
    text = json.dumps(value)
    if len(text) <= _MOST_CHARACTERS:
        return text
    kept = _MOST_CHARACTERS // 4
    return json.dumps(f"{text[:kept]} [{len(text) - 2 * kept} characters left out] {text[-kept:]}")


async def traced_turn(agent: str, turn: Turn, playing: Awaitable[Outcome]) -> Outcome:
    """Beneath the gateway's span for the task. A task that waits has one for each turn."""
    with tracing.within(turn.traceparent):
        if not tracing.export.spans:
            return await playing
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": agent,
            "trunkline.skill": turn.hop.skill,
            "trunkline.turn": turn.number,
        }
        with tracing.span(f"invoke_agent {agent}", attributes, SpanKind.SERVER) as span:
            outcome = await playing
            if outcome.error:
                tracing.fail(span, outcome.error[0])
            return outcome


def traced(note: StepNote | None, action: Action) -> Action:
    """A model has a span of its own making, and a delegation has the gateway's."""
    if not (tracing.export.spans and note and note.kind in ("tool", "step", "section")):
        return action

    async def tool() -> Any:
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": note.name}
        with tracing.span(f"execute_tool {note.name}", attributes) as span:
            tracing.capture(span, {"gen_ai.tool.call.arguments": note.input})
            result = await action()
            tracing.capture(span, {"gen_ai.tool.call.result": result})
            return result

    async def step() -> Any:
        with tracing.span(f"{note.kind} {note.name}", {"trunkline.decider": note.decider}):
            return await action()

    return tool if note.kind == "tool" else step
