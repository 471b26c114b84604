"""Tasks: what people read of them, and what their agents report."""

import asyncio
import json
import time
from typing import Annotated

from fastapi import Query, Response

from trunkline.api import tasks
from trunkline.api.models import Amount
from trunkline.api.operations import Done
from trunkline_gateway.admission.spend import charge
from trunkline_gateway.api.dependencies import (
    Calling,
    Engine,
    Guarding,
    Operator,
    new_router,
    part,
    role,
    serving,
)
from trunkline_gateway.delivery.cancel import Canceller, begin_saga
from trunkline_gateway.guardrails.notes import checked_steps
from trunkline_gateway.hops import Hop
from trunkline_gateway.observability import activity, steps
from trunkline_gateway.observability.metrics import Metrics
from trunkline_gateway.observability.trace import latest, trace

router = new_router()


@router.get("/api/tasks")
async def list_tasks(
    asked: Annotated[tasks.TaskQuery, Query()], caller: Calling, engine: Engine
) -> list[tasks.TaskSummary]:
    """The latest of the caller's own or, for an operator or an auditor, of anyone's."""
    return await engine.commit(latest, caller, asked.state, asked.still_seconds)


@router.get("/api/tasks/{id}/trace")
async def get_trace(id: str, caller: Calling, engine: Engine) -> tasks.Trace:
    return await engine.commit(trace, caller, id)


@router.get("/api/tasks/{id}/steps", response_model=list[tasks.Step])
async def list_steps(
    id: str, asked: Annotated[tasks.StepQuery, Query()], caller: Calling, engine: Engine
) -> Response:
    """Of the task's whole tree. Their content is for an inspector."""
    found = await engine.commit(steps.steps_of, caller, id, asked.content)
    shown = [each.model_dump(exclude_unset=True) for each in found]
    # In ASCII, since a model may have written half of a surrogate pair.
    return Response(json.dumps(shown, default=str), media_type="application/json")


@router.post("/api/tasks/{id}/stop")
async def stop_task(
    id: str, operator: Operator, engine: Engine, canceller: Annotated[Canceller, part(Canceller)]
) -> tasks.Stopped:
    """A last resort: it ends even a task that has committed a grant."""
    return tasks.Stopped(
        task=(await canceller.cancel(await engine.get(id), operator, force=True)).id
    )


@router.get("/api/activity", dependencies=[role("operator", "manager", "auditor")])
async def get_activity(period: Annotated[tasks.Period, Query()], engine: Engine) -> tasks.Activity:
    """Calls and costs, by agent and by skill."""
    since = time.time() - period.hours * 3600
    hops, charges = await engine.query(activity.read, int(since * 1e9))
    return await asyncio.to_thread(activity.report, hops, charges)


@router.post("/api/spend")
async def spend(
    asked: tasks.Charge,
    hop: Annotated[Hop, serving("spend")],
    caller: Calling,
    engine: Engine,
    metrics: Annotated[Metrics, part(Metrics)],
) -> Amount:
    """For an agent: reserve or report spending. Gives what is left of the budget."""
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
    """For an agent."""
    report = await checked_steps(engine, guardrails.on(caller.config, hop), hop, report)
    await engine.commit(steps.store, hop, report, caller.config.fleet.retention.prompts)
    return Done()


@router.post("/api/sagas")
async def announce_saga(hop: Annotated[Hop, serving("begin a saga")], engine: Engine) -> Done:
    """For an agent: it has begun writes that cannot be cancelled."""
    await engine.commit(begin_saga, hop)
    return Done()
