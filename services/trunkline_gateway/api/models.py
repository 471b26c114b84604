"""Calls to models, and budgets over time."""

import json
from typing import Annotated

from fastapi import Query, Response

from trunkline.api import models
from trunkline.auth.principal import Principal
from trunkline_gateway.api.dependencies import (
    Calling,
    Engine,
    OwnPayers,
    TheDatabase,
    new_router,
    role,
)
from trunkline_gateway.api.pages import Linking
from trunkline_gateway.observability import budget_list, model_calls
from trunkline_gateway.observability.model_calls import INSPECTOR

router = new_router()


@router.get("/api/model-calls", dependencies=[role("operator", "auditor", INSPECTOR)])
async def list_model_calls(
    asked: Annotated[models.ModelCallQuery, Query()], engine: Engine, pages: Linking
) -> list[models.ModelCallSummary]:
    """List calls to models, newest first and a hundred at a time, with no content."""
    return pages.linked(await engine.query(model_calls.page, asked))


@router.get("/api/model-calls/{id}", response_model=models.ModelCallDetail)
async def get_model_call(
    id: str, inspector: Annotated[Principal, role(INSPECTOR)], engine: Engine
) -> Response:
    """Show one call to a model, with its prompt and its reply."""
    call = await engine.query(model_calls.inspect, inspector, id)
    # In ASCII, since a model may have written half of a surrogate pair.
    return Response(json.dumps(call.model_dump()), media_type="application/json")


@router.get("/api/budgets")
async def list_budgets(
    asked: Annotated[models.BudgetQuery, Query()],
    caller: Calling,
    own: OwnPayers,
    database: TheDatabase,
    pages: Linking,
) -> list[models.BudgetUse]:
    """List the budgets for a day or a month, and how much of each has gone, a page at a time.

    Who may call: anyone, for their own; `operator`, `manager` or `auditor` for everyone's.
    """
    return pages.linked(await database.read(budget_list.listed, caller.config, asked, own))
