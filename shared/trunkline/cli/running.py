"""Starting things: `trunkline up`, `serve`, `gateway`, `tools`, `guard`, `console` and `demo`."""

import asyncio
import os
import re
import signal
import tempfile
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import TypeAdapter
from typer import Argument, Option

from trunkline.cli.options import DEFAULT_DATA, Data, Host, Port, mention_own_file, with_profile
from trunkline.cli.output import say
from trunkline_protocols.errors import Failed, Invalid
from trunkline_protocols.extension import SKILL_ID

if TYPE_CHECKING:
    from trunkline.client.connection import Profile
    from trunkline_protocols.a2a import Message, Task


FleetName = Annotated[
    str, Argument(help="A fleet file, or the name of a bundled fleet.", callback=mention_own_file)
]
Target = Annotated[
    str, Argument(metavar="MODULE:AGENT", help="A module, and the name of the `Agent` in it.")
]
Name = Annotated[str, Option(help="Its name in the fleet, unless TRUNKLINE_NAME is set.")]
_KEYHOLDER = ("operator", "manager", "inspector")
_REAL_DATA = ("RETAIL_DATA", "RETAIL_REFUND_LIMIT", "TRUNKLINE_DATABASE", "TRUNKLINE_DATABASE_FILE")
_HANDOVER_SECONDS = 5
"""How long to wait for the last process on the same data to finish stopping."""


def up(
    fleet: FleetName = "retail",
    port: Port = 8000,
    host: Host = "127.0.0.1",
    data: Data = DEFAULT_DATA,
    reload: Annotated[
        bool, Option("--reload", help="Restart a service when its source changes.")
    ] = False,
) -> None:
    """Start a fleet, one process for each service, and print `ready URL`.

    It also prints a link to the console, on standard error. It restarts a service that dies.
    SIGINT or SIGTERM stops them all. Each service has a folder of its own in --data.
    """
    from trunkline.launcher.fleet import running_fleet
    from trunkline.server import serving

    async def run() -> None:
        with_link = _offers_link(fleet)  # now, since by `ready` the file may be half edited
        async with running_fleet(fleet, data, host, port, reload=reload) as url:
            print(f"ready {url}", flush=True)
            if with_link:
                say(f"console {_link(data, url, 'operator', _KEYHOLDER)}", aside=True)
            await asyncio.Event().wait()

    serving.start_logging("up")
    until_signalled(run())


def serve(target: Target, port: Port = 8000, host: Host = "127.0.0.1", name: Name = "") -> None:
    """Run one service, from TRUNKLINE_GATEWAY, _NAME, _SECRET and _DATA."""
    from trunkline.kit.agent import load_agent
    from trunkline.kit.app import agent_app
    from trunkline.kit.settings import Settings
    from trunkline.server import serving

    agent = load_agent(target)
    needs = "TRUNKLINE_GATEWAY", "TRUNKLINE_SECRET"
    settings = Settings.from_environment(name or agent.name, needs=needs)
    serving.start_logging(settings.name)
    with (
        serving.listen(host, port) as listener,
        serving.sole_use_of(settings.data.folder, wait=_HANDOVER_SECONDS),
    ):
        serving.run(agent_app(agent, settings, target), listener)


def gateway(fleet: FleetName = "retail", port: Port = 8000, host: Host = "127.0.0.1") -> None:
    """Run a fleet's gateway alone, with its state in TRUNKLINE_DATA."""
    from trunkline.auth.secrets import write_private
    from trunkline.config.values import GATEWAY
    from trunkline.fleet.file import find_fleet, load_fleet
    from trunkline.fleet.folder import ADDRESS_FILE
    from trunkline.server import serving
    from trunkline.storage import Location

    serving.start_logging(GATEWAY)
    loaded = load_fleet(path := find_fleet(fleet), gateway=True)
    folder = Path(os.environ.get("TRUNKLINE_DATA") or DEFAULT_DATA / GATEWAY)
    create_app = entry_points(group="trunkline.gateway")["default"].load()
    app = create_app(loaded, Location.from_environment(GATEWAY, folder), path)
    with (
        serving.listen(host, port) as listener,
        serving.sole_use_of(folder, wait=_HANDOVER_SECONDS),
    ):
        write_private(folder / ADDRESS_FILE, serving.local_url(host, listener.getsockname()[1]))
        try:
            serving.run(app, listener)
        finally:
            (folder / ADDRESS_FILE).unlink(missing_ok=True)


def tools(
    target: Target,
    port: Annotated[int | None, Option(help="Serve /mcp here, and not stdio.")] = None,
    host: Host = "127.0.0.1",
    name: Name = "",
) -> None:
    """Run a service's MCP tool server as a process of its own."""
    from trunkline.kit.agent import load_agent
    from trunkline.kit.settings import Settings
    from trunkline.kit.tool_hosting import serve_stdio, tools_app
    from trunkline.server import serving

    agent = load_agent(target)
    needs = () if port is None else ("TRUNKLINE_SECRET",)
    settings = Settings.from_environment(name or agent.name, needs=needs)
    serving.start_logging(f"{settings.name} tools")
    if port is None:
        asyncio.run(serve_stdio(agent.tools, settings))
    else:
        serving.run(tools_app(agent.tools, settings), serving.listen(host, port))


def guard(
    upstream: Annotated[str, Argument(metavar="URL", help="Where the agent listens.")],
    port: Port = 8000,
    host: Host = "127.0.0.1",
) -> None:
    """Check each call to an agent in any language, from TRUNKLINE_GATEWAY, _NAME and _SECRET."""
    from trunkline.guard import sidecar_app
    from trunkline.server import serving

    if not re.fullmatch(r"https?://[^/@\s]+/?", upstream):
        raise Invalid(f"give the agent's origin, such as http://127.0.0.1:9000, not {upstream!r}")
    serving.start_logging("guard")
    serving.run(sidecar_app(upstream), serving.listen(host, port))


@with_profile(*_KEYHOLDER, user_roles=["customer"], without=["token"])
def console(profile: "Profile") -> None:
    """Print a link that signs in to a local fleet's console, once. By default, as its operator."""
    print(_link(profile.data, profile.url, profile.user or "operator", profile.roles))


def _offers_link(fleet: str) -> bool:
    """Not among logs that are being collected, where it would sign in whoever read it first."""
    from trunkline.fleet.file import find_fleet, load_fleet
    from trunkline.telemetry.logs import log_format

    return log_format() == "text" and load_fleet(find_fleet(fleet)).identity.local_users


def _link(data: Path, url: str, user: str, roles: Sequence[str]) -> str:
    from trunkline.auth.tokens import console_link
    from trunkline.client.connection import person
    from trunkline.fleet.folder import FleetFolder

    return console_link(FleetFolder(data).issuer(), url, person(user, roles))


def until_signalled(work: Coroutine[Any, Any, None]) -> None:
    """Run it, and on SIGINT or SIGTERM cancel it once, so that it can clear up undisturbed."""

    async def run() -> None:
        task, loop = asyncio.create_task(work), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())


@dataclass(frozen=True)
class Scene:
    """A request and its scripted replies. Everything that the fleet says is live."""

    title: str
    user: str
    says: str
    replies: tuple[str, ...] = ()
    to: str | None = None
    manager: str | None = None
    """Who approves, if it comes to that."""
    ends: str = "COMPLETED"
    goes_on: bool = False
    """It is the next turn of the last scene's conversation."""


def demo() -> None:
    """Start the retail fleet on its sample shop, and walk through real requests."""
    from trunkline.fleet.yaml_files import read_yaml
    from trunkline.launcher.fleet import running_fleet
    from trunkline.server import serving

    async def run() -> None:
        script = read_yaml(entry_points(group="trunkline.demos")["retail"].load())
        scenes = TypeAdapter(list[Scene]).validate_python(script)
        say("Starting the retail fleet: a gateway, and a process for each service…")
        with tempfile.TemporaryDirectory(prefix="trunkline-demo-") as folder:
            async with running_fleet("retail", Path(folder), "127.0.0.1", 0):
                conversation = ""
                for number, scene in enumerate(scenes, start=1):
                    say(f"\n{number}. {scene.title}", bold=True)
                    conversation = await _play(scene, Path(folder), conversation)
        say("\nNow try your own: `trunkline up`, then `trunkline ask --as alice 'my orders'`.")

    # The scenes are about the sample shop, and must never touch anyone's real data.
    for setting in _REAL_DATA:
        os.environ.pop(setting, None)
    serving.start_logging("demo")
    until_signalled(run())


async def _play(scene: Scene, data: Path, last_conversation: str) -> str:
    from trunkline.cli.terminal import Terminal
    from trunkline.client.connection import Profile
    from trunkline.dialogue.consent import answer_to
    from trunkline_protocols.a2a.parts import user_message
    from trunkline_protocols.a2a.tasks import approval_of, state_name

    replies = iter(scene.replies)

    def answer(asked: "Task") -> "Message | None":
        if (reply := next(replies, None)) is None:
            return None
        decides = "  [decided by human]" if approval_of(asked) else ""
        say(f"  {scene.user}: {reply}{decides}", "cyan")
        return answer_to(asked, reply)

    say(f"  {scene.user}: {scene.says}", "cyan")
    async with Profile(data, user=scene.user, roles=["customer"]).connect() as customer:
        terminal = Terminal(customer, answer, show_hops=True, margin="    ")
        metadata = {SKILL_ID: scene.to} if scene.to else None
        message = user_message(scene.says, None, metadata)
        message.context_id = last_conversation if scene.goes_on else ""
        task = await terminal.begin(message)
        if scene.manager and (approval := approval_of(task)):

            async def approve() -> None:
                say(f"  {scene.manager} (a manager) approves  [decided by human]", "cyan")
                manager = Profile(data, user=scene.manager, roles=["manager"])
                await manager.api.decide(approval.id, approve=True)

            task, _ = await asyncio.gather(customer.next_change(task, terminal.show), approve())
            terminal.show_outcome(task)
    if (state := state_name(task.status.state)) != scene.ends:
        raise Failed(f"the demo expected this request to end {scene.ends}, and it is {state}")
    return task.context_id
