"""The gateway's parts, put together as a web application."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import get_args
from urllib.parse import quote

from starlette.routing import Route
from starlette.types import ASGIApp

from trunkline.api.agents import Health
from trunkline.auth.middleware import Authenticate
from trunkline.auth.tokens import KEYS, Issuer
from trunkline.concurrency import Backoff, in_background
from trunkline.config import tls
from trunkline.fleet.model import Fleet
from trunkline.fleet.models import unpriced
from trunkline.models import Served
from trunkline.server.serving import Drainable
from trunkline.server.web import application
from trunkline.storage import Database, Location, audit
from trunkline.storage.sealing import Secrets
from trunkline.tasks.bindings import Bindings
from trunkline.tasks.engine import TaskEngine
from trunkline.tasks.pushes import Pushes
from trunkline_gateway import spending, totals
from trunkline_gateway.admission.guarding import GuardedRouting
from trunkline_gateway.admission.pipeline import Pipeline
from trunkline_gateway.admission.totals import settle_totals
from trunkline_gateway.api import create_api
from trunkline_gateway.approvals.upkeep import OwnAddress, announce_waiting, expire_overdue
from trunkline_gateway.audit import AuditLog
from trunkline_gateway.callers import Identify
from trunkline_gateway.chat.chats import Chats
from trunkline_gateway.chat.routes import chat_routes
from trunkline_gateway.connections.consent import Consents
from trunkline_gateway.connections.refreshing import Refresher
from trunkline_gateway.connections.removal import Connections
from trunkline_gateway.connections.tokens import StoredTokens
from trunkline_gateway.console.routes import console_routes
from trunkline_gateway.console.sessions import Sessions
from trunkline_gateway.delivery.cancel import Canceller
from trunkline_gateway.delivery.client import AgentClient
from trunkline_gateway.delivery.draining import Drainer
from trunkline_gateway.delivery.parked import ParkedCalls
from trunkline_gateway.delivery.worker import Worker
from trunkline_gateway.gateway import Gateway
from trunkline_gateway.guardrails.check import Guardrails
from trunkline_gateway.hops import HOPS, MIGRATIONS, Hop
from trunkline_gateway.http.cors import CrossOrigin
from trunkline_gateway.http.landing import BrowserLanding
from trunkline_gateway.http.limits import Limiter
from trunkline_gateway.http.public import card_routes, challenge, is_public, oauth_routes
from trunkline_gateway.identity.bearers import Bearers
from trunkline_gateway.identity.credentials import Credentials
from trunkline_gateway.identity.keys import Keys
from trunkline_gateway.mcp.endpoint import mcp_routes
from trunkline_gateway.memory import SharedMemory, forget_expired
from trunkline_gateway.models.broker import Broker
from trunkline_gateway.models.meter import Meter
from trunkline_gateway.models.outlet import Outlets
from trunkline_gateway.models.routes import model_routes
from trunkline_gateway.models.routing import RoutingModel
from trunkline_gateway.observability.metrics import Metrics, report_if_ended
from trunkline_gateway.observability.model_calls import report_call
from trunkline_gateway.provider_errors import ProviderErrors
from trunkline_gateway.registry import Registry
from trunkline_gateway.registry.changes import AgentChanges
from trunkline_gateway.registry.queues import AgentQueues
from trunkline_gateway.registry.reloading import Reloader
from trunkline_gateway.replicated import ReplicatedState
from trunkline_gateway.retention import Eraser
from trunkline_gateway.routing.router import Router
from trunkline_gateway.routing.trainer import ClassifierTrainer
from trunkline_protocols.a2a.client import http_client
from trunkline_protocols.a2a.replies import ReplyLimit
from trunkline_protocols.errors import Unavailable
from trunkline_protocols.extension import Json

log = logging.getLogger(__name__)
SECRETS = Secrets(HOPS.metadata)
"""Here, since by now every module has added its tables."""
_ANY_REPLY = ReplyLimit(16 * 2**20)
"""For a call that is not a task's own, which has the limit of its skill."""


@asynccontextmanager
async def create_app(fleet: Fleet, data: Location, path: Path) -> AsyncIterator[ASGIApp]:
    """`path` is the file that the fleet was read from, which is watched for edits."""
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        database = await enter(Database.open(data, "hops", MIGRATIONS, SECRETS, repeatable=True))
        http = await enter(http_client(tls.for_client(), _ANY_REPLY))

        engine, audit_log = TaskEngine(database, HOPS), AuditLog(database)
        replicated, issuer = ReplicatedState(database, engine.replicas), Issuer(data.folder / KEYS)
        keys, credentials = Keys(issuer, database, replicated), Credentials(database, replicated)
        registry = Registry(fleet, database, replicated, credentials, http)
        trainer = ClassifierTrainer(registry, database, replicated)
        router, queues = Router(trainer), AgentQueues()
        client = AgentClient(registry, issuer, ParkedCalls(engine))
        guardrails = Guardrails(http)
        memory = SharedMemory(database, engine, guardrails)
        routing = GuardedRouting(engine, router, guardrails, issuer)
        pipeline = Pipeline(engine, routing, queues, credentials, issuer)
        meter = Meter(engine, pipeline)
        for entry in unpriced(fleet.models, fleet.routing.model):  # so no call waits for the prices
            log.warning("%s has no known price; give it a `price`", entry)
        if endpoint := fleet.routing.model:
            router.model_for = partial(RoutingModel, meter, endpoint, await enter(Served(endpoint)))
        canceller = Canceller(engine, client)
        worker = Worker(
            engine, registry, credentials, queues, pipeline, client, canceller, guardrails
        )
        gateway = Gateway(engine, pipeline, canceller, audit_log, issuer)
        eraser = Eraser(engine, database, registry, canceller, issuer, trainer)
        metrics, bearers = Metrics(engine, registry, trainer), Bearers(issuer, credentials, http)
        address, refresher = OwnAddress(), Refresher(database, engine.replicas.id)
        tokens = StoredTokens(database, replicated, credentials, refresher, lambda: address.url)
        registry.tool_servers.users = tokens
        consents = Consents(engine, registry, pipeline, tokens)
        engine.listeners += [metrics.moved, report_if_ended]
        meter.listeners += [metrics.metered, report_call]
        engine.consequences.append(partial(settle_totals, registry))

        for part in engine.replicas, registry, replicated, trainer, refresher:
            await enter(part.running())
        await (drainer := Drainer(registry, database)).round()
        await enter(engine.running(worker.deliver, canceller.overtaken))
        regularly, backoff = engine.replicas.regularly, Backoff(longest=60)
        chores = [
            Reloader(registry, database, path).run(),
            regularly(partial(expire_overdue, engine), seconds=0.5),
            regularly(partial(announce_waiting, engine, registry, address, backoff), seconds=0.5),
            regularly(partial(database.run, forget_expired), seconds=60),
            regularly(partial(database.run, totals.forget_old), seconds=60),
            regularly(partial(database.run, spending.forget_old), seconds=3600),
            regularly(partial(audit.seal, database), seconds=audit.SEAL_SECONDS),
            regularly(meter.settle_lost),
            regularly(consents.expire_overdue),
            regularly(drainer.round, seconds=1),
            regularly(eraser.round),
        ]
        await enter(in_background(*chores))

        urls = fleet.push_urls
        pushes = Pushes(database, engine.replicas, HOPS, http, urls) if urls else None
        bindings = Bindings(gateway, pushes, fleet.grpc.listen if fleet.grpc else None)
        changes = AgentChanges(registry, engine, replicated)
        api = create_api(
            *(engine, database, audit_log, issuer, keys, credentials, registry, changes),
            *(trainer, router, pipeline, canceller, eraser, metrics, guardrails, memory),
            Connections(engine, registry),
        )
        sessions = Sessions(issuer, database, registry, credentials)
        drained, outlets = asyncio.Event(), Outlets()
        mcp = mcp_routes(
            gateway, registry, trainer, database, memory, audit_log, engine.replicas, drained
        )
        routes = [
            *await enter(mcp),  # first, since they are few and each route is tried in turn
            *bindings.routes("", "/agents/{agent}"),
            *chat_routes(Chats(gateway, engine)),
            *model_routes(Broker(meter, http, engine, guardrails), outlets),
            *card_routes(gateway, registry),
            *oauth_routes(issuer, credentials, registry, audit_log),
            Route("/api/{rest:path}", api),
            Route("/agents", api),
            Route("/metrics", metrics.scrape),
            *console_routes(registry, sessions, bearers, issuer, audit_log, http, consents),
        ]
        app = application(
            routes, partial(_readiness, engine, registry, trainer), audit_log.refused_request
        )
        guarded = Authenticate(
            Limiter(app, registry, database, engine.replicas, audit_log),
            Identify(registry, bearers, engine, audit_log),
            partial(is_public, registry),
            partial(challenge, registry),
        )
        await enter(bindings.running(guarded, _door))
        served = CrossOrigin(BrowserLanding(ProviderErrors(guarded)), registry)
        drain = partial(_drain, engine, outlets, drained)
        yield Drainable(metrics.counting(address.noting(served)), drain)


async def _drain(engine: TaskEngine[Hop], outlets: Outlets, drained: asyncio.Event) -> None:
    try:
        await engine.drain()
        await outlets.drain()
    finally:  # also when the time for it runs out
        drained.set()
        outlets.stop()


def _door(tenant: str) -> str:
    return f"/agents/{quote(tenant, safe='')}" if tenant else ""


def _readiness(engine: TaskEngine[Hop], registry: Registry, trainer: ClassifierTrainer) -> Json:
    """Anyone may ask, so it counts the agents and does not name them."""
    engine.check_ready()
    if not trainer.ready.is_set():
        raise Unavailable("the gateway is not ready: it is fitting its classifier")
    states = [
        trainer.health(each) for each in registry.current.agents.values() if not each.draining
    ]
    return {"agents": {state: states.count(state) for state in get_args(Health)}}
