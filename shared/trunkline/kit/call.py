"""Everything that a skill can do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from trunkline import tracing
from trunkline.auth.grants import Granted
from trunkline.auth.principal import Principal
from trunkline.choices import chosen, gives_up, listed
from trunkline.kit.delegation import Delegation, Result
from trunkline.kit.runs import Question, Turn
from trunkline.kit.steps import Steps
from trunkline.kit.tools import Envelope
from trunkline.kit.uplink import Uplink
from trunkline_protocols import extension
from trunkline_protocols.a2a import Artifact, Task, Update
from trunkline_protocols.a2a.parts import agent_message, artifact, user_message
from trunkline_protocols.a2a.tasks import WORKING, artifact_event, status, status_event
from trunkline_protocols.errors import Denied, Invalid, Refused
from trunkline_protocols.extension import (
    Approval,
    Decision,
    Effect,
    EffectKind,
    Grant,
    Json,
    Provenance,
)
from trunkline_protocols.mcp.client import ToolClient

T = TypeVar("T")
Choices = Sequence[str] | Mapping[str, str] | None


@dataclass
class Stage:
    """The kit's side of a `Call`: what the turn works with, and what it has gathered."""

    turn: Turn
    effect: EffectKind
    steps: Steps
    uplink: Uplink
    tools: ToolClient
    publish: Callable[[Callable[[Task], Update]], None]
    input: Json = field(default_factory=dict)
    granted: Granted | None = None
    artifacts: list[Artifact] = field(default_factory=list)
    tools_used: dict[str, None] = field(default_factory=dict)
    sources: dict[Provenance, None] = field(default_factory=dict)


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
    def context(self) -> Json:
        """The request's context, cut down to this agent's allowlist."""
        return self._turn.context

    @property
    def granted(self) -> Granted:
        """In a skill with `needs_grant`, the approval that this call is an effect of."""
        if self._stage.granted is None:
            raise Denied(f"{self._turn.hop.skill} runs only with a grant")
        return self._stage.granted

    async def progress(self, text: str) -> None:
        now = status(WORKING, agent_message(text))
        self._stage.publish(lambda task: status_event(task, status=now))

    async def artifact(self, name: str, text: str = "", data: Any = None) -> None:
        """Send something ahead of the result."""
        made = artifact(self._steps.key("artifact", name), name, text, _json(data))
        self._stage.artifacts.append(made)
        self._stage.publish(lambda task: artifact_event(task, made))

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
            key = self._steps.key("ask", text)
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
        arguments = _json(arguments)
        key = self._steps.key("tool", name, arguments)
        envelope = Envelope(principal=self.principal, effect=self._stage.effect, key=key)
        span = tracing.child_of(self._turn.traceparent)
        self._stage.tools_used[name] = None
        return await self._steps.run(
            f"tool {name}",
            key,
            lambda: self._stage.tools.call(name, arguments, _json(envelope), span),
        )

    async def delegate(
        self, skill: str, input: BaseModel | Json | str | None = None, *, grant: Grant | None = None
    ) -> Result:
        """Have another agent do something, such as `policy.check`, for the same principal.

        What it asks is put to our own caller. If it refuses or fails, that error is raised.
        """
        text, data = (input, None) if isinstance(input, str) else ("", _json(input or {}))
        key = self._steps.key("delegate", skill, text, data)
        metadata: Json = {extension.SKILL_ID: skill}
        if grant:
            metadata[extension.GRANT] = _json(grant)
        request = user_message(text, data, metadata, id=key)
        delegation = Delegation(self._stage.uplink, self._turn, self._steps, request)

        async def run() -> Any:
            return _json(await delegation.run())

        result = Result.model_validate(await self._steps.run(f"delegate {skill}", key, run))
        self._stage.sources[result.provenance or Provenance(agent=skill.partition(".")[0])] = None
        return result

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
        committed = await self._steps.run(
            "commit",
            self._steps.key("commit", decision.approval),
            lambda: self._stage.uplink.commit(self._turn, decision.approval),
        )
        grant = Grant.model_validate(committed)
        if grant.terms.digest != proposal.digest:
            raise Denied("the grant is for something other than what was proposed")
        self._steps.committed = True
        return grant


def _json(value: Any) -> Any:
    return to_jsonable_python(value, by_alias=True)
