"""Spending today and this month."""

from typing import Annotated

from fastapi import Query, Request

from trunkline.api import spending
from trunkline_gateway.api.dependencies import (
    FLEET_READERS,
    Calling,
    OwnPayers,
    TheDatabase,
    new_router,
    role,
)
from trunkline_gateway.observability import spend_report

router = new_router()


@router.get("/api/spending")
async def get_spending(
    asked: Annotated[spending.SpendingQuery, Query()],
    caller: Calling,
    own: OwnPayers,
    database: TheDatabase,
) -> spending.Spending:
    """Give what users, agents and teams have spent today or this month, against their budgets.

    Who may call: anyone, for their own; `operator`, `manager` or `auditor` for everyone's.
    """
    return await database.read(spend_report.by_payer, caller.config, asked, own)


@router.get("/api/spending/models", dependencies=[role(*FLEET_READERS)])
async def get_spending_on_models(
    asked: Annotated[spending.CalendarPeriod, Query()], database: TheDatabase, request: Request
) -> spending.SpendingOnModels:
    """Give what was spent today or this month on each model, and what agents reported."""
    async with request.app.state.counting:  # so that a reader is left for the lists
        return await database.read(spend_report.on_models, request.auth.config, asked.per)
