"""An agent's call to a model, from its request to the last byte: with retries and fallbacks."""

import asyncio
import logging
import random
from collections.abc import Mapping
from dataclasses import dataclass

from trunkline.fleet.models import GatewayModel
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.callers import Caller
from trunkline_gateway.guardrails.check import Blocked, Guardrails
from trunkline_gateway.hops import Hop
from trunkline_gateway.models.exchange import Exchange
from trunkline_gateway.models.guarding import ModelGuard
from trunkline_gateway.models.meter import Meter
from trunkline_gateway.models.outlet import Outlet
from trunkline_gateway.models.provider import NoReply, Provider, Reply
from trunkline_gateway.models.request import ModelRequest
from trunkline_protocols.a2a.transport import Http
from trunkline_protocols.errors import Denied, Invalid, NotFound, TrunklineError

log = logging.getLogger(__name__)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 8


def models_of(caller: Caller) -> dict[str, GatewayModel]:
    """Those that list the calling agent, in the order of the fleet file."""
    if not caller.agent:
        why = "only an agent can call a model; people chat with the fleet at /v1/chat/completions"
        raise Denied(why, rule="agents-only")
    team, models = caller.config.listing(caller.agent).entry.team, caller.config.fleet.models
    return {name: model for name, model in models.items() if model.lists(caller.agent, team)}


@dataclass(frozen=True)
class Broker:
    """The service that takes calls to providers. Each try is admitted and charged by itself."""

    _meter: Meter
    _http: Http
    _engine: TaskEngine[Hop]
    _guardrails: Guardrails

    async def call(
        self, caller: Caller, request: ModelRequest, headers: Mapping[str, str], outlet: Outlet
    ) -> Reply:
        """Gives what is left to send. Raises `NoReply`, or the gateway's own refusal."""
        name, models = request.model, caller.config.fleet.models
        _check_is_served(caller, request)
        guard = None
        if caller.config.has_guardrails:
            guard = ModelGuard(self._engine, self._guardrails.of(caller), caller, request)
            request, guard = await guard.prompt(), guard if guard.holds_replies else None
        failure: NoReply | None = None
        while True:
            try:
                return await self._ask(caller, request, name, headers, outlet, guard)
            except NoReply as error:
                failure, fallback = error, models[name].fallback
                if outlet.begun or outlet.gone or not fallback:
                    raise
                log.warning("%s, so %s is given %s", error.error, caller.agent, name := fallback)
            except TrunklineError as refusal:
                if failure and not isinstance(refusal, Blocked):  # it may not have the fallback
                    log.warning("%s", refusal)
                    raise failure from None
                raise

    async def _ask(
        self,
        caller: Caller,
        request: ModelRequest,
        name: str,
        headers: Mapping[str, str],
        outlet: Outlet,
        guard: ModelGuard | None,
    ) -> Reply:
        fleet, now = caller.config.fleet, asyncio.get_running_loop().time
        entry, deadline = fleet.models[name], 0.0
        provider = Provider(self._http, name, entry, fleet.limits.model_reply_bytes)
        wanted = request.call_of(name, entry)
        retry = 0
        while True:
            try:
                patience = deadline - now() if retry else entry.seconds
                async with self._meter.calling(
                    caller, wanted, patience, outlet.check_wanted
                ) as made:
                    deadline = deadline or now() + entry.seconds
                    exchange = Exchange(request, provider, made, outlet, holds=bool(guard))
                    reply = await exchange.run(headers, deadline, entry.seconds)
                    return await guard.reply(reply, made, exchange.held) if guard else reply
            except NoReply as failure:
                pause = failure.retry_seconds or _pause_before(retry)
                may_pass = failure.retry_seconds is not None and not (outlet.begun or outlet.gone)
                if not (may_pass and retry < entry.retries and now() + pause < deadline):
                    if guard and failure.theirs:
                        failure.theirs = await guard.error(failure.theirs)
                    raise
            await asyncio.sleep(pause)
            retry += 1


def _check_is_served(caller: Caller, request: ModelRequest) -> None:
    own, format = models_of(caller), request.format
    if (entry := caller.config.fleet.models.get(request.model)) is None:
        shown = request.model[:80]
        known = ", ".join(own) or "none: list it under a model's `agents` in trunkline.yaml"
        raise NotFound(f"unknown model {shown!a}; {caller.agent} may use {known}")
    if request.model in own and entry.provider != format.provider:
        path = "messages" if entry.provider == "anthropic" else "chat/completions"
        raise Invalid(
            f"the model {request.model} speaks the {entry.provider} format, and the gateway does "
            f"not translate; call it at /models/v1/{path}"
        )


def _pause_before(retry: int) -> float:
    return min(_FIRST_PAUSE * 2.0**retry, _LONGEST_PAUSE) * random.uniform(0.75, 1)
