"""What operators and auditors do: the fleet file, the audit log, keys, revocation and erasure."""

from typing import Annotated

from fastapi import Query

from trunkline.api import audit
from trunkline.api.operations import Erasure, ErasureReport, FleetStatus, Force, Key, Revocation
from trunkline.auth.principal import Principal
from trunkline.fleet.models import unpriced
from trunkline.storage.audit import count, page, seal
from trunkline_gateway.api.connections import Stored
from trunkline_gateway.api.dependencies import (
    Calling,
    Engine,
    Operator,
    Signer,
    TheDatabase,
    new_router,
    part,
    role,
)
from trunkline_gateway.delivery.cancel import Canceller
from trunkline_gateway.hops import IS_OPEN, Hops, column
from trunkline_gateway.identity.credentials import Credentials
from trunkline_gateway.identity.keys import Keys
from trunkline_gateway.retention import Eraser
from trunkline_protocols.errors import Conflict

router = new_router()
StoredKeys = Annotated[Keys, part(Keys)]
AuditQuery = Annotated[audit.Query, Query()]


@router.get("/api/fleet")
async def get_fleet_status(_: Operator, caller: Calling) -> FleetStatus:
    """Say whether the fleet file on disk is in force, at the replica that answers."""
    config = caller.config
    return FleetStatus(
        problem=config.problem,
        needs_restart=config.needs_restart,
        draining=config.draining,
        team_problems=dict(config.fleet.reading.team_problems),
        unpriced=unpriced(config.fleet.models, config.fleet.routing.model),
    )


@router.get("/api/audit", dependencies=[role("auditor", "operator")])
async def search_audit_log(query: AuditQuery, database: TheDatabase) -> list[audit.Entry]:
    """Up to 1,000 entries of the audit log: oldest first or, given `before`, newest first."""
    await seal(database)
    return await database.read(page, query)


@router.get("/api/audit/count", dependencies=[role("auditor", "operator")])
async def count_audit_log(query: AuditQuery, database: TheDatabase) -> audit.Count:
    """How many entries of the audit log match."""
    return await database.read(count, query)


@router.get("/api/keys")
async def list_keys(_: Operator, issuer: Signer) -> list[Key]:
    """List the gateway's signing keys."""
    ids = [each["kid"] for each in issuer.jwks["keys"]]
    return [Key(id=id, signing=id == issuer.key_id) for id in ids]


@router.post("/api/keys")
async def rotate_key(operator: Operator, keys: StoredKeys, issuer: Signer) -> list[Key]:
    """Start signing with a new key. Gives all the keys."""
    await keys.rotate(operator)
    return await list_keys(operator, issuer)


@router.delete("/api/keys/{id}")
async def retire_key(
    id: str,
    asked: Annotated[Force, Query()],
    operator: Operator,
    keys: StoredKeys,
    issuer: Signer,
    engine: Engine,
) -> list[Key]:
    """Stop accepting what an old key signed. Gives the keys that are left."""
    if not asked.force and (sagas := await engine.commit(Hops.briefs, IS_OPEN, column.committed)):
        raise Conflict(
            f"task {sagas[0].id} is acting on a grant that this key may have signed; "
            "try again when it has ended, or force it"
        )
    await keys.retire(id, operator)
    return await list_keys(operator, issuer)


@router.post("/api/revocations")
async def revoke(
    asked: Revocation,
    operator: Operator,
    credentials: Annotated[Credentials, part(Credentials)],
    canceller: Annotated[Canceller, part(Canceller)],
    connections: Stored,
) -> Revocation:
    """Revoke a user's tokens so far, or an agent's or a client's secret.

    Its open tasks and its connections end.
    """
    if asked.kind == "client":
        whom = Principal.of_client(asked.subject)
    else:
        whom = Principal(subject=asked.subject, kind=asked.kind)
    await credentials.revoke(whom, operator)
    await canceller.cancel_all_of(whom, operator)
    await connections.remove_all(whom, operator)
    return asked


@router.post("/api/erase")
async def erase_user(
    asked: Erasure, operator: Operator, eraser: Annotated[Eraser, part(Eraser)], connections: Stored
) -> ErasureReport:
    """Erase what a user said and was told, and what is remembered of them."""
    report = await eraser.erase(asked.user, operator)
    await connections.remove_all(Principal(subject=asked.user), operator)
    return report
