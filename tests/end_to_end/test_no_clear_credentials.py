"""A credential of each kind is used in a real fleet. None can be found in what that keeps."""

import asyncio
import json
import shutil

import pytest
import yaml

from tests.support import otlp
from tests.support.client import Client, http
from tests.support.planting import PLANTED, Outside, databases, found_in, signing_keys
from tests.support.processes import ROOT, Apart, Up, command
from tests.support.waiting import eventually

CLIENT_SECRET, AGENT_SECRET = "planted-client-secret-Zq7x", "planted-agent-secret-Zq7x"


@pytest.fixture
async def outside():
    async with Outside.running() as running:
        yield running


def write_fleet(folder, outside):
    """With a kit service that journals its writes, and sends push notifications of its own."""
    shutil.copy(ROOT / "tests/upgrades/diary.py", folder)
    fleet = outside.fleet | {
        "clients": {"nightly": {"secret": CLIENT_SECRET, "roles": ["customer"]}}
    }
    fleet["guardrails"] = [{"url": f"{outside.hooks}/guard", "key": PLANTED["guardrail key"]}]
    model = {"url": f"{outside.hooks}/v1", "name": "any", "key": PLANTED["model key"]}
    fleet["models"] = {"open": model | {"agents": ["listed"], "price": {"input": 1, "output": 1}}}
    fleet["agents"]["listed"]["secret"] = AGENT_SECRET
    pushing = {"TRUNKLINE_PUSH_URLS": outside.hooks}
    fleet["agents"]["diary"] = {"run": "diary:agent", "allow": ["customer"], "env": pushing}
    (folder / "fleet.yaml").write_text(yaml.safe_dump(fleet))
    return folder / "fleet.yaml"


async def ask_the_model(fleet, agent):
    """Gives the task for which the agent did."""

    async def behave(turn):
        itself = Client(fleet.url, f"listed:{AGENT_SECRET}", {"Trunkline-Parent": turn.parent})
        asked = {"model": "open", "messages": [{"role": "user", "content": turn.text}]}
        reply = await itself.api("POST", "/models/v1/chat/completions", json=asked)
        await turn.answer(reply.json()["choices"][0]["message"]["content"])

    usual, agent.behave = agent.behave, behave
    task = await fleet.client("alice").send("Hello", skill="listed.run")
    agent.behave = usual
    assert task.text == "Hi"
    return task


async def client_token(fleet):
    async with http(fleet.url) as connection:
        form, auth = {"grant_type": "client_credentials"}, ("nightly", CLIENT_SECRET)
        return (await connection.post("/oauth/token", auth=auth, data=form)).json()["access_token"]


@pytest.mark.parametrize(
    "location", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)], indirect=True
)
async def test_no_database_dump_log_or_trace_has_one_and_a_backup_needs_nothing_else(
    location, outside, tmp_path
):
    file = write_fleet(tmp_path, outside)
    env = {
        "TRUNKLINE_DATABASE": location.url,
        "TRUNKLINE_SEALING_KEY": "",
        "TRUNKLINE_LOG": "debug",
    }
    with otlp.receiver(tmp_path) as spans:
        env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": spans.url, "OTEL_BSP_SCHEDULE_DELAY": 100}
        fleet = Up(tmp_path, file, env)
        try:
            await asyncio.to_thread(fleet.start)
            secrets = PLANTED | {"added agent's secret": await outside.add_agent(fleet)}
            await outside.check_all_are_used(fleet, ended := await outside.begin(fleet))
            waiting, alice = await outside.begin(fleet), fleet.client("alice")
            modelled = await ask_the_model(fleet, outside.agents["listed"])
            diary = await alice.send("go", skill="diary.keep")
            started = json.loads((fleet.data / "started.json").read_text())
            at_diary = await outside.push_from_diary(fleet, started["diary"]["url"], diary)
            nightly = Client(fleet.url, await client_token(fleet))
            assert (await nightly.send("yes", skill="listed.run")).text == "done"

            secrets |= {"client secret": CLIENT_SECRET, "agent's secret": AGENT_SECRET}
            secrets["content"] = "And then?"
            secrets |= {"user's token": alice.token, "client's token": nightly.token}
            secrets["hop token"] = outside.agents["listed"].turns[-1].headers["authorization"][7:]
            secrets |= signing_keys(fleet.data / "gateway")
            for name in "gateway/sealing-key", "diary/sealing-key", "diary/secret":
                secrets[name] = (fleet.data / name).read_text()
            stored = await databases(fleet.data, location.url)
            assert found_in(stored, secrets) == {"content"}

            inspector = fleet.client("olga", "operator", "inspector")
            paths = [
                f"/api/tasks/{t.id}/{of}"
                for t in (ended, modelled, diary)
                for of in ("trace", "steps")
            ]
            paths += ["/api/audit", "/agents", "/api/agents/added", "/api/agents/listed"]
            told = [(await inspector.api("GET", path)).raise_for_status() for path in paths]
            backup = await command("backup", tmp_path / "b.zip", "--data", fleet.data, env=env)
            assert backup.returncode == 0, backup.stderr
            assert "in use" in (await command("reseal", file, "--data", fleet.data)).stderr
            await eventually(lambda: {"gateway", "diary"} <= {s.service for s in spans.spans()})
            await asyncio.to_thread(fleet.stop)
        finally:
            fleet.kill()
    said = fleet.log.read_bytes() + spans.log.read_bytes() + b"".join(r.content for r in told)
    assert found_in(said, secrets) <= {"content"}

    if not location.url:
        await restore_rotate_and_finish(tmp_path, file, outside, waiting, diary, at_diary)


async def restore_rotate_and_finish(folder, file, outside, waiting, diary, at_diary):
    fleet = Apart(folder, file, {"diary": "diary:agent"}, {"TRUNKLINE_PUSH_URLS": outside.hooks})
    fleet.env["PYTHONPATH"], fleet.data = folder, folder / "restored"
    await command("restore", folder / "b.zip", "--data", fleet.data)
    resealed = await command("reseal", file, "--data", fleet.data)
    assert resealed.stdout.count("needs no other") == 2, resealed.stderr
    try:
        await asyncio.to_thread(fleet.start)
        await outside.check_all_are_used(fleet, waiting)
        await outside.check_diary_pushes(fleet, diary, at_diary)
    finally:
        fleet.kill()
