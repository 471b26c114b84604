"""Opening and settling calls to models, for agents and for the router."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from weakref import WeakValueDictionary

from trunkline.concurrency import Backoff, persist
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.admission import metering
from trunkline_gateway.admission.metering import Admitted, Settlement, WantedCall
from trunkline_gateway.admission.pipeline import Pipeline
from trunkline_gateway.admission.reservations import Crowded
from trunkline_gateway.callers import Caller
from trunkline_gateway.hops import Hop
from trunkline_gateway.model_calls import ModelCall
from trunkline_protocols.a2a.parts import new_id
from trunkline_protocols.errors import OverBudget, Unavailable

log = logging.getLogger(__name__)
_STILL_SECONDS = 30
"""A call with a limit of its own stops waiting if none in its way settles for this long."""
_LOOK_SECONDS = 0.1
"""For room that another replica has made."""
_SETTLING_SECONDS = 30

Listener = Callable[[ModelCall, bytes | None, bytes | None], None]
"""Told of each settled call, with its request and its reply if those may be kept."""


@dataclass
class OpenCall:
    """An admitted call. Whoever makes it keeps `end` up to date."""

    admitted: Admitted
    end: Settlement


class Meter:
    """The service that reserves for each call before it is sent, and settles it however it ends."""

    def __init__(self, engine: TaskEngine[Hop], pipeline: Pipeline) -> None:
        self.listeners: list[Listener] = []
        self._engine = engine
        self._pipeline = pipeline
        self._in_flight: set[str] = set()
        self._lines: WeakValueDictionary[str, _Line] = WeakValueDictionary()
        self._settled = asyncio.Event()

    @asynccontextmanager
    async def calling(
        self,
        caller: Caller,
        wanted: WantedCall,
        patience: float,
        check_wanted: Callable[[], None] = lambda: None,
    ) -> AsyncIterator[OpenCall]:
        """`patience` is how many seconds it may wait for other calls to give back their room."""

        async def admit() -> Admitted:
            check_wanted()
            return await self._pipeline.admit_model_call(caller, wanted, call_id)

        self._in_flight.add(call_id := new_id())
        try:
            admitted = await self._in_turn(caller, wanted, admit, time.monotonic() + patience)
            made = OpenCall(admitted, Settlement("canceled"))
            try:
                yield made
            finally:
                await asyncio.shield(self._settle(caller, wanted, made))
        finally:
            self._in_flight.discard(call_id)

    async def settle_lost(self) -> None:
        """A chore, for calls whose replica has died, or could not reach the database."""
        ours = self._engine.replicas.id
        for call in await self._engine.query(metering.settle_lost, ours, self._in_flight):
            log.warning("model call %s was lost, and is charged its whole reservation", call.id)
            self._tell(call, None, None)

    async def _in_turn(
        self,
        caller: Caller,
        wanted: WantedCall,
        admit: Callable[[], Awaitable[Admitted]],
        deadline: float,
    ) -> Admitted:
        """Calls that are crowded out of one budget queue, and only the first of them tries."""
        account = caller.parent.lineage.account if caller.parent else caller.principal.id
        if account not in self._lines:
            with suppress(Crowded):
                return await admit()
        line = self._lines.setdefault(account, _Line())
        async with line.turn:
            while True:
                settled = self._settled
                try:
                    return await admit()
                except Crowded as crowded:
                    # A limit that the gateway chose is no reason to refuse, if a model is slow.
                    is_stuck = line.is_still(crowded.used) and wanted.need.is_own_limit
                    if is_stuck or time.monotonic() > deadline:
                        await self._engine.query(metering.audit_call, caller, wanted.model, crowded)
                        raise OverBudget(str(crowded), rule=crowded.rule) from None
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_SECONDS):
                        await settled.wait()

    async def _settle(self, caller: Caller, wanted: WantedCall, made: OpenCall) -> None:
        end, (call, body) = made.end, made.admitted
        millionths = wanted.need.millionths(end.used) if end.used else 0
        settle = partial(self._engine.query, metering.settle, call.id, end, millionths)
        with suppress(Unavailable):  # it is then lost, and keeps its reservation
            if settled := await persist(settle, Backoff(_SETTLING_SECONDS)):
                keeps = caller.config.fleet.retention.prompts
                self._tell(settled, body if keeps else None, end.reply if keeps else None)

    def _tell(self, call: ModelCall, request: bytes | None, reply: bytes | None) -> None:
        self._settled.set()
        self._settled = asyncio.Event()
        for listener in self.listeners:
            listener(call, request, reply)


class _Line:
    """The calls that wait for room in one budget."""

    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self._used: list[int] = []
        self._since = math.inf

    def is_still(self, used: list[int]) -> bool:
        if used != self._used:
            self._used, self._since = used, time.monotonic()
        return time.monotonic() - self._since > _STILL_SECONDS
