"""Our server's own bounds."""

import asyncio
from contextlib import suppress

import pytest
import uvicorn
from starlette.responses import Response

from trunkline.http_parser import BoundedParser
from trunkline.serving import listen

POST = b"POST / HTTP/1.1\r\nHost: x\r\nConnection: close\r\n"


async def measure(scope, receive, send):
    size, event = 0, {"more_body": True}
    while event.get("more_body"):
        size += len((event := await receive()).get("body", b""))
    await Response(str(size))(scope, receive, send)


@pytest.mark.parametrize(
    ("start", "reply"),
    [
        (POST + b"Content-Length: 70000\r\n\r\n", b"70000"),
        (POST + b"Endless: ", b"headers are too large."),
    ],
)
async def test_a_long_body_is_read_and_a_header_that_never_ends_is_refused(start, reply):
    config = uvicorn.Config(measure, http=BoundedParser, lifespan="off", log_config=None)
    config.load()
    options = {"config": config, "server_state": uvicorn.server.ServerState(), "app_state": {}}
    listener = listen("127.0.0.1", 0)
    loop = asyncio.get_running_loop()
    async with await loop.create_server(lambda: BoundedParser(**options), sock=listener):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(start + b"x" * 70_000)
        assert (await reader.read()).endswith(reply)
        writer.close()
        with suppress(ConnectionError):
            await writer.wait_closed()
