"""Users' tokens through expiry, refusal, a crash, a changed entry and removal."""

import asyncio
import json

import pytest

from tests.services.gateway.test_fleet_edits import edit
from tests.support.bare import Bare
from tests.support.processes import Apart
from tests.support.signing_in import READS, Browser, Notes, link_in
from tests.support.waiting import eventually
from trunkline.storage.keyring import new_key


async def whoami(lab, user="alice", at="gateway"):
    return await lab.client(user, at=at).send(skill="notes.whoami")


async def states(lab, user="alice"):
    listed = (await lab.client(user).api("GET", "/api/connections")).json()
    return {each["agent"]: each["state"] for each in listed}


async def is_live(provider, user):
    return (await provider.introspect((await provider.latest(user))["refresh_token"]))["active"]


async def test_two_users_on_two_replicas_keep_their_own_accounts_through_an_expiry(
    postgres, lab, start, provider
):
    lab.database, users, replicas = postgres, ("alice", "bob"), ("gateway", "gateway 2")
    await start(public_url=lab.url)
    await lab.twin("gateway")
    await provider.set(seconds=3)
    for user, (one, other) in zip(users, (replicas, replicas[::-1]), strict=True):
        asked, browser = await whoami(lab, user, one), Browser(lab, user)
        page = (await browser.begin(link_in(asked), one)).json()["url"]
        (await browser.finish(await browser.answer(page), other)).raise_for_status()
        assert (await lab.client(user, at=one).ended(asked)).text == user
    assert len((await provider.set())["clients"]) == 1

    for user in users:
        await provider.until_expired(user)
    assert "notes.whoami" in (await lab.client().api("GET", "/api/skills")).text
    before = len(await provider.refreshes())
    calls = [(user, at) for user in users for at in replicas] * 3
    await provider.set(hold="after")
    sent = [
        await lab.client(user, at=at).send(skill="notes.whoami", immediately=True)
        for user, at in calls
    ]
    await eventually(lambda: has_held(provider, 2))
    await provider.set(hold="")
    done = [await lab.client(u).ended(task) for (u, _), task in zip(calls, sent, strict=True)]
    assert [each.text for each in done] == [user for user, _ in calls]
    assert len(await provider.refreshes()) == before + 2
    assert len(refreshed := await provider.refreshes()) == len(set(refreshed))
    await lab.down()


async def has_held(provider, count):
    return (await provider.set())["held"] >= count


@pytest.mark.slow
async def test_a_token_that_is_turned_away_is_refreshed_and_an_outage_loses_nothing(
    lab, start, notes, provider, connect
):
    await start()
    await connect("alice")
    for count in 1, 2:  # the second needs the refresh token that the first was given
        notes.turned_away.update(notes.tokens)
        await provider.set(down=True)
        assert "the sign-in provider of notes is unavailable" in (await whoami(lab)).text
        await provider.set(down=False)
        assert (await whoami(lab)).text == "alice"
        assert len(set(await provider.refreshes())) == count


async def test_a_refused_refresh_asks_that_user_again_and_nobody_else(
    lab, start, provider, connect
):
    await start()
    await connect("alice")
    await connect("bob")
    await provider.withdraw("alice")
    asked = await whoami(lab)
    assert link_in(asked) and link_in(await whoami(lab))
    assert len(await provider.refreshes()) == 1
    assert (await whoami(lab, "bob")).text == "bob"
    assert [await states(lab), await states(lab, "bob")] == [
        {"notes": "waiting"},
        {"notes": "connected"},
    ]
    (await Browser(lab, "alice").consent(asked)).raise_for_status()
    assert (await lab.client().ended(asked)).text == "alice"


@pytest.mark.slow
async def test_a_refresh_outlives_the_call_that_began_it(lab, start, notes, provider, connect):
    await start()
    await connect("alice")
    notes.turned_away.update(notes.tokens)
    await provider.set(hold="after")
    task = await lab.client().send(skill="notes.whoami", immediately=True)
    await eventually(lambda: has_held(provider, 1))
    await lab.client().cancel(task)
    await provider.set(hold="")
    assert (await whoami(lab)).text == "alice"
    assert len(await provider.refreshes()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("when", ["before", "after"])
async def test_a_gateway_that_is_killed_in_mid_refresh_costs_at_most_a_sign_in(
    tmp_path, notes, provider, when
):
    """`when` is whether the provider had taken the refresh token."""
    entry = {"mcp": notes.endpoint, "skills": READS, "allow": ["customer"]}
    fleet = {"agents": {"notes": entry}, "routing": {"encoder": "none"}}
    (file := tmp_path / "trunkline.yaml").write_text(json.dumps(fleet))
    apart = Apart(tmp_path, str(file), [])
    await asyncio.to_thread(apart.__enter__)
    try:
        alice, browser = apart.client("alice", "customer"), Browser(apart, "alice")

        async def listed():
            return "notes.whoami" in (await alice.api("GET", "/api/skills")).text

        await eventually(listed)
        await browser.consent(asked := await alice.send(skill="notes.whoami"))
        await alice.ended(asked)
        notes.turned_away.update(notes.tokens)
        await provider.set(hold=when)
        task = await alice.send(skill="notes.whoami", immediately=True)
        await eventually(lambda: has_held(provider, 1))
        apart.kill("gateway")
        await provider.set(hold="")
        await asyncio.to_thread(apart.start, "gateway")

        async def settled():
            return (seen := await alice.get(task)).state != "WORKING" and seen

        if when == "after":
            (await browser.consent(await eventually(settled))).raise_for_status()
        assert (await alice.ended(task)).text == "alice"
    finally:
        apart.__exit__()


async def test_a_token_is_never_sent_to_the_entrys_next_url(lab, start, notes, provider, connect):
    await start()
    await connect("alice")
    bobs = await whoami(lab, "bob")
    moved = Notes(provider)
    await moved.start(moved.serving())
    try:
        edit(lab, agents={"notes": {"mcp": moved.endpoint, "skills": READS}})

        async def asks():
            return (await whoami(lab)).state == "AUTH_REQUIRED"

        await eventually(asks)
        assert "has changed" in (await Browser(lab, "bob").begin(link_in(bobs))).text
        assert moved.tokens == []
        await connect("alice")
        assert not set(moved.tokens) & set(notes.tokens)
    finally:
        await moved.stop()


@pytest.mark.slow
async def test_tokens_move_to_a_new_sealing_key(lab, start, connect):
    old, new = new_key(), new_key()
    lab.sealing_keys["gateway"] = (old,)
    await start()
    await connect("alice")
    for keys in (new, old), (new,):
        lab.sealing_keys["gateway"] = keys
        await lab.restart()
    await lab.has_agents(1)
    assert (await whoami(lab)).text == "alice"


@pytest.mark.slow
async def test_the_command_lists_and_removes(lab, start, notes, connect):
    await start()
    await connect("alice")
    listed = await lab.command("connections", "--as", "alice")
    assert listed.stdout == f"notes  connected  {notes.endpoint}  notes\n"
    removed = await lab.command("connections", "remove", "notes", "--as", "alice")
    assert removed.stdout == "Removed notes. Its provider has revoked its tokens.\n"


@pytest.mark.slow
async def test_a_user_lists_and_removes_their_own_connection(lab, start, provider, connect):
    await start()
    await connect("alice")
    await connect("bob")
    assert await states(lab) == {"notes": "connected"}
    assert (await lab.client("cy").api("DELETE", "/api/connections/notes")).status_code == 404
    removed = await lab.client().api("DELETE", "/api/connections/notes")
    assert removed.json() == {"agent": "notes", "revoked": True}
    assert [await is_live(provider, each) for each in ("alice", "bob")] == [False, True]
    assert await states(lab) == {}
    assert link_in(await whoami(lab))
    assert (await whoami(lab, "bob")).text == "bob"


@pytest.mark.parametrize(
    ("path", "body"),
    [("revocations", {"kind": "user", "subject": "alice"}), ("erase", {"user": "alice"})],
)
async def test_revoking_or_erasing_a_user_removes_their_connections(
    lab, start, provider, connect, path, body
):
    await start()
    await connect("alice")
    await connect("bob")
    stepping_up = await lab.client().send(skill="notes.purge")
    operator = lab.client("olga", "operator")
    (await operator.api("POST", f"/api/{path}", json=body)).raise_for_status()
    assert [await is_live(provider, each) for each in ("alice", "bob")] == [False, True]

    async def has_a_new_token():
        return (await lab.client().api("GET", "/api/connections")).is_success

    await eventually(has_a_new_token)
    assert await states(lab) == {}
    assert (await Browser(lab, "alice").begin(link_in(stepping_up))).status_code == 404
    assert link_in(await whoami(lab))


@pytest.mark.slow
async def test_a_connection_to_a_server_that_has_left_can_still_be_revoked(
    lab, start, provider, connect
):
    await start(Bare("other"), entry={"sign_in": True})
    await connect("alice")
    edit(lab, without=["notes"])

    async def has_left():
        return await states(lab) == {"notes": "expired"}

    await eventually(has_left)
    assert (await lab.client().api("DELETE", "/api/connections/notes")).json()["revoked"]
    assert not await is_live(provider, "alice")
