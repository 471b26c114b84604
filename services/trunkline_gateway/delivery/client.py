"""What every call to an agent needs: a token for it, and any credential that it wants."""

from typing import NoReturn

from trunkline.api.offers import models_claim, offered_to
from trunkline.auth.tokens import Issuer
from trunkline.telemetry import tracing
from trunkline_gateway import totals
from trunkline_gateway.delivery.parked import ParkedCalls
from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Registry
from trunkline_gateway.registry.instances import best
from trunkline_protocols.errors import Unreachable
from trunkline_protocols.extension import PARENT_HEADER, URI


class AgentClient:
    """The gateway as a caller. Only it holds the credentials of foreign agents."""

    def __init__(self, registry: Registry, issuer: Issuer, parked: ParkedCalls) -> None:
        self.parked = parked
        self._registry = registry
        self._issuer = issuer

    async def headers(self, hop: Hop) -> dict[str, str]:
        """With a fresh token for each delivery, good at this one agent only."""
        config = self._registry.current
        entry = (member := config.member(hop.agent)).entry
        claims = hop.claims
        if totals.concerns(config, member, hop.skill):
            claims = claims.model_copy(update={"counted": True})
        models = models_claim(offered_to(hop.agent, entry.team, config.fleet.models))
        token = member.token(self._issuer, claims, config.fleet.identity.hop_token_seconds, models)
        headers = {k: v for k, v in hop.content.held.headers.items() if k in entry.headers} | {
            "Authorization": f"Bearer {token}",
            PARENT_HEADER: hop.permit.handle,
            tracing.HEADER: hop.lineage.traceparent,
            "A2A-Extensions": ",".join((URI, *hop.content.held.extensions)),
        }
        return headers | await self._registry.foreign.headers(hop.agent, entry)

    async def cancel(self, hop: Hop) -> None:
        config, at = self._registry.current, hop.delivery
        if config.listing(hop.agent).entry.is_tool_server:  # its worker withdraws any other call
            if hop.content.tool_call and hop.content.tool_call.replica:
                await self.parked.tell_others(hop.id)
            return
        holders = config.member(hop.agent).holders(at.version_key, at.place)
        with (best(holders) or gone(hop)).calling() as remote:
            await remote.cancel(at.upstream_id, await self.headers(hop))


def gone(hop: Hop) -> NoReturn:
    raise Unreachable(f"{hop.agent} is unavailable: no instance that has this task is known")
