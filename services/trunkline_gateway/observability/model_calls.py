"""Calls to models as people read them: in a list, one by one, as steps, and as spans."""

import json
import math
from contextlib import suppress

import sqlalchemy as sa

from trunkline.api.models import ModelCallDetail, ModelCallQuery, ModelCallSummary
from trunkline.api.pages import Page
from trunkline.api.tasks import Step
from trunkline.auth.principal import Principal
from trunkline.config.values import MODEL
from trunkline.telemetry import tracing
from trunkline_gateway import model_calls
from trunkline_gateway.audit import audit
from trunkline_gateway.model_calls import CALLS, CONTENTS, SELECT, ModelCall
from trunkline_gateway.spending import as_money
from trunkline_protocols.errors import NotFound

INSPECTOR = "inspector"
_PAGE = 100
_MOST_BYTES_IN_STEPS = 16 * 2**20


def page(db: sa.Connection, query: ModelCallQuery) -> Page[ModelCallSummary]:
    c, wanted = CALLS.c, []
    if query.agent:
        wanted.append(c.agent == query.agent)
    if query.user:
        wanted.append(c.principal == Principal(subject=query.user).id)
    if query.before:
        last = _one(db, query.before)
        wanted.append(sa.tuple_(c.started_ns, c.id) < (last.started_ns, last.id))
    newest = SELECT.where(*wanted).order_by(c.started_ns.desc(), c.id.desc())
    calls = [call.summary() for call in model_calls.read(db, newest.limit(_PAGE + 1))]
    return Page(calls[:_PAGE], calls[_PAGE - 1].id if calls[_PAGE:] else None)


def inspect(db: sa.Connection, inspector: Principal, call_id: str) -> ModelCallDetail:
    summary = _one(db, call_id).summary()
    audit(db, inspector, "inspect", f"role.{INSPECTOR}", MODEL + summary.model, summary.task or "")
    request, reply = map(parsed, _contents(db, call_id))
    return ModelCallDetail(**dict(summary), request=request, reply=reply)


def as_steps(db: sa.Connection, root_id: str, content: bool) -> list[tuple[str, Step]]:
    """Each of a tree's calls, with the id of the step that its agent reports for it."""
    steps, size = [], 0
    for call in model_calls.in_tree(db, root_id):
        shown: dict[str, object] = {}
        if content and size > _MOST_BYTES_IN_STEPS:
            where = f"[left out: read /api/model-calls/{call.id}]"
            shown["content"] = {"input": where, "output": where}
        elif content:
            request, reply = _contents(db, call.id)
            size += len(request or b"") + len(reply or b"")
            said = {"input": parsed(request), "output": parsed(reply)}
            shown["content"] = said if request else ""
        steps.append((call.step, _as_step(call).model_copy(update=shown)))
    return steps


def _as_step(call: ModelCall) -> Step:
    return Step(
        id=call.id,
        parent=None,
        task=call.hop_id,
        agent=call.agent,
        name=call.model,
        kind="model",
        decider="model",
        status=call.status,
        started_ns=call.started_ns,
        ended_ns=call.ended_ns or call.started_ns,
        model=call.name,
        scripted=False,
        input_tokens=call.used.input,
        output_tokens=call.used.output,
        cost=as_money(call.millionths) if call.priced else None,
        metered=True,
    )


def _one(db: sa.Connection, call_id: str) -> ModelCall:
    if not (found := model_calls.read(db, SELECT.where(CALLS.c.id == call_id))):
        raise NotFound("that model call was not found")
    return found[0]


def _contents(db: sa.Connection, call_id: str) -> tuple[bytes | None, bytes | None]:
    row = db.execute(CONTENTS.select().filter_by(id=call_id)).first()
    return (row.request, row.reply) if row else (None, None)


def parsed(content: str | bytes | None) -> object:
    """As JSON if it is that, and else as text."""
    if content is None:
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(content, parse_constant=str, parse_float=_finite)
    return content if isinstance(content, str) else content.decode(errors="replace")


def _finite(written: str) -> float | str:
    return number if math.isfinite(number := float(written)) else written


def report_call(call: ModelCall, request: bytes | None, reply: bytes | None) -> None:
    if not tracing.export.spans:
        return
    operation = "embeddings" if call.format == "embeddings" else "chat"
    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": "anthropic" if call.format == "messages" else "openai",
        "gen_ai.request.model": call.name,
        "gen_ai.agent.name": call.agent,
        "gen_ai.usage.input_tokens": call.used.input,
        "gen_ai.usage.output_tokens": call.used.output,
        "gen_ai.usage.cache_read.input_tokens": call.used.cached,
        "gen_ai.usage.cache_creation.input_tokens": call.used.cache_written,
        "gen_ai.usage.reasoning.output_tokens": call.used.reasoning,
        "trunkline.task.id": call.root_id and call.hop_id,
        "trunkline.model": call.model,
        "trunkline.model.call": call.id,
        "trunkline.model.basis": call.basis,
        "trunkline.model.cost": call.summary().cost,
    }
    if tracing.export.content:
        said = {"trunkline.model.request": request, "trunkline.model.reply": reply}
        attributes |= {name: text.decode(errors="replace") for name, text in said.items() if text}
    ids = tracing.child_of(call.traceparent), call.traceparent
    error = None if call.status == "ok" else call.status
    tracing.report(
        f"{operation} {call.name}", attributes, ids, (call.started_ns, call.ended_ns), error
    )
