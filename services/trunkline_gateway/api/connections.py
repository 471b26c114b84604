"""A user's own sign-ins to tool servers."""

from typing import Annotated

from fastapi import Path

from trunkline.api.connections import Connection, Removed
from trunkline.auth.principal import Principal
from trunkline_gateway.api.dependencies import Calling, new_router, part
from trunkline_gateway.callers import Caller
from trunkline_gateway.connections.removal import Connections
from trunkline_protocols.errors import Denied

router = new_router()
Stored = Annotated[Connections, part(Connections)]


@router.get("/api/connections")
async def list_connections(caller: Calling, connections: Stored) -> list[Connection]:
    """List the caller's sign-ins to tool servers.

    Who may call: a person, with their own token.
    """
    return await connections.of(_person(caller))


@router.delete("/api/connections/{agent}")
async def remove_connection(
    agent: Annotated[str, Path(max_length=40, pattern=r"^[\w-]+$")],
    caller: Calling,
    connections: Stored,
) -> Removed:
    """Remove the caller's sign-in to a tool server.

    Its tokens are revoked too, if the provider offers that. A call that waits for it ends.

    Who may call: a person, with their own token.
    """
    return await connections.remove(_person(caller), agent)


def _person(caller: Caller) -> Principal:
    if not caller.principal.in_person:
        raise Denied("only a person, with their own token, has connections", rule="sign_in.person")
    return caller.principal
