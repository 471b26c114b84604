"""`/api/conversation` for who owns one, and `/api/queues` for the people who are handed them."""

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trunkline.fleet.model import Fleet
from trunkline.tasks.board import Board
from trunkline.web import read_body, read_query
from trunkline_gateway.conversations import queues
from trunkline_gateway.conversations.owners import Owner, owner_of, release
from trunkline_gateway.hops import Hop, Hops
from trunkline_gateway.identify import Caller
from trunkline_gateway.witness import note
from trunkline_protocols.errors import Denied, Invalid


class Which(BaseModel, extra="forbid"):
    context_id: str = Field(default="", alias="contextId")


def conversation_routes(board: Board[Hop], fleet: Fleet) -> list[Route]:
    async def conversation(request: Request) -> Response:
        context_id = read_query(request, Which).context_id
        give_up = request.method == "DELETE"
        owner = await board.commit(_owner, request.auth, context_id, give_up)
        return JSONResponse({"owner": owner and owner.agent, "skill": owner and owner.skill})

    async def waiting(request: Request) -> Response:
        return JSONResponse(await board.commit(queues.waiting_for, request.auth.principal, fleet))

    async def reply(request: Request) -> Response:
        said, hop = (
            await read_body(request, queues.Reply),
            await board.get(request.path_params["id"]),
        )
        return JSONResponse(
            await board.commit(queues.reply, hop, request.auth.principal, said, fleet)
        )

    return [
        Route("/api/conversation", conversation, methods=["GET", "DELETE"]),
        Route("/api/queues", waiting),
        Route("/api/queues/{id}", reply, methods=["POST"]),
    ]


def _owner(hops: Hops, caller: Caller, context_id: str, give_up: bool) -> Owner | None:
    """The user may take a conversation back, and its owner may let it go."""
    parent = caller.parent
    key = (parent.owner, parent.task.context_id) if parent else (caller.owner, context_id)
    if not (key[1] and key[1].isprintable()):
        raise Invalid("name the conversation with ?contextId=")
    owner = owner_of(hops, *key)
    if not (owner and give_up):
        return owner
    if parent and parent.agent != owner.agent:
        raise Denied(f"{parent.agent} does not own the conversation", rule="handoff.owner")
    release(hops, *key)
    note(hops.db, caller.principal, "release", "owner", owner.skill, owner.task_id)
    return None
