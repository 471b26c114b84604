"""The one durability mechanism: each turn of a write skill or a flow is a DBOS workflow.

A workflow ends when its turn does, so a task that waits three days for a person holds no memory
and polls nothing. The next turn is a new workflow that is handed the steps done so far.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import TypeVar

import dbos
import sqlalchemy as sa
from dbos import DBOS, SetWorkflowID, StepInfo

from trunkline.concurrency import Backoff, persist, stop
from trunkline.kit.ledger import older_writes
from trunkline.kit.runs import Outcome, Run, Turn
from trunkline.kit.steps import Recorder
from trunkline.storage import Database, Location
from trunkline.storage.migrate import ensure_schema
from trunkline.tasks.replicas import LIVING
from trunkline_protocols.errors import Unavailable
from trunkline_protocols.extension import Json

log = logging.getLogger(__name__)
Play = Callable[[Turn, Recorder], Awaitable[Outcome]]
Journal = Callable[[Run], Awaitable[Outcome]]


@asynccontextmanager
async def open_journal(location: Location, play: Play, replica: str) -> AsyncIterator[Journal]:
    """DBOS is global, so a process can hold one journal."""
    playing: set[asyncio.Task[object]] = set()
    played: set[str] = set()
    """Turns that have ended here, until the journal is known to have their outcome."""
    fresh: set[str] = set()
    """Turns that this process has itself accepted. It recovers any other."""

    @DBOS.workflow(name="turn", serialization_type=dbos.WorkflowSerializationFormat.PORTABLE)
    async def workflow(turn: Json) -> Json:
        task = asyncio.current_task()
        assert task
        playing.add(task)
        task.add_done_callback(playing.discard)
        given = Turn.model_validate(turn)
        recorder = await _open_recorder(given, recovered=DBOS.workflow_id not in fresh)
        outcome = await play(given, recorder)
        played.add(str(DBOS.workflow_id))
        return outcome.model_dump(mode="json")

    async def journalled(run: Run) -> Outcome:
        turn = run.turn
        id = f"{turn.task_id}/{turn.number}"
        if not run.takeovers:
            fresh.add(id)
        try:
            with _using_journal():
                if id in played:  # DBOS does not try that last write again, so it is replayed
                    await DBOS.resume_workflow_async(id)
                    played.discard(id)
                with SetWorkflowID(id):
                    handle = await DBOS.start_workflow_async(workflow, turn.model_dump(mode="json"))
                outcome = await handle.get_result(polling_interval_sec=0.1)
        finally:
            fresh.discard(id)
        played.discard(id)
        return Outcome.model_validate(outcome)

    engine = _engine(location)
    DBOS(
        config={
            "name": "trunkline",
            "system_database_url": engine.url.render_as_string(hide_password=False),
            "system_database_engine": engine,
            "dbos_system_schema": location.schema("journal"),
            "serializer": dbos.DBOSPortableJSONSerializer(),
            # By default this is a hash of the source, and a deploy would strand running turns.
            "application_version": "1",
            "executor_id": replica,
            "use_listen_notify": False,
            "log_level": logging.getLevelName(max(logging.root.level, logging.ERROR)),
        }
    )
    try:
        DBOS.launch()
        yield journalled
    finally:
        await stop(playing)  # before their clients close, which they would journal as failures
        DBOS.destroy(destroy_registry=True)
        # DBOS made its own pool the loop's default, and has just shut it down.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())
        engine.dispose()


T = TypeVar("T")


async def _open_recorder(turn: Turn, *, recovered: bool) -> Recorder:
    """The steps of the workflow that is running, found again by their keys.

    DBOS replays by position, which holds neither for sections that run at once nor after a deploy
    that adds or moves a step. So a turn that is recovered reads all that it had written, skips
    those positions, and only ever appends.
    """
    assert DBOS.workflow_id
    written = await _read(DBOS.workflow_id)
    for _ in range(max((step["function_id"] for step in written), default=0)):
        DBOS.reserve_step()
    done = _outcomes(written)
    older: dict[str, Json] = {}
    for number in range(turn.number + 1 if turn.ledger_from is None else turn.ledger_from):
        older |= _outcomes(await _read(f"{turn.task_id}/{number}"))
    earlier = dict(write.entry for write in older_writes(turn.task_id, older))
    return Recorder(done, _write, recovered or bool(done), earlier)


async def _read(workflow_id: str) -> list[StepInfo]:
    # An executor's thread is outside the workflow, where reading would itself be a step.
    read = partial(DBOS.list_workflow_steps, workflow_id)
    return await _persist(lambda: asyncio.get_running_loop().run_in_executor(None, read))


def _outcomes(written: list[StepInfo]) -> dict[str, Json]:
    return {step["function_name"]: step["output"] for step in written if step["output"]}


async def _write(key: str, outcome: Json) -> None:
    async def step() -> Json:
        return outcome

    await _persist(lambda: DBOS.run_step_async({"name": key}, step))


async def _persist(operation: Callable[[], Awaitable[T]]) -> T:
    """To give up would end the turn, perhaps half way through an approved change."""

    async def attempt() -> T:
        with _using_journal():
            return await operation()

    return await persist(attempt, Backoff(longest=5))


async def recover_turns(database: Database) -> None:
    """DBOS gives each to one living replica, and shuts out the old one if that still runs."""
    with _using_journal():
        playing = await DBOS.list_workflows_async(
            status="PENDING", load_input=False, load_output=False
        )
        if players := {each.executor_id for each in playing if each.executor_id}:
            living = await database.run(lambda db: db.scalars(LIVING).all())  # after, to miss none
            if gone := players.difference(living):
                await DBOS.recover_workflows_async(sorted(gone))


async def delete_turns(turns: Iterable[Turn]) -> None:
    """Each of these, and every turn of its task before it."""
    ids = [f"{turn.task_id}/{number}" for turn in turns for number in range(turn.number + 1)]
    with _using_journal():
        await DBOS.delete_workflows_async(ids)


def migrate_journal(location: Location) -> None:
    """Without launching DBOS, which would begin to play the turns in it."""
    engine = _engine(location)
    # Or it warns that it cannot reach the database `postgres`, of which we have no need.
    logging.getLogger("dbos").setLevel(logging.ERROR)
    try:
        url = engine.url.render_as_string(hide_password=False)
        DBOS.migrate(url, schema=location.schema("journal"))
    finally:
        engine.dispose()


def _engine(location: Location) -> sa.Engine:
    engine = location.engine("journal")
    if location.url:
        with _using_journal(), engine.connect() as db, db.begin():
            db.detach()  # so that a refusal leaves no connection open
            ensure_schema(db, location.schema("journal"))
    return engine


@contextmanager
def _using_journal() -> Iterator[None]:
    try:
        yield
    except sa.exc.OperationalError as error:
        log.warning("the journal is unavailable: %s", error.orig)
        raise Unavailable("the service's journal is unavailable") from error
