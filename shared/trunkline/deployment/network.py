"""A fleet's network policies. An agent reaches the gateway, DNS and PostgreSQL, and no more."""

from trunkline.config.values import GATEWAY
from trunkline.deployment.plan import PORT
from trunkline.deployment.source import Source
from trunkline.fleet.yaml_files import VARIABLE
from trunkline_protocols.extension import Json

OPEN = {"trunkline-egress": "open"}
"""The label of a pod that may call anything."""
_FLEET = {"app": "trunkline"}
_GATEWAY = {"service": GATEWAY}


def network_policies(source: Source) -> list[Json]:
    """Policies add up, so the first also gives the gateway DNS and its database."""
    dns = [{"port": 53, "protocol": protocol} for protocol in ("UDP", "TCP")]
    http = {"ports": [{"port": PORT}]}
    calls_out = any("://" in text or VARIABLE.search(text) for text in source.outward_texts())
    return [
        _policy(
            "services",
            _FLEET,
            ingress=[{"from": [_pods(_GATEWAY)]} | http],
            egress=[
                {"to": [_pods(_GATEWAY)]} | http,
                {"to": [_namespaces({"kubernetes.io/metadata.name": "kube-system"})], "ports": dns},
                {"to": [_namespaces({"trunkline-database": "true"})], "ports": [{"port": 5432}]},
            ],
        ),
        _policy(
            GATEWAY,
            _GATEWAY,
            ingress=[{"from": [_pods(_FLEET), _namespaces({"trunkline-client": "true"})]} | http],
            # A policy cannot name a host, such as a provider's, so it is all of them or none.
            egress=[{} if calls_out else {"to": [_pods(_FLEET)]} | http],
        ),
        _policy("open", OPEN, egress=[{}]),
    ]


def _policy(name: str, labels: dict[str, str], **rules: list[Json]) -> Json:
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": name},
        "spec": _pods(labels) | {"policyTypes": [way.title() for way in rules], **rules},
    }


def _pods(labels: dict[str, str]) -> Json:
    return {"podSelector": {"matchLabels": labels}}


def _namespaces(labels: dict[str, str]) -> Json:
    return {"namespaceSelector": {"matchLabels": labels}}
