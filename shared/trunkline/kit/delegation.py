"""Calling other agents through the gateway, one or several at once, and relaying what they ask."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

from pydantic import BaseModel

from trunkline.kit.context import RunContext, as_json
from trunkline.kit.ledger import Write
from trunkline.kit.people import confirm, is_confirmed
from trunkline.kit.quorum import Need, join, least_of
from trunkline.kit.reporting import StepNote
from trunkline.kit.runs import Question
from trunkline.kit.scope import Scope
from trunkline.kit.steps import Pause
from trunkline.kit.writes import begin_write, check_no_repeat, may_write, stop
from trunkline_protocols import extension
from trunkline_protocols.a2a import Message, Task, tasks
from trunkline_protocols.a2a.parts import data_of, derived_id, text_of, user_message
from trunkline_protocols.errors import Canceled, Denied, TrunklineError, from_kind
from trunkline_protocols.extension import IN_DOUBT, Contract, Grant, Json, Provenance, Value


@dataclass(frozen=True)
class Branch:
    """One delegation. With no skill, the gateway routes its words."""

    skill: str | None
    """The skill to call, as `AGENT.SKILL`."""
    input: BaseModel | Json | str | None = None
    """Its input, as data or as words."""
    _: KW_ONLY
    contract: Contract | None = None
    """The bounds that it must keep."""
    context_keys: Sequence[str] | None = None
    """The only context keys that it, and all beneath it, may be given."""

    def within(self, seconds: float | None) -> Self:
        contract = self.contract or Contract()
        if seconds is None or contract.seconds is not None:
            return self
        return replace(self, contract=contract.model_copy(update={"seconds": seconds}))

    def message(
        self, scope: Scope, grant: Grant | None = None, *, confirm: bool = False
    ) -> Message:
        text, data = (self.input, None) if isinstance(self.input, str) else ("", self.input or {})
        metadata = {
            extension.SKILL_ID: self.skill,
            extension.CONTRACT: self.contract and self.contract.model_dump(exclude_defaults=True),
            extension.CONTEXT_KEYS: self.context_keys,
            extension.GRANT: grant,
            extension.CONFIRM: confirm or None,
        }
        given = {key: value for key, value in metadata.items() if value is not None}
        data, given = as_json((data, given))
        approved = grant.input_for(self.skill or "", data) if grant else data
        return user_message(text, approved, given, id=scope.key("delegate", self.skill, text, data))


class Result(Value):
    """How another agent's task ended. If it failed, `text` says why."""

    text: str
    """The result's text, or why there is no result."""
    data: Any = None
    """The result's data."""
    provenance: Provenance
    """Where it came from."""

    @property
    def task_id(self) -> str:
        """The id of the task."""
        return self.provenance.task

    @property
    def status(self) -> str:
        """The A2A state in which it ended, such as `COMPLETED`."""
        return self.provenance.status

    @property
    def error(self) -> str | None:
        """The kind of error, unless it completed."""
        return self.provenance.error

    @property
    def uncertainty(self) -> tuple[str, ...]:
        """What it, or any task beneath it, may have wrong."""
        return self.provenance.doubts

    @classmethod
    def of_error(cls, skill: str | None, error: TrunklineError) -> Self:
        never_began = Provenance(
            agent=(skill or "").partition(".")[0],
            skill=skill or "",
            status=error.wire.task_state,
            error=error.wire.kind,
        )
        return cls(text=str(error), provenance=error.provenance or never_began)


class Gathered(Value):
    """The result of a fan-out, with each branch under its name and in the order given."""

    results: dict[str, Result]
    """The results of the branches that completed."""
    missing: dict[str, Result]
    """How each of the other branches ended."""

    @property
    def shortfall(self) -> list[str]:
        return [f"{name} is missing: {result.text}" for name, result in self.missing.items()]


class Delegation:
    """One call to another agent, from its first message to its result."""

    def __init__(self, ctx: RunContext, branch: Branch, grant: Grant | None = None) -> None:
        in_doubt = bool(ctx.turn.guessed) and not (ctx.steps.committed or is_confirmed(ctx))
        routed = grant is None and (in_doubt or _routed_to(branch.skill) in ctx.steps.kept)
        self._ctx, self._branch = ctx, _bounded(ctx, branch)
        self._request = self._branch.message(ctx.scope, grant, confirm=routed)
        self.key = self._request.message_id
        self._write: Write | None = None
        ctx.ledger.reached.add(self.key)

    async def prepare(self) -> None:
        """Unless it is held to reading, it may be a write."""
        ctx, branch = self._ctx, self._branch
        if ctx.effect == "write" and not (branch.contract and branch.contract.read_only):
            name, input = branch.skill or "another agent", as_json(branch.input)
            self._write = Write.of(ctx.scope, self.key, "agent", name, input)
            await check_no_repeat(ctx, self._write)
            if ctx.sources.assumed and await may_write(ctx, name):  # only we can say what was
                await confirm(ctx, {})

    async def run(self) -> Result:
        """The message ids are the same on every rerun, so the gateway runs the child once."""
        ctx = self._ctx
        await begin_write(ctx, self._write)
        task = await ctx.session.send(ctx.turn, self._request)
        relayed = set()
        while task.status.state in tasks.WAITING:
            question = _question(task)
            if question.key in relayed:
                raise Pause(question)
            relayed.add(question.key)
            answer = ctx.steps.answer(question)
            reply_id = derived_id(question.key, "reply")
            shown: Json = {extension.IN_REPLY_TO: task.status.message.message_id}
            shown |= {extension.CONFIRM: True} if question.key in ctx.turn.guessed else {}
            reply = user_message(
                answer["text"], answer["data"], shown, id=reply_id, task_id=task.id
            )
            task = await ctx.session.send(ctx.turn, reply)
        provenance = tasks.provenance_of(task)
        if task.status.state != tasks.COMPLETED:
            # That child is over, so a further try must be a new one.
            self._request.message_id = derived_id(self._request.message_id, "again")
            error = tasks.error_of(task)
            if ctx.steps.committed and IN_DOUBT in provenance.doubts:
                stop(ctx, error)
            error.provenance = provenance.model_dump(mode="json")
            raise error
        result = tasks.answer_of(task)
        return Result(text=text_of(result), data=data_of(result), provenance=provenance)


async def delegate(ctx: RunContext, branch: Branch, grant: Grant | None) -> Result:
    delegation, sources = Delegation(ctx, branch, grant), ctx.scope.found.sources

    async def run() -> Any:
        return as_json(await delegation.run())

    if delegation.key not in ctx.steps.kept:
        await delegation.prepare()
    note = StepNote("agent", branch.skill or "routed", as_json(branch.input))
    try:
        done = await ctx.run(f"delegate {branch.skill}", delegation.key, run, note)
    except TrunklineError as error:
        sources.append(Result.of_error(branch.skill, error).provenance)
        raise
    result = Result.model_validate(done)
    sources.append(result.provenance)
    return result


async def fan_out(
    ctx: RunContext, branches: Mapping[str, Branch], need: Need, limit: int
) -> Gathered:
    least = least_of(need, len(branches))
    each = {name: Delegation(ctx, branch) for name, branch in branches.items()}

    async def run_branch(name: str, lost: asyncio.Future[None]) -> Result:
        if lost.done():
            raise Canceled("not started, as too many others had failed")
        return await each[name].run()

    async def run() -> Any:
        # Nothing stops a delegation that has begun, so its question still needs an answer.
        joined = await join(run_branch, branches, least, limit, always_ask=True)
        missing = {n: Result.of_error(branches[n].skill, e) for n, e in joined.missing.items()}
        return as_json(Gathered(results=joined.results, missing=missing))

    key = ctx.scope.key("fan out", [delegation.key for delegation in each.values()])
    for delegation in () if key in ctx.steps.kept else each.values():
        await delegation.prepare()
    gathered = Gathered.model_validate(await ctx.run("fan out", key, run))
    ended = gathered.results | gathered.missing
    ctx.scope.found.sources += [ended[name].provenance for name in branches]
    if len(gathered.results) < least:
        kinds = [result.error for result in gathered.missing.values()]
        cause = next((kind for kind in kinds if kind != Canceled("").wire.kind), kinds[0])
        count = f"{len(gathered.results)} of the {least} branches needed answered"
        raise from_kind(cause, "; ".join([count, *gathered.shortfall]))
    ctx.scope.found.doubts += gathered.shortfall
    return gathered


async def route(ctx: RunContext, text: str) -> list[Branch]:
    """The task remembers the skills, since a `Branch` may be taken apart before it is used."""
    routed = await ctx.client().route(text)
    branches = [Branch(part.skill, part.text) for part in routed.parts]
    for branch in branches:
        if branch.skill and (key := _routed_to(branch.skill)) not in ctx.steps.kept:
            await ctx.steps.keep(key, {"value": branch.skill})
    return branches


def _routed_to(skill: str | None) -> str:
    return derived_id("routed to", skill)


def _bounded(ctx: RunContext, branch: Branch) -> Branch:
    """With the limits of the sections that it is in, so that the gateway holds it to them."""
    contract, skill = branch.contract or Contract(), branch.skill or ""
    limits: Json = {}
    for bound in ctx.bounds:
        if bound.sources is not None:
            if not _among(skill, bound.sources):
                raise Denied(f"{skill} is not among the sources that the contract allows")
            limits["sources"] = _in_both(limits.get("sources", contract.sources), bound.sources)
        if bound.read_only:
            limits["read_only"] = True
    if ctx.stoppable and (left := ctx.scope.seconds_left):
        limits["seconds"] = min(left, contract.seconds or left)
    return replace(branch, contract=contract.model_copy(update=limits)) if limits else branch


def _among(source: str, sources: tuple[str, ...]) -> bool:
    return source in sources or source.partition(".")[0] in sources


def _in_both(one: tuple[str, ...] | None, other: tuple[str, ...]) -> tuple[str, ...]:
    if one is None:
        return other
    return tuple(s for s in dict.fromkeys(one + other) if _among(s, one) and _among(s, other))


def _question(task: Task) -> Question:
    asked = task.status.message
    data = data_of(asked)
    return Question(
        key=derived_id(task.id, asked.message_id, task.status.timestamp.ToNanoseconds()),
        text=text_of(asked),
        data=data if isinstance(data, dict) else None,
        sign_in=task.status.state == tasks.AUTH_REQUIRED,
    )
