"""Taking an erased user's name out of the traces and the spending records that outlive them.

It stays in the sums that a budget or a total still reads, or being erased would refill those.
"""

from dataclasses import replace

import sqlalchemy as sa

from trunkline.auth.principal import Principal
from trunkline_gateway import model_calls, spending, totals
from trunkline_gateway.admission.budgets import budget_of, period_of
from trunkline_gateway.blanking import NO_NAME
from trunkline_gateway.hops import Hop, Hops, column
from trunkline_gateway.model_calls import CALLS
from trunkline_gateway.rates import BUCKETS
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.spending import TALLIES, Spend
from trunkline_protocols.a2a import protojson

_NOBODY = Principal(subject=NO_NAME)


def anonymize_trees(hops: Hops, user: str, most: int) -> int:
    """A batch of the user's blank trees. Says how many there were."""
    theirs = sa.select(column.id).where(column.owner == user, column.blank)
    roots = hops.db.scalars(theirs.where(column.principal != _NOBODY).limit(most)).all()
    for hop in hops.briefs(column.root_id.in_(roots)):
        hops.save(_anonymous(hop), moved=False)
    _anonymize_calls(hops.db, user, CALLS.c.root_id.in_(roots))
    return len(roots)


def anonymize_treeless_calls(hops: Hops, user: str, most: int) -> int:
    """A batch of the user's calls to models that are for no task. Says how many there were."""
    theirs = sa.select(CALLS.c.id).filter_by(root_id="", principal=user)
    is_done = CALLS.c.blank & (CALLS.c.principal == _NOBODY.id)  # the user may have that very name
    ids = hops.db.scalars(theirs.where(~is_done).limit(most)).all()
    model_calls.blank_calls(hops.db, CALLS.c.id.in_(ids), ~CALLS.c.blank)
    _anonymize_calls(hops.db, user, CALLS.c.id.in_(ids))
    return len(ids)


def drop_unread_sums(db: sa.Connection, config: Snapshot, user: Principal) -> None:
    """Those of the user's running sums that no budget or total counts in its present period."""
    periods = [per for per in ("day", "month") if budget_of("user", user.subject, per, config)]
    earlier = (TALLIES.c.since < period_of(per)[0] for per in periods)
    db.execute(TALLIES.delete().where(TALLIES.c.payer == user.id, *earlier))
    totals.forget_uncounted(db, config, user)
    db.execute(BUCKETS.delete().filter_by(key=user.id))


def _anonymous(hop: Hop) -> Hop:
    """It keeps its owner, so that a message that is sent again still finds it."""
    nobody = _NOBODY.model_copy(update={"chain": hop.principal.chain if hop.lineage.path else ()})
    caller = {"caller": nobody.via or nobody.subject}
    hop = replace(
        hop,
        principal=nobody,
        legs=tuple(leg.model_copy(update={"summary": leg.summary | caller}) for leg in hop.legs),
    )
    protojson.put(hop.task.metadata, "hop", hop.summary())
    return hop


def _anonymize_calls(db: sa.Connection, user: str, which: sa.ColumnElement[bool]) -> None:
    """One that is in flight cannot settle with the user, who is charged all that it reserved."""
    for call in model_calls.read(db, model_calls.SELECT.where(which).with_for_update()):
        theirs = [each for each in call.tallies if each.payer == user]
        if call.replica:
            spent = Spend(call.spend.tokens, call.spend.millionths)
            spending.add(db, theirs, spent.less(call.spend))
        others = tuple(each for each in call.tallies if each not in theirs)
        model_calls.save_payers(db, replace(call, principal=_NOBODY.id, tallies=others))
