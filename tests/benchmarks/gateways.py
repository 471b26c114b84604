"""One echo agent, called directly and through each gateway. docs/performance.md has the method.

python -m tests.benchmarks.gateways [--litellm VENV] [--contextforge VENV] [--against COMMIT]
"""

import argparse
import asyncio
import secrets
import tempfile
import time
from pathlib import Path

import httpx
import jwt
import yaml

from tests.benchmarks import servers
from tests.benchmarks.rig import Rig, Series, interleave, verdict, wait_for_agents
from tests.support.processes import free_port
from tests.support.releases import Release

FLOOR, OURS = "Proxy on httpx (the floor)", "Trunkline, SQLite"
EARLIER = "The earlier Trunkline, SQLite"


def start_litellm(rig, venv, settings, env=None):
    """One worker and no database, so it keeps no record of a call. It fetches and sends nothing."""
    port, key = free_port(), f"sk-{secrets.token_hex()}"
    settings = settings | {"general_settings": {"master_key": key}}
    (config := rig.folder / f"litellm-{port}.yaml").write_text(yaml.safe_dump(settings))
    local = "AUTOROUTER_PRESETS MODEL_COST_MAP ANTHROPIC_BETA_HEADERS BLOG_POSTS POLICY_TEMPLATES"
    env = (env or {}) | {f"LITELLM_LOCAL_{name}": "True" for name in local.split()}
    env |= {"LITELLM_LOG": "ERROR", "LITELLM_MODE": "PRODUCTION", "PYTHONPATH": ""}
    env["LITELLM_TELEMETRY_DISABLED"] = "true"
    command = [venv / "bin/litellm", "--config", config, "--host", "127.0.0.1", "--port", port]
    server = rig.start([*command, "--keepalive_timeout", 75], port, env)
    server.headers = {"Authorization": f"Bearer {key}"}
    return server


def litellm(rig, venv, agent):
    card = servers.card(agent.url) | {"url": agent.url, "protocolVersion": "1.0"}
    agents = [{"agent_name": "echo", "agent_card_params": card}]
    server = start_litellm(rig, venv, {"agents": agents})
    server.url += "a2a/echo"
    return server


def contextforge(rig, venv, agent):
    """One worker on SQLite, with no rate limit, console or access log."""
    port, key, admin = free_port(), secrets.token_hex(), "admin@example.com"
    env = {
        "DATABASE_URL": f"sqlite:///{rig.folder}/contextforge.db",
        "JWT_SECRET_KEY": key,
        "AUTH_ENCRYPTION_SECRET": secrets.token_hex(),
        "PLATFORM_ADMIN_PASSWORD": secrets.token_urlsafe(),
        "BASIC_AUTH_PASSWORD": secrets.token_urlsafe(),
        "SSRF_ALLOW_LOCALHOST": "true",
        "RATE_LIMITING_ENABLED": "false",
        "MCPGATEWAY_UI_ENABLED": "false",
        "TOKEN_USAGE_LOGGING_ENABLED": "false",
        "LOG_LEVEL": "ERROR",
        "PYTHONPATH": "",
    }
    command = [venv / "bin/uvicorn", "mcpgateway.main:app", "--host", "127.0.0.1", "--port", port]
    server = rig.start([*command, "--no-access-log", "--timeout-keep-alive", 75], port, env)
    claims = {"sub": admin, "email": admin, "is_admin": True, "teams": None, "jti": "bench"}
    claims |= {"iss": "mcpgateway", "aud": "mcpgateway-api", "exp": int(time.time()) + 86_400}
    server.headers = {"Authorization": f"Bearer {jwt.encode(claims, key)}"}
    entry = {"name": "echo", "endpoint_url": agent.url, "agent_type": "jsonrpc"}
    registered = httpx.post(
        f"{server.url}a2a",
        json={"agent": entry | {"protocol_version": "1.0"}, "visibility": "public"},
        headers=server.headers,
        timeout=60,
        trust_env=False,
    )
    assert registered.is_success, registered.text
    server.url += "a2a/echo/jsonrpc"
    return server


async def main(rig, options):
    agent = rig.server("sdk")
    targets = {
        "Direct (the agent's own cost)": agent,
        "Proxy on aiohttp": rig.server("aiohttp_proxy", agent.url),
        FLOOR: rig.server("httpx_proxy", agent.url),
        OURS: wait_for_agents(rig.gateway(agent.url)),
    }
    if database := rig.postgres():
        targets["Trunkline, PostgreSQL"] = wait_for_agents(rig.gateway(agent.url, 1, database))
    if options.against:
        earlier = Release.unpack(options.against, Path(tempfile.mkdtemp(dir=rig.folder)))
        targets[EARLIER] = wait_for_agents(rig.gateway(agent.url, release=earlier))
    peers = {}
    if options.litellm:
        peers["LiteLLM"] = litellm(rig, options.litellm.absolute(), agent)
    if options.contextforge:
        peers["ContextForge"] = contextforge(rig, options.contextforge.absolute(), agent)
    targets |= peers

    calls = {name: options.calls // (3 if name in peers else 1) for name in targets}
    series = {
        (name, at_once): Series(server, server.probe(), calls[name], at_once)
        for at_once in (1, 16)
        for name, server in targets.items()
    }
    streams = {
        name: Series(server, server.probe(stream=True), calls[name] // 4)
        for name, server in targets.items()
        if name != "ContextForge"  # it does not pass a stream on
    }
    await interleave([*series.values(), *streams.values()], options.rounds)

    print("| | At once | CPU ms | Calls/s | p50 ms | p99 ms | First event ms | MB |")
    for (name, at_once), each in series.items():
        figures = each.tally.summary()
        streamed = streams[name].tally.summary() if at_once == 1 and name in streams else {}
        print(
            f"| {name} | {at_once} | {each.cpu_ms:.2f} | {figures['per_second']:.0f} "
            f"| {figures['p50_ms']:.1f} | {figures['p99_ms']:.1f} "
            f"| {streamed.get('first_event_p50_ms', '')} | {each.server.megabytes():.0f} |"
        )
    for at_once in 1, 16:
        ours, floor = series[OURS, at_once].cpu_ms, series[FLOOR, at_once].cpu_ms
        verdict(f"{at_once} at once, against the floor", ours / floor, 2)
        if options.against:
            earlier_ms = series[EARLIER, at_once].cpu_ms
            verdict(f"{at_once} at once, against {options.against}", ours / earlier_ms, 1)
        if peers:
            better = min(series[name, at_once].cpu_ms for name in peers)
            verdict(f"{at_once} at once, against the better peer", ours / better, 1 / 6)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litellm", type=Path, metavar="VENV")
    parser.add_argument("--contextforge", type=Path, metavar="VENV")
    parser.add_argument("--against", metavar="COMMIT", help="an earlier gateway of ours")
    parser.add_argument("--calls", type=int, default=192, help="in each round")
    parser.add_argument("--rounds", type=int, default=9)
    with Rig() as rig:
        asyncio.run(main(rig, parser.parse_args()))
