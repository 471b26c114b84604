"""The child processes of a local fleet: their ports, starting them, and waiting for them."""

import asyncio
import logging
import socket
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Protocol

import httpx

from trunkline.concurrency import Backoff
from trunkline.config import tls
from trunkline.fleet.folder import START_SECONDS
from trunkline.server.serving import DRAIN, LIFELINE, listen
from trunkline_protocols.errors import Invalid, Unavailable

log = logging.getLogger(__name__)
_GRACE_SECONDS = 10


class Child(Protocol):
    """A running process, whether it was spawned or forked."""

    @property
    def returncode(self) -> int | None: ...

    async def wait(self) -> int | None: ...

    def terminate(self) -> None: ...

    def kill(self) -> None: ...


@dataclass
class Process:
    """A gateway, a service or a tool server, and how to start it."""

    name: str
    url: str
    arguments: list[str]
    environment: dict[str, str] = field(repr=False)
    run: str = ""
    """The MODULE:AGENT that it loads, unless it is the gateway."""
    child: Child | None = field(default=None, compare=False)

    @property
    def exit_code(self) -> int | None:
        return self.child.returncode if self.child else None

    @property
    def credential(self) -> tuple[str, str]:
        return self.environment["TRUNKLINE_NAME"], self.environment["TRUNKLINE_SECRET"]

    @property
    def command(self) -> list[str]:
        return [sys.executable, "-P", "-m", "trunkline", *self.arguments]

    @property
    def whole_environment(self) -> dict[str, str]:
        return {DRAIN: "3"} | self.environment | {LIFELINE: "1"}

    async def start(self) -> None:
        """In a new interpreter, which reads all code as it is now."""
        self.child = await asyncio.create_subprocess_exec(
            *self.command,
            env=self.whole_environment,
            stdin=asyncio.subprocess.PIPE,
            stdout=sys.stderr,  # ours is for `ready URL` alone
        )

    async def keep_running(self) -> None:
        backoff = Backoff(longest=30)
        while self.child:
            started = asyncio.get_running_loop().time()
            code = await self.child.wait()
            await asyncio.sleep(0.5)  # a Ctrl-C reaches it and us at once, and then we stop here
            log.warning("%s stopped (exit code %s); starting it again", self.name, code)
            if asyncio.get_running_loop().time() - started > 60:
                backoff.reset()
            await backoff.wait()
            await self.start()

    async def stop(self) -> None:
        if self.child is None:
            return
        with suppress(ProcessLookupError):
            self.child.terminate()
        try:
            await asyncio.wait_for(self.child.wait(), _GRACE_SECONDS)
        except TimeoutError:
            self.child.kill()
            await self.child.wait()


async def until_ready(processes: list[Process]) -> None:
    """An agent that runs elsewhere and is down does not hold up the others."""
    deadline = asyncio.get_running_loop().time() + START_SECONDS
    async with httpx.AsyncClient(verify=tls.for_client() or True, trust_env=False) as http:
        for process in reversed(processes):  # the gateway last, once it can have every card
            while not await _is_ready(http, process):
                if dead := [each.name for each in processes if each.exit_code is not None]:
                    raise Unavailable(f"{dead[0]} could not start; its own error is above")
                if asyncio.get_running_loop().time() > deadline:
                    raise Unavailable(f"{process.name} is not ready after {START_SECONDS} s")
                await asyncio.sleep(0.05)


async def _is_ready(http: httpx.AsyncClient, process: Process) -> bool:
    try:
        response = await http.get(f"{process.url}/readyz", timeout=1)
    except httpx.HTTPError:
        return False
    agents = response.json().get("agents", {})
    if agents.get("refused"):
        raise Invalid("the gateway refused an agent's card; its reason is above")
    return response.is_success and not agents.get("starting")


class Ports(ExitStack):
    """A local fleet's ports, each held until this is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._given: dict[str, int] = {}

    def of(self, name: str, host: str, port: int = 0) -> int:
        """The same each time for one name. Port 0 is any free port."""
        if name not in self._given:
            with listen(host, port) as free:
                family, address = free.family, free.getsockname()
            # Linux offers a bound port to nobody else, refuses connections to it, and still lets
            # our process listen on it. Other systems would not let it listen.
            if sys.platform == "linux":
                holder = self.enter_context(socket.socket(family))
                holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                holder.bind(address)
            self._given[name] = address[1]
        return self._given[name]
