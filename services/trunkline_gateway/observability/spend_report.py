"""Today's or this month's spending: each payer's against its budget, and each model's."""

import heapq
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple, get_args

import sqlalchemy as sa

from trunkline.api import spending as api
from trunkline.api.models import Amount
from trunkline.fleet.models import EVERY, UNPRICED_MILLIONTHS, PayerKind, PeriodBudget, unpriced
from trunkline_gateway import spending
from trunkline_gateway.admission.budgets import Payers, budget_of, period_of
from trunkline_gateway.model_calls import CALLS
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.spending import CHARGES, Spend, as_money

_NEAR = 0.8


class _Standing(NamedTuple):
    name: str
    spend: Spend
    budget: PeriodBudget | None

    @property
    def share(self) -> float:
        """Of whichever limit is closer. A limit of nothing is used up from the start."""
        if self.budget is None:
            return 0
        cost = as_money(self.spend.millionths)
        pairs = (self.spend.tokens, self.budget.max_tokens), (cost, self.budget.max_cost)
        return max(float(used / most) if most else 1 for used, most in pairs if most is not None)

    @property
    def level(self) -> api.Level | None:
        if self.budget is None:
            return None
        return "spent" if self.share >= 1 else "near" if self.share >= _NEAR else "within"

    def shown(self) -> api.PayerSpend:
        most = self.budget.max_cost if self.budget else None
        return api.PayerSpend(
            name=self.name,
            tokens=self.spend.tokens,
            cost=str(as_money(self.spend.millionths)),
            max_tokens=self.budget.max_tokens if self.budget else None,
            max_cost=None if most is None else str(most),
            level=self.level,
        )


def by_payer(
    db: sa.Connection, config: Snapshot, query: api.SpendingQuery, own: Payers | None
) -> api.Spending:
    """Of the payers in `own` or, with None, of everyone."""
    since, refills = period_of(query.per)
    groups = []
    for kind in get_args(PayerKind) if own is None else own:
        if own is None:
            named = [each.name for each in config.fleet.period_budgets if each.kind == kind]
            spent = dict.fromkeys({*named} - {EVERY}, Spend())
            spent |= spending.spent_by_each(db, kind, since)
        else:
            spent = {own[kind]: spending.spent_since(db, f"{kind}:{own[kind]}", since)}
        standings = [
            _Standing(name, spend, budget_of(kind, name, query.per, config))
            for name, spend in spent.items()
            if query.name.casefold() in name.casefold()
        ]
        groups.append(_foremost(kind, standings, query.limit))
    return api.Spending(refills=refills, payers=groups)


def _foremost(kind: PayerKind, standings: list[_Standing], limit: int) -> api.PayersOfAKind:
    def rank(each: _Standing) -> tuple[float, int, int, str]:
        return -each.share, -each.spend.millionths, -each.spend.tokens, each.name

    levels = Counter(each.level for each in standings)
    return api.PayersOfAKind(
        kind=kind,
        count=len(standings),
        near=levels["near"],
        spent=levels["spent"],
        listed=[each.shown() for each in heapq.nsmallest(limit, standings, key=rank)],
    )


def on_models(db: sa.Connection, config: Snapshot, per: api.Per) -> api.SpendingOnModels:
    since, _ = period_of(per)
    models = _by_model(db, since)
    costs = [Decimal(each.cost) for each in models if each.cost is not None]
    cost = str(sum(costs)) if len(costs) == len(models) else None
    return api.SpendingOnModels(
        metered=Amount(tokens=sum(each.tokens for each in models), cost=cost),
        reported=_reported(db, since),
        models=models,
        unpriced=[*unpriced(config.fleet.models, config.fleet.routing.model)],
        assumed_price=UNPRICED_MILLIONTHS,
    )


def _by_model(db: sa.Connection, since: int) -> list[api.ModelSpend]:
    c = CALLS.c
    sums = _sums(_tokens("input") + _tokens("output"), c.millionths, ~c.priced)
    counts = sa.func.count(), sa.func.count().filter(c.status == "lost")
    found = sa.select(c.model, *counts, *sums).where(c.started_ns >= since * 10**9)
    rows = db.execute(found.group_by(c.model).order_by(sa.func.sum(c.millionths).desc(), c.model))
    return [
        api.ModelSpend(model=model, calls=calls, lost=lost, **dict(_amount(amounts)))
        for model, calls, lost, *amounts in rows
    ]


def _reported(db: sa.Connection, since: int) -> Amount:
    c = CHARGES.c
    sums = _sums(c.tokens, c.millionths, c.millionths.is_(None) & (c.tokens > 0))
    return _amount(db.execute(sa.select(*sums).where(~c.metered, c.day >= since)).one())


def _tokens(kind: str) -> sa.ColumnElement[int]:
    """The counts are stored as JSON text, which PostgreSQL reads only after a cast."""
    readable = sa.cast(CALLS.c.used, sa.Text().with_variant(sa.JSON(), "postgresql"))
    return sa.cast(sa.type_coerce(readable, sa.JSON)[kind].as_string(), sa.BigInteger)


def _sums(
    tokens: sa.ColumnElement[int],
    millionths: sa.ColumnElement[int],
    no_price: sa.ColumnElement[bool],
) -> list[sa.ColumnElement[int]]:
    return [sa.func.sum(tokens), sa.func.sum(millionths), sa.func.count().filter(no_price)]


def _amount(sums: Iterable[Any]) -> Amount:
    """If any part has no known price, neither has the whole."""
    tokens, millionths, no_price = sums
    cost = None if no_price else str(as_money(int(millionths or 0)))
    return Amount(tokens=int(tokens or 0), cost=cost)
