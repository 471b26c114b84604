"""What happens to approvals with nobody calling: they expire, and approvers are told of them."""

import base64
import hmac
import json
import logging
import time
from dataclasses import dataclass

import httpx
import sqlalchemy as sa
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline.auth.tokens import approval_link
from trunkline.concurrency import Backoff
from trunkline.fleet.sections import Webhook
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.approvals import store
from trunkline_gateway.approvals.proposals import expire
from trunkline_gateway.approvals.store import APPROVALS, ApprovalRecord, column
from trunkline_gateway.approvals.underway import UNDERWAY
from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Registry
from trunkline_protocols.extension import OWNER, Approvers, Json

log = logging.getLogger(__name__)
_PENDING = column.state == "pending"
_OVERDUE = (
    sa.select(column.id)
    .where(_PENDING | ((column.state == "approved") & ~UNDERWAY))
    .where(column.expires_ns <= sa.bindparam("now"))
    .order_by(column.expires_ns)
)


async def expire_overdue(engine: TaskEngine[Hop]) -> None:
    now = {"now": time.time_ns()}
    for approval_id in await engine.query(lambda db: db.scalars(_OVERDUE, now).all()):
        await engine.commit(expire, approval_id)


@dataclass
class OwnAddress:
    """Where this process was last reached, for links in a fleet that has no `public_url`.

    It is the socket's address. With the `Host` header, a requester could choose the link.
    """

    url: str = ""

    def noting(self, app: ASGIApp) -> ASGIApp:
        async def noted(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "http" and (server := scope.get("server")):
                host = f"[{server[0]}]" if ":" in server[0] else server[0]
                self.url = f"{scope['scheme']}://{host}:{server[1]}"
            await app(scope, receive, send)

        return noted


async def announce_waiting(
    engine: TaskEngine[Hop], registry: Registry, address: OwnAddress, backoff: Backoff
) -> None:
    """At least once for each approver: it is tried until it is accepted or the approval closes."""
    fleet = registry.current.fleet
    if not ((webhook := fleet.approvals.webhook) and engine.replicas.leading):
        return
    accepted, gateway = [], (fleet.public_url or address.url).rstrip("/")
    for approval in await engine.query(store.where, _PENDING, ~column.announced):
        accepted.append(await _post(registry.outbound, webhook, approval, gateway))
        if accepted[-1]:
            same = (column.id == approval.id) & (column.approver == approval.approver)
            done = APPROVALS.update().where(same).values(announced=True)
            await engine.query(lambda db, statement: db.execute(statement).close(), done)
    if accepted and not any(accepted):
        await backoff.wait()
    else:
        backoff.reset()


def _notice(approval: ApprovalRecord, gateway: str) -> Json:
    """It says that something waits, and for whom, and nothing of its content."""
    owner = Approvers.model_construct(users=(approval.requester_name,))
    return {
        "id": approval.id,
        "action": approval.terms.action,
        "approver": approval.approver,
        "requester": approval.requester,
        "expires": approval.expires,
        "notify": (approval.awaited or owner).model_dump(mode="json"),
        "link": approval_link(gateway, approval.id),
    }


async def _post(
    http: httpx.AsyncClient, webhook: Webhook, approval: ApprovalRecord, gateway: str
) -> bool:
    """In the Standard Webhooks form."""
    body = json.dumps({"type": "approval.waiting", "data": _notice(approval, gateway)})
    message_id, now = f"{approval.id}-{int(OWNER in approval.deciders)}", int(time.time())
    mac = hmac.digest(webhook.key, f"{message_id}.{now}.{body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(now),
        "webhook-signature": f"v1,{base64.b64encode(mac).decode()}",
    }
    try:
        response = await http.post(
            webhook.url, content=body, headers=headers, timeout=5, follow_redirects=False
        )
    except httpx.HTTPError as error:
        log.warning("the approvals webhook did not answer: %s", type(error).__name__)
        return False
    if not response.is_success:
        log.warning("the approvals webhook answered HTTP %s", response.status_code)
    return response.is_success
