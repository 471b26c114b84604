"""A service's session with the gateway, and its copy of the gateway's keys and its own policy."""

import asyncio
import logging
import math
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import httpx
import jwt
from pydantic import ValidationError

from trunkline.api.agents import OwnPolicy
from trunkline.api.offers import OfferedModel, models_claim
from trunkline.auth.claims import HopClaims
from trunkline.auth.policy import Policy
from trunkline.auth.secrets import write_private
from trunkline.auth.tokens import UnknownKey, Verifier
from trunkline.client.gateway import GatewayClient, request_json
from trunkline.concurrency import Backoff, Refresh, persist
from trunkline.config.environment import setting
from trunkline.kit.runs import Turn
from trunkline.kit.settings import Settings
from trunkline.telemetry import tracing
from trunkline_protocols.a2a import Message, Task
from trunkline_protocols.a2a.client import Remote
from trunkline_protocols.a2a.turn import Headers
from trunkline_protocols.errors import (
    Busy,
    TrunklineError,
    Unauthenticated,
    Unavailable,
    Unreachable,
)
from trunkline_protocols.extension import PARENT_HEADER, Json, SkillSpec

log = logging.getLogger(__name__)
T = TypeVar("T")

_FRESH_SECONDS = 30
PATIENCE_SECONDS = 10
"""How long to wait for a gateway that is restarting."""


class GatewaySession:
    """A service's signed-in connection to the gateway, which is its one way to the fleet.

    Each call is made again while the gateway is down, so it must be safe to repeat.
    """

    def __init__(self, http: httpx.AsyncClient, settings: Settings) -> None:
        self._remote = Remote.gateway(http, settings.gateway)
        self._request_json = partial(request_json, http, settings.gateway, timeout=15)
        self._settings = settings
        self._token, self._renew_at = "", 0.0

    def client(self, turn: Turn | None, patience: float = PATIENCE_SECONDS) -> GatewayClient:
        """The API, for a turn's user or else as the service itself. Its calls are not steps."""
        return GatewayClient(partial(self.request, turn, patience=patience))

    async def request(
        self,
        turn: Turn | None,
        method: str,
        path: str,
        body: Json | None,
        patience: float = PATIENCE_SECONDS,
    ) -> Any:
        def call(headers: Headers) -> Awaitable[Any]:
            return self._request_json(method, path, json=body, headers=headers)

        return await persist(partial(self._signed_in, turn, call), Backoff(patience))

    async def send(self, turn: Turn, message: Message) -> Task:
        """The task once it has ended or is waiting. The gateway runs a repeated message once.

        An approved change goes on when the gateway is back, so its outcome is worth any wait.
        """
        backoff = Backoff(math.inf if turn.approved else PATIENCE_SECONDS)

        def call(headers: Headers) -> Awaitable[Task]:
            return self._remote.settle(message, headers, lambda _: backoff.reset())

        return await persist(partial(self._signed_in, turn, call), backoff)

    async def at_most_once(self, turn: Turn, call: Callable[[Headers], Awaitable[T]]) -> T:
        """For a call that is not safe to repeat. It is made again only if nothing was done."""
        return await persist(
            partial(self._signed_in, turn, call),
            Backoff(PATIENCE_SECONDS),
            retry_if=lambda error: isinstance(error, Unreachable | Busy),
        )

    async def read_skills(self, turn: Turn) -> set[str]:
        """Of the skills that this turn may call, those that only read."""
        effects = await self.client(turn, patience=math.inf).effects()
        return {skill for skill, effect in effects.items() if effect == "read"}

    async def public_keys(self) -> Any:
        return await self._request_json("GET", "/.well-known/jwks.json")

    async def _signed_in(self, turn: Turn | None, call: Callable[[Headers], Awaitable[T]]) -> T:
        try:
            return await call(await self._headers(turn))
        except Unauthenticated:  # the key that signed our token may have been retired
            self._renew_at = 0
            return await call(await self._headers(turn))

    async def _headers(self, turn: Turn | None) -> Headers:
        """Our own credential and, for a turn, the handle that says whom we act for."""
        if time.monotonic() >= self._renew_at:
            # A file is read anew, since `agents add --secret-file` replaces it while we run.
            renewed = "TRUNKLINE_SECRET_FILE" in os.environ and setting("TRUNKLINE_SECRET")
            credential = (self._settings.name, renewed or self._settings.secret)
            form = {"grant_type": "client_credentials"}
            issued = await self._request_json("POST", "/oauth/token", auth=credential, data=form)
            self._token = issued["access_token"]
            self._renew_at = time.monotonic() + issued["expires_in"] / 2
        headers = {"Authorization": f"Bearer {self._token}", "A2A-Version": "1.0"}
        if turn:
            headers |= {PARENT_HEADER: turn.parent, tracing.HEADER: turn.traceparent}
        return headers


class _Copy(OwnPolicy):
    jwks: Json


@dataclass(frozen=True)
class Trust:
    """What a service checks each call with: the gateway's keys, and its own policy."""

    verifier: Verifier
    policy: Policy
    revision: str
    models: tuple[OfferedModel, ...] = ()
    """Those of the gateway's that list this agent."""

    def is_behind(self, claims: Json) -> bool:
        """The gateway says in each hop token which policy it decided with, and which models."""
        ours = self.revision, models_claim(self.models)
        return (claims.get("policy"), claims.get("models")) != ours


class TrustCache:
    """The last good `Trust` that the gateway gave, kept fresh, and on disk too."""

    def __init__(
        self, session: GatewaySession, settings: Settings, skills: list[SkillSpec] | None
    ) -> None:
        """With no `skills` of our own, they are as the gateway knows them."""
        self._session = session
        self._name = settings.name
        self._skills = skills
        self._file = settings.data.folder / "trust.json"
        self._copy: _Copy | None = None
        self._trust: Trust | None = None
        self._trouble = ""
        self._refresh = Refresh(self._fetch, apart=0.1)
        if self._file.exists():
            try:
                self._adopt(_Copy.model_validate_json(self._file.read_bytes()))
            except (ValidationError, TrunklineError, jwt.PyJWTError):
                log.warning("ignoring %s, which is damaged", self._file)

    def current(self) -> Trust:
        if self._trust is None:
            why = self._trouble or "it has not reached the gateway yet"
            raise Unavailable(f"{self._name} is not ready: {why}")
        return self._trust

    async def verify(self, token: str) -> HopClaims:
        if self._trust and self._refresh.age < 2 * _FRESH_SECONDS:
            with suppress(UnknownKey):
                claims = self._trust.verifier.verify(token, self._name)
                if not self._trust.is_behind(claims):
                    return HopClaims.from_claims(claims)
        await self._refresh()
        return HopClaims.from_claims(self.current().verifier.verify(token, self._name))

    async def keep_fresh(self) -> None:
        backoff = Backoff(longest=1)
        while True:
            await self._refresh()
            await (backoff.wait() if self._trouble else asyncio.sleep(_FRESH_SECONDS))

    def _adopt(self, copy: _Copy) -> None:
        policy = Policy(self._name, copy.policy, self._skills or copy.skills)
        self._trust = Trust(Verifier(copy.jwks), policy, copy.revision, tuple(copy.models))
        self._copy = copy

    async def _fetch(self) -> None:
        try:
            jwks = await self._session.public_keys()
            own = await self._session.client(None, patience=0).own_policy()
            if (copy := _Copy(jwks=jwks, **dict(own))) != self._copy:
                self._adopt(copy)
                write_private(self._file, copy.model_dump_json())
            self._trouble = ""
        except (TrunklineError, OSError, jwt.PyJWTError, ValidationError) as error:
            if str(error) != self._trouble and not isinstance(error, Unavailable):
                log.warning("cannot fetch keys and policy: %s", error)
            self._trouble = str(error)
