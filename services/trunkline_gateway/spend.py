"""One budget for a whole call tree, counted from the hop table."""

import sqlalchemy as sa

from trunkline.fleet.model import Budget
from trunkline_gateway.hops import Hop, Hops, column
from trunkline_protocols.errors import Denied, OverBudget


def spend(hops: Hops, hop: Hop, budget: Budget) -> None:
    """The tree is locked, so racing children are counted one after another."""
    callers = list(hop.principal.chain)
    if hop.principal.kind == "agent":
        callers.insert(0, hop.principal.subject)
    path = " → ".join([*callers, hop.agent])
    if hop.agent in callers:
        raise Denied(f"an agent cannot call itself, directly or through others ({path})")
    if hop.committed or not hop.path:  # approved effects must be made, whatever is left
        return
    if len(hop.path) > budget.max_depth:
        raise _exceeded("depth", len(hop.path), budget.max_depth, path, "max_depth")
    below_root = (column.root_id == hop.root_id) & (column.id != hop.root_id)
    admitted = sa.select(sa.func.count()).where(below_root, column.id != hop.id, column.admitted)
    number = hops.db.execute(admitted).scalar_one() + 1
    if number > budget.max_delegations:
        raise _exceeded("delegation", number, budget.max_delegations, path, "max_delegations")


def _exceeded(what: str, number: object, most: object, path: str, setting: str) -> OverBudget:
    return OverBudget(
        f"budget exceeded: {what} {number} of {most} ({path}); "
        f"raise budget.{setting} in trunkline.yaml"
    )
