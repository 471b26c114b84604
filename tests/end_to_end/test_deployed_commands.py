"""In the deployments that we write, an `mcp:` command runs apart from the gateway and its keys."""

import shutil
import subprocess
import sys

import httpx
import kubernetes_validate
import psutil
import pytest

from tests.support.client import Client
from tests.support.containers import (
    Containers,
    compose_config,
    kustomized,
    of_compose,
    of_kubernetes,
)
from tests.support.processes import ROOT, trunkline
from tests.support.waiting import eventually, until

FLEET = f"""
routing: {{encoder: none}}
clients:
  nightly: {{secret: "${{NIGHTLY_SECRET}}", roles: [employee]}}
agents:
  own_eyes:
    mcp: [{sys.executable}, looking_server.py, --port, "team=${{TEAM}}$1", "${{SHADE:-dark}}"]
    env: {{WIKI_TOKEN: "${{WIKI_TOKEN}}", PYTHONPATH: nowhere}}
    allow: [employee]
    skills: {{look: {{effect: read}}}}
"""
VARIABLES = {"NIGHTLY_SECRET": "n" * 32, "WIKI_TOKEN": "w" * 32, "TEAM": "blue $(HOME)"}
SECRETS = {
    "gateway": {"database": "postgresql://gateway:password@nowhere", "sealing-key": "k" * 40},
    "own-eyes": {"secret": "the-key-of-the-bridge"},
    "fleet.variables": VARIABLES,
}
both = pytest.mark.parametrize("kind", ["compose", "kubernetes"])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "trunkline.yaml").write_text(FLEET)
    shutil.copy(ROOT / "tests/support/looking_server.py", tmp_path)
    return tmp_path


def deployed(folder, kind):
    done = trunkline("deploy", kind, cwd=folder)
    assert done.returncode == 0, done.stderr
    if kind == "kubernetes":
        return of_kubernetes(kustomized(folder), SECRETS)
    subprocess.run([folder / "deploy/secrets.sh"], check=True)
    return of_compose(compose_config(folder, **VARIABLES)["services"])


@pytest.mark.parametrize("kind", ["compose", pytest.param("kubernetes", marks=pytest.mark.slow)])
async def test_a_command_runs_beneath_its_bridge_with_only_what_its_entry_gives(folder, kind):
    containers = deployed(folder, kind)
    gateway, bridge = sorted(containers)
    for name in "TRUNKLINE_DATABASE", "TRUNKLINE_DATABASE_FILE":  # SQLite will do here
        containers[gateway].env.pop(name, None)
    with Containers(folder, containers, {}) as fleet:
        alice = Client(
            fleet.url,
            fleet.execute(gateway, "token", "alice", "--role", "employee", "--data", "/data"),
        )

        async def look():
            task = await alice.send(skill="own_eyes.look")
            return task.state == "COMPLETED" and task.data

        until(lambda: httpx.get(f"{fleet.url}/readyz").json()["agents"]["up"])
        seen = await look()
        assert seen["arguments"] == ["--port", "team=blue $(HOME)$1", "dark"]
        assert seen["parent"] == fleet.processes[bridge].pid
        inherited = {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"}
        given = {name: value for name, value in seen["env"].items() if name not in inherited}
        assert given == {"WIKI_TOKEN": VARIABLES["WIKI_TOKEN"], "PYTHONPATH": "nowhere"}

        psutil.Process(int(seen["pid"])).kill()
        assert (await eventually(look))["pid"] != seen["pid"]

        added = f"  late: {{mcp: [touch, {folder}/ran], allow: [employee]}}\n"
        fleet.mount(gateway, containers[gateway].files | {"/fleet/trunkline.yaml": FLEET + added})
        await eventually(lambda: "run `trunkline deploy` again" in fleet.log.read_text())
        assert not (folder / "ran").exists()


@both
def test_its_container_and_the_gateways_share_nothing_but_the_bridges_key(folder, kind):
    gateway, bridge = (each for _, each in sorted(deployed(folder, kind).items()))

    def held(container):
        return {*container.env.values(), *container.files.values()} - {""}

    key = bridge.env.get("TRUNKLINE_BRIDGE_KEY") or SECRETS["own-eyes"]["secret"]
    assert held(gateway) & held(bridge) - {"/secrets/own-eyes.secret"} == {key}
    assert VARIABLES["WIKI_TOKEN"] not in gateway and VARIABLES["NIGHTLY_SECRET"] not in bridge
    assert [*bridge.files] in ([], ["/secrets/own-eyes.secret"])


def test_with_compose_it_shares_a_network_with_the_gateway_alone(folder):
    deployed(folder, "compose")
    services = compose_config(folder, **VARIABLES)["services"]
    own = services["own-eyes"]
    near = {name for name, each in services.items() if each["networks"].keys() & own["networks"]}
    assert near == {"gateway", "own-eyes"}
    assert [each["source"] for each in own["volumes"]] == ["own-eyes-data"]
    assert not own.keys() & {"ports", "pid", "volumes_from"}


def test_on_kubernetes_it_has_a_valid_pod_of_its_own_under_the_network_policy(folder):
    deployed(folder, "kubernetes")
    manifests = kustomized(folder)
    for each in manifests.values():
        kubernetes_validate.validate(each, "1.33", strict=True)
    pod = manifests["Deployment", "own-eyes-service"]["spec"]["template"]
    policy = manifests["NetworkPolicy", "services"]["spec"]
    assert policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert pod["spec"]["automountServiceAccountToken"] is False


def test_the_image_gets_the_packages_that_are_listed_for_commands(folder):
    (folder / "apt.txt").write_text("git  # for mcp-server-git\n")
    (folder / "package.json").write_text("{}")
    (folder / "requirements.txt").write_text("mcp-server-git\n")
    assert trunkline("deploy", "compose", cwd=folder).returncode == 0
    written = (folder / "deploy/Dockerfile").read_text()
    assert all(each in written for each in ("nodejs npm git &&", '"npm"', "requirements.txt"))


@pytest.mark.parametrize(
    ("file", "text", "fault"),
    [
        ("apt.txt", "git;true", "not the name of a Debian package"),
        ("trunkline.yaml", FLEET.replace("${WIKI_TOKEN}", "written-out"), "holds a secret"),
        ("trunkline.yaml", FLEET.replace("{TEAM}", "{TRUNKLINE_SEALING_KEY}"), "our own"),
    ],
    ids=["package", "secret", "sealing key"],
)
def test_what_a_command_must_not_be_given_is_refused(folder, file, text, fault):
    (folder / file).write_text(text)
    done = trunkline("deploy", "compose", cwd=folder)
    assert done.returncode != 0 and fault in done.stderr
