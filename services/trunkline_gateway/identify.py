"""Who is calling: a person, an agent acting for one, or an agent acting as itself."""

from dataclasses import dataclass

from starlette.datastructures import Headers

from trunkline import tracing
from trunkline.auth.claims import GATEWAY_AUDIENCE, principal_of
from trunkline.auth.principal import Principal
from trunkline.auth.secrets import same_secret
from trunkline.auth.tokens import Verifier
from trunkline.tasks.board import Board
from trunkline_gateway.hops import Hop
from trunkline_protocols.errors import Denied, NotFound
from trunkline_protocols.extension import PARENT_HEADER


@dataclass(frozen=True)
class Caller:
    principal: Principal
    parent: Hop | None = None
    traceparent: str = ""
    door: str = ""
    """The agent whose own URL was called, or "" for the front door."""

    @property
    def owner(self) -> str:
        """An agent reaches only the tasks that it began for this hop, not all of its user's."""
        return f"hop:{self.parent.id}" if self.parent else self.principal.id


async def identify(verifier: Verifier, board: Board[Hop], token: str, headers: Headers) -> Caller:
    """Only the token and the stored hop count. Nothing else in a request can name a principal."""
    bearer = principal_of(verifier.verify(token, GATEWAY_AUDIENCE))
    if (handle := headers.get(PARENT_HEADER)) is None:
        return Caller(bearer, traceparent=headers.get(tracing.HEADER, ""))
    parent = await _open_hop(board, handle, bearer)
    chain = (*parent.principal.chain, parent.agent)
    return Caller(parent.principal.model_copy(update={"chain": chain}), parent, parent.traceparent)


async def _open_hop(board: Board[Hop], handle: str, bearer: Principal) -> Hop:
    try:
        hop = await board.get(handle.partition(".")[0])
    except NotFound:
        hop = None
    if not (hop and same_secret(handle, hop.handle) and bearer.id == f"agent:{hop.agent}"):
        raise Denied(f"{PARENT_HEADER} is not a handle that was given to {bearer.subject}")
    if hop.ended:
        raise Denied(f"{PARENT_HEADER} is of a request that has ended")
    return hop
