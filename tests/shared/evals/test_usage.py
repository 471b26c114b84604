"""What an attempt is said to have used."""

import pytest

from trunkline.api.tasks import Step, Trace, TracedHop
from trunkline.evals.usage import measure
from trunkline_protocols.extension import Provenance


@pytest.mark.parametrize(
    ("calls", "counted"), [(2, (74, 2, None)), (0, (None, None, "unreported"))]
)
def test_an_agent_without_the_kit_has_the_model_calls_that_the_gateway_metered(calls, counted):
    spent = {"tokens": 37 * calls, "cost": str(calls), "seconds": 1}
    hop = TracedHop.model_construct(id="t", skill="a.b", state="COMPLETED", children=[], **spent)
    step = Step.model_construct(kind="model", task="t", started_ns=0, ended_ns=1, input_tokens=30)
    silent = Provenance.model_construct(task="t", tool_calls=None, sources=())
    used = measure([Trace.model_construct(hops=[hop])], [step] * calls, [silent], crashed=False)
    assert (used.tokens, used.model_calls, used.unknown) == counted
