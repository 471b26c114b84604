"""How often, how much and how many at once. A refusal costs little, and names its limit."""

import asyncio
import json
import math
import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trunkline.fleet.limits import Limit, fleet_limit
from trunkline.fleet.model import Fleet
from trunkline.fleet.sections import Limits
from trunkline.server.web import buffered, error_response
from trunkline.storage import Database
from trunkline.tasks.replicas import Replicas
from trunkline_gateway.admission.limits import too_large
from trunkline_gateway.audit import AuditLog
from trunkline_gateway.callers import Caller
from trunkline_gateway.rates import Buckets, take_shared
from trunkline_gateway.registry import Registry
from trunkline_protocols.a2a import OPERATION
from trunkline_protocols.errors import Limited, TooLarge, TrunklineError

_SPARE_SLOTS = 32
"""For each caller who has no other, to find tasks and stop them with."""
_BRIEF = (
    *("GetTask", "ListTasks", "CancelTask", "tasks/get", "tasks/list", "tasks/cancel"),
    *("gateway_task", "gateway_cancel", "notifications/cancelled"),
)
_BRIEF_PATH = re.compile(r"(/agents/[^/]+)?(/v1)?/tasks(/[^/:]+(:cancel)?)?")
_CARRIES_A_MESSAGE = re.compile(
    r"(/agents/[^/]+)?(/grpc|(/[^/]+)?/message:\w+)?/?|/mcp/?|/v1/chat/completions"
)
"""Only these may be as large as some agent allows. Admission then applies the target's own."""
_DROP_SECONDS = 5
_ROOM_FOR_ANY_CALL = 4096
"""However small a message its agent takes, a task can be read and cancelled."""


class _Slot(NamedTuple):
    """One open request's place in the count."""

    owner: str
    refusal: TrunklineError | None
    """If the slot is a spare one: what is due unless the request proves to be brief."""


class Limiter:
    """ASGI middleware that bounds rates, bodies and open requests, once the caller is known."""

    def __init__(
        self,
        app: ASGIApp,
        registry: Registry,
        database: Database,
        replicas: Replicas,
        audit_log: AuditLog,
    ) -> None:
        self._app = app
        self._registry = registry
        self._database = database
        self._replicas = replicas
        self._audit_log = audit_log
        self._buckets = Buckets()
        self._open: Counter[str] = Counter()
        self._spare: Counter[str] = Counter()
        self._total = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        caller: Caller | None = scope.get("auth")
        fleet = (caller.config if caller else self._registry.current).fleet
        slot = None
        try:
            try:
                if caller:
                    await self._check_rate(caller)
                    slot = self._take_slot(caller.owner, fleet.limits)
                receive = await _check_body(scope, receive, fleet, slot.refusal if slot else None)
            except TrunklineError as error:
                if caller:
                    await self._audit_log.refused(caller.principal, "request", error)
                return await error_response(error)(scope, receive, send)
            return await self._app(scope, receive, send)
        finally:
            if slot:
                self._give_back(slot)

    async def _check_rate(self, caller: Caller) -> None:
        """What an agent sends counts against its team, and not against the user it acts for."""
        limits = (fleet := caller.config.fleet).limits
        who, rate = caller.principal.id, limits.requests_per_minute
        setting = "limits.requests_per_minute"
        if caller.agent:
            name = caller.config.listing(caller.agent).entry.team or caller.agent
            who, rate = f"team {name}", limits.team_requests_per_minute
            setting = "limits.team_requests_per_minute"
            if (team := fleet.teams.get(name)) and team.requests_per_minute:
                rate, setting = team.requests_per_minute, f"teams.{name}.requests_per_minute"
        wait = self._buckets.wait_for(who, rate)  # first, so that a flood costs no transaction
        if not wait and len(self._replicas.living) > 1:
            wait = await take_shared(self._database, who, rate)
        if wait:
            error = Limited(_said(f"{rate} requests a minute for {who}", setting), rule=setting)
            error.retry_seconds = math.ceil(wait)
            raise error

    def _take_slot(self, owner: str, limits: Limits) -> _Slot:
        """Any request counts while it is open, since one that blocks costs what a stream does."""
        full = self._no_room_for(owner, limits)
        if full and self._spare[owner] >= _SPARE_SLOTS:
            raise full
        (self._spare if full else self._open)[owner] += 1
        self._total += not full
        return _Slot(owner, full)

    def _give_back(self, slot: _Slot) -> None:
        slots = self._spare if slot.refusal else self._open
        self._total -= not slot.refusal
        slots[slot.owner] -= 1
        if not slots[slot.owner]:
            del slots[slot.owner]

    def _no_room_for(self, owner: str, limits: Limits) -> TrunklineError | None:
        each, total = limits.open_streams, limits.total_open_streams
        if self._open[owner] >= each:
            return _over(Limited, f"{each} open streams for one caller", "limits.open_streams")
        if self._total >= total:
            return _over(Limited, f"{total} open streams", "limits.total_open_streams")
        return None


async def _check_body(
    scope: Scope, receive: Receive, fleet: Fleet, full: TrunklineError | None
) -> Receive:
    """Reads it, and gives a `receive` that has it again."""
    caller: Caller | None = scope.get("auth")
    limits, most = fleet.limits, fleet_limit(fleet, "body_bytes")
    if caller and not full and _CARRIES_A_MESSAGE.fullmatch(scope["path"]):
        most = caller.config.largest("body_bytes", caller.door)
    to_a_model = caller and caller.agent and scope["path"].startswith("/models/")
    if to_a_model:
        most = Limit(limits.prompt_bytes, "limits.prompt_bytes in trunkline.yaml")
    room = max(int(most.value), min(limits.body_bytes, _ROOM_FOR_ANY_CALL))
    body, receive = await _read(scope, receive, room, too_large(most))
    if not to_a_model and _deeper_than(limits.nesting, body):
        raise _over(TooLarge, f"{limits.nesting} levels", "limits.nesting")
    if full and not _is_brief(scope, body):
        raise full
    return receive


async def _read(scope: Scope, receive: Receive, most: int, over: TooLarge) -> tuple[bytes, Receive]:
    """The rest of a body that is too large is dropped as it comes, if the connection is to close.

    To close on a caller who is still sending would reset it, and lose the refusal.
    """
    more = True

    async def noting() -> Message:
        nonlocal more
        more = (event := await receive()).get("more_body", False)
        return event

    try:
        return await buffered(noting, most, over)
    except TooLarge:
        if scope.get("auth") and Headers(scope=scope).get("connection", "").lower() == "close":
            with suppress(TimeoutError):
                async with asyncio.timeout(_DROP_SECONDS):
                    while more:
                        await noting()
        raise


def _is_brief(scope: Scope, body: bytes) -> bool:
    """It gets, lists or cancels tasks, on any binding or as a tool."""
    name = scope.get(OPERATION)
    with suppress(ValueError, LookupError, TypeError):
        call = json.loads(body)
        name = call["params"]["name"] if call["method"] == "tools/call" else call["method"]
    return name in _BRIEF or bool(_BRIEF_PATH.fullmatch(scope["path"]))


def _said(limit: str, setting: str) -> str:
    return f"over the limit of {limit} ({setting} in trunkline.yaml)"


def _over(kind: type[TrunklineError], limit: str, setting: str) -> TrunklineError:
    return kind(_said(limit, setting), rule=setting)


def _deeper_than(most: int, body: bytes) -> bool:
    if body.count(b"{") + body.count(b"[") <= most:
        return False
    try:
        level = [json.loads(body)]
    except RecursionError:
        return True
    except ValueError:
        return False  # its route will say that it is not JSON
    for _ in range(most):
        within = (each.values() if isinstance(each, dict) else each for each in _nested(level))
        level = [child for children in within for child in children]
    return bool(_nested(level))


def _nested(values: list[object]) -> list[dict[str, object] | list[object]]:
    return [value for value in values if isinstance(value, dict | list)]
