"""Running a whole fleet on this machine, one process for each service."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from pydantic_core import to_json

from trunkline.config import tls
from trunkline.config.environment import LOCAL
from trunkline.config.values import GATEWAY
from trunkline.fleet.file import find_fleet, load_fleet
from trunkline.fleet.folder import STARTED_FILE, FleetFolder
from trunkline.fleet.model import Fleet
from trunkline.fleet.policies import PolicyStore
from trunkline.fleet.team_files import check_team_files
from trunkline.launcher.process import Ports, Process
from trunkline.launcher.supervisor import Supervisor
from trunkline.server.serving import local_url, sole_use_of

_LOOPBACK = "127.0.0.1"


@asynccontextmanager
async def running_fleet(
    name: str, data: Path, host: str, port: int, *, reload: bool = False
) -> AsyncIterator[str]:
    """Gives the gateway's URL once every service is healthy. Port 0 is any free port."""
    path = find_fleet(name)
    fleet = load_fleet(path)
    check_team_files(fleet)
    tls.for_server()
    PolicyStore(fleet).read_all()  # a bad file must stop us before anything is written
    async with AsyncExitStack() as stack:
        ports = stack.enter_context(Ports())
        port = ports.of(GATEWAY, host, port)
        stack.enter_context(sole_use_of(data, wait=0.5))
        modules = path.parent if path.name == Path(name).name else None  # not if bundled
        plan = partial(_plan, path, modules, FleetFolder(data), host, port, ports)
        supervisor = Supervisor(path, fleet, plan, reload=reload)
        yield await stack.enter_async_context(supervisor.running())


def _plan(
    path: Path,
    modules: Path | None,
    folder: FleetFolder,
    host: str,
    port: int,
    ports: Ports,
    fleet: Fleet,
) -> dict[str, Process]:
    """The gateway comes first. A new plan moves nobody to another port."""
    arguments = ["gateway", str(path), "--host", host, "--port", str(port)]
    gateway = Process(GATEWAY, local_url(host, port), arguments, {**os.environ, LOCAL: "1"})
    gateway.environment["TRUNKLINE_DATA"] = str(folder.of(GATEWAY))
    gateway.environment[STARTED_FILE] = str(folder.path.absolute() / "started.json")
    processes, inherited = {GATEWAY: gateway}, _without_secrets(fleet)

    def add(name: str, command: str, run: str, environment: dict[str, str]) -> str:
        free = ports.of(name, _LOOPBACK)
        url, arguments = local_url(_LOOPBACK, free), ["--port", str(free)]
        arguments += ["--name", environment["TRUNKLINE_NAME"]]  # for `ps` to show
        processes[name] = Process(name, url, [command, run, *arguments], environment, run)
        return url

    for name, entry in fleet.agents.items():
        if entry.run is None:
            continue
        secret = entry.secret.get_secret_value() if entry.secret else folder.secret(name)
        environment = inherited | entry.env | {LOCAL: "1"}
        environment.update(TRUNKLINE_GATEWAY=gateway.url, TRUNKLINE_DATA=str(folder.of(name)))
        environment.update(TRUNKLINE_NAME=name, TRUNKLINE_SECRET=secret)
        if modules:
            paths = [str(modules), environment.get("PYTHONPATH", "")]
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        if entry.models:
            environment.pop("TRUNKLINE_MODELS_FILE", None)
            environment["TRUNKLINE_MODELS"] = to_json(entry.models).decode()
        if entry.tools == "http":
            url = add(f"the tool server of {name}", "tools", entry.run, dict(environment))
            environment["TRUNKLINE_TOOLS"] = f"{url}/mcp"
        elif entry.tools:
            environment["TRUNKLINE_TOOLS"] = entry.tools
        add(name, "serve", entry.run, environment)
    return processes


def _without_secrets(fleet: Fleet) -> dict[str, str]:
    """Our environment, less what is for the gateway or for one agent alone."""
    secrets = fleet.secrets()
    ours = re.compile(r"TRUNKLINE_(\w*SECRET|TOKEN|SEALING_KEY)(_FILE)?")
    return {k: v for k, v in os.environ.items() if v not in secrets and not ours.fullmatch(k)}
