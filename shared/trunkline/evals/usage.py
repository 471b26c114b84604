"""What an attempt used: from the gateway's traces, and from what its agents reported."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Literal, TypeVar

from trunkline.api.tasks import Step, Trace, TracedHop
from trunkline.config.values import GATEWAY
from trunkline_protocols.extension import Provenance, Value

T = TypeVar("T")
Unknown = Literal["crashed", "unpriced", "unreported"]


class Leg(Value):
    """A hop on the critical path, with the time and the model calls that were its own."""

    skill: str
    seconds: float
    model_calls: int = 0


class Usage(Value):
    """The tokens, money and calls of one attempt. None is "not known", and never zero."""

    tokens: int | None = None
    cost: Decimal | None = None
    unknown: Unknown | None = None
    """Why the whole cost is not known. Any tokens and cost are then a lower bound."""
    hops: int | None = None
    tool_calls: int | None = None
    model_calls: int | None = None
    largest_prompt: int | None = None
    models: tuple[str, ...] = ()
    scripted: bool = False
    skills: tuple[str, ...] = ()
    critical_path: tuple[Leg, ...] = ()

    @property
    def serial_model_calls(self) -> int | None:
        return self.model_calls and sum(leg.model_calls for leg in self.critical_path)


def measure(
    traces: Sequence[Trace], steps: Sequence[Step], reports: Sequence[Provenance], *, crashed: bool
) -> Usage:
    """For the tasks of one attempt. Without a gateway there are no traces and no steps."""
    if not traces:
        return Usage(unknown="crashed" if crashed else "unreported")
    roots = [hop for trace in traces for hop in trace.hops]
    hops = list(hops_of(roots))
    tools = {each.task: each.tool_calls for report in reports for each in _beneath(report)}
    calls, calls_of = [step for step in steps if step.kind == "model"], defaultdict(list)
    for call in calls:
        calls_of[call.task].append(call)
    tokens, cost = sum(hop.tokens for hop in hops), sum(map(_cost, hops), Decimal(0))
    silent = [hop for hop in hops if hop.state == "COMPLETED" and tools.get(hop.id, 0) is None]
    unknown: Unknown | None = None
    if crashed:
        unknown = "crashed"
    elif not all(map(_has_spent, silent)):
        unknown = "unreported"
    elif any(_is_unpriced(hop, calls_of[hop.id]) for hop in hops):
        unknown = "unpriced"
    counted = not (crashed or silent)
    # The gateway has a step for each call that it meters, even for an agent that reports nothing.
    spenders = [*silent, *(hop for hop in hops if hop.tokens and _has_spent(hop))]
    callers = {call.task for call in calls if call.agent != GATEWAY}
    calls_seen = not crashed and all(hop.id in callers for hop in spenders)
    return Usage(
        tokens=tokens or (0 if unknown in (None, "unpriced") else None),
        cost=cost or (None if unknown else Decimal(0)),
        unknown=unknown,
        hops=len(hops),
        tool_calls=sum(filter(None, tools.values())) if counted else None,
        model_calls=len(calls) if calls_seen else None,
        largest_prompt=max((call.input_tokens or 0 for call in calls), default=None),
        models=tuple(sorted({call.model for call in calls if call.model})),
        scripted=any(call.scripted for call in calls),
        skills=tuple(sorted({hop.skill for hop in hops if hop.skill})),
        critical_path=tuple(leg for hop in roots for leg in _critical_path(hop, calls_of)),
    )


def hops_of(hops: Sequence[TracedHop]) -> Iterator[TracedHop]:
    for hop in hops:
        yield hop
        yield from hops_of(hop.children)


def _beneath(report: Provenance) -> Iterator[Provenance]:
    yield report
    for source in report.sources:
        yield from _beneath(source)


def _cost(hop: TracedHop) -> Decimal:
    return Decimal(hop.cost or 0)


def _has_spent(hop: TracedHop) -> bool:
    """By itself. The router's call is in its sums too, and says nothing of what its agent used."""
    routing = [call for call in hop.model_calls if call.agent == GATEWAY]
    tokens, cost = sum(c.tokens for c in routing), sum(Decimal(c.cost or 0) for c in routing)
    return hop.tokens > tokens or _cost(hop) > cost


def _is_unpriced(hop: TracedHop, calls: list[Step]) -> bool:
    """Tokens that cost nothing are free only if their model has a price of zero."""
    return hop.cost is None or bool(hop.tokens and not _cost(hop) and not calls)


def _critical_path(hop: TracedHop, calls_of: Mapping[str, list[Step]]) -> Iterator[Leg]:
    waited = _in_series(hop.children, lambda child: (child.start_seconds, child.seconds))
    made = calls_of[hop.id]
    calls = _in_series(made, lambda call: (call.started_ns, call.ended_ns - call.started_ns))
    own = max(0, hop.seconds - sum(child.seconds for child in waited))
    yield Leg(skill=hop.skill or "not routed", seconds=round(own, 4), model_calls=len(calls))
    for child in waited:
        yield from _critical_path(child, calls_of)


def _in_series(work: Sequence[T], span: Callable[[T], tuple[float, float]]) -> list[T]:
    """What ended last, then what ended last before that began, and so on; in order of time."""
    chain: list[T] = []
    for each in sorted(work, key=lambda each: -sum(span(each))):
        if not chain or sum(span(each)) <= span(chain[-1])[0]:
            chain.append(each)
    return chain[::-1]
