"""`trunkline deploy`, and `trunkline bridge`, which its files run."""

import asyncio
import os
import re
import shlex
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from trunkline.cli.options import Host, Port, with_options
from trunkline.cli.output import say
from trunkline.cli.running import until_signalled
from trunkline_protocols.errors import Invalid

if TYPE_CHECKING:
    from trunkline.deployment.image import Image
    from trunkline.deployment.plan import Plan

app = typer.Typer(help="Write the files that run a fleet in containers.", no_args_is_help=True)
_IMAGE = "registry.example.com/trunkline:0.1.0"
_OVERLAY = "deploy/trunkline.yaml"
_SHORTEST_KEY = 16
_LOOPBACK = re.compile(r"://(localhost|127\.[\d.]+|\[::1\])(?![\w.-])")


@dataclass(frozen=True)
class Wanted:
    """The options that both commands share."""

    fleet: Annotated[str, Argument(help="A fleet file, or the name of a bundled fleet.")] = (
        "trunkline.yaml"
    )
    out: Annotated[Path, Option(metavar="DIR", help="Where to write.")] = Path()
    replicas: Annotated[
        int,
        Option(min=1, max=100, help="Copies of each agent. With 1, its data folder is a volume."),
    ] = 1
    dockerfile: Annotated[
        Path | None,
        Option(metavar="FILE", help="A Dockerfile of your own, which is built in its folder."),
    ] = None
    force: Annotated[bool, Option("--force", help="Replace files that were edited.")] = False


@app.command()
@with_options(Wanted)
def compose(
    wanted: Wanted,
    name: Annotated[str, Option(help="The Compose project's name, if not its folder's.")] = "",
    port: Annotated[int, Option(min=1, max=65535, help="The port to publish on 127.0.0.1.")] = 8000,
) -> None:
    """Write compose.yaml and deploy/, with PostgreSQL and nginx."""
    from trunkline.deployment.compose import SECRETS_SCRIPT, compose_files

    _check_name("--name", name or "default")
    plan, image, out = _prepare(wanted)
    options = ["--name", name] * bool(name) + ["--port", str(port)] * (port != 8000)
    files = compose_files(plan, image, out, name, port)
    _write(wanted, plan, files | image.files, "compose", options)
    for file in plan.source.mounts:
        if not file.stat().st_mode & stat.S_IROTH:
            _warn(f"the gateway's user cannot read {file}; run `chmod o+r` on it")
    variables = [
        each if needed else f"{each} (optional)" for each, needed in plan.variables.items()
    ]
    _next_steps(
        wanted,
        *_wheel_step(image, out),
        f"{SECRETS_SCRIPT}    # writes .env; keep that out of version control",
        *([f"# add to .env: {', '.join(variables)}"] if variables else []),
        "docker compose up --build",
    )


@app.command()
@with_options(Wanted)
def kubernetes(
    wanted: Wanted,
    image: Annotated[str, Option(help="The name under which you push the image.")] = _IMAGE,
    namespace: Annotated[
        str, Option(help="The Kubernetes namespace, which is the fleet's alone.")
    ] = "trunkline",
    opened: Annotated[
        list[str] | None,
        Option(
            "--open",
            metavar="AGENT",
            help="An agent that may reach any network address. May repeat.",
        ),
    ] = None,
) -> None:
    """Write deploy/kubernetes, for `kubectl apply -k`."""
    from trunkline.deployment.kubernetes import FOLDER, kubernetes_files, secrets_wanted

    _check_name("--namespace", namespace)
    plan, built, out = _prepare(wanted)
    running, opened = plan.source.running, opened or []
    for agent in set(opened) - running.keys() - plan.source.commands.keys():
        raise Invalid(f"--open {agent}: the fleet has no such agent with `run:` or a command")
    options = ["--image", image] * (image != _IMAGE)
    options += ["--namespace", namespace] * (namespace != "trunkline")
    options += [word for agent in opened for word in ("--open", agent)]
    files = kubernetes_files(plan, image, namespace, opened)
    _write(wanted, plan, files | built.files, "kubernetes", options)
    for agent, entry in running.items():
        if entry.get("models") and agent not in opened:
            _warn(
                f"the network policy keeps {agent} from its own `models`; move them to the "
                f"fleet's `models`, or give --open {agent}"
            )
    places = [os.path.relpath(path, out) for path in (built.dockerfile, built.context)]
    _next_steps(
        wanted,
        *_wheel_step(built, out),
        shlex.join(["docker", "build", "--push", "--tag", image, "--file", *places]),
        "# label PostgreSQL's namespace trunkline-database=true",
        "# label your ingress's namespace trunkline-client=true; send it to gateway-service:8000",
        f"# in the namespace {namespace}, make these Secrets with these keys:",
        *(f"#   {line}" for line in secrets_wanted(plan)),
        f"kubectl apply -k {FOLDER}",
    )


def bridge(
    words: Annotated[list[str], Argument(metavar="-- COMMAND...", help="The server's command.")],
    port: Port = 8000,
    host: Host = "127.0.0.1",
) -> None:
    """Run a stdio MCP server for a gateway elsewhere, which has TRUNKLINE_BRIDGE_KEY."""
    from trunkline.config.environment import setting
    from trunkline.deployment.bridged import unpacked
    from trunkline.server.serving import listen, start_logging
    from trunkline_protocols.bridge import KEY, serving

    if len(key := setting(KEY)) < _SHORTEST_KEY or not (key.isascii() and key.isprintable()):
        raise Invalid(f"set {KEY} to a secret of at least {_SHORTEST_KEY} ASCII characters")
    command, env = unpacked(words)

    async def run() -> None:
        async with serving(command, env, key, listen(host, port)):
            await asyncio.Event().wait()

    start_logging("bridge")
    until_signalled(run())


def _prepare(wanted: Wanted) -> tuple["Plan", "Image", Path]:
    from trunkline.deployment.image import Image, image_of
    from trunkline.deployment.plan import plan_of
    from trunkline.deployment.source import plain, read_source

    out = plain(wanted.out)
    plan = plan_of(read_source(_fleet_file(wanted.fleet, out)), wanted.replicas)
    if wanted.dockerfile is None:
        return plan, image_of(plan.source, out), out
    if not (own := plain(wanted.dockerfile)).is_file():
        raise Invalid(f"--dockerfile: there is no file {own}")
    return plan, Image(own.parent, own), out


def _fleet_file(name: str, out: Path) -> Path:
    """A bundled fleet is in the image, so its settings go in a file that extends it."""
    from trunkline.deployment.output import from_template
    from trunkline.fleet.file import find_fleet
    from trunkline.fleet.yaml_files import read_yaml

    if (path := find_fleet(name)) == Path(name).absolute():
        return path
    try:
        if not (overlay := out / _OVERLAY).exists():
            overlay.parent.mkdir(parents=True, exist_ok=True)
            overlay.write_text(from_template("trunkline.yaml", name=name), encoding="utf-8")
    except OSError as error:
        raise Invalid(f"cannot write {overlay}: {error.strerror}") from None
    if not (isinstance(found := read_yaml(overlay), dict) and found.get("extends") == name):
        raise Invalid(f"{overlay} does not extend {name}; name that file, or give another --out")
    return overlay


def _write(
    wanted: Wanted, plan: "Plan", files: dict[str, str], kind: str, options: list[str]
) -> None:
    """The files record the command that would write them again, from their own folder."""
    from trunkline.deployment.output import write_all

    out = wanted.out
    command = ["trunkline", "deploy", kind, os.path.relpath(plan.source.path, out)]
    command += ["--replicas", str(wanted.replicas)] * (wanted.replicas != 1)
    if wanted.dockerfile:
        command += ["--dockerfile", os.path.relpath(wanted.dockerfile, out)]
    write_all(out, files, shlex.join([*command, *options]), force=wanted.force)
    say(f"Wrote {', '.join(files)}.")
    for doubt in _doubts(plan):
        _warn(doubt)


def _doubts(plan: "Plan") -> Iterator[str]:
    from trunkline.deployment.image import is_bundled

    texts = [*plan.source.outward_texts(), *map(str, plan.settings)]
    for host in sorted({found[1] for text in texts for found in _LOOPBACK.finditer(text)}):
        yield f"the fleet has a URL at {host}, which in a container is that container itself"
    for each in plan.services[1:]:
        if not (each.keeps_folder or is_bundled(plan.source.running[each.name]["run"])):
            yield f"{each.name} has replicas, so any files in its data folder are not kept"
    if plan.source.written.get("grpc"):
        yield "these files publish only HTTP; add the gateway's gRPC port yourself"


def _wheel_step(image: "Image", out: Path) -> list[str]:
    folder = shlex.quote(os.path.relpath(image.context / ".wheels", out))
    step = f"pip wheel --no-deps --wheel-dir {folder} PATH_OF_A_TRUNKLINE_CHECKOUT"
    return [step] if image.files else []


def _next_steps(wanted: Wanted, *steps: str) -> None:
    there = [shlex.join(["cd", str(wanted.out)])] * (wanted.out != Path())
    say("\n  ".join(["Next:", *there, *steps]))


def _check_name(option: str, name: str) -> None:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise Invalid(f"{option} must be up to 63 small letters and digits, with - between them")


def _warn(text: str) -> None:
    say(f"warning: {text}", "yellow", aside=True)
