"""The real `billing` with its idempotency removed: it takes each repeat for a new effect."""

import itertools

from trunkline_retail.billing import store
from trunkline_retail.billing.agent import agent

__all__ = ["agent"]

_record, _positions = store.record, itertools.count(100)


def record(db, user_id, kind, transfer, authority, limit):
    unseen = authority.model_copy(update={"position": next(_positions)})
    return _record(db, user_id, kind, transfer, unseen, limit)


store.record = record
