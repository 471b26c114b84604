"""A request is one span, whichever provider's client sends it."""

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support.lab import served
from tests.support.providers import Provider, Says
from trunkline.models import Endpoint, Message, Prompt, Served
from trunkline.telemetry import tracing


async def test_anthropics_client_adds_no_span_that_counts_the_tokens_again(monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    monkeypatch.setattr(tracing, "_TRACER", provider.get_tracer("test"))
    monkeypatch.setattr(tracing.export, "spans", True)
    async with (
        served(Provider(Says("Hello")).app) as server,
        Served(Endpoint(url=server.url, name="small", provider="anthropic")) as model,
    ):
        await model.complete(Prompt(messages=[Message(role="user", text="Hi")]))
    assert [span.name for span in exporter.get_finished_spans()] == ["chat small"]
