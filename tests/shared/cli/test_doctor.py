"""`trunkline doctor`, on fleets with something wrong."""

import asyncio
import json
import sqlite3
from contextlib import closing
from functools import partial
from importlib.util import find_spec

import yaml

from tests.support.bare import Bare, hang
from tests.support.processes import free_port, trunkline
from tests.support.stored_tasks import connected, copy_task
from tests.support.waiting import eventually
from trunkline.checks.doctor import examine_running
from trunkline.client.connection import Profile
from trunkline_gateway.registry import instances


def faults(ran):
    found = [each for each in json.loads(ran.stdout) if each["level"] != "ok"]
    return {each["subject"]: f"{each['level']} {each['detail']}" for each in found}


def test_the_bundled_fleet_is_sound_though_it_is_not_running(tmp_path):
    ran, warnings = trunkline("doctor", cwd=tmp_path), 1 if find_spec("onnxruntime") else 2
    assert (ran.returncode, ran.stdout.splitlines()[-1]) == (0, f"Faults: 0. Warnings: {warnings}.")
    assert "ok    the card and policy of orders" in ran.stdout


def test_one_fault_in_the_files_hides_no_other(tmp_path):
    sound = "trunkline_retail.policy.agent:agent"
    agents = {
        "crashing": {"run": "crashing:agent"},
        "away": {"url": f"http://127.0.0.1:{free_port()}", "secret": "${NOT_SET}"},
        "misruled": {"run": sound, "policies": ["bad.cedar"]},
        "shut": {"run": sound},
        "misnamed": {"run": sound, "allow": ["customer"]},
    }
    fleet = {"agents": agents, "routing": {"fallback": "misnamed.anwser", "encoder": "none"}}
    (tmp_path / "trunkline.yaml").write_text(yaml.safe_dump(fleet))
    (tmp_path / "crashing.py").write_text("1 / 0")
    (tmp_path / "bad.cedar").write_text("permit (")
    ran = trunkline("doctor", "--json", cwd=tmp_path)
    found = {subject.split()[-1]: said for subject, said in faults(ran).items()}
    expected = {
        "file": ("FAIL", "${NOT_SET}"),
        "crashing": ("FAIL", "ZeroDivisionError"),
        "away": ("FAIL", "unavailable"),
        "misruled": ("FAIL", "bad.cedar"),
        "shut": ("warn", "nobody may call it"),
        "misnamed": ("FAIL", "routing.fallback names misnamed.anwser"),
        "gateway": ("warn", "trunkline up"),
    }
    assert (ran.returncode, found.keys()) == (1, expected.keys())
    for name, (level, words) in expected.items():
        assert found[name].startswith(level) and words in found[name], found[name]


def test_a_file_that_cannot_be_read_is_named_with_its_line(tmp_path):
    (tmp_path / "fleet.yaml").write_text("agents: {}\nagents: {}\n")
    ran = trunkline("doctor", "fleet.yaml", cwd=tmp_path)
    assert (ran.returncode, "line 2: agents is here twice" in ran.stdout) == (1, True)


async def test_a_running_fleets_dead_and_failing_agents_are_named(lab):
    await lab.start(Bare("well"), Bare("dead"), Bare("failing", lambda turn: turn.task.failed()))
    operator = lab.client("olga", "operator")
    doctor = ("doctor", "--json", "--as", "olga")
    await lab.client().send(skill="failing.run")
    await lab.down("dead")

    async def noticed():
        await lab.client().send(skill="dead.run")
        return (await operator.api("GET", "/readyz")).json()["agents"]["up"] == 2

    await eventually(noticed)
    found = faults(await lab.command(*doctor))
    assert found.keys() == {"the agent dead", "the agent failing"}
    assert found["the agent failing"] == "warn 1 of its 1 tasks failed in the last hour"
    assert f"{lab.servers['dead'].url} is down" in (await lab.command(*doctor)).stdout

    await lab.down("gateway")
    ran = await lab.command(*doctor)
    assert (ran.returncode, list(faults(ran))) == (1, ["the gateway"])


async def test_a_service_that_never_comes_up_is_not_said_to_be_starting_for_ever(lab, monkeypatch):
    monkeypatch.setattr(instances, "START_SECONDS", 0)
    monkeypatch.setenv("TRUNKLINE_BROKEN_URL", url := f"http://127.0.0.1:{free_port()}")
    await lab.start(agents={"broken": {"run": "broken:agent", "secret": "secret-of-broken"}})
    found = faults(await lab.command("doctor", "--json", "--as", "olga"))
    assert found["the agent broken"].startswith(f"FAIL {url} is down")


async def test_a_token_that_may_not_examine_the_gateway_is_told_the_way_out(lab):
    await lab.start(Bare("well"))
    as_alice = Profile(lab.file.parent, gateway=lab.url, token=lab.token("alice"))
    [found] = await asyncio.to_thread(list, examine_running(as_alice.api))
    assert (found.level, found.detail.startswith("it was not checked")) == ("FAIL", True)
    assert "unset TRUNKLINE_TOKEN" in found.detail


async def test_an_edit_that_is_not_in_force_is_named_beside_the_files_own_fault(lab):
    await lab.start(Bare("well"))
    operator = lab.client("olga", "operator")
    lab.file.write_text("agents: {}\nagents: {}\n")

    async def refused():
        return (await operator.api("GET", "/api/fleet")).json()["problem"]

    await eventually(refused)
    ran = await lab.command("doctor", lab.file, "--json", "--as", "olga")
    found = faults(ran)
    assert (ran.returncode, list(found)) == (1, ["the fleet file", "the configuration in force"])
    assert found["the configuration in force"].startswith(
        "FAIL the fleet file was edited, and the last good one is still in force: "
    )
    assert all("line 2: agents is here twice" in said for said in found.values())


async def test_a_setting_that_waits_for_a_restart_and_a_draining_agent_are_warnings(lab):
    await lab.start(Bare("well"), Bare("leaving", hang))
    operator = lab.client("olga", "operator")
    await lab.client().send(skill="leaving.run", immediately=True)
    fleet = yaml.safe_load(lab.file.read_text())
    del fleet["agents"]["leaving"]
    lab.file.write_text(yaml.safe_dump(fleet | {"push_urls": [lab.url]}))

    async def draining():
        return (await operator.api("GET", "/api/fleet")).json()["draining"]

    await eventually(draining)
    ran = await lab.command("doctor", "--json", "--as", "olga")
    warnings = [each["detail"] for each in json.loads(ran.stdout) if each["level"] != "ok"]
    assert (ran.returncode, warnings) == (
        0,
        [
            "push_urls was edited, and waits for a restart of the gateway",
            "leaving has left the fleet file, and is draining its open tasks",
        ],
    )


async def test_a_stuck_task_is_named_however_many_are_newer(lab):
    await lab.start(Bare("slow", hang))
    stuck = await lab.client().send(skill="slow.run", immediately=True)
    newer = await lab.client().send(skill="slow.run", immediately=True)
    with connected(lab.location("gateway")) as db:
        copy_task(db, newer.id, 100)
    api = Profile(lab.folder, lab.url, "olga").api

    def warnings():
        with closing(sqlite3.connect(lab.folder / "gateway/hops.db")) as db, db:
            db.execute("UPDATE hops SET updated_ns = 0 WHERE id = ?", [stuck.id])
        return [each.detail for each in examine_running(api) if each.level != "ok"]

    (warning,) = await eventually(partial(asyncio.to_thread, warnings))
    assert warning.endswith(f"`trunkline trace {stuck.id}`")


async def test_a_model_with_no_known_price_is_named_in_the_files_and_at_the_gateway(lab):
    place = {"url": f"http://127.0.0.1:{free_port()}", "agents": ["hr"]}
    own = {"name": "our-own", "price": {"input": 0, "output": 0}}
    models = {"known": {"name": "gpt-4o-mini"}, "free": own, "novel": {"name": "our-own"}}
    await lab.start(Bare("hr"), models={name: place | each for name, each in models.items()})
    ran = await lab.command("doctor", lab.file, "--json", "--token", lab.token("olga", "operator"))
    found = json.loads(ran.stdout)
    named = [
        (each["subject"], each["detail"].split()[0]) for each in found if "price" in each["detail"]
    ]
    assert named == [("the models", "models.novel"), ("the configuration in force", "models.novel")]
