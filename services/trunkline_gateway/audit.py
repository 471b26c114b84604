"""Writing the gateway's decisions to the audit log."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import sqlalchemy as sa
from starlette.requests import Request

from trunkline.api.audit import Entry
from trunkline.auth.principal import Principal
from trunkline.storage import Database
from trunkline.storage.audit import append
from trunkline_gateway.hops import column
from trunkline_gateway.rates import Buckets
from trunkline_protocols.errors import Limited, TrunklineError, Unauthenticated, Unavailable

GATEWAY = Principal(subject="gateway", kind="agent")
"""Who decides what nobody asked for, such as a deadline. No agent may have this name."""

_FLOOD_PER_MINUTE = 60


def audit(
    db: sa.Connection,
    principal: Principal | None,
    action: str,
    outcome: str | TrunklineError,
    target: str = "",
    task: str = "",
    *,
    for_whom: str = "",
) -> None:
    """In the decision's own transaction. `outcome` is the rule that allowed it, or the refusal."""
    subject = principal.id if principal else ""
    entry = Entry(
        who=f"agent:{principal.via}" if principal and principal.via else subject,
        for_whom=for_whom or subject,
        action=action,
        target=target,
        task=task,
        allowed=isinstance(outcome, str),
        rule=outcome if isinstance(outcome, str) else outcome.rule or outcome.wire.kind,
    )
    append(db, entry)


def _audit_refusal(
    db: sa.Connection, principal: Principal | None, action: str, error: TrunklineError, task: str
) -> None:
    """An id that is no task's is left out, since its caller could have written anything there."""
    is_known = task and task.isprintable() and db.scalar(sa.select(column.id).filter_by(id=task))
    audit(db, principal, action, error, task=task if is_known else "")


class AuditLog:
    """The log, for refusals that change nothing and so have no transaction of their own."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._floods = Buckets()

    async def refused(
        self, principal: Principal | None, action: str, error: TrunklineError, task: str = ""
    ) -> None:
        if isinstance(error, Unauthenticated | Limited):  # free to send, so only a sample is kept
            if self._floods.wait_for(principal.id if principal else "", _FLOOD_PER_MINUTE):
                return
        elif not error.rule:
            return  # a mistake or a fault, and no decision of ours
        with suppress(Unavailable):
            await self._database.run(_audit_refusal, principal, action, error, task)

    async def refused_request(
        self, request: Request, error: TrunklineError, task: str = ""
    ) -> None:
        if caller := request.scope.get("auth"):
            action = f"{request.method} {request.scope['route'].path}"  # the pattern, with no ids
            await self.refused(caller.principal, action, error, task)

    @asynccontextmanager
    async def watching(self, principal: Principal, action: str, task: str) -> AsyncIterator[None]:
        try:
            yield
        except TrunklineError as error:
            await self.refused(principal, action, error, task)
            raise
