"""A kit agent's tasks, and the work on them."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress

from trunkline.kit.agent import Agent
from trunkline.kit.runs import RUNS, Run
from trunkline.kit.settings import Settings
from trunkline.kit.transitions import Delivery, receive, settle
from trunkline.kit.trust import TrustKeeper
from trunkline.kit.turns import Outcome, Turns
from trunkline.kit.uplink import Uplink
from trunkline.storage import Database
from trunkline.tasks.board import Board
from trunkline.tasks.records import Records
from trunkline_protocols.a2a import (
    Artifact,
    Event,
    ListTasksRequest,
    ListTasksResponse,
    SendMessageRequest,
    Task,
    TaskState,
    Update,
    parts,
    tasks,
)
from trunkline_protocols.errors import Canceled, NotCancelable
from trunkline_protocols.mcp import CallTool

_CANCEL_SECONDS = 5


class Service:
    def __init__(
        self,
        agent: Agent,
        settings: Settings,
        database: Database,
        uplink: Uplink,
        keeper: TrustKeeper,
        call_tool: CallTool,
    ) -> None:
        self._settings = settings
        self._writes = {
            f"{settings.name}.{name}" for name, s in agent.skills.items() if s.effect == "write"
        }
        self._board = Board(database, RUNS, self._work)
        self._turns = Turns(settings.name, agent, uplink, keeper, call_tool, self._publish)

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
        return await self._board.commit(receive, caller, request.message)

    async def get(self, caller: Delivery, task_id: str) -> Task:
        return (await self._board.get(task_id, caller.owner)).task

    async def list(self, caller: Delivery, query: ListTasksRequest) -> ListTasksResponse:
        return await self._board.commit(Records.page, caller.owner, query)

    def extended_card(self, caller: Delivery) -> None:
        """Only the gateway calls a service, and it decides who sees which skills."""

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
                settle(records, run.turn, Outcome(error=("unavailable", why)))

    async def _work(self, run: Run) -> None:
        play = self._journal if run.turn.hop.skill in self._writes else self._turns.play
        outcome = await play(run.turn)
        if not (outcome.error or outcome.question or outcome.handoff):
            result = parts.from_json(Artifact, outcome.artifacts[-1])
            self._board.publish(tasks.artifact_event(run.task, result))
        await self._board.commit(settle, run.turn, outcome)

    def _publish(self, task_id: str, update: Callable[[Task], Update]) -> None:
        if run := self._board.working(task_id):
            self._board.publish(update(run.task))
