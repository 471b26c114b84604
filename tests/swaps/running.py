"""Each swap as real processes, from the environment that `scripts/swaps` made for it."""

import subprocess
from contextlib import contextmanager

import httpx

from tests.support.processes import ROOT, TRUNKLINE, Up, environment, free_port, is_ready
from tests.support.shop import write_shop
from tests.support.waiting import until

SWAPS = ROOT / "services/swaps"
COMMANDS = {
    "langgraph": [SWAPS / "langgraph/.venv/bin/python", "-m", "policy_langgraph"],
    "adk": [SWAPS / "adk/.venv/bin/python", "-m", "policy_adk"],
    "typescript": ["node", SWAPS / "typescript/dist/main.js"],
}
SECRET = "a-secret-for-these-tests"


def local(port):
    return f"http://127.0.0.1:{port}"


@contextmanager
def serving(command, port, **settings):
    """Until it is left, a process that has a card at this port."""
    env = environment({"PORT": port, "PYTHONPATH": ""} | settings)
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL) as process:

        def has_a_card():
            assert process.poll() is None, f"{command} stopped; has scripts/swaps been run?"
            return is_ready(local(port), ".well-known/agent-card.json")

        try:
            until(has_a_card)
            yield
        finally:
            process.kill()


@contextmanager
def guarded(command, port, gateway, name):
    """The same, behind `trunkline guard`."""
    behind = free_port()
    settings = {"TRUNKLINE_GATEWAY": gateway, "TRUNKLINE_NAME": name, "TRUNKLINE_SECRET": SECRET}
    guard = [*TRUNKLINE, "guard", local(behind), "--port", str(port)]
    with serving(command, behind, **settings), serving(guard, port, **settings):
        yield


def swap(name, port, gateway):
    if name == "adk":
        return guarded(COMMANDS[name], port, gateway, "policy")
    return serving(COMMANDS[name], port, TRUNKLINE_GATEWAY=gateway)


def wait_for_every_agent(fleet):
    headers = {"Authorization": f"Bearer {fleet.token('olga', 'operator')}"}
    with httpx.Client(base_url=fleet.url, headers=headers, trust_env=False) as http:
        until(lambda: all(agent["health"] == "up" for agent in http.get("/agents").json()))


@contextmanager
def fleet_with(name, folder, **settings):
    """The retail fleet, from the swap's own fleet file."""
    port = free_port()
    file, seeding = write_shop(folder, extends=str(SWAPS / name / "trunkline.yaml"))
    env = seeding | {"POLICY_URL": local(port), "POLICY_SECRET": SECRET} | settings
    with Up(folder, file, env) as fleet, swap(name, port, fleet.url):
        fleet.swap, fleet.policy_url = name, local(port)
        wait_for_every_agent(fleet)
        yield fleet
