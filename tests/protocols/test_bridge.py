"""A command behind its bridge behaves as it would on a pipe, for whoever has the key."""

import asyncio
import os
import sys
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager

import psutil
import pytest
from starlette.responses import RedirectResponse

from tests.support.lab import served
from tests.support.processes import free_port, trunkline
from tests.support.waiting import PATIENCE, eventually
from trunkline.server.serving import listen
from trunkline_protocols.bridge import KEY, URL, serving

SECRET = "the-key-of-this-bridge"


@asynccontextmanager
async def bridge(script):
    port, env = free_port(), {"PATH": os.environ["PATH"]}
    async with asyncio.timeout(PATIENCE):
        async with serving(["sh", "-c", script], env, SECRET, listen("127.0.0.1", port)):
            yield f"http://127.0.0.1:{port}"


def stand_in(url, key=SECRET):
    command = sys.executable, "-m", "trunkline_protocols.bridge"
    pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
    return asyncio.create_subprocess_exec(*command, env={URL: url, KEY: key}, **pipes)


async def complaint_of(process):
    said = await process.stderr.read()
    assert await process.wait() == 1
    return said.decode()


async def test_every_byte_crosses_both_ways_even_if_the_command_then_exits():
    sent = os.urandom(5_000_000)
    async with bridge(f"head -c {len(sent)}") as url:
        process = await stand_in(url)
        process.stdin.write(sent)
        assert await process.stdout.read() == sent
        await process.wait()


async def test_a_command_and_its_children_end_with_their_connection():
    async with bridge("sleep 600 & echo $!; cat") as url:
        process = await stand_in(url)
        child = psutil.Process(int(await process.stdout.readline()))
        process.kill()
        await process.wait()
        await eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


async def test_nothing_is_run_for_a_wrong_key(tmp_path):
    async with bridge(f"touch {tmp_path}/ran") as url:
        assert "HTTP 401" in await complaint_of(await stand_in(url, "another-key"))
    assert not (tmp_path / "ran").exists()


async def test_the_gateways_end_follows_no_redirect(tmp_path):
    async with bridge(f"touch {tmp_path}/ran") as url, served(RedirectResponse(url)) as first:
        assert "HTTP 307" in await complaint_of(await stand_in(first.url))


@pytest.mark.parametrize(
    ("key", "fault"), [("short", "at least 16"), (SECRET, "there is no program no-such-server")]
)
def test_a_bridge_that_could_not_work_says_why(key, fault):
    done = trunkline("bridge", "--port", free_port(), "--", "no-such-server", env={KEY: key})
    assert done.returncode != 0 and fault in done.stderr
