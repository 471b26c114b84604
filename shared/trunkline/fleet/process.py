"""One child process of a local fleet."""

import asyncio
import logging
import sys
from contextlib import suppress
from dataclasses import dataclass, field

from trunkline.backoff import Backoff
from trunkline.serving import DRAIN, LIFELINE

log = logging.getLogger(__name__)
_GRACE_SECONDS = 10


@dataclass
class Process:
    name: str
    url: str
    arguments: list[str]
    environment: dict[str, str] = field(repr=False)
    run: str = ""
    """The MODULE:AGENT that it loads, unless it is the gateway."""
    _child: asyncio.subprocess.Process | None = field(default=None, compare=False)

    @property
    def exit_code(self) -> int | None:
        return self._child.returncode if self._child else None

    async def start(self) -> None:
        self._child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "trunkline", *self.arguments),
            env={DRAIN: "3"} | self.environment | {LIFELINE: "1"},
            stdin=asyncio.subprocess.PIPE,
            stdout=sys.stderr,  # ours is for `ready URL` alone
        )

    async def keep_running(self) -> None:
        backoff = Backoff(longest=30)
        while self._child:
            started = asyncio.get_running_loop().time()
            code = await self._child.wait()
            await asyncio.sleep(0.5)  # a Ctrl-C reaches it and us at once, and then we stop here
            log.warning("%s stopped (exit code %s); starting it again", self.name, code)
            if asyncio.get_running_loop().time() - started > 60:
                backoff.reset()
            await backoff.wait()
            await self.start()

    async def stop(self) -> None:
        if self._child is None:
            return
        with suppress(ProcessLookupError):
            self._child.terminate()
        try:
            await asyncio.wait_for(self._child.wait(), _GRACE_SECONDS)
        except TimeoutError:
            self._child.kill()
            await self._child.wait()
