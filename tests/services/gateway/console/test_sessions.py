"""Signing in to the console by a link, and what a session is good for."""

import re

import pytest

from tests.support.bare import Bare
from tests.support.client import Client, http
from tests.support.waiting import eventually

OWN_PAGE = {"Trunkline-Console": "1"}


@pytest.fixture
async def page(lab):
    async with http(f"{lab.url}/console", headers=OWN_PAGE) as page:
        yield page


async def link(lab, *options):
    return (await lab.command("console", *options)).stdout.strip().partition("#link=")[2]


async def test_a_link_works_once_and_its_session_until_signing_out(each_lab, page):
    lab = await each_lab.start(Bare("echo"))
    once = await link(lab, "--as", "maria", "--role", "manager")
    assert (await Client(lab.url, once).api("GET", "/api/me")).status_code == 401
    assert (await page.post("/session", json={"link": lab.token("maria")})).status_code == 401

    began = await page.post("/session", json={"link": once})
    assert "HttpOnly; SameSite=strict" in began.headers["set-cookie"]
    assert "used already" in (await page.post("/session", json={"link": once})).text
    maria = Client(lab.url, (await page.post("/token")).json()["token"])
    assert (await maria.api("GET", "/api/me")).json()["roles"] == ["manager"]

    cookie = {"Cookie": began.headers["set-cookie"].partition(";")[0]}
    assert (await page.get(f"{lab.url}/api/me", headers=cookie)).status_code == 401
    assert (await page.post("/token", headers={"Sec-Fetch-Site": "same-site"})).status_code == 403
    await page.delete("/session")
    assert "signed out" in (await page.post("/token", headers=cookie)).text


@pytest.mark.slow
async def test_the_link_that_up_prints_opens_the_fleet(retail, visit):
    printed = await eventually(lambda: re.search(r"console (http\S+)\n", retail.log.read_text()))
    page = await visit(retail)
    await page.goto(printed[1])
    await page.get_by_text("4 of 4").wait_for()
    assert page.url == f"{retail.url}/console"


@pytest.mark.parametrize(
    ("role", "fleet", "status"),
    [
        ("operator", {}, 200),
        ("manager", {}, 403),
        ("operator", {"public_url": "http://fleet.example.com"}, 403),
    ],
)
async def test_only_a_local_fleets_operator_can_be_a_demo_user(lab, page, role, fleet, status):
    await lab.start(Bare("echo"), **fleet)
    await page.post("/session", json={"link": await link(lab, "--role", role)})
    asked = await page.post("/demo-token", json={"subject": "alice", "roles": ["customer"]})
    assert asked.status_code == status
    (audited,) = [entry for entry in await lab.audit() if entry["action"] == "act as"]
    assert audited["allowed"] == (status == 200)


async def test_a_proxy_on_the_same_machine_makes_nobody_local(lab, page):
    await lab.start(Bare("echo"))
    await page.post("/session", json={"link": await link(lab, "--role", "operator")})
    alice, proxied = {"subject": "alice", "roles": ["customer"]}, {"X-Forwarded-For": "127.0.0.1"}
    assert (await page.post("/demo-token", json=alice, headers=proxied)).status_code == 403
