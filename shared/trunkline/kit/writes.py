"""What must hold before a skill writes: it has leave, it is still wanted, and it is no repeat."""

import logging
import math
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import NoReturn

from pydantic import ValidationError

from trunkline.kit.context import RunContext, as_json
from trunkline.kit.inspection import may_write_itself, sure_steps
from trunkline.kit.ledger import Kind, Write
from trunkline.kit.people import approved, assumptions, check_covers, confirm
from trunkline.kit.runs import Question
from trunkline_protocols.a2a.parts import derived_id
from trunkline_protocols.errors import Failed, Invalid, TimedOut, TrunklineError, explain
from trunkline_protocols.extension import IN_DOUBT, OWNER, Approval, Effect, Grant, Json

log = logging.getLogger(__name__)

_WAY_OUT = (
    "task %s was stopped: %s. Keep a write's name and arguments the same on every run, "
    "or declare its step or its tool `repeatable`"
)


async def prepare_write(
    ctx: RunContext, key: str, kind: Kind, name: str, given: Json
) -> Write | None:
    """None if there is no write to make: it has been made, or this part only reads."""
    if ctx.effect != "write" or key in ctx.steps.kept:
        return None
    write = Write.of(ctx.scope, key, kind, name, given)
    await check_no_repeat(ctx, write)
    await before_write(ctx, given)
    return write


async def prepare_step(ctx: RunContext, given: Json) -> Json:
    """Before a step runs: what to keep with its outcome, if its own body may write."""
    scope = ctx.scope
    if ctx.effect != "write" or scope.decider != "code" or not may_write_itself(scope.function):
        return {}
    if scope.id in ctx.steps.kept and not scope.is_repeatable:  # its result no longer fits
        stop_as_changed(ctx)
    write = Write.of(scope, scope.id, "step", scope.name, given)
    await check_no_repeat(ctx, write)
    await ctx.steps.check_still_wanted()
    await begin_write(ctx, write)
    return {} if scope.is_repeatable else write.entry[1]


async def before_write(ctx: RunContext, given: Json) -> None:
    """For a write of the skill's own. The gateway sees to those that it delegates."""
    await confirm(ctx, given)
    await ctx.steps.check_still_wanted()


async def require_approval(
    ctx: RunContext,
    summary: str,
    effects: Sequence[Effect],
    role: str | None,
    users: Collection[str] | None = None,
    count: int = 1,
) -> Grant:
    if ctx.effect != "write":
        what = "only reads here" if ctx.bounds else "is a read skill"
        raise Invalid(f"{ctx.turn.hop.skill} {what}, and cannot ask for approval")
    skill, listed = ctx.turn.hop.skill, as_json(effects)
    if isinstance(users, str):
        raise Invalid(f'{skill} must give `users` as a list, even of one name: users=["NAME"]')
    asked_of: Json = {"approver": role or OWNER}
    if users is not None or count != 1:  # an empty list is a mistake, and never means the owner
        asked_of = {"approver": {"users": users or (), "role": role, "count": count}}
    try:
        proposal = Approval(action=skill, input=ctx.input, effects=listed, **asked_of)
    except ValidationError as error:
        raise Invalid(f"{skill} cannot ask for this approval: {explain(error)}") from None
    if (named := proposal.approvers) and ctx.turn.hop.principal.kind == "user":
        named.apart_from(ctx.turn.hop.principal.subject, skill)  # here, a skill can catch it
    key = ctx.scope.key("approval", proposal.digest, as_json(named) if named else role)
    if not effects and key not in ctx.steps.kept:  # release 0.1 kept its answers under that key
        key = derived_id(key, summary)  # only the wording says what is approved
    text = "\n".join([*(() if ctx.steps.committed else assumptions(ctx)), summary])
    question = Question(key=key, text=text, data={"approval": proposal.as_proposal()})
    if key not in ctx.steps.kept:  # or a no might be told that nothing was changed
        await check_none_missed(ctx)
    decision = approved(ctx, "approval", question)
    # With no answer it may have been committed, and then we must go through with it.
    grant = await ctx.client(patience=math.inf).commit_approval(decision.approval)
    check_covers(grant, proposal)
    ctx.commit()
    return grant.model_copy(update={"proposed": proposal}) if grant.masked else grant


async def check_no_repeat(ctx: RunContext, write: Write) -> None:
    """Before a write that has no outcome yet."""
    ledger = ctx.ledger
    ledger.reached.add(write.key)
    if _is_repeatable(ctx, write):
        if ctx.scope.is_repeatable and not ledger.was_begun(write):
            ledger.replace_one(write)
    elif write.kind == "tool" and ctx.tools.mount_of(write.name) and _was_sent(ctx, write):
        cut_off = f"it was cut off during the call to {write.name}"
        stop(ctx, Failed(f"{cut_off}, which may or may not have made its change"))
    elif not ledger.was_begun(write):  # ours are sent again with their keys, and happen once
        await check_none_missed(ctx, write)


async def check_none_missed(ctx: RunContext, write: Write | None = None) -> None:
    """Before a new write, or before asking for leave to make one."""
    ledger = ctx.ledger
    moved = write is not None and ledger.moved(write, ctx.scope)
    if ctx.scope.is_repeatable or not (moved or ledger.missed):
        return
    replaced = partial(ledger.replaced, write, ctx.scope, Counter(sure_steps(ctx.function)))
    with ctx.scope.uninterrupted():
        if any(each and each.kind == "agent" for each in (write, *ledger.missed)):
            await _learn_what_reads(ctx)
        if write and write.kind == "agent" and write.name in (ledger.reading or ()):
            return
        await ledger.catch_up(ctx.scope, replaced)
        if replaced() or (write and ledger.moved(write, ctx.scope)):
            stop_as_changed(ctx)


def stop_as_changed(ctx: RunContext) -> NoReturn:
    why = "its code or its arguments have changed since it began, so it might repeat a change"
    log.warning(_WAY_OUT, ctx.turn.task_id, why)
    stop(ctx, Failed(why))


async def begin_write(ctx: RunContext, write: Write | None) -> None:
    """Record it, just before it is sent."""
    if write and not _is_repeatable(ctx, write):
        await ctx.ledger.begin(write)


def stop(ctx: RunContext, cause: TrunklineError) -> NoReturn:
    """Nothing is tried again and nothing is undone, since either needs to know what happened."""
    *_, whole_skill = ctx.scope.outwards()
    whole_skill.found.doubts.append(IN_DOUBT)
    said = f"{ctx.turn.hop.skill} was stopped: {str(cause).rstrip('.')}."
    way_out = "Nothing was undone, so have a person check before you ask again."
    kind = TimedOut if isinstance(cause, TimedOut) else Failed
    ctx.steps.end(kind(" ".join(filter(None, [said, ctx.ledger.account(), way_out]))))


def _is_repeatable(ctx: RunContext, write: Write) -> bool:
    as_a_tool = write.kind == "tool" and ctx.tools.is_repeatable(write.name)
    return as_a_tool or ctx.scope.is_repeatable


def _was_sent(ctx: RunContext, write: Write) -> bool:
    """Release 0.1 recorded nothing beforehand, so its first unfinished write may have been."""
    in_older_journal = ctx.turn.ledger_from is None and ctx.steps.resuming
    return in_older_journal or ctx.ledger.was_begun(write)


async def may_write(ctx: RunContext, skill: str) -> bool:
    await _learn_what_reads(ctx)
    return skill not in (ctx.ledger.reading or ())


async def _learn_what_reads(ctx: RunContext) -> None:
    """If the gateway will not say, any skill may write."""
    if ctx.ledger.reading is None:
        with suppress(TrunklineError):
            asking = partial(ctx.session.read_skills, ctx.turn)
            ctx.ledger.reading = await ctx.steps.unless_cancelled(asking)
