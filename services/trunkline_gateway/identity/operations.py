"""What an operator does to identity: rotating and retiring keys, and revoking credentials."""

from typing import Literal

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline.tasks.board import Board
from trunkline.web import read_body
from trunkline_gateway.hops import IS_OPEN, Hop, Hops, column
from trunkline_gateway.identity.credentials import Credentials
from trunkline_gateway.witness import note
from trunkline_protocols.errors import Conflict


class Revocation(BaseModel, extra="forbid"):
    kind: Literal["user", "agent"]
    subject: str = Field(pattern=r"^[^\x00-\x1f]+$")


def operator_routes(issuer: Issuer, credentials: Credentials, board: Board[Hop]) -> list[Route]:
    def listed() -> Response:
        ids = [key["kid"] for key in issuer.jwks["keys"]]
        return JSONResponse([{"id": each, "signing": each == issuer.key_id} for each in ids])

    async def keys(request: Request) -> Response:
        operator = request.auth.require("operator")
        if request.method == "POST":
            issuer.rotate()
            await board.query(note, operator, "rotate key", "operator", issuer.key_id)
        return listed()

    async def retire(request: Request) -> Response:
        operator, key_id = request.auth.require("operator"), request.path_params["id"]
        force = request.query_params.get("force") == "true"
        if not force and (sagas := await board.commit(Hops.where, IS_OPEN, column.committed)):
            raise Conflict(
                f"task {sagas[0].id} is acting on a grant that this key may have signed; "
                "try again when it has ended, or force it"
            )
        issuer.retire(key_id)
        await board.query(note, operator, "retire key", "operator", key_id)
        return listed()

    async def revoke(request: Request) -> Response:
        operator = request.auth.require("operator")
        asked = await read_body(request, Revocation)
        await credentials.revoke(Principal(subject=asked.subject, kind=asked.kind), operator)
        return JSONResponse(asked.model_dump())

    return [
        Route("/api/keys", keys, methods=["GET", "POST"]),
        Route("/api/keys/{id}", retire, methods=["DELETE"]),
        Route("/api/revocations", revoke, methods=["POST"]),
    ]
