"""Keeping a local fleet's processes running, and in step with its files."""

import asyncio
import logging
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from importlib.machinery import PathFinder
from pathlib import Path

import httpx

from trunkline.auth.secrets import write_private
from trunkline.concurrency import in_background, stop
from trunkline.config import tls
from trunkline.config.files import looks
from trunkline.config.values import GATEWAY
from trunkline.fleet.file import files_of_fleet, load_fleet
from trunkline.fleet.folder import STARTED, STARTED_FILE, Started
from trunkline.fleet.model import Fleet, needing_restart
from trunkline.fleet.policies import PolicyStore
from trunkline.launcher.forking import start_together
from trunkline.launcher.process import Process, until_ready
from trunkline_protocols.errors import TrunklineError

log = logging.getLogger(__name__)
Plan = Callable[[Fleet], dict[str, Process]]


class Supervisor:
    """A process supervisor for one fleet. The gateway takes up the fleet file for itself."""

    def __init__(self, path: Path, fleet: Fleet, plan: Plan, *, reload: bool) -> None:
        self._path, self._fleet, self._plan, self._reload = path, fleet, plan, reload
        self._processes = plan(fleet)
        self._gateway = self._processes[GATEWAY]
        self._started_file = Path(self._gateway.environment[STARTED_FILE])
        self._keepers: dict[str, asyncio.Task[None]] = {}
        self._leaving: set[str] = set()
        self._failed: set[str] = set()
        self._changing = asyncio.Lock()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[str]:
        """Gives the gateway's URL once every service is healthy."""
        self._tell_gateway()
        await self._changing.acquire()  # an edit that is made while they start waits its turn
        try:
            async with in_background(self._follow_fleet(), self._follow_sources()):
                await start_together(self._gateway, self._services)
                await until_ready([*self._processes.values()])
                for name, process in self._processes.items():
                    self._keepers[name] = asyncio.create_task(process.keep_running())
                self._changing.release()
                yield self._gateway.url
        finally:
            await stop(self._keepers.values())
            await asyncio.gather(*(process.stop() for process in self._processes.values()))
            self._started_file.unlink(missing_ok=True)

    async def _follow_fleet(self) -> None:
        files, is_good = [self._path], True
        async for edited in looks(files.copy):
            async with self._changing:
                if edited or not is_good:  # what it lacked may be in another file
                    files[:], is_good = files_of_fleet(self._path), await self._replan()
                for name in [name for name in self._leaving if await self._has_drained(name)]:
                    log.warning("stopping %s, which has left the fleet file", name)
                    await self._end(name)
                    self._leaving.discard(name)

    async def _replan(self) -> bool:
        """False if the file is broken, of which the gateway will say more."""
        try:
            if (fleet := load_fleet(self._path)) == self._fleet:
                return True
            PolicyStore(fleet).read_all()
            planned = self._plan(fleet)
        except TrunklineError:
            return False
        changed = [name for name, old in self._processes.items() if planned.get(name, old) != old]
        if self._reload and needing_restart(self._fleet, fleet):
            changed.append(GATEWAY)
        for name in () if self._reload else changed:
            log.warning("restart `up`, or give it --reload, to take up the settings of %s", name)
        starting = [*planned.keys() - self._processes.keys(), *(changed if self._reload else ())]
        self._fleet, self._leaving = fleet, self._processes.keys() - planned.keys()
        await self._restart([planned[name] for name in starting], "the fleet file")
        return True

    async def _follow_sources(self) -> None:
        if not self._reload:
            return
        from watchfiles import PythonFilter, awatch

        logging.getLogger("watchfiles").setLevel(logging.WARNING)  # it would log its own log
        places = (p for each in self._services for p in (_own_source(each), *_import_path(each)))
        folders = {self._path.parent, *filter(Path.is_dir, places)}
        async for changes in awatch(
            *folders, watch_filter=PythonFilter(), ignore_permission_denied=True
        ):
            async with self._changing:
                edited = [Path(file) for _, file in changes]
                await self._restart(self._made_of(edited), min(edited).name)

    @property
    def _services(self) -> list[Process]:
        return [each for each in self._processes.values() if each.run]

    def _made_of(self, files: list[Path]) -> list[Process]:
        """A file in some service's own package is its alone. Any other may be anyone's."""
        services = self._services
        owners = [[s for s in services if file.is_relative_to(_own_source(s))] for file in files]
        return [each for each in services if any(each in own or not own for own in owners)]

    async def _restart(self, processes: list[Process], why: str) -> None:
        running = [each.name for each in processes if each.name in self._processes]
        for each in processes:
            verb = "restarting" if each.name in running else "starting"
            log.warning("%s changed; %s %s", why, verb, each.name)
        await asyncio.gather(*map(self._end, running))
        self._processes |= {each.name: each for each in processes}
        self._failed -= {each.name for each in processes}
        self._tell_gateway()
        for each in processes:
            self._keepers[each.name] = asyncio.create_task(self._start(each))

    async def _start(self, process: Process) -> None:
        """One that cannot start is tried again, as after a crash.

        With `reload` it waits for the next edit instead, so that its error stays on the screen.
        """
        await process.start()
        try:
            await until_ready([process])
            log.warning("%s is ready", process.name)
        except TrunklineError as error:
            log.error("%s", error)
            self._failed.add(process.name)
            self._tell_gateway()
        if process.exit_code is None or not self._reload:
            await process.keep_running()

    async def _end(self, name: str) -> None:
        await stop([self._keepers.pop(name)])
        await self._processes[name].stop()
        del self._processes[name]

    def _tell_gateway(self) -> None:
        started = {
            it.name: Started(url=it.url, secret=it.credential[1], failed=it.name in self._failed)
            for it in self._services
            if it.arguments[0] == "serve"
        }
        write_private(self._started_file, STARTED.dump_json(started).decode())

    async def _has_drained(self, name: str) -> bool:
        """The gateway knows an agent's secret until that has no open tasks."""
        form, credential = {"grant_type": "client_credentials"}, self._processes[name].credential
        async with httpx.AsyncClient(verify=tls.for_client() or True, trust_env=False) as http:
            with suppress(httpx.HTTPError):
                url = f"{self._gateway.url}/oauth/token"
                asked = await http.post(url, auth=credential, data=form)
                return asked.status_code == 401
        return False


def _import_path(process: Process) -> list[Path]:
    paths = [os.curdir, *process.environment.get("PYTHONPATH", "").split(os.pathsep)]
    return [Path(path).resolve() for path in paths if Path(path).is_dir()]


def _own_source(process: Process) -> Path:
    """The package that its `run` is in or, if there is none, that module's file."""
    top = process.run.partition(":")[0].partition(".")[0]
    spec = PathFinder.find_spec(top, [*map(str, _import_path(process)), *sys.path])
    places = spec and [*(spec.submodule_search_locations or ()), spec.origin]
    return Path((places and places[0]) or top).resolve()
