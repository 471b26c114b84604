"""What is exported of each hop that ends: metrics for Prometheus, a span and a log line.

Each label is a name from the fleet, or one of a few words. A span is made from the stored hop, so
it outlasts a wait of days and a takeover, and the tree is whole even if some agents export nothing.
"""

import logging
from functools import cache
from typing import get_args

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder
from prometheus_client.metrics import disable_created_metrics
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trunkline.api.agents import Health
from trunkline.api.tasks import Charge
from trunkline.tasks.engine import TaskEngine
from trunkline.telemetry import tracing
from trunkline_gateway.approvals.store import APPROVALS
from trunkline_gateway.hops import IS_OPEN, OPEN, Hop, column
from trunkline_gateway.model_calls import ModelCall
from trunkline_gateway.observability.trace import error_kind
from trunkline_gateway.registry import Registry
from trunkline_gateway.routing.trainer import ClassifierTrainer
from trunkline_gateway.spending import as_money
from trunkline_protocols.a2a.parts import text_of
from trunkline_protocols.a2a.tasks import answer_of, state_name
from trunkline_protocols.errors import Unavailable

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)


class Metrics:
    """This replica's counters, and the fleet's gauges, which are read at each scrape."""

    def __init__(
        self, engine: TaskEngine[Hop], registry: Registry, trainer: ClassifierTrainer
    ) -> None:
        self._engine, self._registry, self._trainer = engine, registry, trainer
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._collectors = ours = CollectorRegistry()
        ProcessCollector(registry=ours)

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(name, about, labels, "trunkline", registry=ours)

        def gauge(name: str, about: str, *labels: str) -> Gauge:
            return Gauge(name, about, labels, "trunkline", registry=ours)

        self._responses = counter("http_responses", "HTTP responses.", "code")
        self._tasks = counter("tasks", "Tasks that have ended.", "agent", "skill", "state", "error")
        self._routes = counter("routes", "How those tasks were routed.", "stage")
        self._tokens = counter("model_tokens", "Tokens that agents have used.", "agent", "skill")
        self._cost = counter("model_cost", "What those with a price cost.", "agent", "skill")
        self._seconds = Histogram(
            "trunkline_task_duration_seconds",
            "From start to end, for tasks that waited for nobody.",
            ("agent", "skill"),
            buckets=_SECONDS,
            registry=ours,
        )
        self._calls = counter("model_calls", "Calls to providers.", "agent", "model", "status")
        self._metered = counter("metered_tokens", "Their tokens.", "agent", "model", "kind")
        self._metered_cost = counter(
            "metered_cost", "What those with a price cost.", "agent", "model"
        )
        self._call_seconds = Histogram(
            "trunkline_model_call_duration_seconds",
            "From a call's admission to its last byte.",
            ("model",),
            buckets=_SECONDS,
            registry=ours,
        )
        self._series = cache(lambda metric, *labels: metric.labels(*labels))
        """For those of every hop, since `labels` checks its arguments and takes a lock."""
        self._open = gauge("open_tasks", "Tasks that have not ended.", "state")
        self._pending = gauge("pending_approvals", "Approvals that wait for a person.")
        self._health = gauge("agent_health", "1 for the state an agent is in.", "agent", "state")

    def moved(self, hop: Hop) -> None:
        if not hop.ended:
            return
        # Until a hop has an agent, its skill is whatever the caller wrote.
        labels, status = (hop.agent, hop.agent and hop.skill), hop.task.status
        self._series(self._tasks, *labels, state_name(status.state), error_kind(hop) or "").inc()
        self._series(self._routes, "unsure" if hop.route.is_unsure else hop.route.stage).inc()
        if hop.admitted and len(hop.task.history) <= 1:
            elapsed_ns = status.timestamp.ToNanoseconds() - hop.lineage.started_ns
            self._series(self._seconds, *labels).observe(max(0, elapsed_ns) / 1e9)

    def spent(self, hop: Hop, charge: Charge) -> None:
        self._tokens.labels(hop.agent, hop.skill).inc(charge.tokens)
        self._cost.labels(hop.agent, hop.skill).inc(float(charge.cost or 0))

    def metered(self, call: ModelCall, request: bytes | None, reply: bytes | None) -> None:
        whose, used = (call.agent, call.model), call.used
        cost = float(as_money(call.millionths)) if call.priced else 0
        self._calls.labels(*whose, call.status).inc()
        for kind in "input", "output", "cached", "reasoning":
            self._metered.labels(*whose, kind).inc(getattr(used, kind))
        self._metered_cost.labels(*whose).inc(cost)
        self._call_seconds.labels(call.model).observe(max(0, call.ended_ns - call.started_ns) / 1e9)
        self._tokens.labels(call.agent, call.skill).inc(used.input + used.output)
        self._cost.labels(call.agent, call.skill).inc(cost)

    def counting(self, app: ASGIApp) -> ASGIApp:
        """Outside all else, so as to count what is turned away."""

        async def counted(scope: Scope, receive: Receive, send: Send) -> None:
            async def sending(message: Message) -> None:
                if message["type"] == "http.response.start":
                    self._series(self._responses, message["status"]).inc()
                await send(message)

            await app(scope, receive, sending)

        return counted

    async def scrape(self, request: Request) -> Response:
        if caller := request.scope.get("auth"):  # there is none if the fleet file makes them public
            caller.require("operator", "manager")
        try:
            counts, pending = await self._engine.query(_still_open)
        except Unavailable:  # just when the rest is most wanted
            counts, pending = dict.fromkeys(OPEN, float("nan")), float("nan")
        for state in OPEN:
            self._open.labels(state).set(counts.get(state, 0))
        self._pending.set(pending)
        self._health.clear()
        for name, listing in self._registry.current.agents.items():
            for health in get_args(Health):
                self._health.labels(name, health).set(self._trainer.health(listing) == health)
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._collectors), headers={"Content-Type": media_type})


def _still_open(db: sa.Connection) -> tuple[dict[str, float], float]:
    tasks = sa.select(column.state, sa.func.count()).where(IS_OPEN).group_by(column.state)
    approvals = sa.select(sa.func.count()).where(APPROVALS.c.state == "pending")
    return {row.state: row[1] for row in db.execute(tasks)}, db.scalar(approvals) or 0


log = logging.getLogger(__name__)


def report_if_ended(hop: Hop) -> None:
    if not hop.ended:
        return
    if log.isEnabledFor(logging.INFO):
        with tracing.within(hop.lineage.traceparent):
            what = hop.skill if hop.agent else "not routed"
            log.info("task %s (%s) is %s", hop.id, what, state_name(hop.task.status.state))
    if tracing.export.spans:
        times = (hop.lineage.started_ns, hop.task.status.timestamp.ToNanoseconds())
        name = f"invoke_agent {hop.agent}".strip()
        ids = (hop.lineage.traceparent, hop.lineage.caused_by)
        tracing.report(name, _attributes(hop), ids, times, error_kind(hop))


def _attributes(hop: Hop) -> tracing.Attributes:
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": "trunkline",
        "gen_ai.agent.name": hop.agent,
        "gen_ai.agent.version": hop.delivery.agent_version,
        "gen_ai.conversation.id": hop.task.context_id,
        "trunkline.task.id": hop.id,
        "trunkline.task.state": state_name(hop.task.status.state),
        "trunkline.skill": hop.agent and hop.skill,
        "trunkline.decider": hop.route.decider,
        "trunkline.route.stage": hop.route.stage,
        "trunkline.route.confidence": hop.route.confidence,
        "trunkline.allowed_by": hop.permit.rule,
        "trunkline.owners": hop.agents if hop.legs else None,
    }
    if not tracing.export.content:
        return attributes
    asked = [tracing.said("user", text_of(message)) for message in hop.task.history[:1]]
    answer = tracing.said("assistant", text_of(answer_of(hop.task))) | {"finish_reason": "stop"}
    said = {"gen_ai.input.messages": asked, "gen_ai.output.messages": [answer]}
    return attributes | tracing.as_text(said)
