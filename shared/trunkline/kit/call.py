"""Everything that a skill can do."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NoReturn, TypeVar, overload
from urllib.parse import quote

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from trunkline import tracing
from trunkline.auth.grants import Granted
from trunkline.auth.principal import Principal
from trunkline.choices import chosen, gives_up, listed
from trunkline.kit.delegation import Branch, Delegation, Result
from trunkline.kit.fan_out import Gathered, Need, gather, least_of
from trunkline.kit.memory import Memories
from trunkline.kit.runs import Question
from trunkline.kit.stage import Stage
from trunkline.kit.steps import HandedOff
from trunkline.kit.tools import Envelope
from trunkline_protocols import extension
from trunkline_protocols.a2a.parts import agent_message, artifact
from trunkline_protocols.a2a.tasks import WORKING, status, status_event
from trunkline_protocols.errors import Denied, Invalid, Refused, TrunklineError
from trunkline_protocols.extension import (
    Approval,
    Contract,
    Decision,
    Effect,
    File,
    Grant,
    Handoff,
    Json,
    Packet,
)

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
Choices = Sequence[str] | Mapping[str, str] | None


@dataclass
class Usage:
    tokens: int
    cost: Decimal


class Call:
    """One run of a skill.

    After a question or a crash the skill runs again from the top. Its questions then return
    their answers and, in a write skill, each operation that was done returns its first result.
    So do nothing with side effects, the clock or chance except through these operations.
    """

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._turn = stage.turn
        self._steps = stage.steps

    @property
    def principal(self) -> Principal:
        return self._turn.hop.principal

    @property
    def text(self) -> str:
        """The words of the request."""
        return self._turn.text

    @property
    def files(self) -> list[File]:
        """Those that came with the request, and with any answer since."""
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
        """What our caller asked of us. By default it sets no bounds."""
        return self._turn.contract

    @property
    def packet(self) -> Packet | None:
        """What the last owner passed on, if this request is a handoff."""
        return self._turn.handoff.packet if self._turn.handoff else None

    @property
    def memory(self) -> Memories:
        return Memories(self._stage)

    @property
    def granted(self) -> Granted:
        """In a skill with `needs_grant`, the approval that this call is an effect of."""
        if self._stage.granted is None:
            raise Denied(f"{self._turn.hop.skill} runs only with a grant")
        return self._stage.granted

    async def progress(self, text: str) -> None:
        now = status(WORKING, agent_message(text))
        self._stage.publish(lambda task: status_event(task, status=now))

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
        made = artifact(self._steps.key("artifact", name), name, text, _json(data), file=file)
        self._stage.send(made, more=more)

    @overload
    async def ask(self, question: str, choices: Choices = None) -> str: ...

    @overload
    async def ask(
        self, question: str, choices: Choices = None, *, read: Callable[[str], T | None]
    ) -> T: ...

    async def ask(
        self, question: str, choices: Choices = None, *, read: Callable[[str], Any] | None = None
    ) -> Any:
        """The caller's answer or, given choices, the one chosen (its key, for key to label).

        With `read`, it is whatever that makes of the answer. An answer that names no single
        choice, or that `read` gives None for, is asked again. "Never mind" ends the task.
        """
        offered = dict(choices) if isinstance(choices, Mapping) else {c: c for c in choices or ()}
        data = {"choices": [{"value": k, "label": v} for k, v in offered.items()]}
        text = prompt = f"{question}\n{listed(offered)}".strip()
        while True:
            # Not by the labels, which may show something that changes while the user thinks.
            key = self._steps.key("ask", question, list(offered))
            asked = Question(key=key, text=prompt, data=data if offered else None)
            answer: str = self._steps.answer(asked)["text"]
            if gives_up(answer) and answer not in offered:
                raise Refused("Stopped, as you asked.")
            plain = chosen(answer, offered) if offered else answer.strip() or None
            if (understood := read(answer) if read else plain) is not None:
                return understood
            prompt = f"Sorry, I did not follow that. {text}"

    async def tool(self, name: str, /, **arguments: Any) -> Any:
        """Call one of this service's own tools, and return its result as JSON."""
        if self.contract.tools is not None and name not in self.contract.tools:
            raise Denied(f"the contract does not allow {self._turn.hop.skill} the tool {name}")
        arguments = _json(arguments)
        key = self._steps.key("tool", name, arguments)
        envelope = Envelope(principal=self.principal, effect=self._stage.effect, key=key)
        span = tracing.child_of(self._turn.traceparent)
        self._stage.tools_used[name] = None
        return await self._steps.run(
            f"tool {name}",
            key,
            lambda: self._stage.call_tool(name, arguments, _json(envelope), span),
        )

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

        What it asks is put to our own caller. If it refuses or fails, that error is raised.
        `context_keys` narrows the context that it, and all beneath it, may be given.
        """
        branch = Branch(skill, input, contract=contract, context_keys=context_keys)
        request = branch.message(self._steps, grant)
        delegation = Delegation(self._stage.uplink, self._turn, self._steps, request)
        try:
            result = await self._step(
                f"delegate {skill}", request.message_id, delegation.run, Result
            )
        except TrunklineError as error:
            self._stage.sources.append(Result.of_error(skill, error).provenance)
            raise
        self._stage.sources.append(result.provenance)
        return result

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
        if limit < 1:
            raise Invalid(f"a fan-out's limit must be at least 1, not {limit}")
        least, runs, keys = least_of(need, len(branches)), {}, []
        for name, branch in branches.items():
            request = branch.within(seconds).message(self._steps)
            delegation = Delegation(self._stage.uplink, self._turn, self._steps, request)
            runs[name] = (branch.skill, delegation.run)
            keys.append(request.message_id)
        # One step for all of them, since the journal replays steps in a fixed order.
        key = self._steps.key("fan out", keys)
        gathered = await self._step("fan out", key, lambda: gather(runs, limit, least), Gathered)
        ended = gathered.results | gathered.missing
        self._stage.sources += [ended[name].provenance for name in branches]
        gathered.require(least)
        self._stage.doubts += gathered.shortfall
        return gathered

    async def route(self, text: str) -> list[Branch]:
        """The requests in a text, each with the skill that the gateway would give it, if any."""
        routed = await self._stage.api("POST", "/api/route", {"text": text})
        return [Branch(part["skill"], part["text"]) for part in routed["parts"]]

    async def handoff(self, to: str, packet: Packet, *, when: str) -> NoReturn:
        """Give up the conversation, to a skill or to `queue:NAME`. The skill ends here.

        `to` and `when` must be a handoff that the fleet file declares for this agent.
        """
        raise HandedOff(Handoff(to=to, when=when, packet=packet))

    async def release(self) -> None:
        """Let go of a conversation that was handed to us. Its next turn is routed afresh."""
        await self._stage.api("DELETE", "/api/conversation")

    @asynccontextmanager
    async def spending(self, *, tokens: int = 0, cost: Decimal | str = "0") -> AsyncIterator[Usage]:
        """Reserve the most that the block may spend, or raise `OverBudget` before it runs.

        Set the usage to what was really spent, and the rest goes back to the tree's budget.
        """
        again = self._turn.number if self._stage.effect == "read" else 0  # a read really reruns
        usage, key = Usage(tokens, Decimal(cost)), self._steps.key("spend", again)
        await self._stage.api("POST", "/api/spend", _json(usage) | {"key": key})
        yield usage
        await self._stage.api("POST", "/api/spend", _json(usage) | {"key": key, "used": True})

    def unsure(self, doubt: str) -> None:
        """Say what the result may have wrong. It stays with the result through every level."""
        self._stage.doubts.append(doubt)

    async def _step(
        self, name: str, key: str, run: Callable[[], Awaitable[M]], model: type[M]
    ) -> M:
        async def as_json() -> Any:
            return _json(await run())

        return model.model_validate(await self._steps.run(name, key, as_json))

    async def require_approval(
        self, summary: str, *, effects: Sequence[Effect] = (), role: str | None = None
    ) -> Grant:
        """Wait for the owner's yes, and then for someone with `role`. A no raises `Refused`.

        Pass the grant to `delegate` with each effect. Once this returns the task cannot be
        cancelled, and an operation that times out or fails is tried until it has an answer.
        """
        if self._stage.effect != "write":
            raise Invalid(f"{self._turn.hop.skill} is a read skill, and cannot ask for approval")
        proposal = Approval(
            action=self._turn.hop.skill,
            input=self._stage.input,
            effects=_json(effects),
            approver=role or extension.OWNER,
        )
        key = self._steps.key("approval", proposal.digest, role)
        question = Question(key=key, text=summary, data={"approval": _json(proposal)})
        answer = self._steps.answer(question)["data"] or {}
        if "decision" not in answer:
            raise Denied("only the gateway can deliver an approval")
        decision = Decision.model_validate(answer["decision"])
        if not decision.approved:
            raise Refused(decision.reason)
        # With no answer it may have been committed, and then we must go through with it.
        path = f"/api/approvals/{quote(decision.approval, safe='')}/commit"
        grant = Grant.model_validate(await self._stage.api("POST", path, patience=math.inf))
        if grant.terms.digest != proposal.digest:
            raise Denied("the grant is for something other than what was proposed")
        self._steps.committed = True
        return grant


def _json(value: Any) -> Any:
    return to_jsonable_python(value, by_alias=True)
