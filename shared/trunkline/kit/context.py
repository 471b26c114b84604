"""The kit's side of a `Call`, and all of the kit that a flow is built on."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from pydantic import BaseModel, RootModel
from pydantic_core import to_json, to_jsonable_python

from trunkline.auth.grants import Granted
from trunkline.client.gateway import GatewayClient
from trunkline.kit.gateway import PATIENCE_SECONDS, GatewaySession
from trunkline.kit.gateway_models import GatewayModel
from trunkline.kit.ledger import Ledger
from trunkline.kit.reporting import StepNote, StepReporter, traced
from trunkline.kit.runs import Turn
from trunkline.kit.scope import Findings, Scope
from trunkline.kit.sources import Sources
from trunkline.kit.steps import HandedOff, Pause, Steps, Stopped, failure, result_of
from trunkline.kit.tools import Tools
from trunkline.models import Model
from trunkline_protocols.a2a import Artifact, Task, Update, parts, protojson
from trunkline_protocols.a2a.tasks import artifact_event
from trunkline_protocols.errors import Denied, TrunklineError
from trunkline_protocols.extension import Contract, EffectKind, Json
from trunkline_protocols.mcp import CallTool

Publish = Callable[[Callable[[Task], Update]], None]


@dataclass
class RunContext:
    """What one scope of a turn works with: the whole skill, a step or a section."""

    turn: Turn
    function: Callable[..., Any]
    """The skill's."""
    description: str
    effect: EffectKind
    steps: Steps
    ledger: Ledger
    scope: Scope
    reporter: StepReporter
    session: GatewaySession
    tools: Tools
    call_tool: CallTool
    models: Mapping[str, Model | GatewayModel]
    publish: Publish
    input: Json = field(default_factory=dict)
    own_words: Collection[str] = ()
    """Those of the skill's name, description and examples."""
    sources: Sources = field(default_factory=Sources)
    leaves: Json = field(default_factory=dict)
    """What is to be carried to the conversation's next request."""
    granted: Granted | None = None
    bounds: tuple[Contract, ...] = ()
    """The contracts of the sections that this is in. No gateway knows of those."""
    unfinished: dict[str, Artifact] = field(default_factory=dict)
    """By name, the artifacts that have more chunks to come."""

    @property
    def stoppable(self) -> bool:
        """No time limit stops an approved change half way."""
        return self.effect == "read" or not self.steps.committed

    @property
    def must_confirm(self) -> bool:
        """Its skill, an answer or a field was a guess, so the user must agree before it writes."""
        return self.turn.confirm or bool(self.turn.guessed or self.sources.assumed)

    @property
    def replays(self) -> bool:
        """Otherwise, as in a plain read skill, an operation is really done again after a wait."""
        return self.steps.journalled or self.scope.parent is not None

    def check_may(self, what: str) -> None:
        """For what even a read skill may do, and a section that only reads may not."""
        if any(bound.read_only for bound in self.bounds):
            raise Denied(f"{self.turn.hop.skill} only reads here, and cannot {what}")

    def send(self, chunk: Artifact, *, more: bool) -> None:
        """An artifact, or the next chunk of the unfinished one with that name."""
        begun = self.unfinished.pop(chunk.name, None)
        if begun:
            chunk.artifact_id = begun.artifact_id
            begun.parts.extend(chunk.parts)
        else:
            self.scope.artifacts.append(parts.copy(chunk))
        if more:
            self.unfinished[chunk.name] = begun or self.scope.artifacts[-1]
        self.publish(lambda task: artifact_event(task, chunk, append=bool(begun), last=not more))

    async def run(
        self,
        name: str,
        key: str,
        action: Callable[[], Awaitable[Any]],
        note: StepNote | None = None,
        *,
        whole: bool = True,
        keep: bool = False,
    ) -> Any:
        """One operation. A time limit or a cancellation cuts it off unless it must be `whole`.

        With `keep`, not even a read skill does it again after a wait.
        """
        if self.stoppable:
            self.scope.check_not_halted()
        self.ledger.reached.add(key)
        describe = partial(note.record, key, self.scope) if note else None
        action = traced(note, action)
        action = action if whole else partial(self.steps.unless_cancelled, action)
        keep, writes = keep or self.replays, self.effect == "write"
        with self.scope.uninterrupted() if whole else nullcontext():
            outcome = await self.steps.run(name, key, action, describe, keep=keep, writes=writes)
        return result_of(outcome)

    def client(self, patience: float = PATIENCE_SECONDS, *, keep: bool = False) -> GatewayClient:
        """The gateway's API, with each call as a step."""

        def send(method: str, path: str, body: Json | None) -> Awaitable[Any]:
            request = partial(self.session.request, self.turn, method, path, body, patience)
            key = self.scope.key(method, path, body)
            return self.run(f"{method} {path.partition('?')[0]}", key, request, keep=keep)

        return GatewayClient(send)

    def commit(self) -> None:
        """From here the task cannot be cancelled, and each write is tried until it is answered."""
        self.steps.committed = True

    def bind(self, contract: Contract) -> None:
        """Keep to the contract's rights. If it has a goal, see no more of the request than that."""
        self.bounds = (*self.bounds, self.turn.contract, contract)
        if contract.read_only:
            self.effect = "read"
        if contract.goal:
            blank: Json = {
                "context": {},
                "history": [],
                "files": [],
                "handoff": None,
                "carried": {},
            }
            own = {"text": contract.goal, "contract": contract}
            self.turn = self.turn.model_copy(update=blank | own)

    @contextmanager
    def nested(
        self,
        key: str,
        note: StepNote,
        function: Callable[..., Any] | None = None,
        repeatable: bool = False,
    ) -> Iterator[Self]:
        """Steps inside are keyed apart from all others, so neither order nor neighbours matter."""
        if self.stoppable:
            self.scope.check_not_halted()
        decided = self.scope if note.decider is None else note
        scope = Scope(key, self.scope, decided.name, decided.decider, function, repeatable)
        try:
            with self.ledger.running(scope):
                yield replace(self, scope=scope)
        finally:
            self.scope.found.add(scope.found)
            self.scope.artifacts += scope.artifacts

    async def run_and_keep(
        self, note: StepNote, body: Callable[[], Awaitable[Any]], **more: Any
    ) -> Any:
        """Run a nested scope. Its result must be JSON, and so must any `more` to keep with it."""
        scope, steps = self.scope, self.steps
        assert scope.parent
        try:
            outcome = {"value": await traced(note, body)()}
        except TrunklineError as error:
            outcome = failure(error)
        except BaseException as ending:
            steps.records.append(note.record(scope.id, scope.parent, _unkept(ending)))
            raise
        steps.check_going()  # or the body has caught what it may not, and its outcome is not true
        left = {
            "found": as_json(scope.found),
            "artifacts": [protojson.dump(each) for each in scope.artifacts],
            "committed": steps.committed,
            "record": note.record(scope.id, scope.parent, outcome),
        }
        await steps.keep(scope.id, outcome | left | more)
        return result_of(outcome)

    def replay(self, outcome: Json) -> Any:
        """A nested scope's kept result, and all else that running it had left behind."""
        self.scope.found = Findings.model_validate(outcome["found"])
        self.scope.artifacts = [protojson.load(Artifact, each) for each in outcome["artifacts"]]
        self.steps.committed |= outcome["committed"]
        self.ledger.skip(self.scope)
        return result_of(outcome)

    def checkpoint(self) -> Callable[[], Json]:
        """Gives, when called, what the run has passed since now, as JSON for `skip`."""
        before = set(self.ledger.reached)
        return lambda: {
            "seen": dict(self.scope.seen),
            "reached": sorted(self.ledger.reached - before),
        }

    def skip(self, passed: Json) -> None:
        """Go on as if the work that an earlier run had passed had been run again."""
        self.scope.seen |= Counter(passed["seen"])
        # Release 0.1 did not say which writes those were.
        self.ledger.reached.update(passed.get("reached", [w.key for w in self.ledger.missed]))


def _unkept(ending: BaseException) -> Json | None:
    if isinstance(ending, Pause):
        return None
    if isinstance(ending, Stopped):
        return failure(ending.error)
    if isinstance(ending, HandedOff):
        return {"value": as_json(ending.handoff)}
    return {"error": "canceled" if isinstance(ending, asyncio.CancelledError) else "failed"}


def as_json(value: Any, **options: Any) -> Any:
    """The same in every process, since steps are known by it. A set's own order is not."""
    return _with_sets_sorted(to_jsonable_python(value, by_alias=True, **options), value)


def _with_sets_sorted(written: Any, value: Any) -> Any:
    value = value.root if isinstance(value, RootModel) else value
    if isinstance(written, list) and isinstance(value, Collection) and len(value) == len(written):
        items = list(map(_with_sets_sorted, written, value))
        return sorted(items, key=to_json) if isinstance(value, set | frozenset) else items
    if not isinstance(written, dict):
        return written
    if isinstance(value, Mapping):
        inside = dict(zip(written, value.values(), strict=False))
    else:
        fields = type(value).model_fields if isinstance(value, BaseModel) else {}
        names = {each.serialization_alias: name for name, each in fields.items()}
        inside = {key: getattr(value, names.get(key) or key, None) for key in written}
    return {key: _with_sets_sorted(each, inside.get(key)) for key, each in written.items()}
