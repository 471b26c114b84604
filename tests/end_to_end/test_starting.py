"""`up` imports the SDKs once, and each service is still as if it had been started alone."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml

from tests.end_to_end.test_running import is_alive
from tests.support.processes import TRUNKLINE, Up, environment
from tests.support.waiting import PATIENCE, eventually, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
AGENT = """
import os, random, sys
from trunkline import Agent, Call
from trunkline_protocols.a2a import exact
import dotenv

agent, AT_IMPORT = Agent("look", "Reports on itself"), dict(os.environ)

@agent.skill(effect="read")
async def run(call: Call) -> dict[str, object]:
    if call.text == "exit":
        os._exit(7)
    return {
        "pid": os.getpid(),
        "env": AT_IMPORT,
        "random": [random.random(), exact._TAG.text[::-1]],
        "forked": "setproctitle" in sys.modules,
        "pure": sys.modules["aiohttp.helpers"].NO_EXTENSIONS,
        "unbuffered": sys.stdout.write_through,
        "dotenv": dotenv.__file__,
        "path": sys.path,
    }
"""
ONES, TWOS, PROVIDERS = "only-for-one-6f1d", "only-for-two-93ab", "only-for-the-gateway-27c4"


def write_fleet(folder, **entries):
    common = {"run": "look:agent", "allow": ["customer"]}
    model = {"url": "http://127.0.0.1:1/v1", "name": "m", "key": "${PROVIDERS}", "agents": ["one"]}
    fleet = {
        "agents": {name: common | entry for name, entry in entries.items()},
        "models": {"m": model | {"price": {"input": 1, "output": 1}}},
        "routing": {"encoder": "none"},
    }
    (folder / "look.py").write_text(AGENT)
    (folder / "fleet.yaml").write_text(yaml.safe_dump(fleet))
    return folder / "fleet.yaml"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starting")
    file = write_fleet(folder, one={"env": {"KEY": ONES}}, two={"secret": "${TWOS}"})
    with Up(folder, file, {"TWOS": TWOS, "PROVIDERS": PROVIDERS, "FOR_ALL": "yes"}) as running:
        yield running


async def look(fleet, name):
    return (await fleet.client("alice").send(skill=f"{name}.run")).data


def found_in_memory(pid, texts):
    """Of one of this test's own processes, with the environment that it was started with."""
    found = set()
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights = line.split()[:2]
            if rights.startswith("rw"):
                start, end = (int(each, 16) for each in span.split("-"))
                held = os.pread(memory.fileno(), end - start, start)
                found |= {text for text in texts if text.encode() in held}
    return found


async def test_each_service_is_a_child_of_up_that_ps_names(fleet):
    shown = {each.pid: " ".join(each.cmdline()).strip() for each in fleet.children()}
    assert {each.ppid() for each in fleet.children()} == {fleet.process.pid}
    for name in "one", "two":
        seen = await look(fleet, name)
        assert seen["forked"]
        title = shown.pop(seen["pid"])
        assert " -m trunkline serve look:agent " in title and title.endswith(f" --name {name}")
    (gateways,) = shown.values()
    assert " -m trunkline gateway " in gateways


async def test_a_service_has_its_own_variables_and_nobody_elses_even_in_memory(fleet):
    for name, own in ("one", ONES), ("two", TWOS):
        seen = await look(fleet, name)
        assert (seen["env"]["TRUNKLINE_NAME"], seen["env"]["FOR_ALL"]) == (name, "yes")
        assert own in seen["env"].values() and str(fleet.folder) in seen["path"]
        assert found_in_memory(int(seen["pid"]), {ONES, TWOS, PROVIDERS}) == {own}


async def test_services_share_no_random_state_and_no_descriptor_but_the_log(fleet):
    one, two = await look(fleet, "one"), await look(fleet, "two")
    assert not set(one["random"]) & set(two["random"])

    def opened(process):
        links = (os.path.realpath(each) for each in Path(f"/proc/{process.pid}/fd").iterdir())
        return {name for link in links if (name := Path(link).name).startswith(("pipe", "socket"))}

    held = [opened(each) for each in fleet.children()]
    assert all(held) and len(set.union(*held)) == sum(map(len, held))


@pytest.mark.slow
async def test_a_fork_that_dies_is_reported_and_comes_back_with_the_code_as_it_is_now(tmp_path):
    with Up(tmp_path, write_fleet(tmp_path, one={}), {"PROVIDERS": PROVIDERS}) as fleet:
        (tmp_path / "look.py").write_text(AGENT.replace('"pid"', '"new": True, "pid"'))
        await fleet.client("alice").send("exit", skill="one.run", immediately=True)
        await eventually(lambda: "one stopped (exit code 7)" in fleet.log.read_text())

        async def is_new():
            return (await look(fleet, "one") or {}).get("new")

        await eventually(is_new)


@pytest.mark.slow
async def test_a_service_whose_imports_would_differ_gets_its_own_interpreter(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    (own := tmp_path / "own").mkdir()
    (own / "dotenv.py").write_text("dotenv_values = None")
    file = write_fleet(
        tmp_path,
        one={"env": {"PYTHONUNBUFFERED": "1"}},
        pure={"env": {"AIOHTTP_NO_EXTENSIONS": "1"}},
        pinned={"env": {"PYTHONPATH": f"{own}:{environment()['PYTHONPATH']}"}},
        usual={},
    )
    with Up(tmp_path, file, {"PROVIDERS": PROVIDERS}) as fleet:
        usual = await look(fleet, "usual")
        assert (usual["forked"], usual["unbuffered"], usual["pure"]) == (True, False, False)
        assert (await look(fleet, "one"))["unbuffered"]
        assert (await look(fleet, "pure"))["pure"]
        assert (await look(fleet, "pinned"))["dotenv"] == str(own / "dotenv.py")


@pytest.mark.slow
async def test_nothing_is_forked_once_an_import_has_started_a_thread(tmp_path):
    (site := tmp_path / "site").mkdir()
    waiting = "threading.Thread(target=threading.Event().wait, daemon=True).start()"
    (site / "sitecustomize.py").write_text(f"import threading; {waiting}")
    env = {"PROVIDERS": PROVIDERS, "PYTHONPATH": site}
    with Up(tmp_path, write_fleet(tmp_path, one={}), env) as fleet:
        assert not (await look(fleet, "one"))["forked"]


@pytest.mark.slow
@pytest.mark.parametrize("processes", [1, 2], ids=["before any fork", "between forks"])
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_stopping_up_while_it_starts_leaves_no_process_behind(tmp_path, how, processes):
    command = [*TRUNKLINE, "up", write_fleet(tmp_path, one={}), "--port", "0"]
    env = environment({"PROVIDERS": PROVIDERS})
    with subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE) as up:
        tree = psutil.Process(up.pid).children
        seen = until(lambda: len(found := tree(recursive=True)) >= processes and found)
        up.send_signal(how)
        _, log = up.communicate(timeout=PATIENCE)  # which ends only when no process has it open
    assert up.returncode == (-how if how == signal.SIGKILL else 0)
    until(lambda: not any(map(is_alive, seen)))
    assert b"Traceback" not in log
