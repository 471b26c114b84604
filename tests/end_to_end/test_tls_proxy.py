"""Behind nginx, which ends TLS, every address that the gateway gives out is https://."""

import re
import ssl
import subprocess
from contextlib import contextmanager

import httpx
import pytest
import trustme

from tests.support.processes import Apart, free_port, trunkline
from tests.support.servers import program
from tests.support.waiting import until

PROXY = "127.0.0.2"
FLEET = """
routing: {encoder: none}
agents:
  desk: {run: "desk:agent", allow: [customer], skills: {look: {approval: owner}}}
"""
DESK = '''
from trunkline import Agent, Call

agent = Agent("desk", "Looks")

@agent.skill(effect="read", examples=["have a look"])
async def look(call: Call) -> str:
    """Has a look."""
    return "seen"
'''
NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}
http {{
    access_log off; {temporary}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {folder}/tls.pem; ssl_certificate_key {folder}/tls.pem;
        location / {{
            proxy_pass {upstream}; proxy_bind {proxy}; proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto $scheme;
        }}
    }}
}}
"""
PUBLIC = [
    "/.well-known/agent-card.json",
    "/agents/desk/.well-known/agent-card.json",
    "/.well-known/oauth-authorization-server",
    "/.well-known/oauth-protected-resource",
    "/.well-known/oauth-protected-resource/mcp",
]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    program("nginx")
    folder = tmp_path_factory.mktemp("fleet")
    (folder / "trunkline.yaml").write_text(FLEET)
    (folder / "desk.py").write_text(DESK)
    env = {"TRUNKLINE_TRUSTED_PROXIES": f"10.0.0.0/8, {PROXY}"}
    with Apart(folder, "trunkline.yaml", {"desk": "desk:agent"}, env) as running:
        yield running


@contextmanager
def through_nginx(folder, upstream):
    authority, port, trust = trustme.CA(), free_port(), ssl.create_default_context()
    authority.configure_trust(trust)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        folder / "tls.pem"
    )
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    temporary = " ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        NGINX.format(folder=folder, port=port, upstream=upstream, proxy=PROXY, temporary=temporary)
    )
    with (
        subprocess.Popen([program("nginx"), "-c", folder / "nginx.conf"]) as server,
        httpx.Client(base_url=f"https://127.0.0.1:{port}", verify=trust, timeout=60) as client,
    ):
        try:
            until(lambda: (folder / "pid").exists())
            yield client
        finally:
            server.kill()


def origins_in(text):
    return set(re.findall(r"https?://127\.0\.0\.1:\d+", text))


def test_cards_metadata_challenges_and_links_have_the_proxys_address(fleet, tmp_path):
    with through_nginx(tmp_path, fleet.url) as client:
        said = {path: client.get(path).text for path in PUBLIC}
        said["challenge"] = client.post("/mcp").headers["www-authenticate"]
        client.headers["Authorization"] = f"Bearer {fleet.token('alice')}"
        said["agents"] = client.get("/agents").text
        client.headers["Accept"] = "application/json, text/event-stream"
        me = {"name": "test", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": me}
        call = {"jsonrpc": "2.0", "id": 1}
        begun = client.post("/mcp", json=call | {"method": "initialize", "params": hello})
        client.headers["Mcp-Session-Id"] = begun.headers["mcp-session-id"]
        look = {"method": "tools/call", "params": {"name": "desk_look", "arguments": {"text": "a"}}}
        said["link"] = client.post("/mcp", json=call | look).text
        assert "/console#/approvals/" in said["link"]
        wanted = {str(client.base_url).rstrip("/")}
    assert {name: origins_in(text) for name, text in said.items()} == dict.fromkeys(said, wanted)


def test_a_services_own_card_has_it_too(fleet, tmp_path):
    with through_nginx(tmp_path, fleet.urls["desk"]) as client:
        assert origins_in(client.get(PUBLIC[0]).text) == {str(client.base_url).rstrip("/")}


def test_forwarded_headers_from_anyone_else_are_ignored(fleet):
    forged = {"X-Forwarded-Proto": "https", "X-Forwarded-For": PROXY, "Forwarded": "proto=https"}
    for path in PUBLIC:
        assert origins_in(httpx.get(fleet.url + path, headers=forged).text) == {fleet.url}


def test_a_proxy_that_is_no_address_is_refused(tmp_path):
    (tmp_path / "desk.py").write_text(DESK)
    env = {"TRUNKLINE_TRUSTED_PROXIES": "ingress", "TRUNKLINE_SECRET": "s"}
    done = trunkline("tools", "desk:agent", "--port", 0, env=env, cwd=tmp_path)
    assert "TRUNKLINE_TRUSTED_PROXIES must list addresses or networks" in done.stderr
