"""A fleet's files for Docker Compose: its containers, with PostgreSQL and nginx."""

import os
from pathlib import Path

from trunkline.config.values import GATEWAY
from trunkline.deployment.image import Image
from trunkline.deployment.output import as_yaml, from_template
from trunkline.deployment.plan import PORT, USER, Address, Plan, Secret, Service, Setting
from trunkline.deployment.source import MOUNTED_AT
from trunkline.fleet.yaml_files import VARIABLE
from trunkline_protocols.extension import Json

SECRETS_SCRIPT = "deploy/secrets.sh"
_POSTGRES = Secret("postgres", "secret")
_SUFFIXES = {"secret": "SECRET", "database": "DATABASE_SECRET", "sealing-key": "SEALING_KEY"}
_PROBE = (
    f"import urllib.request; urllib.request.urlopen('http://127.0.0.1:{PORT}/readyz', timeout=3)"
)


def compose_files(plan: Plan, image: Image, out: Path, name: str, port: int) -> dict[str, str]:
    names = _names_in_env_file(plan)
    databases = [each for each in plan.secrets if each.kind == "database"]
    services = {
        "nginx": {
            "image": "nginx:1.28-alpine",
            "restart": "unless-stopped",
            "ports": [f"127.0.0.1:{port}:{PORT}"],
            "volumes": [_mount("./deploy/nginx.conf", "/etc/nginx/nginx.conf")],
        },
        **_postgres(names[_POSTGRES], [names[each] for each in databases]),
        **{each.host: _container(each, image, out, names) for each in plan.services},
    }
    services[GATEWAY]["volumes"] = [
        _mount(_from(out, file), f"{MOUNTED_AT}/{place}")
        for file, place in plan.source.mounts.items()
    ]
    networks = [f"{each.host}-tools" for each in plan.services if each.is_bridge]
    if networks:
        services[GATEWAY]["networks"] = ["default", *networks]
    volumes = ["postgres", *(f"{each.host}-data" for each in plan.services if each.keeps_folder)]
    whole = {"services": services, "volumes": {volume: {} for volume in volumes}}
    whole |= {"networks": {network: {} for network in networks}} if networks else {}
    roles = "".join(f"provide {each.host} {names[each]}\n" for each in databases)
    advice = f"# Run {SECRETS_SCRIPT} first. Keep your changes in compose.override.yaml.\n"
    return {
        "compose.yaml": advice + as_yaml(({"name": name} if name else {}) | whole),
        "deploy/nginx.conf": from_template("nginx.conf"),
        "deploy/databases.sh": from_template("databases.sh", roles=roles),
        SECRETS_SCRIPT: from_template("secrets.sh", names=" \\\n    ".join(names.values())),
    }


def _names_in_env_file(plan: Plan) -> dict[Secret, str]:
    """None is shared with another secret, or with one of the user's variables."""
    names: dict[Secret, str] = {}
    taken = set(plan.variables)
    for secret in _POSTGRES, *plan.secrets:
        name = f"{secret.host.upper().replace('-', '_')}_{_SUFFIXES[secret.kind]}"
        while name in taken:
            name = f"OWN_{name}"
        taken.add(name)
        names[secret] = name
    return names


def _postgres(password: str, passwords: list[str]) -> dict[str, Json]:
    """PostgreSQL's own init scripts run only once, so a later agent would get no database."""
    return {
        "postgres": {
            "image": "postgres:17",
            "command": ["postgres", "-c", f"max_connections={max(300, 60 * len(passwords))}"],
            "restart": "unless-stopped",
            "environment": {"POSTGRES_PASSWORD": f"${{{password}:-}}"},
            "volumes": ["postgres:/var/lib/postgresql/data"],
            "healthcheck": {
                "test": ["CMD", "pg_isready", "--host", "127.0.0.1"],
                "interval": "2s",
                "start_period": "60s",
            },
        },
        "databases": {
            "image": "postgres:17",
            "entrypoint": ["sh", "/databases.sh"],
            "environment": {"PGHOST": "postgres", "PGPASSWORD": f"${{{password}:-}}"}
            | {name: f"${{{name}:-}}" for name in passwords},
            "volumes": [_mount("./deploy/databases.sh", "/databases.sh")],
            "depends_on": {"postgres": {"condition": "service_healthy"}},
        },
    }


def _container(service: Service, image: Image, out: Path, names: dict[Secret, str]) -> Json:
    built = {
        "context": _from(out, image.context),
        "dockerfile": _from(image.context, image.dockerfile),
    }
    folder: Json = {"tmpfs": ["/tmp", f"/data:uid={USER},mode=700"]}
    if service.keeps_folder:
        folder = {"tmpfs": ["/tmp"], "volumes": [f"{service.host}-data:/data"]}
    others: Json = {"depends_on": {"databases": {"condition": "service_completed_successfully"}}}
    if service.is_bridge:
        others = {"networks": [f"{service.host}-tools"]}  # which it shares with the gateway alone
    return {
        "build": {key: _literal(path) for key, path in built.items()},
        "command": [_literal(word) for word in service.command],
        "environment": {name: _value(each, names) for name, each in service.environment.items()},
        "deploy": {"replicas": 1 if service.keeps_folder else f"${{REPLICAS:-{service.replicas}}}"},
        "restart": "unless-stopped",
        "stop_grace_period": "30s",
        "init": True,
        "read_only": True,
        "cap_drop": ["ALL"],
        **folder,
        **others,
        "healthcheck": {
            "test": ["CMD", "python", "-c", _PROBE],
            "interval": "5s",
            "start_period": "60s",
        },
    }


def _value(setting: Setting, names: dict[Secret, str]) -> str:
    match setting:
        case Address(host):
            return f"http://{'nginx' if host == GATEWAY else host}:{PORT}"
        case Secret(host, "database"):
            return f"postgresql://{host}:${{{names[setting]}:-}}@postgres:5432/{host}"
        case Secret():
            return f"${{{names[setting]}:-}}"
    pieces = VARIABLE.split(setting)  # text, and then each variable's name, default and next text
    value = _literal(pieces[0])
    for name, default, after in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        otherwise = "?set it in .env" if default is None else f"-{_literal(default)}"
        value += f"${{{name}:{otherwise}}}{_literal(after)}"
    return value


def _mount(source: str, target: str) -> Json:
    return {
        "type": "bind",
        "source": _literal(source),
        "target": _literal(target),
        "read_only": True,
    }


def _from(folder: Path, path: Path) -> str:
    relative = os.path.relpath(path, folder)
    return relative if relative.partition("/")[0] in (".", "..") else f"./{relative}"


def _literal(text: str) -> str:
    return text.replace("$", "$$")
