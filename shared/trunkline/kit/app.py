"""A kit agent as a web application: its routes, its tasks, and the work on them."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from pydantic import BaseModel
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from trunkline.auth.claims import FORGET
from trunkline.auth.middleware import Authenticate
from trunkline.concurrency import in_background, persist
from trunkline.config import tls
from trunkline.config.urls import beside
from trunkline.kit.agent import Agent, specs_of
from trunkline.kit.gateway import GatewaySession, Trust, TrustCache
from trunkline.kit.runs import MIGRATIONS, RUNS, Delivery, Outcome, Run, receive, settle
from trunkline.kit.settings import Settings
from trunkline.kit.turns import TurnRunner
from trunkline.server.serving import Drainable
from trunkline.server.web import application, read_body
from trunkline.storage import Database
from trunkline.storage.sealing import Secrets
from trunkline.tasks.bindings import Bindings
from trunkline.tasks.engine import TaskEngine
from trunkline.tasks.pushes import Pushes
from trunkline.tasks.records import Records
from trunkline.tasks.replicas import STORE
from trunkline.telemetry import tracing
from trunkline_protocols import a2a
from trunkline_protocols.a2a import Event, Task, TaskState, protojson, tasks
from trunkline_protocols.a2a.cards import CARD_PATH, Endpoints, card_json
from trunkline_protocols.a2a.client import http_client
from trunkline_protocols.a2a.server import card_response
from trunkline_protocols.errors import Canceled, Conflict, Denied, Failed, NotCancelable
from trunkline_protocols.extension import PARENT_HEADER
from trunkline_protocols.mcp import CallTool

_PUBLIC = re.compile(r"/\.well-known/.*|/healthz|/readyz")
_CANCEL = "cancel"
_CANCEL_SECONDS = 5


class Service:
    """A kit agent's tasks, as A2A's operations see them, and the work on each."""

    def __init__(
        self,
        agent: Agent,
        settings: Settings,
        database: Database,
        session: GatewaySession,
        trust: Callable[[], Trust],
        call_tool: CallTool,
    ) -> None:
        self._settings = settings
        journalled = (name for name, skill in agent.skills.items() if skill.journalled)
        self._writes = {f"{settings.name}.{name}" for name in journalled}
        self.engine = TaskEngine(database, RUNS)
        self.engine.replicas.on(_CANCEL, self._request_cancel)
        self._database = database
        self._runner = TurnRunner(agent, settings, session, trust, call_tool, self._publish)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._runner.running())
            replicas = self.engine.replicas
            await stack.enter_async_context(replicas.running())
            if self._writes:
                from trunkline.kit import journal  # a read-only agent skips DBOS

                opening = journal.open_journal(self._settings.data, self._runner.play, replicas.id)
                self._journal = await stack.enter_async_context(opening)
                recovering = replicas.regularly(partial(journal.recover_turns, self._database))
                await stack.enter_async_context(in_background(recovering))
            await stack.enter_async_context(self.engine.running(self._work))
            yield

    async def send(self, caller: Delivery, request: a2a.SendMessageRequest) -> str:
        self.engine.check_open()
        return await self.engine.commit(receive, caller, request.message)

    async def get(self, caller: Delivery, task_id: str) -> Task:
        return (await self.engine.get(task_id, caller.owner)).task

    async def list(self, caller: Delivery, query: a2a.ListTasksRequest) -> a2a.ListTasksResponse:
        return await self.engine.commit(Records.page, caller.owner, query)

    async def extensions(self, caller: Delivery, task_id: str) -> tuple[()]:
        return ()

    def extended_card(self, caller: Delivery) -> None:
        """Only the gateway calls a service, and it decides who sees which skills."""

    def watch(self, task_id: str, until: frozenset[TaskState]) -> AsyncGenerator[Event, None]:
        return self.engine.watch(task_id, until)

    async def settled(self, task_id: str) -> Task:
        return await self.engine.settled(task_id)

    async def cancel(self, caller: Delivery, task_id: str) -> Task:
        run = await self.engine.get(task_id, caller.owner)
        if run.working and run.turn.hop.skill in self._writes:
            await self._stop_between_steps(task_id)
        return await self.engine.commit(self._cancel, task_id, run.ended)

    async def forget(self, roots: Collection[str]) -> None:
        """Delete our part in call trees that have ended at the gateway."""
        theirs = RUNS.table.c.root.in_(roots)
        runs = await self.engine.commit(Records.where, theirs)
        done = [run for run in runs if not run.working]
        if self._writes and done:
            from trunkline.kit.journal import delete_turns

            await delete_turns(run.turn for run in done)
        await self.engine.commit(Records.delete, RUNS.table.c.id.in_([run.id for run in done]))
        await self._database.scrub()
        if len(done) < len(runs):
            raise Conflict("some of those tasks are still working")

    async def _stop_between_steps(self, task_id: str) -> None:
        """A write is never cut off in the middle of a step: we would not know what it had done."""
        steps = self._runner.playing.get(task_id)
        if steps and steps.committed:
            steps.may_have_ended = True  # an operator can stop what cannot be cancelled
        else:
            self._request_cancel(task_id)
            await self.engine.query(self.engine.replicas.tell, _CANCEL, task_id)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.engine.settled(task_id), _CANCEL_SECONDS)

    def _request_cancel(self, task_id: str) -> None:
        if steps := self._runner.playing.get(task_id):
            steps.cancel()

    def _cancel(self, records: Records[Run], task_id: str, had_ended: bool) -> Task:
        run = records.get(task_id)
        state = tasks.state_name(run.task.status.state)
        if state == "CANCELED" and not had_ended:
            return run.task
        if run.ended:
            raise NotCancelable(f"task {task_id} is {state} already")
        if run.working and run.turn.hop.skill in self._writes:
            raise NotCancelable(f"task {task_id} is in the middle of a change")
        return records.save(run.with_status(tasks.error_status(Canceled("cancelled")))).task

    async def _play(self, run: Run) -> Outcome:
        if run.turn.hop.skill in self._writes:
            return await self._journal(run)
        if run.takeovers > 1:  # it may be what brings the process down
            why = f"{self._settings.name} stopped twice while it was answering; please ask again"
            return Outcome(error=("failed", why))
        return await self._runner.play(run.turn)

    async def _work(self, run: Run) -> None:
        outcome = await self._play(run)
        if not (outcome.error or outcome.question or outcome.handoff):
            result = protojson.load(a2a.Artifact, outcome.artifacts[-1])
            self.engine.publish(tasks.artifact_event(run.task, result))
        await persist(lambda: self.engine.commit(settle, run.turn, outcome))

    def _publish(self, task_id: str, update: Callable[[Task], a2a.Update]) -> None:
        if run := self.engine.working(task_id):
            self.engine.publish(update(run.task))


class _Forgetting(BaseModel):
    roots: list[str]


@asynccontextmanager
async def agent_app(agent: Agent, settings: Settings, target: str) -> AsyncIterator[ASGIApp]:
    skills = specs_of(agent, settings.name)

    async def card(request: Request) -> Response:
        url = str(request.base_url)
        at = Endpoints(url, settings.grpc and beside(url, settings.grpc), push=bool(pushes))
        served = card_json(settings.name, agent.description, agent.version, at, skills, store)
        return card_response(request, served)

    async def forget(request: Request) -> Response:
        if request.auth.hop.skill != FORGET:
            raise Denied("only the gateway can have tasks forgotten")
        await service.forget((await read_body(request, _Forgetting)).roots)
        return JSONResponse({})

    def check_ready() -> None:
        service.engine.check_ready()
        trust_cache.current()

    async def identify(token: str, request: HTTPConnection) -> Delivery:
        return Delivery(
            hop=await trust_cache.verify(token),
            parent=request.headers.get(PARENT_HEADER, ""),
            traceparent=tracing.carried_on(request.headers.get(tracing.HEADER, "")),
        )

    secrets = Secrets(RUNS.metadata, expected=bool(settings.push_urls))
    async with (
        _tools_of(agent, settings, target) as call_tool,
        Database.open(settings.data, "tasks", MIGRATIONS, secrets) as database,
        http_client(tls.for_client()) as http,
    ):
        store = await database.run(lambda db: db.execute(STORE.select()).scalar_one())
        session = GatewaySession(http, settings)
        trust_cache = TrustCache(session, settings, skills)
        service = Service(agent, settings, database, session, trust_cache.current, call_tool)
        pushes = None
        if settings.push_urls:
            pushes = Pushes(database, service.engine.replicas, RUNS, http, settings.push_urls)
        bindings = Bindings(service, pushes, settings.grpc)
        routes = [
            *bindings.routes(""),
            Route(CARD_PATH, card),
            Route(f"/{FORGET}", forget, methods=["POST"]),
        ]
        app = Authenticate(application(routes, check_ready), identify, _PUBLIC.fullmatch)
        async with (
            in_background(trust_cache.keep_fresh()),
            service.running(),
            bindings.running(app),
        ):
            yield Drainable(app, service.engine.drain)


@asynccontextmanager
async def _tools_of(agent: Agent, settings: Settings, target: str) -> AsyncIterator[CallTool]:
    async def no_tools(name: str, *_: object) -> None:
        raise Failed(f"{agent.name} has no tool {name!r}: it was made with no `tools`")

    if agent.tools or settings.tools != "in-process":
        from trunkline.kit.tool_hosting import connect  # an agent with no tools skips MCP

        async with connect(agent.tools, settings, target) as call_tool:
            yield call_tool
    else:
        yield no_tools
