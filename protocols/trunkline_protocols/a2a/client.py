"""Call an A2A agent, and follow its task until that ends or waits."""

import asyncio
import ssl
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import cache
from typing import Any, cast

import httpx

from trunkline_protocols import a2a, errors
from trunkline_protocols.a2a import Event, Message, Task, tasks
from trunkline_protocols.a2a.bindings import bindings_of
from trunkline_protocols.a2a.calls import Calls
from trunkline_protocols.a2a.cards import build_card, store_of
from trunkline_protocols.a2a.failures import Unsure
from trunkline_protocols.a2a.following import Events, ForeignFollower, OwnFollower
from trunkline_protocols.a2a.replies import UNLIMITED, ReplyLimit
from trunkline_protocols.a2a.transport import READ_SECONDS, Http
from trunkline_protocols.a2a.turn import Headers, Turn
from trunkline_protocols.pem import Pem

_POLL_SECONDS = 0.25
_default_tls = cache(httpx.create_ssl_context)
"""Loading the authorities takes a tenth of a second."""


def http_client(
    tls: ssl.SSLContext | None = None, limit: ReplyLimit = UNLIMITED, **options: Any
) -> Http:
    """One per process. `limit` is for each reply that it reads, unless a call has its own."""
    return Http(tls or _default_tls(), limit, **options)


class Remote:
    """An agent elsewhere. `send` and `follow` end once the task has ended or is waiting."""

    def __init__(
        self,
        http: httpx.AsyncClient,
        name: str,
        card: a2a.AgentCard,
        pem: Pem | None = None,
        *,
        is_gateway: bool = False,
    ) -> None:
        """`http` is from `http_client`. `pem` is for an agent that offers only gRPC, with TLS."""
        self.name = name
        self._limit = http.limit if isinstance(http, Http) else UNLIMITED
        self._ours = is_gateway or bool(store_of(card))
        bindings = bindings_of(cast(Http, http), name, card, pem)
        if self._ours:  # its card is right, and it pings while it works
            self._calls = Calls(name, card, bindings[:1], READ_SECONDS)
        else:
            self._calls = Calls(name, card, bindings, None)
        self._follower = OwnFollower if self._ours else ForeignFollower

    @classmethod
    def gateway(cls, http: httpx.AsyncClient, url: str, name: str = "the gateway") -> "Remote":
        """A gateway's front door at this address, whichever address its card gives the public."""
        card = build_card("gateway", "", "", url.rstrip("/") + "/", ())
        return cls(http, name, card, is_gateway=True)

    def send(self, request: a2a.SendMessageRequest, headers: Headers, turn: Turn) -> Events:
        turn.task_id = request.message.task_id
        return self._follower(self._calls, headers, turn).send(request)

    def follow(self, task_id: str, headers: Headers, turn: Turn) -> Events:
        """Raises `Unsure` if it is worth asking again, though the agent gave an error."""
        turn.task_id = task_id
        return self._follower(self._calls, headers, turn).follow()

    async def settle(
        self, message: Message, headers: Headers, heard: Callable[[Event], None] = lambda _: None
    ) -> Task:
        """Send a message, and give its task once that has ended or is waiting."""
        task, positions, turn = None, dict[str, int](), Turn(self._limit)
        events = self.send(a2a.SendMessageRequest(message=message), headers, turn)
        while True:
            with suppress(Unsure):
                async with aclosing(events):
                    async for event in events:
                        heard(event)
                        whole = event if self._ours else tasks.keeping_artifacts(task, event)
                        task = tasks.fold(task, whole, positions)
            if task and task.status.state in tasks.SETTLED:
                return task
            if self._ours or not turn.task_id:
                where = f"; task {task.id} goes on when it is back" if task else ""
                raise errors.Unavailable(f"{self.name} is unavailable: it stopped answering{where}")
            await asyncio.sleep(_POLL_SECONDS)
            events = self.follow(turn.task_id, headers, turn)

    def subscribe(self, task_id: str, headers: Headers) -> Events:
        """A gateway's task and its updates, past any wait."""
        return OwnFollower(self._calls, headers, Turn(self._limit, task_id)).subscribe()

    async def get(self, task_id: str, headers: Headers, limit: ReplyLimit | None = None) -> Task:
        return await self._calls.quickly("get", headers, Turn(limit or self._limit, task_id))

    async def cancel(self, task_id: str, headers: Headers) -> Task:
        return await self._calls.quickly("cancel", headers, Turn(self._limit, task_id))

    async def close(self) -> None:
        await self._calls.close()
