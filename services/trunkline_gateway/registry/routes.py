"""`/api/agents/{name}`: a team's view of its agent, and its changes to it."""

from typing import Annotated

import sqlalchemy as sa
from pydantic import BaseModel, Field, RootModel, TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trunkline.auth.claims import HopClaims
from trunkline.fleet.contract import Incumbent
from trunkline.fleet.values import Name, Url
from trunkline.web import read_body, read_query
from trunkline_gateway.discovery import visible
from trunkline_gateway.gateway import Gateway
from trunkline_gateway.hops import IS_OPEN, column
from trunkline_gateway.registry.changes import Changes
from trunkline_gateway.registry.store import Registration
from trunkline_gateway.witness import note
from trunkline_protocols.a2a.parts import new_id
from trunkline_protocols.errors import Invalid, explain
from trunkline_protocols.extension import Json


class Options(BaseModel, extra="forbid"):
    force: bool = False
    new_secret: bool = False


class Retirement(BaseModel, extra="forbid"):
    url: Url
    force: bool = False


class Weight(Retirement):
    weight: Annotated[int, Field(ge=0, le=10_000)]


def registry_routes(gateway: Gateway) -> list[Route]:
    registry, changes = gateway.registry, Changes(gateway.registry, gateway.board, gateway.copies)

    async def shown(name: str) -> Json:
        await gateway.fitting.caught_up()
        here = sa.select(column.version_key, sa.func.count()).where(IS_OPEN, column.agent == name)
        counted = await gateway.board.query(
            lambda db: db.execute(here.group_by(column.version_key)).all()
        )
        still_open = {row[0]: row[1] for row in counted}
        member = registry.members.get(name)
        return {
            "name": name,
            "team": registry.entries[name].team,
            "registered": name in registry.registered,
            "skills": {n: skill.effect for n, skill in member.skills.items()} if member else {},
            "versions": [
                {
                    "url": each.url,
                    "version": each.card.version if each.card else "",
                    "weight": each.weight,
                    "health": each.health,
                    "trouble": each.speaker.trouble,
                    "instances": [
                        {
                            "url": i.url,
                            "health": i.health,
                            "circuit": "open" if i.broken else "closed",
                        }
                        for i in each.instances
                    ],
                    "openTasks": still_open.get(each.key, 0),
                }
                for each in registry.versions[name].values()
            ],
            "heldBack": [
                each.model_dump() for each in gateway.fitting.contests if each.agent == name
            ],
        }

    async def agent(request: Request) -> Response:
        name, options = _name(request), read_query(request, Options)
        if request.method == "PUT":
            said, sent = (
                await read_body(request, Registration),
                await read_body(request, RootModel[Json]),
            )
            async with changes.lock:
                secret = await changes.register(
                    request.auth, name, sent.root, said, **dict(options)
                )
                return JSONResponse(await shown(name) | {"secret": secret})
        async with changes.lock:
            if request.method == "DELETE":
                await changes.remove(request.auth, name, force=options.force)
                return JSONResponse({})
            changes.entry_for(request.auth, name)
            return JSONResponse(await shown(name))

    async def versions(request: Request) -> Response:
        name, putting = _name(request), request.method == "PUT"
        asked = await read_body(request, Weight) if putting else read_query(request, Retirement)
        async with changes.lock:
            await (changes.weigh if putting else changes.retire)(request.auth, name, **dict(asked))
            return JSONResponse(await shown(name))

    async def trial(request: Request) -> Response:
        """Tokens with which to call a candidate directly: as the caller, and only to read."""
        name, principal = _name(request), request.auth.principal
        entry, member = changes.entry_for(request.auth, name), registry.member(name)
        reads = [skill for skill in visible(member, principal) if skill.effect == "read"]
        hops = [HopClaims(principal=principal, skill=each.name, root=new_id()) for each in reads]
        tokens = {hop.skill: member.token(gateway.issuer, hop, 300) for hop in hops}
        await gateway.board.query(note, principal, "get trial tokens", f"team {entry.team}", name)
        incumbent = Incumbent(name=name, skills=member.skills, overlays=entry.skills, tokens=tokens)
        return JSONResponse(incumbent.model_dump(mode="json"))

    return [
        Route("/api/agents/{name}/trial", trial, methods=["POST"]),
        Route("/api/agents/{name}", agent, methods=["GET", "PUT", "DELETE"]),
        Route("/api/agents/{name}/versions", versions, methods=["PUT", "DELETE"]),
    ]


def _name(request: Request) -> str:
    try:
        return TypeAdapter[str](Name).validate_python(request.path_params["name"])
    except ValidationError as error:
        raise Invalid(explain(error)) from None
