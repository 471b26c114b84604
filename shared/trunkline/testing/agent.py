"""What a test holds: an agent to call, and each reply that it gives.

It has the kit's own turns, tools and task storage, with no server before them and no DBOS behind.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
import sqlalchemy as sa
from anyio.from_thread import BlockingPortal
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from trunkline.api.tasks import StepRecord
from trunkline.auth.claims import HopClaims
from trunkline.auth.policy import Policy
from trunkline.auth.principal import Principal
from trunkline.auth.rules import parse_policies, totals_named
from trunkline.auth.tokens import Issuer, Verifier
from trunkline.dialogue.consent import NOTHING_CHANGED
from trunkline.fleet.entry import Entry
from trunkline.fleet.model import Fleet
from trunkline.fleet.policies import PolicyStore, read_policy
from trunkline.fleet.totals import Total
from trunkline.kit.agent import Agent, specs_of
from trunkline.kit.delegation import Branch
from trunkline.kit.gateway import Trust
from trunkline.kit.runs import MIGRATIONS, RUNS, Delivery, Outcome, Run, Turn, receive, settle
from trunkline.kit.settings import Settings
from trunkline.kit.steps import Recorder
from trunkline.kit.tool_hosting import connect
from trunkline.kit.turns import TurnRunner
from trunkline.models import Model
from trunkline.storage import Database, Location
from trunkline.tasks.records import Records
from trunkline.telemetry import tracing
from trunkline.testing.gateway import ScriptedGateway
from trunkline_protocols import extension
from trunkline_protocols.a2a import Message, Task
from trunkline_protocols.a2a.parts import data_of, new_id, text_of, user_message
from trunkline_protocols.a2a.tasks import COMPLETED, ENDED, error_of, state_name
from trunkline_protocols.extension import Approval, Decision, Effect, EffectKind, Json, Terms

_ANYONE = '@id("no-policy-given") permit (principal, action, resource);'
Input = BaseModel | Json | str | None
"""Fields, or plain text."""


@dataclass
class OfflineService:
    """An agent's turns and tasks, which run on a thread beside the test."""

    agent: Agent
    gateway: ScriptedGateway
    runner: TurnRunner
    database: Database
    seconds: float

    def full_name(self, skill: str) -> str:
        short = skill.removeprefix(f"{self.agent.name}.")
        if short not in self.agent.skills:
            known = ", ".join(self.agent.skills)
            pytest.fail(f"{self.agent.name} has no skill {skill!r} (its skills: {known})")
        return f"{self.agent.name}.{short}"

    async def send(self, hop: HopClaims, message: Message) -> Task | BaseException:
        """A failure of the test is returned, since to raise it here would stop the loop."""
        caller = Delivery(hop, parent="", traceparent=tracing.child_of(""))
        turn = (await self.database.run(_receive, caller, message)).turn
        try:
            outcome = await self._play(turn)
        except pytest.fail.Exception as failure:
            return failure
        return (await self.database.run(_settle, turn, outcome)).task

    async def _play(self, turn: Turn) -> Outcome:
        skill = self.runner.skill(turn)
        recorder = Recorder({}, _write) if skill and skill.journalled else None
        try:
            async with asyncio.timeout(self.seconds):
                return await self.runner.play(turn, recorder)
        except TimeoutError:
            pytest.fail(
                f"{turn.hop.skill} was still working after {self.seconds} s. After an approval, "
                "a step that fails is tried for ever: see the log, or raise `seconds`"
            )


@asynccontextmanager
async def open_service(
    agent: Agent,
    policy: Path | str | None,
    data: Path,
    own: Path,
    seconds: float,
    models: Mapping[str, Model] | None,
) -> AsyncIterator[OfflineService]:
    """The tools get `data`. Tasks and keys go in `own`."""
    issuer = Issuer.open(own)
    trust = Trust(Verifier(issuer.jwks), _policy(agent, policy), revision="")
    gateway = ScriptedGateway(agent.name, issuer)
    settings = Settings(agent.name, "", "", Location(agent.name, data), models=models or {})
    async with (
        connect(agent.tools, settings, target="") as call_tool,
        Database.open(Location(agent.name, own), "tasks", MIGRATIONS) as database,
    ):
        runner = TurnRunner(agent, settings, gateway, lambda: trust, call_tool, lambda *_: None)
        async with runner.running():
            yield OfflineService(agent, gateway, runner, database, seconds)


def _policy(agent: Agent, file: Path | str | None) -> Policy:
    """The file must pass the checks that a fleet would make of it."""
    skills = specs_of(agent, agent.name)
    if file is None:
        return Policy(agent.name, _ANYONE, skills)
    parse_policies(text := read_policy(Path(file)), str(file))
    totals = dict.fromkeys(totals_named(text), Total.model_construct())  # the gateway counts them
    entry = Entry.model_construct(policies=(Path(file),))
    policy_store = PolicyStore(Fleet.model_construct(agents={agent.name: entry}, totals=totals))
    return Policy(agent.name, policy_store.read(agent.name, skills).text, skills)


async def _write(key: str, outcome: Json) -> None:
    """Finished steps travel with the task. The journal is only for a crash within a turn."""
    json.dumps(outcome)  # it would refuse anything else


def _receive(db: sa.Connection, caller: Delivery, message: Message) -> Run:
    records = Records(db, RUNS)
    return records.get(receive(records, caller, message))


def _settle(db: sa.Connection, turn: Turn, outcome: Outcome) -> Run:
    records = Records(db, RUNS)
    settle(records, turn, outcome)
    return records.get(turn.task_id)


class OfflineAgent:
    """An agent under test, as the `offline` fixture starts it."""

    def __init__(self, service: OfflineService, portal: BlockingPortal) -> None:
        self._service = service
        self._portal = portal
        self._gateway = service.gateway

    def call(
        self,
        skill: str,
        input: Input = None,
        *,
        user: str = "alice",
        roles: Sequence[str] = ("customer",),
        via: Sequence[str] = (),
        context: Json | None = None,
        approved_by: Sequence[str] = (),
        routed: bool = False,
        carried: Json | None = None,
    ) -> "Reply":
        """Run a skill until it ends or asks. `via` is the agents between the user and this one.

        With `approved_by` ("owner", a role, "user:NAME"), the call is an effect that they approved.
        With `routed`, the skill was chosen from words, so it asks for a yes before it writes.
        `carried` is what an earlier request of the conversation left, by the name of a field.
        """
        principal = Principal(subject=user, roles=_names(roles), chain=_names(via))
        hop = HopClaims(principal=principal, skill=self._service.full_name(skill), root=new_id())
        text, fields = _parts(input)
        metadata: Json = {extension.CONTEXT: context or {}, extension.CONFIRM: routed}
        metadata[extension.CARRIED] = carried or {}
        if approved_by:
            if not (principal.via and fields is not None):
                pytest.fail("an approved effect is an agent's exact call: give `via`, and fields")
            effect = Effect(skill=hop.skill, input=fields)
            terms = Terms(action=hop.skill, effects=(effect,))
            grant = self._gateway.grant(hop, principal.via, terms, _names(approved_by))
            metadata[extension.GRANT] = grant
        return self._send(hop, user_message(text, fields, to_jsonable_python(metadata)))

    def script(self, skill: str, result: object, *, effect: EffectKind = "write") -> None:
        """Say what delegating to `AGENT.SKILL` gives: data, text, or an error such as `Refused`.

        A function is called with each delegation's input, and returns or raises one of those.
        Only a skill whose `effect` is `read` may be asked something else when the caller reruns.
        """
        reading = self._gateway.reading
        (reading.add if effect == "read" else reading.discard)(skill)
        self._gateway.scripts[skill] = result

    @property
    def delegated(self) -> list[Branch]:
        """Each delegation so far. One that a rerun repeats is here once, as it would run once."""
        return list(self._gateway.delegated)

    def _send(self, hop: HopClaims, message: Message) -> "Reply":
        task = self._portal.call(self._service.send, hop, message)
        if isinstance(task, BaseException):
            raise task
        state, said = task.status.state, task.status.message
        shown = said if said.parts else task.artifacts[-1]
        error = error_of(task).wire.kind if state in ENDED - {COMPLETED} else None
        return Reply(state_name(state), text_of(shown), data_of(shown), error, self, hop, task.id)


@dataclass
class Reply:
    """A task that has ended or is waiting: its result, its question, or why it did not complete."""

    status: str
    """The task's A2A state, such as `COMPLETED`."""
    text: str
    """The result's text, or else the question or the refusal."""
    data: Any
    """The result's data."""
    error: str | None
    """The kind of error, such as "denied" or "not_found"."""
    _agent: OfflineAgent = field(repr=False)
    _hop: HopClaims = field(repr=False)
    _task_id: str = field(repr=False)
    _answered: bool = field(default=False, repr=False)

    @property
    def steps(self) -> list[StepRecord]:
        """Those of the task so far, with their prompts and results, if it uses flows or models."""
        recorded = self._agent._gateway.steps[self._task_id].values()
        return sorted(recorded, key=lambda step: step.started_ns)

    def answer(self, input: Input, *, guessed: bool = False) -> "Reply":
        """Answer its question, and run on.

        With `guessed`, the gateway is not sure that it answers this, so a write is confirmed.
        """
        if self._approval:
            pytest.fail(f"it waits for an approval, so use approve() or deny(): {self}")
        return self._continue(*_parts(input), {extension.CONFIRM: True} if guessed else None)

    def approve(self, *, by: Sequence[str] = ()) -> "Reply":
        """Approve as the owner, and as whoever else it needs. `by` chooses among named users."""
        return self._decide(self._agent._gateway.approve(self._hop, self._awaited, _names(by)))

    def deny(self, reason: str = "") -> "Reply":
        """Say no as the owner or, with a `reason`, as the one who decides last."""
        who = self._awaited.approvers and self._awaited.approvers.users
        said = f'{who[0] if who else "Its approver"} denied it: "{reason}".'
        told = f"{said if reason else 'You said no.'} {NOTHING_CHANGED}"
        return self._decide(Decision(approval="", approved=False, reason=told))

    @property
    def _approval(self) -> Approval | None:
        proposal = (self.data or {}).get("approval") if self.status == "INPUT_REQUIRED" else None
        return Approval.model_validate(proposal) if proposal else None

    @property
    def _awaited(self) -> Approval:
        return self._approval or pytest.fail(f"it is not waiting for an approval: {self}")

    def _decide(self, decision: Decision) -> "Reply":
        said = "yes" if decision.approved else "no"
        return self._continue(said, {"decision": decision.model_dump()})

    def _continue(self, text: str, data: Json | None, metadata: Json | None = None) -> "Reply":
        if self.status != "INPUT_REQUIRED":
            pytest.fail(f"it is not waiting for an answer: {self}")
        if self._answered:
            pytest.fail(f"this has been answered; go on from the reply to that answer: {self}")
        self._answered = True
        return self._agent._send(
            self._hop, user_message(text, data, metadata, task_id=self._task_id)
        )


def _parts(input: Input) -> tuple[str, Json | None]:
    if isinstance(input, str):
        return input, None
    return "", to_jsonable_python({} if input is None else input, by_alias=True)


def _names(names: Sequence[str]) -> tuple[str, ...]:
    """A lone string would otherwise be taken for a name in each letter."""
    return (names,) if isinstance(names, str) else tuple(names)
