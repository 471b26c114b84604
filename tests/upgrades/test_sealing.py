"""A release has stored credentials in the clear. This code seals them, and leaves no copy."""

import asyncio
import shutil
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

import psycopg
import pytest
import yaml

from tests.support.planting import PLANTED, Outside, databases, found_in, signing_keys
from tests.support.processes import Apart, command
from tests.support.releases import RELEASES, Release
from tests.support.waiting import eventually
from trunkline.api import audit

STORED = {"added api key", "oauth secret", "push token", "push credentials", "passed header"}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return Release.unpack(RELEASES[0], tmp_path_factory.mktemp("release"))


@pytest.fixture
async def outside():
    async with Outside.running() as running:
        yield running


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


def gateway(folder, outside, url, release=None, **services):
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("diary.py"), folder)
    listed = outside.fleet
    listed["agents"] |= {
        name: {"run": run, "allow": ["customer"]} for name, run in services.items()
    }
    (file := folder / "fleet.yaml").write_text(yaml.safe_dump(listed))
    env = {"TRUNKLINE_DATABASE": url, "TRUNKLINE_PUSH_URLS": outside.hooks}
    fleet = Apart(folder, file, services, env)
    fleet.release = release
    return fleet


async def started(fleet, stack):
    stack.push(fleet)
    await asyncio.to_thread(fleet.start)
    return fleet


async def test_old_plain_text_is_gone_even_from_rows_that_were_deleted(
    release, outside, location, stack, tmp_path
):
    fleet = gateway(tmp_path / "a", outside, location.url, release, diary="diary:agent")
    await started(fleet, stack)
    diary = await fleet.client("alice").send("go", skill="diary.keep")
    at_diary = await outside.push_from_diary(fleet, fleet.urls["diary"], diary)
    await outside.add_agent(fleet)
    waiting = await outside.begin(fleet)
    for _ in range(3):
        await outside.check_all_are_used(fleet, await outside.begin(fleet))
    operator = fleet.client("olga", "operator")
    await operator.api("POST", "/api/keys")
    secrets = PLANTED | signing_keys(fleet.data / "gateway")
    fleet.kill()
    if location.url:
        with psycopg.connect(location.url) as db:
            db.execute("ANALYZE")  # which keeps samples of each column
    clear = found_in(await databases(fleet.data, location.url), secrets)
    assert clear == STORED | {"signing key 000001", "signing key 000002"}

    fleet.release = None
    await asyncio.to_thread(fleet.start)
    assert found_in(await databases(fleet.data, location.url), secrets) == set()
    await outside.check_all_are_used(fleet, waiting)
    await outside.check_diary_pushes(fleet, diary, at_diary)


async def test_replicas_are_replaced_one_at_a_time(release, outside, postgres, stack, tmp_path):
    old = await started(gateway(tmp_path / "old", outside, postgres, release), stack)
    await outside.add_agent(old)
    waiting, new = await outside.begin(old), gateway(tmp_path / "new", outside, postgres)

    keyless = {"TRUNKLINE_DATABASE": postgres, "TRUNKLINE_SEALING_KEY": ""}
    refused = await command("gateway", new.fleet, "--port", 0, env=keyless, cwd=new.folder)
    assert "as TRUNKLINE_SEALING_KEY" in " ".join(refused.stderr.split())
    old.kill()
    await asyncio.to_thread(old.start)  # so the refusal has not changed the format

    await started(new, stack)
    (await new.client("olga", "operator").api("POST", "/api/keys")).raise_for_status()
    await outside.add_agent(new)
    await outside.check_all_are_used(old, await outside.begin(new))
    await outside.check_all_are_used(new, await outside.begin(old))
    secrets = PLANTED | signing_keys(new.data / "gateway")
    await asyncio.to_thread(old.stop, "gateway")

    def sealed():
        with psycopg.connect(postgres) as db:
            return db.execute("SELECT count(*) FROM gateway_hops.sealing_keys").fetchone() == (1,)

    await eventually(sealed)
    assert found_in(await databases(new.data, postgres), secrets) == set()
    await outside.check_all_are_used(new, waiting)


async def test_replicas_of_both_releases_add_to_one_audit_chain(
    release, outside, postgres, stack, tmp_path
):
    old = await started(gateway(tmp_path / "old", outside, postgres, release), stack)
    new = await started(gateway(tmp_path / "new", outside, postgres), stack)
    users = [f"user-{number}" for number in range(60)]
    turns = zip(users, cycle([old, new]))
    await asyncio.gather(*(at.client(user).api("GET", "/api/keys") for user, at in turns))

    async def all_are_chained():
        page = await old.client("audrey", "auditor").api("GET", "/api/audit")
        entries = [audit.Entry(**each) for each in page.json()]
        audit.verify(entries)
        refused = [each.who for each in entries if each.action == "GET /api/keys"]
        return sorted(refused) == sorted(f"user:{user}" for user in users)

    await eventually(all_are_chained)
    token = old.client("audrey", "auditor").token
    verified = await command("audit", "verify", "--gateway", old.url, "--token", token)
    assert "unbroken. Head" in verified.stdout, verified.stderr
