"""The recipes of docs/how-to/set-up-sign-in.md, at a gateway, against a mock of each provider."""

import asyncio
import json
import re
import time

import jwt
import pytest
import yaml

from tests.services.gateway.test_fleet_edits import edit, until_reloaded
from tests.support.bare import Bare
from tests.support.client import Client, http
from tests.support.company_providers import KEYS, PROVIDERS, SECRET, MockProviders
from tests.support.lab import Lab, served
from tests.support.manual import text_of
from tests.support.mcp_client import connect
from trunkline.client.connection import sign_in
from trunkline.fleet.file import load_fleet
from trunkline_protocols.errors import Invalid

AGENTS = "agents: {a: {url: 'http://a'}}\n"
PAGE = {"Trunkline-Console": "1"}
ENTRA_V1 = PROVIDERS["Entra"].api_tokens[0]
OKTA = PROVIDERS["Okta"].access_token


def printed(name):
    return re.search(
        rf"(?s)### {name}\n\n```yaml\n(.*?)```", text_of("docs/how-to/set-up-sign-in.md")
    )[1]


def recipe(mock, name, **changes):
    oidc = yaml.safe_load(printed(name).replace("https://", f"{mock.url}/"))["identity"]["oidc"]
    return oidc | {"client_secret": SECRET} | changes


@pytest.fixture(scope="module")
async def mock():
    providers = MockProviders()
    async with served(providers.app) as server:
        providers.url = server.url
        yield providers


@pytest.fixture(scope="module")
async def company(mock, tmp_path_factory):
    """Okta is its own provider, and each of the others has a name."""
    lab = Lab(tmp_path_factory.mktemp("company"))
    others = {name.lower(): recipe(mock, name) for name in PROVIDERS if name != "Okta"}
    identity = {"oidc": recipe(mock, "Okta"), "providers": others}
    try:
        yield await lab.start(Bare("echo"), identity=identity)
    finally:
        await lab.down()


def named(provider):
    return "" if provider == "Okta" else provider.lower()


def morgan(provider):
    subject = f"{named(provider)}:{PROVIDERS[provider].subject}".lstrip(":")
    return {"subject": subject, "kind": "user", "roles": ["employee", "manager"], "chain": []}


async def me(lab, token):
    return (await Client(lab.url, token).api("GET", "/api/me")).json()


async def log_in(lab, provider, connection):
    """As the command does, with a browser that notes all that it is sent."""
    pages = asyncio.Queue()
    login = asyncio.create_task(sign_in(lab.url, connection, 0, pages.put_nowait, named(provider)))
    async with http("") as browser:
        last = await browser.get(await pages.get(), follow_redirects=True)
    assert SECRET not in str([(each.url, each.headers, each.text) for each in last.history])
    return await login


async def console_token(lab, provider):
    async with http(lab.url, headers=PAGE) as browser:
        query = {"provider": named(provider)}
        (
            await browser.get("/console/sign-in", params=query, follow_redirects=True)
        ).raise_for_status()
        return (await browser.post("/console/token")).json()["token"]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_recipe_loads_as_printed_and_its_secret_is_kept_from_agents(
    provider, tmp_path, monkeypatch
):
    (file := tmp_path / "trunkline.yaml").write_text(AGENTS + printed(provider))
    assert load_fleet(file, secrets=False).identity.oidc.url == PROVIDERS[provider].issuer
    monkeypatch.setenv("OIDC_SECRET", SECRET)
    assert load_fleet(file).secrets() == {SECRET}


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_recipe_serves_the_terminal_the_console_the_api_and_mcp(company, mock, provider):
    async with http("") as connection:
        login = await log_in(company, provider, connection)
        again = {"grant_type": "refresh_token", "refresh_token": login.refresh_token}
        renewed = await login.granted(connection, again)
    assert SECRET not in login.model_dump_json()
    tokens = [login.token, renewed.token, await console_token(company, provider)]
    tokens += [mock.sign(provider, claims) for claims in PROVIDERS[provider].api_tokens]
    assert [await me(company, token) for token in tokens] == [morgan(provider)] * len(tokens)
    async with connect(Client(company.url, tokens[-1])) as client:
        assert "echo" in str((await client.list_tools()).tools)


async def test_a_refusal_names_the_claim_and_the_setting(company, mock):
    google, cognito = PROVIDERS["Google"].id_token, PROVIDERS["Cognito"].access_token
    now, sign = int(time.time()), mock.sign
    refused = {
        r"iss claim is '.*OTHER/', which is not in identity.oidc.issuer": sign(
            "Entra", ENTRA_V1, iss="https://sts.windows.net/OTHER/"
        ),
        "aud claim is '00000003-.* identity.providers.entra.audience": sign(
            "Entra", PROVIDERS["Entra"].access_token
        ),
        "no usable oid claim.* identity.providers.entra.subject_claim": sign(
            "Entra", ENTRA_V1, oid=None
        ),
        "no hd claim.* identity.providers.google.require": sign("Google", google, hd=None),
        "hd claim is 'example.org'.*google.require": sign("Google", google, hd="example.org"),
        "email_verified claim is False.*require": sign("Google", google, email_verified=False),
        "client_id claim is 'other'.*cognito.audience": sign("Cognito", cognito, client_id="other"),
        "aud claim is 'payroll'.*cognito.audience": sign("Cognito", cognito, aud="payroll"),
        "no aud claim.*oidc.audience": sign("Okta", OKTA, aud=None, client_id="api://default"),
        "aud claim is 'account'.*keycloak.audience": sign("Keycloak", OKTA, aud="account"),
        "exp claim.* 60 s of identity.oidc.clock_skew": sign("Okta", OKTA, exp=now - 90),
        "nbf or iat claim.*identity.oidc.clock_skew": sign("Okta", OKTA, nbf=now + 900),
        "opaque.* identity.oidc.audience": "ya29.opaque",
        "begins with `entra:`.*oidc.subject_claim": sign("Okta", OKTA, sub="entra:0b1d"),
        "begins with `client:`.*oidc.subject_claim": sign("Okta", OKTA, sub="client:nightly"),
    }
    for pattern, token in refused.items():
        assert re.search(pattern, (await me(company, token))["message"])


async def test_a_claim_of_the_wrong_type_is_a_401(company, mock):
    claims = jwt.decode(mock.sign("Okta", OKTA), options={"verify_signature": False})
    names = "iss", "aud", "sub", "exp", "iat", "nbf"
    odd = [claims | {name: value} for name in names for value in ([[]], {"a": 1}, None)]
    odd += [claims | {"exp": "soon"}, claims | {"iat": float("inf")}, claims | {"aud": "\ud800"}]
    for each in odd:
        payload = json.dumps(each).encode()
        token = jwt.api_jws.encode(payload, KEYS["usual"], "RS256", {"kid": "usual"})
        assert (await me(company, token))["error"] == "unauthenticated", each


async def test_clocks_may_differ_a_little_and_a_revocation_allows_for_it(company, mock):
    now = int(time.time())
    behind = mock.sign("Okta", OKTA, sub="skewed", iat=now - 600, exp=now - 5)
    ahead = mock.sign("Okta", OKTA, sub="skewed", iat=now + 45, nbf=now + 45, exp=now + 600)
    assert [(await me(company, each))["subject"] for each in (behind, ahead)] == ["skewed"] * 2
    revocation = {"kind": "user", "subject": "skewed"}
    await company.client("olga", "operator").api("POST", "/api/revocations", json=revocation)
    assert "revoked" in (await me(company, ahead))["message"]


@pytest.mark.parametrize(
    "mark",
    [
        {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "x"}}},
        {"groups": "src1", "_claim_sources": {"src1": {"endpoint": "x"}}},
        {"hasgroups": True},
    ],
)
async def test_overflowed_groups_are_an_error_only_where_roles_come_from_them(company, mock, mark):
    by_groups = await me(company, mock.sign("Okta", OKTA | {"groups": None} | mark))
    assert re.search("groups claim overflowed.*identity.oidc.roles_claim", by_groups["message"])
    assert await me(company, mock.sign("Entra", ENTRA_V1 | mark)) == morgan("Entra")


async def test_one_subject_at_two_providers_is_two_users(company, mock):
    ours = Client(company.url, mock.sign("Okta", OKTA, sub="2482"))
    theirs = Client(company.url, mock.sign("Cognito", PROVIDERS["Cognito"].id_token))
    task = await ours.send("mine", skill="echo.run")
    found = [await each.api("GET", f"/api/tasks/{task.id}/trace") for each in (ours, theirs)]
    assert [each.status_code for each in found] == [200, 404]


async def test_a_token_for_our_mcp_url_works_only_there_whatever_the_host_header(company, mock):
    user = Client(company.url, mock.sign("Okta", OKTA, aud=f"{company.url}/mcp"))
    async with connect(user) as client:
        assert (await client.list_tools()).tools
    assert "/mcp works only there" in (await me(company, user.token))["message"]
    elsewhere = mock.sign("Okta", OKTA, aud="http://wiki.example.com/mcp")
    asked = Client(company.url, elsewhere, {"Host": "wiki.example.com"})
    assert (await asked.api("POST", "/mcp", json={})).status_code == 401


async def test_nobody_is_given_the_secret_or_the_use_of_it(company, mock):
    before = len(mock.grants)
    async with http(company.url) as anyone:
        public = "/.well-known/oauth-protected-resource", "/console/ways", "/console/sign-in"
        replies = [await anyone.get(path) for path in public]
        for form in (
            {"grant_type": "client_credentials"},
            {"grant_type": "password", "username": "morgan", "password": "guess"},
            {"grant_type": "authorization_code", "code": "code-0"},
            {},
        ):
            replies.append(await anyone.post("/oauth/login", data=form))
            assert replies[-1].status_code == 400
    assert mock.grants[before:] == []
    assert SECRET not in str([(each.headers, each.text) for each in replies])
    assert SECRET.encode() not in company.stored()


async def test_settings_follow_a_reload(lab, mock):
    await lab.start(Bare("echo"), identity={"oidc": recipe(mock, "Okta")})
    session = await console_token(lab, "Okta")
    assert await me(lab, session) == morgan("Okta")
    wrong = recipe(mock, "Entra", client_secret="a-mistyped-secret")
    edit(lab, identity={"oidc": wrong}, public_url="https://gateway.example.com")
    await until_reloaded(lab)
    assert "no longer in the fleet file" in (await me(lab, session))["message"]
    for audience, subject in ("https://gateway.example.com", "0b1d"), (lab.url, None):
        assert (await me(lab, mock.sign("Entra", ENTRA_V1, aud=audience))).get("subject") == subject
    async with http(lab.url) as anyone:
        form = {"grant_type": "refresh_token", "refresh_token": "any"}
        refusal = (await anyone.post("/oauth/login", data=form)).text
    assert ("client_secret may be wrong" in refusal, "mistyped" in refusal) == (True, False)


@pytest.mark.parametrize(
    ("identity", "why"),
    [
        ("oidc: {issuer: 'https://accounts.google.com', audience: a}", "anyone can get a Google"),
        ("oidc: {issuer: [], audience: a}", "issuer: .* at least 1"),
        ("oidc: {issuer: 'https://i', audience: []}", "audience: .* at least 1"),
        ("oidc: {issuer: ['https://i/one/v2.0', 'https://s/two/'], audience: a}", "another tenant"),
        ("oidc: {issuer: 'https://i', audience: a, client_secret: s}", "needs a client_id"),
        ("oidc: {issuer: 'https://i', audience: a, authorization_params: {state: s}}", "set state"),
        ("providers: {client: {issuer: 'https://i', audience: a}}", "cannot be named client"),
        ("oidc: &i {issuer: 'https://i', audience: a}, providers: {b: *i}", "the same issuer"),
    ],
)
def test_unsound_settings_are_refused(tmp_path, identity, why):
    (file := tmp_path / "trunkline.yaml").write_text(f"{AGENTS}identity: {{{identity}}}")
    with pytest.raises(Invalid, match=why):
        load_fleet(file)
