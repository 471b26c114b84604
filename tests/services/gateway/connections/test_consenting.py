"""From the first call to a server that wants OAuth, by way of a real provider, to its result."""

import httpx
import pytest

from tests.services.gateway.test_fleet_edits import edit
from tests.support.bare import Bare
from tests.support.client import Client
from tests.support.signing_in import OWN_CLIENT, Browser, link_in
from tests.support.waiting import eventually


async def test_the_user_consents_once_and_every_call_that_waited_goes_on(
    lab, start, notes, provider, debug_log
):
    await start()
    alice, browser = lab.client(), Browser(lab, "alice")
    first, second, bobs = [
        await each.send(skill="notes.whoami") for each in (alice, alice, lab.client("bob"))
    ]
    assert link_in(first).startswith(f"{lab.url}/console#/connections/")
    assert first.data["elicitation"]["url"] == link_in(first)

    page = (await browser.begin(link_in(first))).json()["url"]
    asked = httpx.URL(page).params
    assert (asked["code_challenge_method"], asked["resource"]) == ("S256", notes.endpoint)
    assert asked["scope"] == "notes offline_access"
    finished = await browser.finish(await browser.answer(page, "alice at work"))
    assert finished.json() == {"agent": "notes"}

    done = [await alice.ended(first), await alice.ended(second)]
    done.append(await alice.send(skill="notes.whoami"))
    assert [each.text for each in done] == ["alice at work"] * 3
    assert (await lab.client("bob").get(bobs)).state == "AUTH_REQUIRED"
    assert len((await provider.set())["clients"]) == 1
    (entry,) = [each for each in await lab.audit() if each["action"] == "connect"]
    assert (entry["who"], entry["target"], entry["allowed"]) == ("user:alice", "notes", True)

    (grant,) = await provider.grants("alice at work")
    secrets = [grant["answer"]["access_token"], grant["answer"]["refresh_token"]]
    quoted = await alice.send(skill="notes.quote")
    assert quoted.text.startswith("it was ")
    ours = [each for each in debug_log.records if not each.name.startswith("mcp.server")]
    seen = f"{[each.json for each in (*done, quoted)]} {[each.getMessage() for each in ours]}"
    seen += (await alice.api("GET", "/api/connections")).text
    for secret in *secrets, grant["sent"]["code_verifier"]:
        assert secret not in seen
        assert secret.encode() not in lab.stored()


async def test_a_link_and_its_answer_work_once_for_their_own_user_in_one_browser(lab, start):
    await start()
    alice, bob, nobody = Browser(lab, "alice"), Browser(lab, "bob"), Browser(lab, None)
    asked = await lab.client().send(skill="notes.whoami")
    link = link_in(asked)
    assert [(await each.begin(link)).status_code for each in (nobody, bob)] == [401, 404]

    for other in bob, Browser(lab, "alice"):  # she sends the provider's page to someone
        answer = await other.answer((await alice.begin(link)).json()["url"], "bob")
        assert (await nobody.finish(answer)).status_code == 401
        assert "begun by someone else, or in another browser" in (await other.finish(answer)).text
        assert (await alice.finish(answer)).status_code == 409  # even if she gets hold of it

    answer = await alice.answer((await alice.begin(link)).json()["url"])
    assert "cannot sign in" in (await alice.finish(answer | {"provider": "abc"})).text
    assert (await lab.client().get(asked)).state == "AUTH_REQUIRED"
    assert (await lab.client("bob").api("GET", "/api/connections")).json() == []

    answer = await alice.answer((await alice.begin(link)).json()["url"])
    assert [(await alice.finish(answer)).status_code for _ in range(2)] == [200, 409]
    assert (await alice.begin(link)).status_code == 409
    assert (await lab.client().ended(asked)).text == "alice"
    refused = [each for each in await lab.audit() if each["rule"] == "sign_in.link"]
    assert "user:bob" in {each["who"] for each in refused}


@pytest.mark.slow
async def test_a_no_at_the_provider_or_in_the_chat_ends_the_task(lab, start, notes):
    await start()
    alice, browser = lab.client(), Browser(lab, "alice")
    asked = await alice.send(skill="notes.whoami")
    assert "did not allow access to notes" in (await browser.consent(asked, allow=False)).text
    ended = await alice.ended(asked)
    assert ended.state == "REJECTED"
    assert ended.text == "You did not allow access to notes. The call was not made."

    asked = await alice.send(skill="notes.whoami")
    assert link_in(await alice.send("done", task=asked)) == link_in(asked)
    assert (await alice.send("never mind", task=asked)).state == "REJECTED"
    assert (await browser.begin(link_in(asked))).status_code == 409
    assert (await alice.api("GET", "/api/connections")).json() == notes.tokens == []


@pytest.mark.slow
async def test_a_link_expires_and_its_task_with_it(lab, start):
    await start(entry={"sign_in": {"expire_seconds": 0.2}})
    asked = await lab.client().send(skill="notes.whoami")
    assert "The link to sign in to notes has expired" in (await lab.client().ended(asked)).text
    assert (await Browser(lab, "alice").begin(link_in(asked))).status_code == 409


@pytest.mark.slow
async def test_a_call_that_policy_no_longer_allows_does_not_go_on(lab, start, notes):
    await start()
    asked = await lab.client().send(skill="notes.whoami")
    await lab.set_policy("forbid (principal, action, resource);", lab.policy)
    (await Browser(lab, "alice").consent(asked)).raise_for_status()
    assert (await lab.client().ended(asked)).state == "REJECTED"
    assert notes.tokens == []


@pytest.mark.slow
async def test_a_server_that_lists_nothing_without_a_token_becomes_usable(lab, start, notes):
    notes.lists_openly = False
    await start()
    alice = lab.client()
    asked = await alice.send(skill="notes.connect")
    (await Browser(lab, "alice").consent(asked)).raise_for_status()
    assert "whoami" in (await alice.ended(asked)).text
    edit(lab, agents={"notes": {"mcp": notes.endpoint, "skills": {"whoami": {"effect": "read"}}}})
    await lab.restart()

    async def usable():
        return (await alice.send(skill="notes.whoami")).text == "alice"

    await eventually(usable)
    assert link_in(await lab.client("bob").send(skill="notes.whoami"))


@pytest.mark.slow
async def test_the_entrys_own_client_is_used_and_its_secret_is_not_stored(
    lab, start, provider, connect
):
    await start(entry={"sign_in": {"issuer": provider.url, "scope": "notes admin"} | OWN_CLIENT})
    await connect("alice")
    assert (await lab.client().send(skill="notes.purge")).text == "admin notes"
    assert (await provider.set())["clients"] == []
    assert OWN_CLIENT["client_secret"].encode() not in lab.stored()


@pytest.mark.slow
async def test_a_tool_that_needs_more_access_asks_for_it_and_keeps_the_rest(lab, start, connect):
    await start()
    await connect("alice")
    asked = await lab.client().send(skill="notes.purge")
    assert (await lab.client().send(skill="notes.whoami")).text == "alice"
    (await Browser(lab, "alice").consent(asked)).raise_for_status()
    assert (await lab.client().ended(asked)).text == "admin notes"


async def test_a_caller_that_is_no_person_is_told_why_not(lab, start, notes, connect):
    await start(Bare("bot"), clients={"nightly": {"secret": "n" * 32, "roles": ["customer"]}})
    await connect("bot")
    notes.tokens.clear()
    callers = {
        "bot is an agent acting as itself": await lab.agent_client("bot"),
        "client:nightly is a service account": Client(lab.url, "nightly:" + "n" * 32),
    }
    for what, caller in callers.items():
        refused = await caller.send(skill="notes.whoami")
        assert refused.state == "REJECTED"
        assert f"notes needs a person's own sign-in, and {what}" in refused.text
        assert (await caller.api("GET", "/api/connections")).status_code == 403
    assert notes.tokens == []


@pytest.mark.slow
@pytest.mark.parametrize("by_a_team", [False, True])
async def test_a_provider_that_the_fleet_does_not_allow_is_never_called(
    lab, start, notes, provider, by_a_team
):
    if by_a_team:
        (lab.folder / "team.yaml").write_text(
            f"agents: {{docs: {{mcp: '{notes.endpoint}', skills: {{whoami: {{effect: read}}}}}}}}"
        )
        await start(teams={"docs": {"file": "team.yaml", "urls": [notes.url]}})
        await lab.has_agents(2)
    else:
        await start(entry={"sign_in": {"urls": [notes.url]}})
    refused = await lab.client().send(skill=f"{'docs' if by_a_team else 'notes'}.whoami")
    assert refused.state == "REJECTED"
    assert f"it leads to '{provider.url}/" in refused.text
    assert refused.text.endswith("teams.docs.urls" if by_a_team else "sign_in.urls")
    assert (await provider.set())["clients"] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("entry", "why"),
    [
        ({}, "If the server takes a fixed key, give api_key"),
        ({"sign_in": False}, "401"),
        ({"api_key": {"key": "wrong"}}, "401"),
    ],
)
async def test_a_401_with_no_way_to_sign_in_is_a_clear_failure(lab, start, notes, entry, why):
    notes.has_oauth = False
    await start(entry=entry)
    failed = await lab.client().send(skill="notes.whoami")
    assert failed.state == "FAILED" and why in failed.text
