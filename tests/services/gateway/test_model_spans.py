"""The span that the gateway makes for each call to a model."""

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from starlette.responses import JSONResponse

from tests.support.client import Client
from tests.support.metered import KEY, metered
from trunkline.telemetry import tracing

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.fixture
def spans(monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(tracing, "_TRACER", provider.get_tracer("test"))
    monkeypatch.setattr(tracing.export, "spans", True)
    return lambda: [s for s in exporter.get_finished_spans() if "trunkline.model" in s.attributes]


async def test_each_call_is_a_span_in_its_users_trace_with_its_counts_and_no_content(lab, spans):
    async with metered(lab) as fleet:
        headers = {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}
        alice = Client(lab.url, lab.token("alice"), headers)
        task = await alice.send("Hello", skill="hr.run", immediately=True)
        parent = {"Trunkline-Parent": (await lab.agents["hr"].arrivals.get()).parent}
        await fleet.call(parent, "messages", stream=True)
        await fleet.call(parent, "embeddings")
        fleet.upstream.faults = [JSONResponse({"error": {"message": "Hello"}}, 500)]
        await fleet.call(parent)

        names = ["chat their-claude", "embeddings their-model", "chat their-model"]
        assert [span.name for span in spans()] == names
        for span, call in zip(spans(), await fleet.calls(), strict=True):
            said = span.attributes
            assert (span.context.trace_id, said["trunkline.task.id"]) == (int(TRACE, 16), task.id)
            assert said["gen_ai.usage.input_tokens"] == call["inputTokens"]
            assert said["gen_ai.usage.output_tokens"] == call["outputTokens"]
            assert said["trunkline.model.cost"] == call["cost"]
            assert said.get("error.type", "ok") == call["status"]
            assert not any(text in span.to_json() for text in ("Hello", "word ", KEY))
        assert spans()[-1].attributes["error.type"] == "unavailable"


@pytest.mark.parametrize("prompts", [True, False])
async def test_content_that_is_asked_for_is_there_unless_the_fleet_keeps_no_prompts(
    lab, spans, monkeypatch, prompts
):
    monkeypatch.setattr(tracing.export, "content", True)
    async with metered(lab, retention={"prompts": prompts}) as fleet:
        await fleet.call(stream=True)
    (span,) = spans()
    assert ("Hello" in span.to_json(), "word word" in span.to_json()) == (prompts, prompts)
