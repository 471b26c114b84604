"""Other gateways, each at its best fair setting, and the check that nothing holds one back."""

import re
import secrets
import subprocess
import sys
import time
from collections import Counter

import httpx
import jwt
import yaml

from tests.benchmarks import servers
from tests.support.processes import free_port

INSTALL = {
    "LiteLLM": '"litellm[proxy]==1.108.22" a2a-sdk httptools opentelemetry-sdk==1.45.2 prisma',
    "ContextForge": "mcp-contextforge-gateway==1.0.7 httptools uvloop sniffio",
}
_SHOW_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1", "PYTHONPATH": ""}
"""Python then logs each import that it has to search for. One that it has made costs nothing."""
_IMPORT = re.compile(r"^import time:.*\| +(\S+)$", re.MULTILINE)
_TRIAL = 20
_NOT_NEEDED = """
    RATE_LIMITING MCPGATEWAY_UI MCPGATEWAY_ADMIN_API MCPGATEWAY_CATALOG LLMCHAT TOKEN_USAGE_LOGGING
    STRUCTURED_LOGGING PERFORMANCE_TRACKING METRICS_AGGREGATION CORRELATION_ID COMPRESSION CORS CSRF
    SECURITY_HEADERS CLIENT_DISCONNECT_MIDDLEWARE
"""


async def check(name, server, venv, call, *, as_installed):
    """Ends the run if the peer is held back, unless it is to be measured `as_installed`."""
    if found := await _handicaps(server, venv, call):
        unfair = f"{name} is set up unfairly: {'; '.join(found)}."
        if not as_installed:
            sys.exit(f"{unfair}\nIn {venv}, pip install {INSTALL[name]}\nOr give --as-installed.")
        print(unfair)


async def _handicaps(server, venv, call):
    """What the peer spends on each call that is no part of its work, in words."""
    found = [
        f"it has no {module}"
        for module in ("httptools", "uvloop")
        if subprocess.run([venv / "bin/python", "-c", f"import {module}"]).returncode
    ]
    for _ in range(2):  # the first calls import what they need
        before = len(server.log.read_text())
        for _ in range(_TRIAL):
            await call()
    logged = server.log.read_text()[before:]
    if again := [name for name, n in Counter(_IMPORT.findall(logged)).items() if n >= _TRIAL / 2]:
        found.append(f"at each call it fails to import {', '.join(again)}")
    if len(lines := list(filter(None, _IMPORT.sub("", logged).splitlines()))) >= _TRIAL / 2:
        found.append(f"it logs each call, as in {lines[-1][:200]!r}")
    return found


def start_litellm(rig, venv, settings, env=None):
    """One worker and no database, so it keeps no record of a call. It fetches and sends nothing."""
    port, key = free_port(), f"sk-{secrets.token_hex()}"
    settings = settings | {"general_settings": {"master_key": key}}
    (config := rig.folder / f"litellm-{port}.yaml").write_text(yaml.safe_dump(settings))
    local = "AUTOROUTER_PRESETS MODEL_COST_MAP ANTHROPIC_BETA_HEADERS BLOG_POSTS POLICY_TEMPLATES"
    env = (env or {}) | {f"LITELLM_LOCAL_{name}": "True" for name in local.split()}
    env |= {"LITELLM_LOG": "ERROR", "LITELLM_MODE": "PRODUCTION"} | _SHOW_IMPORTS
    env |= {"LITELLM_TELEMETRY_DISABLED": "true", "PYTHON_GC_THRESHOLD": "50000,20,100"}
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
    """One worker on SQLite, with no rate limit, console, logs, metrics or help for browsers."""
    port, key, admin = free_port(), secrets.token_hex(), "admin@example.com"
    env = {
        "DATABASE_URL": f"sqlite:///{rig.folder}/contextforge.db",
        "JWT_SECRET_KEY": key,
        "AUTH_ENCRYPTION_SECRET": secrets.token_hex(),
        "PLATFORM_ADMIN_PASSWORD": secrets.token_urlsafe(),
        "BASIC_AUTH_PASSWORD": secrets.token_urlsafe(),
        "SSRF_ALLOW_LOCALHOST": "true",
        "ENABLE_METRICS": "false",
        "DISABLE_ACCESS_LOG": "true",
        "LOG_LEVEL": "ERROR",
    }
    env |= {f"{name}_ENABLED": "false" for name in _NOT_NEEDED.split()} | _SHOW_IMPORTS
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
