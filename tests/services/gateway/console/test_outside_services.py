"""A fleet under `trunkline up`, in Chromium, with what a company puts around it.

That is npm's `oidc-provider`, a webhook's receiver, and a scripted model provider.
"""

import asyncio
import base64
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
import yaml
from playwright.async_api import expect
from standardwebhooks import Webhook
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.services.gateway.test_oidc import FOLDER, Provider
from tests.support import billed, providers
from tests.support.client import Client, http
from tests.support.console import press
from tests.support.lab import Server, served
from tests.support.processes import Up
from tests.support.waiting import PATIENCE

SHOP = '''
from trunkline import Agent, Call

agent = Agent("shop", "Pays")

@agent.skill(effect="write")
async def pay(call: Call) -> str:
    """Pay, once its owner and a manager agree."""
    await call.require_approval("Pay 70 for the lamp?", role="manager")
    return "paid"
'''
SIGNING = "whsec_" + base64.b64encode(b"k" * 32).decode()


class Receiver:
    """It checks each notice with the standard's own library, and refuses the first delivery."""

    def __init__(self):
        self.notices, self._refused = asyncio.Queue(), set()
        self.app = Starlette(routes=[Route("/", self._receive, methods=["POST"])])

    async def _receive(self, request):
        body = await request.body()
        notice = Webhook(SIGNING).verify(body, dict(request.headers))
        if (id := request.headers["webhook-id"]) not in self._refused:
            self._refused.add(id)
            return Response(status_code=503)
        self.notices.put_nowait((notice["data"], body))
        return Response(status_code=204)

    async def next_for(self, approver):
        async with asyncio.timeout(PATIENCE):
            while (sent := await self.notices.get())[0]["approver"] != approver:
                pass
        return sent


@pytest.fixture(scope="module")
async def company(tmp_path_factory):
    if not (FOLDER / "node_modules").exists():
        pytest.skip("needs an OIDC provider: npm install --prefix tests/support/oidc")
    folder, identity, writer = tmp_path_factory.mktemp("company"), Provider(), Server()
    receiver, scripted = Receiver(), providers.Provider(providers.Says("Dear Sir", cached=10))
    async with AsyncExitStack() as stack:
        stack.push_async_callback(identity.stop)
        stack.push_async_callback(writer.stop)
        await identity.start("first")
        await writer.start(billed.writer(lambda: fleet.url).app(writer.url, None))
        hook = await stack.enter_async_context(served(receiver.app))
        model = await stack.enter_async_context(served(scripted.app))
        oidc = {"issuer": identity.url, "audience": "trunkline", "client_id": "cli"}
        oidc |= {"scope": "openid fleet", "roles_claim": "realm.groups"}
        oidc |= {"roles": {"team-leads": "manager"}, "default_roles": ["customer"]}
        written = {
            "agents": {
                "shop": {"run": "shop:agent", "allow": ["customer"]},
                "writer": {"url": writer.url, "secret": billed.SECRET, "allow": ["customer"]},
            },
            "identity": {"oidc": oidc, "local_users": False},
            "approvals": {"webhook": {"url": hook.url, "secret": "${SIGNING}"}},
            "models": billed.models_at(model.url),
            "routing": {"encoder": "none"},
        }
        (folder / "shop.py").write_text(SHOP)
        (file := folder / "fleet.yaml").write_text(yaml.safe_dump(written))
        fleet = await stack.enter_async_context(Up(folder, file, {"SIGNING": SIGNING}))
        lead = identity.token(sub="morgan", realm={"groups": ["team-leads"]})
        yield SimpleNamespace(
            url=fleet.url,
            receiver=receiver,
            alice=Client(fleet.url, identity.token(sub="alice")),
            morgan=Client(fleet.url, lead),
        )


async def signed_in_at(visit, company, url, name):
    page = await visit(company)
    await page.goto(url)
    await page.get_by_role("link", name="Sign in with your company account").click()
    await page.locator("[name=login]").fill(name)
    await page.locator("[name=password]").fill("any")
    await press(page, "Sign-in")
    await press(page, "Continue")
    await expect(page.locator(".who")).to_contain_text(name)
    return page


async def test_the_ready_url_leads_a_browser_through_the_provider_to_the_console(company, visit):
    page = await signed_in_at(visit, company, company.url, "alice")
    assert page.url.startswith(f"{company.url}/console")
    await page.reload()
    await expect(page.locator(".who small")).to_have_text("customer")
    async with page.expect_event("load"):  # its reload would cut short the next visit
        await press(page, "Sign out")
    await page.goto(company.url)
    await expect(page.get_by_role("heading", name="Sign in to Trunkline")).to_be_visible()


@pytest.mark.parametrize(
    ("method", "path", "headers"),
    [
        ("GET", "/", {"Accept": "*/*"}),
        ("GET", "/", {"Accept": "application/json"}),
        ("GET", "/", {"Accept": "text/html", "Authorization": "Bearer wrong"}),
        ("POST", "/", {"Accept": "text/html"}),
        ("GET", "/tasks", {"Accept": "text/html"}),
    ],
)
async def test_any_other_caller_with_no_token_is_still_told_so(company, method, path, headers):
    async with http(company.url) as connection:
        refused = await connection.request(method, path, headers=headers)
    assert refused.status_code == 401
    assert refused.headers["www-authenticate"].startswith("Bearer resource_metadata=")


async def test_a_manager_signs_in_at_the_webhooks_link_and_the_write_is_done(company, visit):
    task = await company.alice.send(skill="shop.pay")
    (await company.alice.decide(task.approval)).raise_for_status()
    notice, body = await company.receiver.next_for("manager")
    assert (notice["id"], notice["requester"]) == (task.approval["id"], "user:alice")
    assert b"lamp" not in body

    page = await signed_in_at(visit, company, notice["link"], "morgan")
    await expect(page.get_by_role("article")).to_contain_text("Pay 70 for the lamp?")
    await press(page.get_by_role("article"), "Approve")
    await press(page.get_by_role("dialog"), "Approve")
    assert (await company.alice.ended(task)).text == "paid"


async def test_costs_are_the_scripted_providers_counts_at_the_fleets_price(company, visit):
    assert (await company.alice.send("Write a letter.", skill="writer.run")).text == "written"
    page = await signed_in_at(visit, company, company.url, "morgan")
    await billed.expect_costs(company.morgan, page, input=4 * 20, cached=4 * 10, output=4 * 7)
