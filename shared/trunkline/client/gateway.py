"""The gateway's API, typed. The kit, the commands and the evals all call it through this."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import httpx
from pydantic import TypeAdapter, ValidationError

from trunkline.api.agents import (
    AgentStatus,
    AgentSummary,
    Corrected,
    Correction,
    Explanation,
    Match,
    Move,
    OwnPolicy,
    Registered,
    Skill,
    ToolChanges,
)
from trunkline.api.audit import Count, Entry, Query
from trunkline.api.connections import Connection, Removed
from trunkline.api.operations import ErasureReport, FleetStatus, Key
from trunkline.api.pages import Page
from trunkline.api.people import (
    ApprovalDetail,
    Decided,
    Erased,
    InputReport,
    Memory,
    Note,
    Queued,
)
from trunkline.api.tasks import Activity, State, Step, TaskSummary, Trace
from trunkline.auth.principal import Principal
from trunkline.fleet.cards import Incumbent
from trunkline_protocols.a2a.cards import read_card, skills_of
from trunkline_protocols.a2a.failures import calling, http_error
from trunkline_protocols.errors import Failed, Invalid, explain
from trunkline_protocols.extension import EffectKind, Grant, Json

T = TypeVar("T")
Send = Callable[[str, str, Json | None], Awaitable[Any]]
"""Takes a method, a path with its query, and a body. Gives what `request_json` does."""

_adapter = cache(TypeAdapter)


async def request_json(
    http: httpx.AsyncClient,
    gateway: str,
    method: str,
    path: str,
    *,
    peer: str = "the gateway",
    **options: Any,
) -> Any:
    """One HTTP call to the gateway at that URL. Whatever goes wrong is one of our errors.

    A list that goes on comes as a `Page`.
    """
    with calling(peer):
        response = await http.request(method, gateway + path, **options)
    if not response.is_success:
        raise http_error(peer, response)
    try:
        reply = response.json()
    except ValueError:
        raise Failed(f"{gateway} is not a Trunkline gateway") from None
    if isinstance(reply, list) and (link := response.links.get("next")):
        return Page(reply, httpx.URL(link["url"]).params.get("before"))
    return reply


@dataclass(frozen=True)
class GatewayClient:
    """A client of the gateway's API, with a method for each operation that we call.

    The kit's `send` makes each call a step, which its journal knows by the method, the path and
    the body. A task that began under an earlier release can finish only if those never change.
    Arguments are left for the gateway to judge, since its release may not be ours.
    """

    send: Send

    async def me(self) -> Principal:
        return await self._call(Principal, "GET", "/api/me")

    async def check_ready(self) -> None:
        await self.send("GET", "/readyz", None)

    async def fleet_status(self) -> FleetStatus | None:
        """None from release 0.1, which reads its fleet file only when it starts."""
        try:
            return await self._call(FleetStatus, "GET", "/api/fleet")
        except Failed as error:
            if str(error).endswith("HTTP 404"):
                return None
            raise

    # Agents and their skills

    async def agents(self) -> list[AgentSummary]:
        return await self._call(list[AgentSummary], "GET", "/agents")

    async def skills(self) -> list[Skill]:
        return await self._call(list[Skill], "GET", "/api/skills")

    async def effects(self) -> dict[str, EffectKind]:
        """Whether each skill that the caller may use reads or writes, from the caller's card."""
        card = read_card(await self.send("GET", "/extendedAgentCard", None))
        return {skill.name: skill.effect for skill in skills_of(card)}

    async def own_policy(self) -> OwnPolicy:
        return await self._call(OwnPolicy, "GET", "/api/policy")

    async def agent(self, name: str) -> AgentStatus:
        return await self._call(AgentStatus, "GET", _path("agents", name))

    async def register(
        self, name: str, entry: Json, *, force: bool, new_secret: bool
    ) -> Registered:
        """`entry` is a `Registration` as it was written, since that model hides its secrets."""
        path = _path("agents", name, force=force, new_secret=new_secret)
        return await self._call(Registered, "PUT", path, entry)

    async def weigh(self, name: str, url: str, weight: int, *, force: bool) -> AgentStatus:
        body = {"url": url, "weight": weight, "force": force}
        return await self._call(AgentStatus, "PUT", _path("agents", name, "versions"), body)

    async def retire_version(self, name: str, url: str, *, force: bool) -> None:
        await self.send("DELETE", _path("agents", name, "versions", url=url, force=force), None)

    async def remove_agent(self, name: str, *, force: bool) -> None:
        await self.send("DELETE", _path("agents", name, force=force), None)

    async def tool_changes(self, name: str) -> ToolChanges:
        return await self._call(ToolChanges, "GET", _path("agents", name, "changes"))

    async def accept_tools(self, name: str, ids: list[str]) -> ToolChanges:
        return await self._call(ToolChanges, "POST", _path("agents", name, "changes"), {"ids": ids})

    async def incumbent(self, name: str) -> Incumbent:
        return await self._call(Incumbent, "POST", _path("agents", name, "trial"))

    # Routing

    async def search(self, text: str) -> list[Match]:
        return await self._call(list[Match], "GET", _path("search", text=text))

    async def route(self, text: str) -> Explanation:
        return await self._call(Explanation, "POST", "/api/route", {"text": text})

    async def corrections(self) -> list[Correction]:
        return await self._call(list[Correction], "GET", "/api/route/corrections")

    async def correct(self, text: str, label: str | None) -> list[Corrected]:
        body = {"text": text, "label": label}
        return await self._call(list[Corrected], "POST", "/api/route/corrections", body)

    async def preview_correction(self, text: str, label: str | None) -> list[Move]:
        body = {"text": text, "label": label}
        return await self._call(list[Move], "POST", "/api/route/corrections/preview", body)

    # Tasks

    async def tasks(self, state: State, *, still_seconds: int) -> list[TaskSummary]:
        return await self._all(list[TaskSummary], "tasks", state=state, still_seconds=still_seconds)

    async def trace(self, task: str) -> Trace:
        return await self._call(Trace, "GET", _path("tasks", task, "trace"))

    async def steps(self, task: str, *, content: bool = False) -> list[Step]:
        return await self._call(list[Step], "GET", _path("tasks", task, "steps", content=content))

    async def stop(self, task: str) -> None:
        await self.send("POST", _path("tasks", task, "stop"), None)

    async def activity(self, hours: float) -> Activity:
        return await self._call(Activity, "GET", _path("activity", hours=hours))

    async def spend(
        self, key: str, tokens: int, cost: Decimal | None, *, used: bool = False
    ) -> None:
        """Reserve this much or, with `used`, say what the reservation came to."""
        body: Json = {"tokens": tokens, "cost": None if cost is None else str(cost), "key": key}
        await self.send("POST", "/api/spend", body | {"used": True} if used else body)

    async def report_steps(self, records: Sequence[Json]) -> None:
        """Each is a `StepRecord`, as the journal keeps it."""
        await self.send("POST", "/api/steps", {"steps": records})

    async def announce_saga(self) -> None:
        await self.send("POST", "/api/sagas", None)

    # Approvals, queues and conversations

    async def approvals(self) -> list[ApprovalDetail]:
        return await self._all(list[ApprovalDetail], "approvals", detail="true")

    async def approvals_underway(self) -> list[ApprovalDetail]:
        try:
            return await self._all(list[ApprovalDetail], "approvals", underway="true")
        except Invalid:  # release 0.1 does not know the question
            return []

    async def approval(self, approval: str) -> ApprovalDetail:
        return await self._call(ApprovalDetail, "GET", _path("approvals", approval))

    async def decisions(self, before: str = "") -> Page[Decided]:
        """A page of the caller's past decisions. `before` is the `next` of the page before."""
        return await self._page(list[Decided], _path("decisions", before=before or None))

    async def decide(self, approval: str, *, approve: bool, reason: str = "") -> ApprovalDetail:
        body = {"decision": "approve" if approve else "deny"}
        body |= {"reason": reason} if reason else {}  # release 0.1 refuses the key
        return await self._call(ApprovalDetail, "POST", _path("approvals", approval), body)

    async def commit_approval(self, approval: str, *, confirmation: bool = False) -> Grant:
        body = {"confirmation": True} if confirmation else None
        return await self._call(Grant, "POST", _path("approvals", approval, "commit"), body)

    async def report_input(self, report: InputReport) -> None:
        await self.send("POST", "/api/totals", report.model_dump(mode="json"))

    async def queued(self) -> list[Queued]:
        return await self._all(list[Queued], "queues")

    async def answer_queued(self, task: str, text: str, *, close: bool) -> Queued:
        body = {"text": text, "close": close}
        return await self._call(Queued, "POST", _path("queues", task), body)

    async def release_conversation(self) -> None:
        await self.send("DELETE", "/api/conversation", None)

    # Memory

    async def recall(self, namespace: str | None = None, key: str | None = None) -> list[Memory]:
        return await self._call(list[Memory], "GET", _path("memory", namespace=namespace, key=key))

    async def remember(self, namespace: str, key: str, note: Note) -> Memory:
        path = _path("memory", namespace=namespace, key=key)
        return await self._call(Memory, "PUT", path, note.model_dump(mode="json"))

    async def forget(self, namespace: str, key: str, version: int) -> None:
        path = _path("memory", namespace=namespace, key=key, version=version)
        await self.send("DELETE", path, None)

    async def erase_memory(self, user: str | None) -> Erased:
        return await self._call(Erased, "POST", _path("memory", "erase", user=user))

    # Connections

    async def connections(self) -> list[Connection]:
        return await self._call(list[Connection], "GET", "/api/connections")

    async def remove_connection(self, agent: str) -> Removed:
        return await self._call(Removed, "DELETE", _path("connections", agent))

    # Operations

    async def audit(self, query: Query) -> list[Entry]:
        path = _path("audit", **query.model_dump(mode="json"))
        return await self._call(list[Entry], "GET", path)

    async def audit_count(self, query: Query) -> Count:
        path = _path("audit", "count", **query.model_dump(mode="json"))
        return await self._call(Count, "GET", path)

    async def keys(self) -> list[Key]:
        return await self._call(list[Key], "GET", "/api/keys")

    async def rotate_key(self) -> list[Key]:
        return await self._call(list[Key], "POST", "/api/keys")

    async def retire_key(self, id: str, *, force: bool) -> list[Key]:
        return await self._call(list[Key], "DELETE", _path("keys", id, force=force))

    async def revoke(self, kind: str, subject: str) -> None:
        await self.send("POST", "/api/revocations", {"kind": kind, "subject": subject})

    async def erase(self, user: str) -> ErasureReport:
        return await self._call(ErasureReport, "POST", "/api/erase", {"user": user})

    async def _call(self, reply: type[T], method: str, path: str, body: Json | None = None) -> T:
        return _read(reply, await self.send(method, path, body), method, path)

    async def _page(self, reply: type[list[T]], path: str) -> Page[T]:
        sent = await self.send("GET", path, None)
        return Page(_read(reply, sent, "GET", path), sent.next if isinstance(sent, Page) else None)

    async def _all(self, reply: type[list[T]], name: str, **query: object) -> list[T]:
        """A whole list, however many pages it fills."""
        found: list[T] = []
        before = None
        while True:
            found += (page := await self._page(reply, _path(name, **query, before=before)))
            if not (before := page.next):
                return found


def _read(reply: type[T], sent: object, method: str, path: str) -> T:
    try:  # a newer gateway may add fields
        read: T = _adapter(reply).validate_python(sent, extra="ignore")  # type: ignore[arg-type]
    except ValidationError as error:
        what = f"{method} {path.partition('?')[0]}"
        raise Failed(f"cannot read the gateway's reply to {what}: {explain(error)}") from None
    return read


def _path(*segments: str, **query: object) -> str:
    path = "/".join(["/api", *(quote(segment, safe="") for segment in segments)])
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{path}?{given}" if given else path
