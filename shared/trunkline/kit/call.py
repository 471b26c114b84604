"""Everything that a skill can do."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from decimal import Decimal
from functools import partial
from typing import Any, NoReturn, TypeVar, overload

from pydantic import BaseModel

from trunkline.auth.grants import Granted
from trunkline.auth.principal import Principal
from trunkline.kit import carrying, people, writes
from trunkline.kit.context import RunContext, as_json
from trunkline.kit.delegation import Branch, Gathered, Result, delegate, fan_out, route
from trunkline.kit.memory import Memories
from trunkline.kit.people import Choices
from trunkline.kit.prompting import Prompter, Usage, spending
from trunkline.kit.quorum import Need
from trunkline.kit.reporting import StepNote
from trunkline.kit.steps import HandedOff
from trunkline.kit.tools import Envelope
from trunkline.kit.writes import begin_write, prepare_write, stop
from trunkline.telemetry import tracing
from trunkline_protocols.a2a.parts import agent_message, artifact
from trunkline_protocols.a2a.tasks import WORKING, status, status_event
from trunkline_protocols.errors import Denied, TimedOut
from trunkline_protocols.extension import (
    IN_DOUBT,
    TEXT_TELLS_ALL,
    Contract,
    Effect,
    File,
    Grant,
    Handoff,
    Json,
    Packet,
)

T = TypeVar("T")


class Call:
    """One run of a skill.

    After a question or a crash the skill runs again from the top. Its questions then return
    their answers and, in a write skill or a flow, each operation that was done returns its first
    result. So do nothing with side effects, the clock or chance except through these operations.
    """

    def __init__(self, ctx: RunContext, *, text: str | None = None) -> None:
        self._ctx = ctx
        self._text = ctx.turn.text if text is None else text
        self._turn = ctx.turn
        self._scope = ctx.scope

    @property
    def principal(self) -> Principal:
        """The user whom the request is for."""
        return self._turn.hop.principal

    @property
    def text(self) -> str:
        """The words of the request."""
        return self._text

    @property
    def files(self) -> list[File]:
        """The files that came with the request, and with any answer since."""
        return list(map(File.model_validate_json, self._turn.files))

    @property
    def context(self) -> Json:
        """The request's context, cut down to this agent's allowlist."""
        return self._turn.context

    @property
    def history(self) -> list[Json]:
        """The conversation's last turns, each with `role` and `text`, if the fleet declares any."""
        return self._turn.history

    @property
    def contract(self) -> Contract:
        """The bounds that the caller set on this request. By default there are none."""
        return self._turn.contract

    @property
    def packet(self) -> Packet | None:
        """What the last owner passed on, if this request is a handoff."""
        return self._turn.handoff.packet if self._turn.handoff else None

    @property
    def memory(self) -> Memories:
        """What the fleet remembers of the user."""
        return Memories(self._ctx)

    @property
    def model(self) -> Prompter:
        """`await call.model(text)` asks this agent's language model. It is false if none is set."""
        return Prompter(self._ctx)

    @property
    def granted(self) -> Granted:
        """In a skill with `needs_grant`, the approval that this call is an effect of."""
        if self._ctx.granted is None:
            raise Denied(f"{self._turn.hop.skill} runs only with a grant")
        return self._ctx.granted

    def assume(self, field: str, text: str | None = None) -> Any:
        """For `understand`: the field's carried value, or None if the words turn to another.

        A write is then confirmed first. `text` is judged in place of the request's words.
        """
        return carrying.assume(self._ctx, field, self._text if text is None else text)

    def carry(self, **fields: Any) -> None:
        """Keep fields for the conversation's next request, such as the id of something new."""
        self._ctx.leaves.update(as_json(fields))

    async def progress(self, text: str) -> None:
        """Tell the caller how the work is going, as a status message."""
        now = status(WORKING, agent_message(text))
        self._ctx.publish(lambda task: status_event(task, status=now))

    async def artifact(
        self,
        name: str,
        text: str = "",
        data: Any = None,
        *,
        file: File | None = None,
        more: bool = False,
    ) -> None:
        """Send something ahead of the result. With `more`, the next of that name adds to it."""
        metadata = {TEXT_TELLS_ALL: True} if text and data is not None else None
        key = self._scope.key("artifact", name)
        made = artifact(key, name, text, as_json(data), metadata, file)
        self._ctx.send(made, more=more)

    @overload
    async def ask(self, question: str, choices: Choices = None) -> str: ...

    @overload
    async def ask(
        self, question: str, choices: Choices = None, *, read: Callable[[str], T | None]
    ) -> T: ...

    async def ask(
        self, question: str, choices: Choices = None, *, read: Callable[[str], Any] | None = None
    ) -> Any:
        """Ask the caller a question, and wait for the answer.

        The caller's answer or, given choices, the one chosen (its key, for key to label).

        With `read`, it is whatever that makes of the answer. An answer that names no single choice,
        or that `read` gives None for, is asked again. Backing out, as with "no, cancel that",
        raises `Refused`. If the words could be either, the caller is asked which.
        """
        return await people.ask(self._ctx, question, choices, read)

    async def tool(self, name: str, /, **arguments: Any) -> Any:
        """Call one of this service's own tools, and return its result as JSON."""
        return await _call_tool(self._ctx, name, as_json(arguments))

    async def delegate(
        self,
        skill: str | None,
        input: BaseModel | Json | str | None = None,
        *,
        contract: Contract | None = None,
        context_keys: Sequence[str] | None = None,
        grant: Grant | None = None,
    ) -> Result:
        """Have another agent do something, such as `policy.check`, and get its result back.

        What it asks is put to this skill's caller. If it refuses or fails, that error is raised.
        `context_keys` narrows the context that it, and all beneath it, may be given.
        """
        branch = Branch(skill, input, contract=contract, context_keys=context_keys)
        return await delegate(self._ctx, branch, grant)

    async def fan_out(
        self,
        branches: Mapping[str, Branch],
        *,
        need: Need = "all",
        limit: int = 8,
        seconds: float | None = None,
    ) -> Gathered:
        """Delegate to each named branch, `limit` at a time, giving each at most `seconds`.

        If fewer answer than are needed, it raises and names those missing. Otherwise they
        are in `.missing`, and in this skill's uncertainty.
        """
        timed = {name: branch.within(seconds) for name, branch in branches.items()}
        return await fan_out(self._ctx, timed, need, limit)

    async def route(self, text: str) -> list[Branch]:
        """The requests in a text, each with the skill that the gateway would give it, if any.

        Those skills were chosen from words, so one that writes will ask the user first.
        """
        return await route(self._ctx, text)

    async def handoff(self, to: str, packet: Packet, *, when: str) -> NoReturn:
        """Give up the conversation, to a skill or to `queue:NAME`. The skill ends here.

        `to` and `when` must be a handoff that the fleet file declares for this agent.
        """
        self._ctx.check_may("hand off")
        if self._ctx.sources.assumed:
            await people.confirm(self._ctx, {})
        raise HandedOff(Handoff(to=to, when=when, packet=packet))

    async def release(self) -> None:
        """Let go of a conversation that was handed over. Its next turn is routed afresh."""
        self._ctx.check_may("release the conversation")
        await self._ctx.client().release_conversation()

    def spending(
        self, *, tokens: int = 0, cost: Decimal | str | None = "0"
    ) -> AbstractAsyncContextManager[Usage]:
        """Reserve the most that the block may spend, or raise `OverBudget` before it runs.

        Set the usage to what was really spent, and the rest goes back to the tree's budget.
        A cost of None is one that is not known.
        """
        again = 0 if self._ctx.replays else self._turn.number
        usage = Usage(tokens, None if cost is None else Decimal(cost))
        return spending(self._ctx.client(), self._scope.key("spend", again), usage)

    def unsure(self, doubt: str) -> None:
        """Say what the result may have wrong. It stays with the result through every level."""
        self._scope.found.doubts.append(doubt)

    async def require_approval(
        self,
        summary: str,
        *,
        effects: Sequence[Effect] = (),
        role: str | None = None,
        users: Collection[str] | None = None,
        count: int = 1,
    ) -> Grant:
        """Wait for the owner's yes, then for `count` people who are in `users` or have `role`.

        A no raises `Refused`. If only the owner could approve, it raises `Denied`.

        Pass the grant to `delegate` with each effect. Once this returns the task cannot be
        cancelled, and an operation that times out or fails is tried until it has an answer.
        """
        return await writes.require_approval(self._ctx, summary, effects, role, users, count)


def context_of(call: Call) -> RunContext:
    """What is behind a call, for the flows that are built on the kit. A skill has no use for it."""
    return call._ctx


async def _call_tool(ctx: RunContext, name: str, arguments: Json) -> Any:
    hop = ctx.turn.hop
    for contract in ctx.turn.contract, *ctx.bounds:
        if contract.tools is not None and name not in contract.tools:
            raise Denied(f"the contract does not allow {hop.skill} the tool {name}")
    key = ctx.scope.key("tool", name, arguments)
    envelope = as_json(Envelope(principal=hop.principal, effect=ctx.effect, key=key))
    writes = ctx.tools.writes(name)
    write = await prepare_write(ctx, key, "tool", name, arguments) if writes else None
    ctx.scope.found.tools.append(name)

    async def send() -> Any:
        sending = partial(begin_write, ctx, write)
        return await ctx.call_tool(name, arguments, envelope, tracing.current(), sending)

    note = StepNote("tool", name, arguments)
    try:
        return await ctx.run(f"tool {name}", key, send, note, whole=ctx.effect == "write")
    except TimedOut as no_answer:
        if ctx.tools.mount_of(name) and writes and key in ctx.steps.kept:
            if ctx.steps.committed:  # a saga would undo the rest as if this had not happened
                stop(ctx, no_answer)
            ctx.scope.found.doubts.append(IN_DOUBT)
        raise
