"""W3C trace context: one trace for a whole call tree."""

import secrets

from opentelemetry.trace import get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

HEADER = "traceparent"


def child_of(traceparent: str) -> str:
    """A new span in the same trace, or in a new trace if `traceparent` is absent or malformed."""
    context = TraceContextTextMapPropagator().extract({HEADER: traceparent})
    parent = get_current_span(context).get_span_context()
    if not parent.is_valid:
        return f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01"
    return f"00-{parent.trace_id:032x}-{secrets.token_hex(8)}-{parent.trace_flags:02x}"
