"""The containers of a fleet, and what each is given. Compose and Kubernetes both follow this."""

import re
from dataclasses import dataclass
from typing import Literal

from trunkline.config.values import GATEWAY
from trunkline.deployment.bridged import packed
from trunkline.deployment.output import as_yaml
from trunkline.deployment.source import MOUNTED_AT, Source, refuse_written_secrets
from trunkline.fleet.commands import BRIDGE, BRIDGE_KEY, COMMANDS
from trunkline.fleet.model import variable
from trunkline.fleet.yaml_files import texts_in, variables_in
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json

PORT = 8000
USER = 10001
_LISTEN = ("--host", "0.0.0.0", "--port", str(PORT))
_KEY = f"TRUNKLINE_{BRIDGE_KEY}"
_TAKEN = "nginx postgres databases localhost public none template0 template1".split()
"""By the other containers, or by PostgreSQL as the name of a role or a database."""
_PRIVATE_NETWORKS = "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7 127.0.0.1 ::1"
"""Where a proxy in front of a container is. Nothing else is let through to the gateway's port."""


@dataclass(frozen=True)
class Secret:
    """One that the deployment itself needs, and that the fleet file does not name."""

    host: str
    kind: Literal["secret", "database", "sealing-key"]


@dataclass(frozen=True)
class Address:
    """The URL of another container."""

    host: str


Setting = str | Secret | Address
"""Text is as in a fleet file, where `${NAME}` is one of the user's variables."""


@dataclass(frozen=True)
class Service:
    """The gateway, an agent with `run:`, or an `mcp:` command behind its bridge."""

    name: str
    host: str
    """Its name in DNS, and that of its database and role."""
    command: tuple[str, ...]
    environment: dict[str, Setting]
    replicas: int
    keeps_folder: bool
    """Whether its data folder is a volume. Replicas could not share one."""

    @property
    def is_bridge(self) -> bool:
        return self.command[0] == "bridge"


@dataclass(frozen=True)
class Plan:
    source: Source
    services: tuple[Service, ...]
    """The gateway comes first."""

    @property
    def settings(self) -> list[Setting]:
        return [value for service in self.services for value in service.environment.values()]

    @property
    def secrets(self) -> list[Secret]:
        return [*dict.fromkeys(each for each in self.settings if isinstance(each, Secret))]

    @property
    def variables(self) -> dict[str, bool]:
        """Each of the user's, and whether it must be set."""
        found = variables_in(self.settings)
        required = {each[1] for each in found if each[2] is None}
        return {name: name in required for name in sorted({each[1] for each in found})}


def plan_of(source: Source, replicas: int) -> Plan:
    agents = [_agent(source, name, entry, replicas) for name, entry in source.running.items()]
    agents += [_bridge(source, name, entry) for name, entry in source.commands.items()]
    plan = Plan(source, (_gateway(source, agents, max(replicas, 2)), *agents))
    hosts: dict[str, str] = {}
    for each in agents:
        if (other := hosts.setdefault(each.host, each.name)) != each.name:
            raise Invalid(f"{other} and {each.name} would both be the host {each.host}; rename one")
    for name in (*plan.variables, *(name for each in agents for name in each.environment)):
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            why = "use letters, digits and _, and do not start with a digit"
            raise Invalid(f"{source.path}: a container cannot have the variable {name!r}; {why}")
    return plan


def _gateway(source: Source, agents: list[Service], replicas: int) -> Service:
    environment: dict[str, Setting] = {
        "TRUNKLINE_DATA": f"/data/{GATEWAY}",
        "TRUNKLINE_DATABASE": Secret(GATEWAY, "database"),
        "TRUNKLINE_SEALING_KEY": Secret(GATEWAY, "sealing-key"),
        "TRUNKLINE_TRUSTED_PROXIES": _PRIVATE_NETWORKS,
        COMMANDS: "bridged",  # even with none yet, since its fleet file may gain one
    }
    for agent in agents:
        if agent.is_bridge:
            environment[variable(agent.name, BRIDGE)] = Address(agent.host)
            environment[variable(agent.name, BRIDGE_KEY)] = agent.environment[_KEY]
            continue
        environment[variable(agent.name, "URL")] = Address(agent.host)
        if isinstance(secret := agent.environment["TRUNKLINE_SECRET"], Secret):
            environment[variable(agent.name, "SECRET")] = secret
    for name, required in source.variables.items():  # a default stays in the fleet file
        environment.setdefault(name, f"${{{name}}}" if required else f"${{{name}:-}}")
    command = ("gateway", f"{MOUNTED_AT}/{source.mounts[source.path]}", *_LISTEN)
    return Service(GATEWAY, GATEWAY, command, environment, replicas, keeps_folder=False)


def _agent(source: Source, name: str, entry: Json, replicas: int) -> Service:
    given = {key: entry.get(key) for key in ("secret", "env", "models")}
    refuse_written_secrets(given, source.path, ("agents", name))
    _refuse_provider_keys(source, name, given)
    if variables_in(entry["run"]):
        raise Invalid(f"{source.path}: agents.{name}.run cannot have a variable in a container")
    host, own = _host(name), {str(k): str(v) for k, v in entry.get("env", {}).items()}
    environment: dict[str, Setting] = {"TRUNKLINE_DATABASE": Secret(host, "database")}
    if "TRUNKLINE_PUSH_URLS" in own:
        environment["TRUNKLINE_SEALING_KEY"] = Secret(host, "sealing-key")
    environment |= own
    environment |= {
        "TRUNKLINE_GATEWAY": Address(GATEWAY),
        "TRUNKLINE_NAME": name,
        "TRUNKLINE_SECRET": str(entry["secret"]) if entry.get("secret") else Secret(host, "secret"),
        "TRUNKLINE_DATA": "/data/service",
    }
    if tools := entry.get("tools"):  # over stdio they are a process of their own too
        environment["TRUNKLINE_TOOLS"] = "stdio" if tools == "http" else str(tools)
    if entry.get("models"):
        environment["TRUNKLINE_MODELS"] = as_yaml(entry["models"], variables_as_blocks=True)
    command = ("serve", str(entry["run"]), *_LISTEN)
    return Service(name, host, command, environment, replicas, keeps_folder=replicas == 1)


def _bridge(source: Source, name: str, entry: Json) -> Service:
    """It has no database, and no secret that anything but the bridge itself accepts."""
    given = {key: entry.get(key) for key in ("mcp", "env")}
    refuse_written_secrets(given, source.path, ("agents", name))
    _refuse_provider_keys(source, name, given)
    for found in variables_in(given):
        if found[1].startswith("TRUNKLINE_"):
            raise Invalid(f"{source.path}: agents.{name} cannot be given our own {found[1]}")
    host, env = _host(name), {str(k): str(v) for k, v in entry.get("env", {}).items()}
    words, own = packed([*map(str, entry["mcp"])], env)
    environment: dict[str, Setting] = {_KEY: Secret(host, "secret"), "HOME": "/data", **own}
    command = ("bridge", *_LISTEN, "--", *words)
    return Service(name, host, command, environment, replicas=1, keeps_folder=True)


def _refuse_provider_keys(source: Source, name: str, given: Json) -> None:
    keys = [text for key, text in texts_in(source.written.get("models")) if key == "key"]
    of_gateway = {found[1] for found in variables_in(keys)}
    for found in variables_in(given):
        if found[1] in of_gateway:
            raise Invalid(
                f"{source.path}: agents.{name} is given {found[1]}, the key of one of the "
                f"gateway's `models`, and could spend it unmetered; list {name} in that model's "
                "`agents` instead"
            )


def _host(name: str) -> str:
    host = name.replace("_", "-")
    return f"{host}-agent" if host in _TAKEN or host.endswith("-") else host
