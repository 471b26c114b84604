"""One turn of a skill: authorize, take the input, authorize again, run."""

import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

from pydantic import BaseModel

from trunkline.auth.grants import check_grant
from trunkline.kit.agent import Agent, NoInput, Skill
from trunkline.kit.call import Call
from trunkline.kit.carrying import left_after
from trunkline.kit.context import RunContext
from trunkline.kit.gateway import GatewaySession, Trust
from trunkline.kit.gateway_models import GatewayModel, GatewayModels
from trunkline.kit.inspection import reaches_a_write
from trunkline.kit.ledger import Ledger
from trunkline.kit.reporting import StepReporter, traced_turn
from trunkline.kit.runs import Outcome, Turn
from trunkline.kit.scope import Scope
from trunkline.kit.settings import Settings
from trunkline.kit.steps import HandedOff, Pause, Recorder, Steps, Stopped
from trunkline.kit.totals import have_counted, tell_if_written
from trunkline.kit.writes import before_write
from trunkline_protocols.a2a import Task, Update, protojson
from trunkline_protocols.a2a.parts import artifact
from trunkline_protocols.errors import Denied, Failed, TrunklineError, Unavailable
from trunkline_protocols.extension import CARRIED, PROVENANCE, Json, Provenance
from trunkline_protocols.mcp import CallTool

log = logging.getLogger(__name__)


@dataclass
class TurnRunner:
    """What runs the turns of an agent's skills, in a service or in an offline test."""

    agent: Agent
    settings: Settings
    session: GatewaySession
    trust: Callable[[], Trust]
    call_tool: CallTool
    publish: Callable[[str, Callable[[Task], Update]], None]
    playing: dict[str, Steps] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.agent.check_tools()
        if any(skill.takes_input for skill in self.agent.skills.values()):
            import_module("trunkline.kit.inputs")  # so that no request waits for it
        self._models = self.settings.models or self.agent.models
        self._gateway_models = GatewayModels(self.session, self.settings.gateway)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as opened:
            opened.push_async_callback(self._gateway_models.aclose)
            for model in self._models.values():
                await opened.enter_async_context(model)
            yield

    def skill(self, turn: Turn) -> Skill | None:
        return self.agent.skills.get(turn.hop.skill.removeprefix(f"{self.settings.name}."))

    async def play(self, turn: Turn, recorder: Recorder | None = None) -> Outcome:
        return await traced_turn(self.settings.name, turn, self._play(turn, recorder))

    async def _play(self, turn: Turn, recorder: Recorder | None) -> Outcome:
        if (skill := self.skill(turn)) is None:
            why = f"{self.settings.name} has no skill {turn.hop.skill}"
            return Outcome(error=("not_found", why))
        steps = self.playing[turn.task_id] = Steps(turn, recorder, self.session)
        ctx = self._context(skill, turn, steps)
        ending: Json = {}
        try:
            await self._run_to_its_end(skill, ctx)
        except Pause as pause:
            ending = {"question": pause.question, "steps": steps.kept, "carried": ctx.leaves}
        except HandedOff as offer:
            ending = {"handoff": offer.handoff}
        except TrunklineError as error:
            kind, said = error.wire.kind, str(error)
            provenance = self._provenance(ctx, status=error.wire.task_state, error=kind)
            # A stop, a saga, an approved change and another agent each give their own account.
            told = steps.ending or steps.committed or error.provenance
            if isinstance(error, Failed) and not told:
                said = _with_its_extent(ctx, said)
            ending = {"error": (kind, said), "rule": error.rule, "provenance": provenance}
            ending["carried"] = left_after(ctx, error)
        except Exception:
            log.exception("%s failed in task %s", turn.hop.skill, turn.task_id)
            said = _with_its_extent(ctx, f"{turn.hop.skill} failed; its log has the details")
            ending = {"error": ("failed", said)}
        finally:
            if self.playing.get(turn.task_id) is steps:  # a replica can take over from itself
                del self.playing[turn.task_id]
        if ending:
            await tell_if_written(ctx)
        await ctx.reporter.send()
        return Outcome(artifacts=list(map(protojson.dump, ctx.scope.artifacts)), **ending)

    def _context(self, skill: Skill, turn: Turn, steps: Steps) -> RunContext:
        return RunContext(
            turn=turn,
            function=skill.function,
            description=skill.spec.description,
            effect=skill.effect,
            own_words=skill.own_words,
            steps=steps,
            ledger=Ledger(steps, self.agent.tools),
            scope=Scope(turn.task_id),
            reporter=StepReporter(self.session, turn, steps, self.settings.all_steps),
            session=self.session,
            tools=self.agent.tools,
            call_tool=partial(self._call_if_listed, skill),
            models=self._models or self._offered(),
            publish=partial(self.publish, turn.task_id),
        )

    def _offered(self) -> Mapping[str, GatewayModel]:
        try:
            return self._gateway_models.named(self.trust().models)
        except Unavailable:  # not ready, which authorizing the turn will say
            return {}

    async def _run_to_its_end(self, skill: Skill, ctx: RunContext) -> None:
        """Where the kit has ended the turn, that counts, and not what the skill made of it."""
        try:
            await self._run(skill, ctx)
        except (Exception, BaseExceptionGroup, Pause, HandedOff, Stopped):
            if not (ending := ctx.steps.ending):
                raise
            await ctx.scope.idle()  # other sections may be in the middle of a write
            raise (ending.error if isinstance(ending, Stopped) else ending) from None

    async def _run(self, skill: Skill, ctx: RunContext) -> None:
        turn, call = ctx.turn, Call(ctx)
        if turn.grant:
            ctx.granted = check_grant(self.trust().verifier, turn.grant, turn.hop, turn.given)
        elif skill.needs_grant:
            raise Denied(f"{turn.hop.skill} runs only with a grant")
        await self._authorize(ctx, turn.given)
        try:
            input = await _input_for(skill, call, turn.given)
        except Pause as pause:
            raise Pause(pause.question.model_copy(update={"for_input": True})) from None
        await self._authorize(ctx, ctx.input)
        await have_counted(ctx)
        if ctx.granted is not None:
            ctx.commit()
        if (ctx.must_confirm or ctx.steps.may_have_ended) and _writes_unseen(ctx):
            await before_write(ctx, {} if ctx.input else {"request": turn.text or None})
        text, data = await skill.run(call, input)
        ctx.steps.check_going()
        metadata = {PROVENANCE: self._provenance(ctx).model_dump(mode="json")}
        metadata |= {CARRIED: ctx.leaves} if ctx.leaves else {}
        result = artifact(ctx.scope.key("result"), "result", text, data, metadata)
        ctx.scope.artifacts.append(result)

    async def _call_if_listed(self, skill: Skill, tool: str, *rest: Any) -> Any:
        if not skill.may_use(tool):
            raise Denied(f"skill {skill.name} may not use {tool}, which is not in its `tools`")
        return await self.call_tool(tool, *rest)

    def _provenance(self, ctx: RunContext, **ending: Any) -> Provenance:
        found = ctx.scope.found
        return Provenance(
            agent=self.settings.name,
            version=self.agent.version,
            skill=ctx.turn.hop.skill,
            uncertainty=tuple(dict.fromkeys(found.doubts)),
            tools=tuple(dict.fromkeys(found.tools)),
            tool_calls=len(found.tools),
            sources=tuple(found.sources),
            **ending,
        )

    async def _authorize(self, ctx: RunContext, input: Json) -> None:
        """Decided afresh each turn. As a step, a new policy cannot stop a turn half done."""
        hop, granted = ctx.turn.hop, ctx.granted is not None

        async def decide() -> str:
            return self.trust().policy.authorize(hop.principal, hop.skill, input, granted=granted)

        await ctx.run("authorize", ctx.scope.key("authorize", ctx.turn.number), decide)


def _with_its_extent(ctx: RunContext, failure: str) -> str:
    if not (ctx.ledger.account() or _writes_unseen(ctx)):
        return failure
    way_out = "so have a person check before you ask again"
    return f"{failure.rstrip('.')}. Part of its change may have been made, {way_out}."


async def _input_for(skill: Skill, call: Call, given: Json) -> BaseModel:
    """An agent whose skills take no input never loads what reads one from words."""
    if not (skill.takes_input or given):
        return NoInput()
    from trunkline.kit.inputs import take_input

    return await take_input(skill, call, given)


def _writes_unseen(ctx: RunContext) -> bool:
    """Then it can only be writing in its body, and its start is the last chance to stop it."""
    return ctx.effect == "write" and not reaches_a_write(ctx.function, ctx.tools.writes)
