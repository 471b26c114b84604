"""A kit agent's tasks: taking messages in, and turning outcomes into task states."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import dataclass

from pydantic import ValidationError

from trunkline.auth.claims import HopClaims
from trunkline.kit.agent import Agent
from trunkline.kit.runs import RUNS, Run, Turn
from trunkline.kit.settings import Settings
from trunkline.kit.turns import Outcome, Turns
from trunkline.kit.uplink import Uplink
from trunkline.storage import Database
from trunkline.tasks.board import Board
from trunkline.tasks.records import Records
from trunkline_protocols import extension
from trunkline_protocols.a2a import (
    Artifact,
    Event,
    ListTasksRequest,
    ListTasksResponse,
    Message,
    SendMessageRequest,
    Task,
    TaskState,
    Update,
    parts,
    tasks,
)
from trunkline_protocols.errors import Canceled, Denied, Invalid, NotCancelable, explain, from_kind
from trunkline_protocols.mcp.client import ToolClient

_CANCEL_SECONDS = 5


@dataclass(frozen=True)
class Delivery:
    """The caller, as a service sees it: a verified hop token, and the headers beside it."""

    hop: HopClaims
    parent: str
    traceparent: str

    @property
    def owner(self) -> str:
        return self.hop.principal.id


class Service:
    def __init__(
        self,
        agent: Agent,
        settings: Settings,
        database: Database,
        uplink: Uplink,
        tools: ToolClient,
    ) -> None:
        self._settings = settings
        self._writes = {
            f"{settings.name}.{name}" for name, s in agent.skills.items() if s.effect == "write"
        }
        self._board = Board(database, RUNS, self._work)
        self._turns = Turns(settings.name, agent, uplink, tools, self._publish)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if self._writes:
                from trunkline.kit.journal import open_journal  # a read-only agent skips DBOS

                journal = open_journal(self._settings.data, self._turns.play)
                self._journal = await stack.enter_async_context(journal)
            await self._board.commit(self._fail_interrupted_reads)
            await stack.enter_async_context(self._board.running())
            yield

    async def send(self, caller: Delivery, request: SendMessageRequest) -> str:
        return await self._board.commit(_receive, caller, request.message)

    async def get(self, caller: Delivery, task_id: str) -> Task:
        return (await self._board.get(task_id, caller.owner)).task

    async def list(self, caller: Delivery, query: ListTasksRequest) -> ListTasksResponse:
        return await self._board.commit(Records.page, caller.owner, query)

    def watch(self, task_id: str, until: frozenset[TaskState]) -> AsyncGenerator[Event, None]:
        return self._board.watch(task_id, until)

    async def cancel(self, caller: Delivery, task_id: str) -> Task:
        run = await self._board.get(task_id, caller.owner)
        if run.working and run.turn.hop.skill in self._writes:
            await self._stop_between_steps(task_id)
        return await self._board.commit(self._cancel, task_id, run.ended)

    async def _stop_between_steps(self, task_id: str) -> None:
        """A write is never cut off in the middle of a step: we would not know what it had done."""
        steps = self._turns.playing.get(task_id)
        if steps and not steps.committed:
            steps.cancel_requested = True
            with suppress(TimeoutError):
                async with (
                    asyncio.timeout(_CANCEL_SECONDS),
                    aclosing(self._board.watch(task_id, tasks.SETTLED)) as events,
                ):
                    async for _ in events:
                        pass
            steps.cancel_requested = False

    def _cancel(self, records: Records[Run], task_id: str, had_ended: bool) -> Task:
        run = records.get(task_id)
        state = tasks.state_name(run.task.status.state)
        if state == "CANCELED" and not had_ended:
            return run.task
        if run.ended:
            raise NotCancelable(f"task {task_id} is {state} already")
        if run.working and run.turn.hop.skill in self._writes:
            raise NotCancelable(f"task {task_id} is in the middle of a change")
        tasks.set_status(run.task, tasks.error_status(Canceled("cancelled")))
        records.save(run)
        return run.task

    def _fail_interrupted_reads(self, records: Records[Run]) -> None:
        """They have no journal, and one of them may be what brought the process down."""
        for run in records.where(RUNS.table.c.state == "WORKING"):
            if run.turn.hop.skill not in self._writes:
                why = f"{self._settings.name} restarted while it was answering; please ask again"
                _settle(records, run.turn, Outcome(error=("unavailable", why)))

    async def _work(self, run: Run) -> None:
        play = self._journal if run.turn.hop.skill in self._writes else self._turns.play
        outcome = await play(run.turn)
        if not (outcome.error or outcome.question):
            result = parts.from_json(Artifact, outcome.artifacts[-1])
            self._board.publish(tasks.artifact_event(run.task, result))
        await self._board.commit(_settle, run.turn, outcome)

    def _publish(self, task_id: str, update: Callable[[Task], Update]) -> None:
        if task := self._board.working(task_id):
            self._board.publish(update(task))


def _receive(records: Records[Run], caller: Delivery, message: Message) -> str:
    if repeated := records.received(caller.owner, message.message_id):
        return repeated
    if message.task_id:
        run = records.get(message.task_id, caller.owner)
        run.check_takes(message)
        run.turn, run.question = _next_turn(run, caller, message), None
    else:
        task = Task(id=parts.new_id(), context_id=message.context_id or parts.new_id())
        run = Run(owner=caller.owner, task=task, turn=_first_turn(task.id, caller, message))
    tasks.add_turn(run.task, message)
    records.receive(caller.owner, message.message_id, run.id)
    records.save(run)
    return run.id


def _first_turn(task_id: str, caller: Delivery, message: Message) -> Turn:
    metadata = parts.to_json(message.metadata)
    try:
        return Turn(
            task_id=task_id,
            hop=caller.hop,
            parent=caller.parent,
            traceparent=caller.traceparent,
            text=parts.text_of(message),
            given=parts.input_of(message) or {},
            context=metadata.get(extension.CONTEXT, {}),
            grant=metadata.get(extension.GRANT),
        )
    except ValidationError as error:
        raise Invalid(f"malformed metadata: {explain(error)}") from None


def _next_turn(run: Run, caller: Delivery, answer: Message) -> Turn:
    turn, question = run.turn, run.question
    assert question
    if (caller.hop.skill, caller.hop.root) != (turn.hop.skill, turn.hop.root):
        raise Denied(f"this token is for another request than task {run.id}")
    text, data = parts.text_of(answer), parts.input_of(answer)
    change: extension.Json = {"number": turn.number + 1, "hop": caller.hop}
    if data and question.for_input:
        change["given"] = turn.given | data
    elif data and not text:
        only, *others = data.values()
        text = only if isinstance(only, str) and not others else json.dumps(data)
    change["steps"] = turn.steps | {question.key: {"text": text, "data": data}}
    return turn.model_copy(update=change)


def _settle(records: Records[Run], turn: Turn, outcome: Outcome) -> None:
    run = records.get(turn.task_id)
    if not run.working or run.turn.number != turn.number:
        return
    for made in outcome.artifacts:
        tasks.fold(run.task, tasks.artifact_event(run.task, parts.from_json(Artifact, made)))
    if outcome.question:
        asked = parts.agent_message(outcome.question.text, outcome.question.data)
        tasks.set_status(run.task, tasks.status(tasks.INPUT_REQUIRED, asked))
    elif outcome.error:
        tasks.set_status(run.task, tasks.error_status(from_kind(*outcome.error)))
    else:
        tasks.set_status(run.task, tasks.status(tasks.COMPLETED))
    run.question = outcome.question
    run.turn = turn.model_copy(update={"steps": outcome.steps})
    records.save(run)
