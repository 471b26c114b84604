"""Ending a call's turn with a link at which its user can sign in."""

import math
import secrets
import string
import time
from typing import TYPE_CHECKING

import sqlalchemy as sa

from trunkline.dialogue.choices import gives_up
from trunkline.dialogue.consent import STOPPED
from trunkline.storage import Database
from trunkline_gateway import sign_in_links as links
from trunkline_gateway.connections import store
from trunkline_gateway.connections.servers import Server
from trunkline_gateway.connections.store import Connection
from trunkline_gateway.hops import Hop
from trunkline_gateway.sign_in_links import Link
from trunkline_protocols.a2a import Message, Role, TaskStatus, tasks
from trunkline_protocols.a2a.parts import agent_message, data_of, derived_id, text_of
from trunkline_protocols.errors import Refused

if TYPE_CHECKING:
    from trunkline_protocols.mcp.oauth import Offer

CALLBACK = "/console/connected/"
_ID_LETTERS = 26
"""It has no digits, which a guardrail could take for a card or a telephone number."""


def address_of(link: Link) -> str:
    """It holds no secret. Its page asks whoever opens it to sign in to the gateway."""
    gateway = link.flow.offer.redirect_uri.rpartition(CALLBACK)[0]
    return f"{gateway}/console#/connections/{link.id}"


async def ask(
    database: Database,
    hop: Hop,
    server: Server,
    gateway: str,
    challenge: str,
    seen: Connection | None,
) -> TaskStatus | None:
    """None if the user's connection is no longer the one that was `seen`, and may now do."""
    from trunkline_protocols.mcp.oauth import Flow

    own = await database.run(
        links.where, links.column.root_id == hop.root_id, links.column.hop_id == hop.id
    )
    for link in own:
        if link.is_open and link.url == server.url:
            if any(map(_declines, hop.task.history[link.heard :])):
                raise Refused(STOPPED, rule="sign_in.consent")
            return _status(link)
    offer = await server.authorizer.discover(gateway + CALLBACK, challenge, server.tokens_in(seen))
    link = Link(
        id="".join(secrets.choice(string.ascii_lowercase) for _ in range(_ID_LETTERS)),
        principal=hop.principal.id,
        agent=server.name,
        url=server.url,
        hop_id=hop.id,
        root_id=hop.root_id,
        heard=len(hop.task.history),
        expires_ns=time.time_ns() + int(server.settings.expire_seconds * 1e9),
        flow=Flow(offer=await _with_client(database, server, offer)),
    )
    return _status(link) if await database.run(_open, link, seen) else None


async def _with_client(database: Database, server: Server, offer: "Offer") -> "Offer":
    """The entry's, or else one that every user and replica shares."""
    if server.settings.client_id:
        return offer
    key = derived_id(server.name, server.url, offer.issuer, offer.redirect_uri, *offer.scopes)
    if (client := await database.run(store.client, key)) is None:
        registered = await server.authorizer.register(offer)
        client = await database.run(store.keep_client, key, server.name, registered)
    return offer.model_copy(update={"client": client})


def _open(db: sa.Connection, link: Link, seen: Connection | None) -> bool:
    store.lock(db, link.principal)
    stored = store.get(db, link.principal, link.agent)
    if (stored and stored.generation) != (seen and seen.generation):
        return False
    links.save(db, link)
    return True


def _status(link: Link) -> TaskStatus:
    minutes = max(1, math.ceil((link.expires_ns - time.time_ns()) / 60e9))
    request, url = f"Sign in to {link.agent} to go on.", address_of(link)
    text = (
        f"{request} Open {url}\nThe link works only for you, "
        f"for {minutes} minute{'s' * (minutes > 1)}. Your request then goes on by itself."
    )
    data = {"elicitation": {"mode": "url", "message": request, "url": url}}
    return tasks.status(tasks.AUTH_REQUIRED, agent_message(text, data))


def _declines(said: Message) -> bool:
    action = data.get("action") if isinstance(data := data_of(said), dict) else None
    return said.role == Role.ROLE_USER and (
        action in ("decline", "cancel") or gives_up(text_of(said))
    )
