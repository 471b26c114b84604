"""Signing in to a tool server in Chromium, at a real provider that is on another site."""

import pytest
from playwright.async_api import expect

from tests.services.gateway.test_oidc import Provider
from tests.support.client import Client
from tests.support.console import press
from tests.support.signing_in import READS, Notes, ToolProvider, link_in
from trunkline import Principal
from trunkline.auth.tokens import console_link


@pytest.fixture
async def entries():
    async with ToolProvider("localhost") as provider:
        notes = Notes(provider)
        await notes.start(notes.serving())
        yield {"notes": {"mcp": notes.endpoint, "skills": READS}}
        await notes.stop()


async def sign_in_at_a_provider(page, name):
    await page.locator("[name=login]").fill(name)
    await page.locator("[name=password]").fill("any")
    await press(page, "Sign-in")
    await press(page, "Continue")


async def test_a_user_of_a_local_fleet_connects_and_later_removes_that(lab, visit, entries):
    await lab.start(agents=entries)
    await lab.has_agents(1)
    asked = await lab.client().send(skill="notes.whoami")
    first_tab = await visit(lab, "olga", "operator")
    await first_tab.goto(link_in(asked))
    await expect(first_tab.get_by_text("There is no such link for you")).to_be_visible()
    await press(first_tab, "Sign in as someone else")
    await expect(first_tab.get_by_text("trunkline console --as NAME")).to_be_visible()

    page = await first_tab.context.new_page()
    await page.goto(console_link(lab.issuer, lab.url, Principal(subject="alice")))
    await expect(page.get_by_role("main")).to_contain_text("notes, offline_access")
    await press(page, "Continue")
    await sign_in_at_a_provider(page, "alice at work")
    await expect(page.get_by_text("Connected to notes")).to_be_visible()
    assert page.url == f"{lab.url}/console#/connections"
    assert (await lab.client().ended(asked)).text == "alice at work"

    await expect(page.get_by_role("cell", name="Connected")).to_be_visible()
    await press(page, "Remove")
    await press(page.get_by_role("dialog"), "Remove")
    await expect(page.get_by_text("You have no connections")).to_be_visible()
    await page.goto(link_in(asked))
    await expect(page.get_by_text("This link has been used")).to_be_visible()


@pytest.mark.slow
async def test_a_user_of_the_companys_provider_signs_in_there_first(lab, visit, entries):
    company = Provider()
    oidc = {"issuer": company.url, "audience": "trunkline", "client_id": "cli"}
    identity = {"oidc": oidc | {"scope": "openid fleet"}, "local_users": False}
    await company.start("first")
    try:
        await lab.start(agents=entries, identity=identity)
        await lab.has_agents(1)
        alice = Client(lab.url, company.token(sub="alice"))
        asked, page = await alice.send(skill="notes.whoami"), await visit(lab)
        await page.goto(link_in(asked))
        await page.get_by_text("Sign in as yourself").wait_for()
        await page.get_by_role("link", name="Sign in with your company account").click()
        await sign_in_at_a_provider(page, "alice")
        await page.get_by_text("You sign in at").wait_for()
        await press(page, "Continue")
        await sign_in_at_a_provider(page, "alice at work")
        assert (await alice.ended(asked)).text == "alice at work"
    finally:
        await company.stop()
