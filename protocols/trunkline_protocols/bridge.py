"""A command's standard input and output, carried between two containers on a WebSocket.

`serving` runs beside the command, and starts it once for each connection. This module, run as a
program, is the other end: the gateway starts it in the command's place. Neither end reads the
bytes, so whatever MCP does over stdio it does through them.
"""

import asyncio
import hmac
import logging
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any

import aiohttp
from aiohttp import web

log = logging.getLogger(__name__)

URL, KEY = "TRUNKLINE_BRIDGE", "TRUNKLINE_BRIDGE_KEY"
_CHUNK = 2**16
_HEARTBEAT_SECONDS = 30
_CONNECT_SECONDS = 10
_EXIT_SECONDS = 2
"""For a command to end by itself, once its input has closed."""

_Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


@asynccontextmanager
async def serving(
    command: Sequence[str], env: Mapping[str, str], key: str, listener: socket.socket
) -> AsyncIterator[None]:
    """`env` is all of the command's environment."""

    async def connect(request: web.Request) -> web.StreamResponse:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, f"Bearer {key}".encode()):
            raise web.HTTPUnauthorized
        peer = web.WebSocketResponse(heartbeat=_HEARTBEAT_SECONDS, compress=False)
        await peer.prepare(request)
        async with _running(command, env) as (output, its_input):
            await _until_either(_send(output, peer), _receive(peer, its_input))
        return peer

    async def healthy(_: web.Request) -> web.Response:
        return web.Response()

    app = web.Application()
    app.add_routes([web.get("/", connect), *(web.get(p, healthy) for p in ("/healthz", "/readyz"))])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_EXIT_SECONDS)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()


@asynccontextmanager
async def _running(
    command: Sequence[str], env: Mapping[str, str]
) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        *command, env=env, stdin=pipe, stdout=pipe, start_new_session=True
    )
    assert child.stdout and child.stdin
    try:
        yield child.stdout, child.stdin
    finally:
        try:
            child.stdin.close()
            with suppress(TimeoutError):
                if status := await asyncio.wait_for(child.wait(), _EXIT_SECONDS):
                    log.warning("%s ended with status %d", command[0], status)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)  # and whatever it has started


async def _send(source: asyncio.StreamReader, peer: _Socket) -> None:
    with suppress(ConnectionError):
        while chunk := await source.read(_CHUNK):
            await peer.send_bytes(chunk)


async def _receive(peer: _Socket, sink: asyncio.StreamWriter) -> None:
    with suppress(ConnectionError):
        while (message := await peer.receive()).type is aiohttp.WSMsgType.BINARY:
            sink.write(message.data)
            await sink.drain()


async def _until_either(*directions: Coroutine[Any, Any, None]) -> None:
    tasks = [*map(asyncio.create_task, directions)]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()


async def _stand_in(url: str, key: str) -> None:
    loop, source = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(source), sys.stdin)
    writing, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), sys.stdout
    )
    writing.set_write_buffer_limits(0)  # so that the last of an answer is out before we exit
    sink = asyncio.StreamWriter(writing, protocol, None, loop)
    headers, timeout = {"Authorization": f"Bearer {key}"}, aiohttp.ClientTimeout(_CONNECT_SECONDS)
    async with (
        aiohttp.ClientSession(headers=headers, timeout=timeout, middlewares=[_only_here]) as http,
        http.ws_connect(url, heartbeat=_HEARTBEAT_SECONDS) as peer,
    ):
        await _until_either(_send(source, peer), _receive(peer, sink))


async def _only_here(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """A command could take its bridge's place, and redirect us to what only the gateway reaches."""
    if (response := await send(request)).status != HTTPStatus.SWITCHING_PROTOCOLS:
        response.close()
        raise aiohttp.ClientError(f"it answered HTTP {response.status}")
    return response


def main() -> None:
    if not (url := os.environ.get(URL)):
        sys.exit("this command has no container; run `trunkline deploy` again, and apply its files")
    try:
        asyncio.run(_stand_in(url, os.environ[KEY]))
    except (aiohttp.ClientError, TimeoutError) as error:
        sys.exit(f"no connection to this command's container at {url}: {str(error) or 'timed out'}")


if __name__ == "__main__":
    main()
