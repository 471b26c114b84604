"""Running one of our processes: its port, its log, its folder, and stopping on request."""

import asyncio
import errno
import gc
import ipaddress
import logging
import os
import resource
import signal
import socket
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline.concurrency import in_background
from trunkline.config import tls
from trunkline.config.environment import seconds
from trunkline.telemetry.logs import log_handler
from trunkline.telemetry.tracing import start_exporting
from trunkline_protocols.errors import Invalid

LIFELINE = "TRUNKLINE_LIFELINE"
"""Set by `up`, which holds the other end of standard input for as long as it lives."""
DRAIN = "TRUNKLINE_DRAIN_SECONDS"
PROXIES = "TRUNKLINE_TRUSTED_PROXIES"
SERVERS_SEND = "trunkline.send"
"""In the scope of a `Drainable`'s request: the server's own `send`, past all middleware."""
_YOUNG_OBJECTS = 2000
"""Between collections, as in Python 3.13. At 700, a few requests in hand set one off."""
_LIBRARIES = "a2a aiohttp dbos httpcore httpcore2 mcp openai python_multipart sse_starlette".split()
_POLLERS = ("a2a.client.card_resolver", "httpx")
"""At INFO they would log every health check, one of them with the whole card."""
_BLAMERS = (
    "a2a.compat.v0_3.jsonrpc_adapter",
    "a2a.server.routes.jsonrpc_dispatcher",
    "a2a.server.routes.rest_dispatcher",
    "a2a.utils.error_handlers",
    "a2a.utils.version_validator",
)
"""These log a caller's mistake, with a traceback and with what the caller sent."""


@dataclass(frozen=True)
class Drainable:
    """An app that has work in hand, which it would rather finish than be stopped in."""

    app: ASGIApp
    drain: Callable[[], Awaitable[None]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope[SERVERS_SEND] = send
        try:
            await self.app(scope, receive, send)
        finally:
            del scope[SERVERS_SEND]  # or the request is in a cycle, and waits for the collector


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise Invalid(f"port {port} is in use; choose another with --port") from None
        raise Invalid(f"cannot listen on {host}:{port}: {error}") from None
    # asyncio sets this only on sockets of its own making. Without it each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def local_url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{tls.scheme()}://{f'[{host}]' if ':' in host else host}:{port}"


@contextmanager
def sole_use_of(folder: Path, *, wait: float) -> Iterator[None]:
    """Two processes on one folder would each take up the other's tasks."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / "lock").acquire(timeout=wait)
    except filelock.Timeout:
        raise Invalid(f"{folder} is in use by another Trunkline process") from None
    except OSError as error:
        raise Invalid(f"cannot keep data in {folder}: {error.strerror}") from None
    with lock:
        yield


def start_logging(name: str) -> None:
    level = os.environ.get("TRUNKLINE_LOG", "warning").upper()
    if level not in logging.getLevelNamesMapping():
        raise Invalid("TRUNKLINE_LOG must be debug, info, warning or error")
    logging.basicConfig(handlers=[log_handler(name)])
    start_exporting(name)
    set_log_level(level)
    for name in _BLAMERS:
        logging.getLogger(name).disabled = True
    logging.getLogger("uvicorn.error").addFilter(_not_a_cancellation)


def set_log_level(level: str) -> None:
    """The SDKs log whole requests at DEBUG, with their tokens, so they never go below INFO."""
    for name in _LIBRARIES:
        logging.getLogger(name).setLevel(max(logging.getLevelNamesMapping()[level], logging.INFO))
    for name in _POLLERS:
        logging.getLogger(name).setLevel(logging.WARNING)
    logging.root.setLevel(level)


def _not_a_cancellation(record: logging.LogRecord) -> bool:
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)


def run(app: AbstractAsyncContextManager[Any], listener: socket.socket) -> None:
    """`serve`, on an event loop of its own."""
    import uvloop

    uvloop.run(serve(app, listener))


async def serve(app: AbstractAsyncContextManager[Any], listener: socket.socket) -> None:
    """Open the app, serve it until SIGINT or SIGTERM, drain it, and close it."""
    import uvicorn

    from trunkline.server.http_parser import BoundedParser, keep_sweeping

    class Server(uvicorn.Server):
        def capture_signals(self) -> Any:
            return nullcontext()  # uvicorn's would end the process before the app has closed

    secure, patience = tls.for_server(), seconds(DRAIN, 20)
    config = uvicorn.Config(
        "",
        ssl_context_factory=(lambda config, default: secure) if secure else None,
        http=BoundedParser,
        lifespan="off",
        log_config=None,
        access_log=False,
        forwarded_allow_ips=trusted_proxies(),
        timeout_keep_alive=75,
        timeout_graceful_shutdown=2,
    )
    server = Server(config)
    signalled, loop = asyncio.Event(), asyncio.get_running_loop()

    def on_signal() -> None:
        if signalled.is_set():  # a second one does not wait
            server.handle_exit(signal.SIGTERM, None)
        signalled.set()

    async def stop_when_drained() -> None:
        await signalled.wait()
        if isinstance(config.app, Drainable):
            with suppress(TimeoutError):
                await asyncio.wait_for(config.app.drain(), patience)
        server.handle_exit(signal.SIGTERM, None)

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, on_signal)
    if os.environ.pop(LIFELINE, None):
        threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
    _allow_many_files()
    with listener:
        async with (
            app as config.app,
            in_background(stop_when_drained()),
            in_background(keep_sweeping(server.server_state.connections)),
        ):
            gc.freeze()  # what start-up made is here to stay, so no collection need look at it
            gc.set_threshold(_YOUNG_OBJECTS)
            await server.serve([listener])


def trusted_proxies() -> list[str]:
    """The networks from which `X-Forwarded-Proto` is believed. By default, this machine."""
    given = (os.environ.get(PROXIES) or "127.0.0.1 ::1").replace(",", " ").split()
    try:
        return [] if given == ["none"] else [str(ipaddress.ip_network(each)) for each in given]
    except ValueError as error:  # uvicorn would take it for a name, and trust nobody in silence
        wanted = "addresses or networks, such as 10.0.0.0/8, or be `none`"
        raise Invalid(f"{PROXIES} must list {wanted}: {error}") from None


def _allow_many_files() -> None:
    """Each connection takes one, and many systems allow only 256 or 1,024 until asked."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in 65_536, 10_240, most:
        if 0 < allowed < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
                return


def _stop_at_end_of_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
