"""Sending one A2A request many times, and timing the replies.

It speaks JSON-RPC without the SDK, whose client would cost more than much of what it measures.
"""

import asyncio
import json
import math
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, repeat

import aiohttp

from trunkline.config import tls
from trunkline_protocols.errors import Failed
from trunkline_protocols.extension import Json
from trunkline_protocols.proxies import proxy_for

_PATIENCE = aiohttp.ClientTimeout(connect=10, sock_read=120)


@dataclass(frozen=True)
class Probe:
    """A request, and the reply that is right for it."""

    url: str
    message: Json
    headers: Mapping[str, str] = field(default_factory=dict)
    stream: bool = False
    state: str = "COMPLETED"
    expect: str = ""
    """Words that the reply must have."""


@dataclass
class Tally:
    """The timings and failures of the calls so far."""

    seconds: float = 0
    latencies: list[float] = field(default_factory=list)
    """Of the right replies only."""
    first_events: list[float] = field(default_factory=list)
    failures: Counter[str] = field(default_factory=Counter)

    def summary(self) -> Json:
        return {
            "calls": len(self.latencies) + self.failures.total(),
            "failures": dict(self.failures),
            "per_second": round(len(self.latencies) / self.seconds, 1),
            "p50_ms": _percentile(self.latencies, 0.5),
            "p99_ms": _percentile(self.latencies, 0.99),
            "first_event_p50_ms": _percentile(self.first_events, 0.5),
        }


def session() -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(limit=0, ssl=tls.for_client() or True)
    return aiohttp.ClientSession(connector=connector, timeout=_PATIENCE)


async def run(
    http: aiohttp.ClientSession,
    probes: Probe | Iterator[Probe],
    calls: int,
    at_once: int,
    tally: Tally | None = None,
) -> Tally:
    """Each of `at_once` callers sends again when it has its reply. It adds to any `tally`."""
    tally = tally or Tally()
    left = islice(repeat(probes) if isinstance(probes, Probe) else probes, calls)

    async def caller() -> None:
        for probe in left:
            began = time.perf_counter()
            try:
                first_event = await _call(http, probe)
            except (Failed, aiohttp.ClientError, TimeoutError) as error:
                tally.failures[str(error) or "no reply in time"] += 1
            except (ValueError, LookupError, TypeError, AttributeError):
                tally.failures["the reply is not A2A 1.0"] += 1
            else:
                tally.latencies.append(time.perf_counter() - began)
                if probe.stream:
                    tally.first_events.append(first_event - began)

    began = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(at_once)))
    tally.seconds += time.perf_counter() - began
    return tally


async def events(http: aiohttp.ClientSession, probe: Probe) -> AsyncIterator[Json]:
    """Each task, message or update in the reply to one new message."""
    message = probe.message | {"messageId": str(uuid.uuid4()), "role": "ROLE_USER"}
    method = "SendStreamingMessage" if probe.stream else "SendMessage"
    request = {"jsonrpc": "2.0", "id": "1", "method": method, "params": {"message": message}}
    headers = {"A2A-Version": "1.0", **probe.headers}
    proxy = proxy_for(probe.url)
    async with http.post(probe.url, json=request, headers=headers, proxy=proxy) as response:
        if response.status != 200:
            raise Failed(f"HTTP {response.status}: {(await response.text())[:300]}")
        if response.content_type != "text/event-stream":
            yield _result(await response.read())
            return
        unfinished = b""
        async for chunk in response.content.iter_any():
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    yield _result(line.removeprefix(b"data:"))


async def _call(http: aiohttp.ClientSession, probe: Probe) -> float:
    """When its first event came. Raises unless the reply is right."""
    first_event, parts = 0.0, []
    status: Json = {"state": "UNSPECIFIED"}
    async for event in events(http, probe):
        first_event = first_event or time.perf_counter()
        status = event.get("status", status)
        for artifact in [*event.get("artifacts", ()), event.get("artifact", {})]:
            parts += artifact.get("parts", ())
    said = _text(status.get("message", {}).get("parts", []))
    if (state := status["state"].removeprefix("TASK_STATE_")) != probe.state:
        raise Failed(f"{state}: {said[:300]}")
    if probe.expect not in _text(parts) + said:
        raise Failed(f"the reply does not have {probe.expect[:100]!r}")
    return first_event


def _result(body: bytes) -> Json:
    reply = json.loads(body)
    if error := reply.get("error"):
        raise Failed(str(error["message"])[:300])
    result: Json = reply["result"]
    return next(iter(result.values()), {})


def _text(parts: list[Json]) -> str:
    return "".join(part.get("text", "") for part in parts)


def _percentile(seconds: list[float], share: float) -> float | None:
    if not seconds:
        return None
    return round(sorted(seconds)[math.ceil(share * len(seconds)) - 1] * 1000, 2)
