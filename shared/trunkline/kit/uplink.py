"""A service's one connection to the rest of the fleet."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx
import jwt
from pydantic import ValidationError

from trunkline import tracing
from trunkline.auth.policy import Policy
from trunkline.auth.secrets import write_private
from trunkline.auth.tokens import Verifier
from trunkline.background import in_background
from trunkline.backoff import Backoff
from trunkline.kit.runs import Turn
from trunkline.kit.settings import Settings
from trunkline_protocols.a2a.client import Remote, calling, http_error
from trunkline_protocols.errors import Failed, Invalid, TrunklineError, Unauthenticated, Unavailable
from trunkline_protocols.extension import PARENT_HEADER, Json, SkillSpec, Value

log = logging.getLogger(__name__)
_REFRESH_SECONDS = 30


class _Copy(Value):
    jwks: Json
    policy: str


@dataclass(frozen=True)
class Trust:
    """What the service needs in order to check a call for itself."""

    verifier: Verifier
    policy: Policy


class Uplink:
    def __init__(
        self, http: httpx.AsyncClient, settings: Settings, skills: list[SkillSpec]
    ) -> None:
        self.gateway = Remote.gateway(http, settings.gateway)
        self._http = http
        self._settings = settings
        self._skills = skills
        self._file = settings.data.folder / "trust.json"
        self._copy: _Copy | None = None
        self._trust: Trust | None = None
        self._trouble = "it has not reached the gateway yet"
        self._token, self._renew_at = "", 0.0
        self._refreshing = asyncio.Lock()
        self._refreshed_at = -1.0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if self._file.exists():
            try:
                self._adopt(_Copy.model_validate_json(self._file.read_bytes()))
            except (ValidationError, TrunklineError):
                log.warning("ignoring %s, which is damaged", self._file)
        async with in_background(self._keep_fresh()):
            yield

    @property
    def trust(self) -> Trust:
        if self._trust is None:
            raise Unavailable(f"{self._settings.name} is not ready: {self._trouble}")
        return self._trust

    async def verify(self, token: str) -> Json:
        """A hop token's claims. The gateway says in each which policy it decided with."""
        with suppress(Unauthenticated, Unavailable):  # the key may be newer than our copy
            claims = self.trust.verifier.verify(token, self._settings.name)
            if self._copy and claims.get("policy") == Policy.revision(self._copy.policy):
                return claims
        await self._refresh()
        return self.trust.verifier.verify(token, self._settings.name)

    async def headers(self, turn: Turn | None = None) -> dict[str, str]:
        """Our own credential and, for a turn, the handle that says whom we act for."""
        if time.monotonic() >= self._renew_at:
            credential = (self._settings.name, self._settings.secret)
            form = {"grant_type": "client_credentials"}
            issued = await self._request("POST", "/oauth/token", auth=credential, data=form)
            self._token = issued["access_token"]
            self._renew_at = time.monotonic() + issued["expires_in"] / 2
        headers = {"Authorization": f"Bearer {self._token}"}
        if turn:
            headers |= {PARENT_HEADER: turn.parent, tracing.HEADER: turn.traceparent}
        return headers

    async def commit(self, turn: Turn, approval_id: str) -> Json:
        """Take up an approval, and get its grant. Asking again gets the same grant."""
        backoff = Backoff()
        while True:
            try:
                path = f"/api/approvals/{approval_id}/commit"
                return await self._request("POST", path, headers=await self.headers(turn))
            except Unavailable:  # it may have been committed, and then we must go through with it
                await backoff.wait()

    async def _request(self, method: str, path: str, **options: Any) -> Json:
        with calling("the gateway"):
            response = await self._http.request(
                method, self._settings.gateway + path, timeout=5, **options
            )
        if not response.is_success:
            raise http_error("the gateway", response)
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            raise Failed(f"{self._settings.gateway} is not a Trunkline gateway") from None

    def _adopt(self, copy: _Copy) -> None:
        try:
            verifier = Verifier(copy.jwks)
        except jwt.PyJWTError as error:
            raise Invalid(f"the gateway's keys are unusable: {error}") from None
        self._trust = Trust(verifier, Policy(self._settings.name, copy.policy, self._skills))
        self._copy = copy

    async def _refresh(self) -> bool:
        """At most once a second, so that a flood of bad tokens does not reach the gateway."""
        async with self._refreshing:
            if time.monotonic() - self._refreshed_at < 1:
                return True
            try:
                jwks = await self._request("GET", "/.well-known/jwks.json")
                if self._copy and jwks != self._copy.jwks:
                    self._renew_at = 0
                policy = await self._request("GET", "/api/policy", headers=await self.headers())
                if (copy := _Copy(jwks=jwks, policy=policy["policy"])) != self._copy:
                    self._adopt(copy)
                    write_private(self._file, copy.model_dump_json())
            except (TrunklineError, OSError) as error:
                if str(error) != self._trouble and not isinstance(error, Unavailable):
                    log.warning("cannot fetch keys and policy: %s", error)
                self._trouble, self._renew_at = str(error), 0
                return False
            self._refreshed_at = time.monotonic()
            return True

    async def _keep_fresh(self) -> None:
        while True:
            backoff = Backoff(longest=1)
            while not await self._refresh():
                await backoff.wait()
            await asyncio.sleep(_REFRESH_SECONDS)
