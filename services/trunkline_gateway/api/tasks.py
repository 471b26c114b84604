"""Tasks: what people read of them, and what their agents report."""

import json
import time
from typing import Annotated

from fastapi import Query, Request, Response

from trunkline.api import tasks
from trunkline.api.models import Amount
from trunkline.api.operations import Done
from trunkline_gateway.admission.spend import charge
from trunkline_gateway.api.dependencies import (
    FLEET_READERS,
    Calling,
    Engine,
    Guarding,
    Operator,
    TheDatabase,
    Trainer,
    new_router,
    part,
    role,
    serving,
)
from trunkline_gateway.api.pages import Linking
from trunkline_gateway.audit import audit
from trunkline_gateway.callers import Caller
from trunkline_gateway.delivery.cancel import Canceller, begin_saga
from trunkline_gateway.guardrails.notes import checked_steps
from trunkline_gateway.hops import Hop
from trunkline_gateway.observability import activity, listing, steps
from trunkline_gateway.observability.metrics import Metrics
from trunkline_gateway.observability.trace import OVERSEERS, trace

router = new_router()


@router.get("/api/tasks")
async def list_tasks(
    asked: Annotated[tasks.TaskQuery, Query()],
    caller: Calling,
    database: TheDatabase,
    pages: Linking,
) -> list[tasks.TaskSummary]:
    """List requests, newest first. If there are more, a `Link` header leads to the next page.

    Who may call: anyone, for their own; `operator` or `auditor` for everyone's.
    """
    return pages.linked(await database.read(listing.requests, asked, _owners(caller, asked.user)))


@router.get("/api/route/unsure")
async def list_unsure(
    asked: Annotated[tasks.UnsureQuery, Query()],
    operator: Operator,
    database: TheDatabase,
    trainer: Trainer,
    pages: Linking,
) -> list[tasks.UnsureTask]:
    """The requests that the router had to ask about, or leave to a model or a fallback.

    They are users' words, so each reading is audited.
    """
    await database.run(audit, operator, "read unsure routes", "role.operator")
    corrections = await trainer.corrections() if asked.uncorrected else {}
    return pages.linked(await database.read(listing.unsure, asked, corrections))


@router.get("/api/tasks/{id}/trace")
async def get_trace(
    id: str, asked: Annotated[tasks.TraceQuery, Query()], caller: Calling, engine: Engine
) -> tasks.Trace:
    """Show a task's call tree.

    Who may call: the task's user, `operator`, `auditor` or `inspector`.
    """
    return await engine.commit(trace, caller, id, asked)


@router.get("/api/tasks/{id}/steps", response_model=list[tasks.Step])
async def list_steps(
    id: str, asked: Annotated[tasks.StepQuery, Query()], caller: Calling, engine: Engine
) -> Response:
    """List the steps that the agents took, in a task's whole tree.

    Who may call: the task's user, `operator`, `auditor` or `inspector`. Their content is only for
    `inspector`.
    """
    found = await engine.commit(steps.steps_of, caller, id, asked.content)
    shown = [each.model_dump(exclude_unset=True) for each in found]
    # In ASCII, since a model may have written half of a surrogate pair.
    return Response(json.dumps(shown, default=str), media_type="application/json")


@router.post("/api/tasks/{id}/stop")
async def stop_task(
    id: str, operator: Operator, engine: Engine, canceller: Annotated[Canceller, part(Canceller)]
) -> tasks.Stopped:
    """End a task and all beneath it, even half way through an approved change."""
    return tasks.Stopped(
        task=(await canceller.cancel(await engine.get(id), operator, force=True)).id
    )


@router.get("/api/activity", dependencies=[role(*FLEET_READERS)])
async def get_activity(
    period: Annotated[tasks.Period, Query()], database: TheDatabase, request: Request
) -> tasks.Activity:
    """Give the fleet's calls and costs in a period, by agent and by skill."""
    since = time.time() - period.hours * 3600
    async with request.app.state.counting:  # so that a reader is left for the lists
        return await database.read(activity.report, int(since * 1e9))


@router.post("/api/spend")
async def spend(
    asked: tasks.Charge,
    hop: Annotated[Hop, serving("spend")],
    caller: Calling,
    engine: Engine,
    metrics: Annotated[Metrics, part(Metrics)],
) -> Amount:
    """Reserve or report what an agent spends elsewhere. Gives what is left of the budget."""
    left = await engine.commit(charge, hop, asked, caller.config)
    if asked.used:
        metrics.spent(hop, asked)
    return left


@router.post("/api/steps")
async def report_steps(
    report: tasks.StepReport,
    hop: Annotated[Hop, serving("report steps")],
    caller: Calling,
    engine: Engine,
    guardrails: Guarding,
) -> Done:
    """Report the steps that an agent has taken for its task."""
    report = await checked_steps(engine, guardrails.on(caller.config, hop), hop, report)
    await engine.commit(steps.store, hop, report, caller.config.fleet.retention.prompts)
    return Done()


@router.post("/api/sagas")
async def announce_saga(hop: Annotated[Hop, serving("begin a saga")], engine: Engine) -> Done:
    """Say that an agent has begun writes that must finish, so its task cannot be cancelled."""
    await engine.commit(begin_saga, hop)
    return Done()


def _owners(caller: Caller, user: str | None) -> list[str]:
    """Whose requests to list. None at all is everyone's."""
    if not caller.has(*OVERSEERS) and user in (None, "", caller.principal.subject, caller.owner):
        return [caller.owner]
    caller.require(*OVERSEERS)
    return [f"user:{user}", f"agent:{user}", user] if user else []
