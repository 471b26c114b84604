"""Company identity, from a real provider on loopback."""

import asyncio
import json
import re
import stat
import time

import httpx
import httpx2
import jwt
import mcp
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from mcp.client.oauth import BrowserAuth, RegisteredClient, ServerSettings
from mcp.client.streamable_http import streamable_http_client

from tests.services.gateway.test_fleet_edits import edit
from tests.support.bare import Bare
from tests.support.client import Client
from tests.support.processes import ROOT, TRUNKLINE, environment, free_port
from tests.support.waiting import eventually
from trunkline import Agent, Call

FOLDER = ROOT / "tests/support/oidc"


class Provider:
    def __init__(self):
        self.port, self.keys, self.process = free_port(), {}, None
        self.url = f"http://127.0.0.1:{self.port}"

    async def start(self, *key_ids):
        """The first key signs."""
        await self.stop()
        for kid in set(key_ids) - self.keys.keys():
            self.keys[kid] = rsa.generate_private_key(65537, 2048)
        to_jwk = jwt.algorithms.RSAAlgorithm.to_jwk
        jwks = [to_jwk(self.keys[kid], as_dict=True) | {"kid": kid} for kid in key_ids]
        keys = [{name: value for name, value in key.items() if name != "key_ops"} for key in jwks]
        self.process = await asyncio.create_subprocess_exec(
            *("node", FOLDER / "provider.mjs", str(self.port), json.dumps({"keys": keys})),
            stdout=asyncio.subprocess.PIPE,
        )
        while b"listening" not in (line := await self.process.stdout.readline()):
            assert line, "the provider did not start"

    async def stop(self):
        if process := self.process:
            self.process = None
            process.kill()
            await process.communicate()

    def token(self, kid="first", key=None, algorithm="RS256", **changes):
        """One that the provider could have issued, to be spoilt in one way."""
        claims = {"iss": self.url, "aud": "trunkline", "sub": "alice", "exp": time.time() + 600}
        claims = {name: value for name, value in (claims | changes).items() if value is not None}
        key = None if algorithm == "none" else key or self.keys[kid]
        return jwt.encode(claims, key, algorithm, headers={"kid": kid})


def shop():
    agent = Agent("shop", "Pays")

    @agent.skill(effect="write")
    async def pay(call: Call) -> str:
        """Pay, once its owner and a manager agree."""
        await call.require_approval("Pay?", role="manager")
        return "paid"

    return agent


@pytest.fixture
async def provider(lab):
    if not (FOLDER / "node_modules").exists():
        pytest.skip("needs an OIDC provider: npm install --prefix tests/support/oidc")
    provider = Provider()
    await provider.start("first")
    oidc = {
        "issuer": provider.url,
        "audience": "trunkline",
        "client_id": "cli",
        "scope": "openid fleet",
        "roles_claim": "realm.groups",
        "roles": {"team-leads": "manager"},
        "default_roles": ["customer"],
    }
    try:
        await lab.start(Bare("echo"), shop(), identity={"oidc": oidc, "local_users": False})
        yield provider
    finally:
        await provider.stop()


async def me(lab, token):
    return await Client(lab.url, token).api("GET", "/api/me")


async def sign_in_as(name, page):
    """What the person does in their browser: sign in, and consent."""
    async with httpx.AsyncClient(follow_redirects=True, trust_env=False) as browser:
        shown = await browser.get(page)
        shown = await browser.post(shown.url, data={"prompt": "login", "login": name})
        return await browser.post(shown.url, data={"prompt": "consent"})


async def test_login_signs_in_maps_roles_and_stays_signed_in(lab, provider, tmp_path):
    home = {"XDG_CONFIG_HOME": tmp_path / "config"}
    login = await asyncio.create_subprocess_exec(
        *(*TRUNKLINE, "login", "--no-browser", "--gateway", lab.url),
        env=environment(home),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    page = re.search(r"http\S+", (await login.stderr.readline()).decode())[0]
    assert "back to the terminal" in (await sign_in_as("morgan", page)).text
    assert b"as morgan (customer, manager)" in (await login.communicate())[0]

    (file,) = (tmp_path / "config/trunkline").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    first = json.loads(file.read_text())["token"]
    asked = await lab.command("ask", "hello", "--to", "echo.run", env=home)
    assert (asked.returncode, asked.stdout) == (0, "hello\n")
    assert json.loads(file.read_text())["token"] != first  # it was about to expire
    assert first.encode() not in lab.agents["echo"].received + lab.stored()

    await lab.command("logout", env=home)
    assert "trunkline login" in (await lab.command("ask", "hello", env=home)).stderr


@pytest.mark.slow
async def test_login_at_a_second_provider_that_wants_a_secret_and_gives_opaque_tokens(
    lab, provider, tmp_path
):
    web = {"issuer": provider.url, "audience": "web", "client_id": "web"}
    edit(lab, identity={"providers": {"partner": web | {"client_secret": "s3cret +%:~of-web"}}})

    async def offered():
        return "partner" in (await Client(lab.url, None).api("GET", "/console/ways")).text

    await eventually(offered)
    home = {"XDG_CONFIG_HOME": tmp_path / "config"}
    login = await asyncio.create_subprocess_exec(
        *(*TRUNKLINE, "login", "--no-browser", "--provider", "partner", "--gateway", lab.url),
        env=environment(home),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    page = re.search(r"http\S+", (await login.stderr.readline()).decode())[0]
    assert "back to the terminal" in (await sign_in_as("morgan", page)).text
    assert b"as partner:morgan" in (await login.communicate())[0]
    (file,) = (tmp_path / "config/trunkline").iterdir()
    assert "s3cret" not in file.read_text()
    printed = await lab.command("login", "--print-token", env=home)  # which has it renewed
    assert (await me(lab, printed.stdout.strip())).json()["subject"] == "partner:morgan"


async def test_a_stock_mcp_client_signs_in_and_is_given_a_token_for_our_url(lab, provider):
    url, visits = f"{lab.url}/mcp", []

    async def open_url(page):
        visits.append(asyncio.create_task(sign_in_as("morgan", page)))

    settings = ServerSettings(
        client=RegisteredClient(issuer=provider.url, client_id="cli"),
        redirect_uri=f"http://127.0.0.1:{free_port()}/callback",
        allow_fixed_redirect_uri=True,
    )
    auth = BrowserAuth("test", server_settings={url: settings}, open_url=open_url)
    async with (
        httpx2.AsyncClient(auth=auth, trust_env=False) as http,
        mcp.Client(streamable_http_client(url, http_client=http)) as client,
    ):
        assert "echo" in str((await client.list_tools()).tools)
    [last] = await asyncio.gather(*visits)
    assert last.is_success


async def test_the_console_signs_in_there_and_goes_on_to_the_page_asked_for(lab, provider, visit):
    page = await visit(lab)
    refused = await page.goto(f"{lab.url}/console/callback?code=a&state=b")
    assert (refused.status, "not begun in this browser" in await refused.text()) == (401, True)
    await page.goto(f"{lab.url}/console#/costs")
    await page.get_by_role("link", name="Sign in with your company account").click()
    await page.locator("[name=login]").fill("morgan")
    await page.locator("[name=password]").fill("any")
    await page.get_by_role("button", name="Sign-in").click()
    await page.get_by_role("button", name="Continue").click()
    await page.get_by_text("No task ended in this period").wait_for()
    assert await page.locator(".who small").inner_text() == "customer, manager"


async def test_a_token_that_is_wrong_in_any_one_way_is_refused(lab, provider):
    assert (await me(lab, provider.token())).json()["subject"] == "alice"
    stranger = rsa.generate_private_key(65537, 2048)
    spoilt = {
        "another audience": provider.token(aud="payroll"),
        "no audience": provider.token(aud=None),
        "another issuer": provider.token(iss="https://other.example.com"),
        "expired": provider.token(exp=time.time() - 60),
        "never expires": provider.token(exp=None),
        "not yet valid": provider.token(nbf=time.time() + 600),
        "no subject": provider.token(sub=None),
        "unsigned": provider.token(algorithm="none"),
        "a shared secret": provider.token(key="k" * 32, algorithm="HS256"),
        "an unlisted algorithm": provider.token(algorithm="RS512"),
        "the wrong kind of key": provider.token().replace(
            provider.token().split(".")[0],
            jwt.utils.base64url_encode(b'{"alg":"ES256","kid":"first"}').decode(),
        ),
        "a blank subject": provider.token(sub=" "),
        "a subject of two lines": provider.token(sub="alice\nbob"),
        "another key": provider.token(key=stranger),
        "an unknown key": provider.token(kid="other", key=stranger),
        "locally issued": lab.token("alice"),
    }
    codes = {why: (await me(lab, token)).status_code for why, token in spoilt.items()}
    assert codes == dict.fromkeys(spoilt, 401)
    assert (await (await lab.agent_client("echo")).api("GET", "/api/policy")).status_code == 200


async def test_a_providers_token_is_only_ever_a_user_with_mapped_roles(lab, provider):
    claimed = provider.token(
        sub="echo", kind="agent", roles=["operator"], realm={"groups": ["manager"]}
    )
    assert (await me(lab, claimed)).json() == {
        "subject": "echo",
        "kind": "user",
        "roles": ["customer"],
        "chain": [],
    }
    assert (await me(lab, provider.token(act={"sub": "a-bot"}))).json()["chain"] == ["oidc:actor"]


async def machines_token(provider):
    async with httpx.AsyncClient(trust_env=False, auth=("nightly", "for tests")) as http:
        asked = {"grant_type": "client_credentials", "scope": "fleet"}
        return (await http.post(f"{provider.url}/token", data=asked)).json()["access_token"]


async def test_a_machine_gives_no_owners_yes(lab, provider):
    nightly = Client(lab.url, await machines_token(provider))
    assert (await nightly.send("hello", skill="echo.run")).text == "hello"
    task = await nightly.send(skill="shop.pay")
    assert (await nightly.send("yes", task=task)).approval["approver"] == "manager"
    [approval] = (await nightly.api("GET", f"/api/tasks/{task.id}/trace")).json()["approvals"]
    assert (approval["state"], approval["deciders"]) == ("pending", {})


async def test_a_machine_has_its_role_and_approves_nothing_in_it(lab, provider):
    alice, nightly = Client(lab.url, provider.token()), await machines_token(provider)
    who = (await me(lab, nightly)).json()
    task = await alice.send("yes", task=await alice.send(skill="shop.pay"))
    morgan = Client(lab.url, provider.token(sub="morgan", realm={"groups": ["team-leads"]}))
    [waiting] = await morgan.approvals()
    assert (await Client(lab.url, nightly).decide(waiting)).status_code in (403, 404)
    assert (who["roles"], who["machine"]) == (["customer", "manager"], True)
    assert (await Client(lab.url, nightly).api("GET", "/metrics")).status_code == 200
    assert (await morgan.decide(waiting)).status_code == 200
    assert (await alice.ended(task)).text == "paid"


async def test_a_machines_token_opens_no_console_session(lab, provider):
    token = await machines_token(provider)
    headers = {"Authorization": f"Bearer {token}", "Trunkline-Console": "1"}
    async with httpx.AsyncClient(base_url=lab.url, headers=headers, trust_env=False) as http:
        assert (await http.post("/console/session", json={"link": token})).status_code == 401
        assert (await http.post("/console/token", json={})).status_code == 401


async def test_keys_are_cached_and_follow_a_rotation(lab, provider):
    old = provider.token()
    assert (await me(lab, old)).status_code == 200
    await provider.stop()
    assert (await me(lab, old)).status_code == 200
    assert (await me(lab, provider.token("unknown", provider.keys["first"]))).status_code == 503
    await provider.start("second")
    assert (await me(lab, provider.token("second"))).status_code == 200
    assert (await me(lab, old)).status_code == 401
