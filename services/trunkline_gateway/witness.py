"""Writing the gateway's decisions to the audit log, and showing it to those who may read it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import sqlalchemy as sa
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trunkline import audit
from trunkline.auth.principal import Principal
from trunkline.storage import Database
from trunkline.web import read_query
from trunkline_gateway.buckets import Buckets
from trunkline_protocols.errors import Limited, TrunklineError, Unauthenticated, Unavailable

GATEWAY = Principal(subject="gateway", kind="agent")
"""Who decides what nobody asked for, such as a deadline. No agent may have this name."""

_FLOOD_PER_MINUTE = 60


def note(
    db: sa.Connection,
    principal: Principal | None,
    action: str,
    outcome: str | TrunklineError,
    target: str = "",
    task: str = "",
    *,
    for_whom: str = "",
) -> None:
    """`outcome` is the rule that allowed it, or the refusal."""
    subject = principal.id if principal else ""
    entry = audit.Entry(
        who=f"agent:{principal.via}" if principal and principal.via else subject,
        for_whom=for_whom or subject,
        action=action,
        target=target,
        task=task,
        allowed=isinstance(outcome, str),
        rule=outcome if isinstance(outcome, str) else outcome.rule or outcome.wire.kind,
    )
    audit.append(db, entry)


class Witness:
    """For the refusals that change nothing, and so have no transaction of their own."""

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
            await self._database.run(note, principal, action, error, task=task)

    @asynccontextmanager
    async def watching(self, principal: Principal, action: str, task: str) -> AsyncIterator[None]:
        try:
            yield
        except TrunklineError as error:
            await self.refused(principal, action, error, task)
            raise


def audit_routes(database: Database) -> list[Route]:
    async def search(request: Request) -> Response:
        request.auth.require("auditor", "operator")
        entries = await database.run(audit.page, read_query(request, audit.Query))
        return JSONResponse([entry.model_dump() for entry in entries])

    return [Route("/api/audit", search)]
