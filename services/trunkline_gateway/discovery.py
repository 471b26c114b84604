"""Cards for the gateway and for each agent. Every one of them points at the gateway."""

from importlib.metadata import version

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trunkline_gateway.gateway import Gateway
from trunkline_protocols.a2a.cards import CARD_PATH, build_card, card_json
from trunkline_protocols.extension import Json

_DESCRIPTION = "Routes each request to the specialist agent that can answer it."


def discovery_routes(gateway: Gateway) -> list[Route]:
    registry, release = gateway.registry, version("trunkline")

    def base(request: Request) -> str:
        return (gateway.fleet.public_url or str(request.base_url)).rstrip("/")

    async def front_door(request: Request) -> Response:
        skills = [skill for each in registry.members.values() for skill in each.skills.values()]
        card = build_card("Trunkline", _DESCRIPTION, release, f"{base(request)}/", skills)
        return JSONResponse(card_json(card))

    async def agent_card(request: Request) -> Response:
        """Built anew, so that no address, scheme or signature of the agent's own is left in it."""
        member = registry.member(request.path_params["agent"])
        url, own = f"{base(request)}/agents/{member.name}", member.card
        card = build_card(member.name, own.description, own.version, url, member.skills.values())
        return JSONResponse(card_json(card))

    def listed(name: str, request: Request) -> Json:
        member = registry.members.get(name)
        return {
            "name": name,
            "team": registry.entries[name].team,
            "description": member.card.description if member else "",
            "version": member.card.version if member else "",
            "health": gateway.health(name),
            "skills": list(member.skills) if member else [],
            "card": f"{base(request)}/agents/{name}{CARD_PATH}",
        }

    async def agents(request: Request) -> Response:
        return JSONResponse([listed(name, request) for name in registry.entries])

    return [
        Route(CARD_PATH, front_door),
        Route("/agents", agents),
        Route(f"/agents/{{agent}}{CARD_PATH}", agent_card),
    ]
