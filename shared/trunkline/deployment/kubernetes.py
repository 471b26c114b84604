"""A fleet's files for Kubernetes, to apply with kustomize."""

import base64
import re
from collections.abc import Collection, Iterator

from trunkline.config.files import read_text
from trunkline.config.values import GATEWAY
from trunkline.deployment.network import OPEN, network_policies
from trunkline.deployment.output import ODD_BREAK, as_yaml
from trunkline.deployment.plan import PORT, USER, Address, Plan, Secret, Service
from trunkline.deployment.source import MOUNTED_AT, Source, refuse_written_secrets
from trunkline.fleet.yaml_files import VARIABLE, read_yaml, variables_in
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json

FOLDER = "deploy/kubernetes"
VARIABLES = "fleet.variables"
"""The Secret with the user's variables. No agent's own can have a dot in its name."""
_MOST_BYTES = 1_048_576
_IMAGE = re.compile(
    r"(?P<newName>([\w.-]+(:\d+)?/)*[\w.-]+)(:(?P<newTag>[\w.-]+))?(@(?P<digest>\w+:\w+))?",
    re.ASCII,
)


def kubernetes_files(
    plan: Plan, image: str, namespace: str, opened: Collection[str]
) -> dict[str, str]:
    """`opened` is the agents that may call anything."""
    if not (named := _IMAGE.fullmatch(image)):
        raise Invalid("--image must be like registry.example.com/fleet:1.0")
    config, places = _fleet_config(plan.source)
    parts = {
        "fleet.yaml": [config],
        "services.yaml": [
            manifest
            for service in plan.services
            for manifest in _manifests(service, places, is_open=service.name in opened)
        ],
        "network.yaml": network_policies(plan.source),
    }
    kustomization = {
        "namespace": namespace,
        "resources": list(parts),
        "images": [{"name": "trunkline"} | {k: v for k, v in named.groupdict().items() if v}],
    }
    wanted = "".join(f"#   {line}\n" for line in secrets_wanted(plan))
    return {
        f"{FOLDER}/kustomization.yaml": f"# Make these Secrets first, with these keys:\n{wanted}"
        + as_yaml(kustomization),
        **{f"{FOLDER}/{name}": as_yaml(*manifests) for name, manifests in parts.items()},
    }


def secrets_wanted(plan: Plan) -> list[str]:
    keys: dict[str, list[str]] = {}
    for secret in plan.secrets:
        keys.setdefault(secret.host, []).append(secret.kind)
    for name, required in plan.variables.items():
        keys.setdefault(VARIABLES, []).append(name if required else f"{name} (optional)")
    return [f"{name}: {', '.join(sorted(each))}" for name, each in keys.items()]


def _fleet_config(source: Source) -> tuple[Json, list[Json]]:
    """Its name never changes, so a running gateway sees an edit and takes it up."""
    for file in source.yaml_files:
        refuse_written_secrets(read_yaml(file), file)
    data, places = dict[str, str](), []
    for file, place in source.mounts.items():
        key = re.sub(r"[^\w.-]", "_", place, flags=re.ASCII)[-200:].lstrip(".")
        while key in data:
            key = f"_{key}"
        data[key] = read_text(file, str(file))
        places.append({"key": key, "path": place})
    if sum(len(text.encode()) for text in data.values()) > _MOST_BYTES:
        raise Invalid("the fleet's files and policies are over 1 MiB, the most in a ConfigMap")
    odd = [key for key, text in data.items() if ODD_BREAK.search(text)]  # kustomize would alter it
    binary = {key: base64.b64encode(data.pop(key).encode()).decode() for key in odd}
    fields = {"data": data} | ({"binaryData": binary} if binary else {})
    return _object("v1", "ConfigMap", "fleet", **fields), places


def _manifests(service: Service, places: list[Json], *, is_open: bool) -> Iterator[Json]:
    name, labels = f"{service.host}-service", {"app": "trunkline", "service": service.host}
    selector = {"matchLabels": labels}
    strategy: Json = {"rollingUpdate": {"maxUnavailable": 0}}
    if service.keeps_folder:
        strategy = {"type": "Recreate"}  # one process at a time can use a folder
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        yield _object("v1", "PersistentVolumeClaim", f"{service.host}-data", spec=claim)
    if defaults := _defaults(service):
        yield _object("v1", "ConfigMap", f"{service.host}-defaults", data=defaults)
    pod = {
        "metadata": {"labels": labels | (OPEN if is_open else {})},
        "spec": _pod(service, places),
    }
    spec = {"replicas": service.replicas, "strategy": strategy, "selector": selector}
    yield _object("apps/v1", "Deployment", name, spec=spec | {"template": pod})
    ports = [{"name": "http", "port": PORT, "targetPort": "http"}]
    yield _object("v1", "Service", name, spec={"selector": labels, "ports": ports})
    budget = {"maxUnavailable": 1, "selector": selector}
    yield _object("policy/v1", "PodDisruptionBudget", name, spec=budget)


def _pod(service: Service, places: list[Json]) -> Json:
    secrets = [
        {"secret": {"name": each.host, "items": [{"key": each.kind, "path": _file_of(each)}]}}
        for each in service.environment.values()
        if isinstance(each, Secret)
    ]
    data: Json = {"emptyDir": {"medium": "Memory"}}  # it has copies of what is in PostgreSQL
    if service.keeps_folder:
        data = {"persistentVolumeClaim": {"claimName": f"{service.host}-data"}}
    volumes: dict[str, Json] = {
        "/secrets": {"projected": {"defaultMode": 0o440, "sources": secrets}},
        "/data": data,
        "/tmp": {"emptyDir": {}},
    }
    if service.name == GATEWAY:
        volumes[MOUNTED_AT] = {"configMap": {"name": "fleet", "items": places}}
    mounts = [{"name": path[1:], "mountPath": path} for path in volumes]
    return {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 35,  # the pause before stopping, 20 to drain, and closing
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": USER,
            "fsGroup": USER,
            "fsGroupChangePolicy": "OnRootMismatch",  # or each start would open up private files
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [_container(service) | {"volumeMounts": mounts}],
        "volumes": [{"name": path[1:]} | volume for path, volume in volumes.items()],
    }


def _container(service: Service) -> Json:
    alive, ready = ({"httpGet": {"path": at, "port": "http"}} for at in ("/healthz", "/readyz"))
    defaults = {"envFrom": [{"configMapRef": {"name": f"{service.host}-defaults"}}]}
    return {
        "name": "trunkline",
        "image": "trunkline",
        "args": [_literal(word) for word in service.command],
        "ports": [{"name": "http", "containerPort": PORT}],
        **(defaults if _defaults(service) else {}),
        "env": list(_environment(service)),
        "startupProbe": alive | {"periodSeconds": 2, "failureThreshold": 90},
        "livenessProbe": alive | {"timeoutSeconds": 5},
        "readinessProbe": ready | {"periodSeconds": 2, "timeoutSeconds": 2},
        "lifecycle": {"preStop": {"exec": {"command": ["sleep", "5"]}}},  # until none is sent here
        "resources": {"requests": {"cpu": "250m", "memory": "256Mi"}, "limits": {"memory": "1Gi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }


def _environment(service: Service) -> Iterator[Json]:
    for name, setting in service.environment.items():
        if isinstance(setting, Secret):
            yield {"name": f"{name}_FILE", "value": f"/secrets/{_file_of(setting)}"}
        elif isinstance(setting, Address):
            yield {"name": name, "value": f"http://{setting.host}-service:{PORT}"}
        else:
            parts = _parts(name, setting)
            for part, found in parts.items():
                key = {"name": VARIABLES, "key": found[1], "optional": found[2] is not None}
                yield {"name": part, "valueFrom": {"secretKeyRef": key}}
            if name not in parts:
                first, *texts = map(_literal, VARIABLE.split(setting)[::3])
                rest = (f"$({part}){text}" for part, text in zip(parts, texts, strict=True))
                yield {"name": name, "value": first + "".join(rest)}


def _parts(name: str, text: str) -> dict[str, re.Match[str]]:
    """Kubernetes can put only a container's own variables in a text, so each use is given one."""
    if whole := VARIABLE.fullmatch(text):
        return {name: whole}
    return {f"{name}.{n}": found for n, found in enumerate(variables_in(text), start=1)}


def _defaults(service: Service) -> dict[str, str]:
    """A container's `envFrom` counts only where an optional key of a Secret is missing."""
    return {
        part: found[2]
        for name, setting in service.environment.items()
        if isinstance(setting, str) and service.name != GATEWAY  # its defaults are in its file
        for part, found in _parts(name, setting).items()
        if found[2] is not None
    }


def _file_of(secret: Secret) -> str:
    return f"{secret.host}.{secret.kind}"


def _object(version: str, kind: str, name: str, **fields: object) -> Json:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def _literal(text: str) -> str:
    return text.replace("$", "$$")
