"""Starting a fleet's processes together, as forks of one process that has imported the SDKs.

`up` does not fork itself, since it holds every secret. It runs `preloader.py` with only the
variables that all the processes have, and adopts its children when it exits. `multiprocessing`'s
fork server would have our whole environment, and would stay on as their parent.
"""

import asyncio
import ctypes
import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from trunkline.launcher.process import Process

_PRELOADER = Path(__file__).with_name("preloader.py")
_FOR_ALL = """setproctitle trunkline.cli trunkline.kit.app trunkline.server.http_parser uvloop
yaml alembic.command""".split()
_FOR_SERVICES = ["trunkline.kit.inputs", "trunkline.kit.journal", "trunkline.kit.tool_hosting"]
"""Imported while the gateway, which has most to do, is already starting."""
_PR_SET_CHILD_SUBREAPER = 36
_adopters: set[object] = set()


class Fork:
    """An adopted child, with what `Process` uses of `asyncio.subprocess.Process`."""

    def __init__(self, pid: int, stdin: asyncio.WriteTransport) -> None:
        self.returncode: int | None = None
        self._pid, self._stdin = pid, stdin
        self._ended = asyncio.Event()
        threading.Thread(target=self._reap, args=[asyncio.get_running_loop()], daemon=True).start()

    async def wait(self) -> int | None:
        await self._ended.wait()
        return self.returncode

    def terminate(self) -> None:
        self._signal(signal.SIGTERM)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)

    def _reap(self, loop: asyncio.AbstractEventLoop) -> None:
        self.returncode = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        loop.call_soon_threadsafe(self._stdin.close)
        loop.call_soon_threadsafe(self._ended.set)


async def start_together(gateway: Process, services: list[Process]) -> None:
    """Only Linux forks: macOS's own libraries are not safe in a fork, and it cannot adopt."""
    if services and sys.platform == "linux":
        with _adopting_orphans() as can_adopt:
            if can_adopt:
                await _fork(gateway, services)
    for process in gateway, *services:
        if process.child is None:
            await process.start()


async def _fork(gateway: Process, services: list[Process]) -> None:
    """However this ends, each process that was forked has its `child`, and can be stopped."""
    waiting: dict[int, tuple[Process, asyncio.WriteTransport]] = {}
    reports, reporting = os.pipe()
    with ExitStack() as theirs:
        theirs.callback(os.close, reporting)
        for process in gateway, *services:
            reading, writing = os.pipe()
            theirs.callback(os.close, reading)
            waiting[reading] = process, await _send_command(process, writing)
        first, *rest = map(str, waiting)
        preloader = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", _PRELOADER, str(reporting)),
            *(*_FOR_ALL, first, *_FOR_SERVICES, *rest),
            env=_common_environment([gateway, *services]),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=sys.stderr,
            pass_fds=[reporting, *waiting],
        )
    try:
        await preloader.wait()
    finally:
        if preloader.returncode is None:
            preloader.kill()
            await preloader.wait()
        with os.fdopen(reports) as lines:  # each child closes it first of all
            for pipe, pid in (map(int, line.split()) for line in lines):
                process, stdin = waiting.pop(pipe)
                process.child = Fork(pid, stdin)
        for _, unused in waiting.values():
            unused.close()


async def _send_command(process: Process, pipe: int) -> asyncio.WriteTransport:
    """The pipe stays open, since the process stops at the end of its input."""
    loop = asyncio.get_running_loop()
    stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(pipe, "wb"))
    stdin.write(json.dumps([process.command, process.whole_environment]).encode() + b"\n")
    return stdin


def _common_environment(processes: list[Process]) -> dict[str, str]:
    """What they all have, and our PYTHONPATH, to which a service adds its fleet's folder."""
    common = set.intersection(*(set(each.whole_environment.items()) for each in processes))
    return dict(common) | {k: v for k, v in os.environ.items() if k == "PYTHONPATH"}


@contextmanager
def _adopting_orphans() -> Iterator[bool]:
    """Only while a fleet starts, since we would never reap a crashed service's own children."""

    def adopt() -> bool:
        on = ctypes.c_ulong(bool(_adopters))
        return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, on) == 0)

    _adopters.add(this_fleet := object())
    try:
        yield adopt()
    finally:
        _adopters.remove(this_fleet)
        adopt()
