"""The budgets for a day or a month, a page at a time, with how much of each has gone."""

from collections.abc import Iterator
from itertools import islice

import sqlalchemy as sa

from trunkline.api.models import BudgetQuery, BudgetUse
from trunkline.api.pages import Page
from trunkline.fleet.models import EVERY, PeriodBudget
from trunkline_gateway import pages, spending
from trunkline_gateway.admission.budgets import Payers, budget_of, period_of
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.spending import Spend, as_money

_AT_A_TIME = 500


def listed(
    db: sa.Connection, config: Snapshot, asked: BudgetQuery, own: Payers | None
) -> Page[BudgetUse]:
    """In the fleet file's order, and then by name. With no `own` payers, everyone's."""
    first, last_name = pages.place(asked.before) if asked.before else (0, "")
    found = (
        (position, _use(budget, name, spend))
        for position, budget in enumerate(config.fleet.period_budgets)
        if position >= first
        for name, spend in _payers(db, budget, own, last_name if position == first else "")
        if budget_of(budget.kind, name, budget.per, config) == budget
    )
    rows = [*islice(found, asked.limit + 1)]
    return pages.cut(rows, asked, lambda row: (row[0], row[1].name)).map(lambda row: row[1])


def _payers(
    db: sa.Connection, budget: PeriodBudget, own: Payers | None, after: str
) -> Iterator[tuple[str, Spend]]:
    """The one that it names or, if it is for every payer, those that have spent."""
    kind, (since, _) = budget.kind, period_of(budget.per)
    if own is None and budget.name == EVERY:
        while spent := spending.spent_by_each(db, kind, since, after=after, most=_AT_A_TIME):
            yield from spent.items()
            *_, after = spent
    elif not after and (name := budget.name if own is None else own.get(kind)):
        yield name, spending.spent_since(db, f"{kind}:{name}", since)


def _use(budget: PeriodBudget, name: str, spend: Spend) -> BudgetUse:
    return BudgetUse(
        kind=budget.kind,
        name=name,
        per=budget.per,
        tokens=spend.tokens,
        cost=str(as_money(spend.millionths)),
        max_tokens=budget.max_tokens,
        max_cost=None if budget.max_cost is None else str(budget.max_cost),
        refills=period_of(budget.per)[1],
    )
