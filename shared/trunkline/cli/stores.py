"""What `migrate` and `reseal` work on: the databases of one process, or of each in a fleet."""

import os
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path

from trunkline.config.environment import LOCAL
from trunkline.config.values import GATEWAY
from trunkline.server.serving import sole_use_of
from trunkline.storage import Database, Location
from trunkline.storage.keyring import SEALING_KEY
from trunkline.storage.sealing import Secrets
from trunkline.tasks.rotation import seal_if_agreed
from trunkline_protocols.errors import Invalid


@dataclass(frozen=True)
class Store:
    """One process's data. Its main database is the one with its tasks and its credentials."""

    location: Location
    name: str
    migrations: Path
    secrets: Secrets
    migrate_others: Callable[[Location], Awaitable[None]] | None = None

    def open(self, at: Location) -> AbstractAsyncContextManager[Database]:
        return Database.open(at, self.name, self.migrations, self.secrets)

    async def migrate(self, at: Location) -> bool:
        """Says whether its credentials are all sealed with the newest key."""
        async with self.open(at) as database:
            if self.migrate_others:
                await self.migrate_others(at)
            return await seal_if_agreed(database)


def is_a_fleet(what: str) -> bool:
    return what != GATEWAY and (":" not in what or Path(what).is_file())


def store_of(what: str, data: Path) -> Store:
    """Of `gateway`, or of a service as MODULE:AGENT."""
    return _gateways(data) if what == GATEWAY else _services(what)


def _gateways(data: Path) -> Store:
    from trunkline.fleet.folder import FleetFolder

    entries = entry_points(group="trunkline.gateway")
    folder = Path(os.environ.get("TRUNKLINE_DATA") or FleetFolder(data).gateway)
    location = Location.from_environment(GATEWAY, folder)
    return Store(location, "hops", entries["migrations"].load(), entries["secrets"].load())


def _services(target: str) -> Store:
    from trunkline.kit.agent import load_agent
    from trunkline.kit.journal import migrate_journal
    from trunkline.kit.runs import MIGRATIONS, RUNS
    from trunkline.kit.settings import Settings

    agent = load_agent(target)
    settings = Settings.from_environment(agent.name, needs=())

    async def migrate_others(location: Location) -> None:
        async with agent.tools.resource(replace(settings, data=location)):
            migrate_journal(location)

    secrets = Secrets(RUNS.metadata, expected=bool(settings.push_urls))
    return Store(settings.data, "tasks", MIGRATIONS, secrets, migrate_others)


def for_each_process(name: str, data: Path, verb: str, flags: list[str]) -> None:
    """Run a command for each of a fleet's, with the settings that `up` would give it."""
    from trunkline.fleet.file import find_fleet, load_fleet
    from trunkline.fleet.folder import FleetFolder

    fleet, folder = load_fleet(path := find_fleet(name), secrets=False), FleetFolder(data)
    if not data.is_dir():
        raise Invalid(f"there is no data in {data}; give its --data")
    shared = {k: v for k, v in os.environ.items() if not k.startswith(SEALING_KEY)}
    targets = {GATEWAY: (GATEWAY, dict(os.environ))}
    targets |= {name: (e.run, shared | e.env) for name, e in fleet.agents.items() if e.run}
    modules = os.pathsep.join(filter(None, [str(path.parent), os.environ.get("PYTHONPATH")]))
    with sole_use_of(data, wait=0):
        for service, (target, env) in targets.items():
            own = {"TRUNKLINE_NAME": service, "TRUNKLINE_DATA": str(folder.of(service)), LOCAL: "1"}
            own |= {"PYTHONPATH": modules} if path.name == Path(name).name else {}
            command = [sys.executable, "-P", "-m", "trunkline", verb, target, *flags]
            if subprocess.run(command, env=env | own).returncode:
                raise Invalid(f"stopped at {service}; mend its error, above, and run this again")
