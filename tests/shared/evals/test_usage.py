"""What an attempt is said to have used."""

import pytest

from trunkline.api.models import ModelCallSummary
from trunkline.api.tasks import Step, Trace, TracedHop
from trunkline.evals.usage import measure
from trunkline_protocols.extension import Provenance


def measured(hop, callers):
    made = {"kind": "model", "task": "t", "started_ns": 0, "ended_ns": 1, "input_tokens": 30}
    steps = [Step.model_construct(agent=agent, **made) for agent in callers]
    silent = Provenance.model_construct(task="t", tool_calls=None, sources=())
    return measure([Trace.model_construct(hops=[hop])], steps, [silent], crashed=False)


@pytest.mark.parametrize(
    ("calls", "counted"), [(2, (74, 2, None)), (0, (None, None, "unreported"))]
)
def test_an_agent_without_the_kit_has_the_model_calls_that_the_gateway_metered(calls, counted):
    spent = {"tokens": 37 * calls, "cost": str(calls), "seconds": 1}
    hop = TracedHop.model_construct(id="t", skill="a.b", state="COMPLETED", children=[], **spent)
    used = measured(hop, ["a"] * calls)
    assert (used.tokens, used.model_calls, used.unknown) == counted


def test_the_routers_call_does_not_pass_for_the_usage_of_an_agent_that_reports_none():
    spent = {"tokens": 37, "cost": "1"}
    routing = ModelCallSummary.model_construct(agent="gateway", **spent)
    ended = {"state": "COMPLETED", "children": [], "seconds": 1}
    hop = TracedHop.model_construct(id="t", skill="a.b", model_calls=[routing], **ended, **spent)
    used = measured(hop, ["gateway"])
    assert (used.tokens, used.model_calls, used.unknown) == (37, None, "unreported")
