"""With no container engine, the files in deploy/ are validated, and their commands run bare."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

import kubernetes_validate
import psycopg
import pytest
import yaml

from tests.support.client import Client
from tests.support.processes import ROOT, Apart, free_port, is_ready, trunkline
from tests.support.servers import Postgres, nginx, program
from tests.support.shop import AGENTS
from tests.support.waiting import eventually, until


async def test_compose_is_valid_and_its_commands_and_settings_start_the_fleet(tmp_path):
    (tmp_path / "scripts").mkdir()
    for file in "compose.yaml", "scripts/secrets":
        shutil.copy(ROOT / file, tmp_path / file)
    subprocess.run([tmp_path / "scripts/secrets"], check=True)
    reading = [program("docker-compose"), "config", "--format", "json"]
    services = json.loads(subprocess.check_output(reading, cwd=tmp_path))["services"]
    ours = {name: each for name, each in services.items() if "build" in each}
    assert [name for name, each in services.items() if each.get("ports")] == ["nginx"]
    assert {each["deploy"]["replicas"] for each in ours.values()} == {2}
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.MULTILINE)

    def here(name, text):
        """A port stands in for each container's host name, and a folder for its disk."""
        text = re.sub(r"(\w+):(8000|5432)", lambda at: f"127.0.0.1:{ports[at[1]]}", text)
        text = re.sub("^8000$", str(ports[name]), text)
        return re.sub("^/data", str(tmp_path / name), text).replace("0.0.0.0", "127.0.0.1")

    def healthy(name):
        *_, script = ours[name]["healthcheck"]["test"]
        script = script.replace(":8000", f":{ports[name]}")
        return subprocess.run([sys.executable, "-c", script]).returncode == 0

    with ExitStack() as stack:
        postgres, fleet = stack.enter_context(Postgres()), Apart(tmp_path, "retail", {})
        ports = {name: free_port() for name in services} | {"postgres": postgres.port}
        server = {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port)}
        env = os.environ | services["postgres"]["environment"] | server
        subprocess.run([ROOT / "deploy/databases.sh"], env=env, check=True)
        with pytest.raises(psycopg.OperationalError, match="permission denied"):
            psycopg.connect(postgres.url, user="orders", dbname="billing")

        stack.enter_context(nginx(tmp_path, ports["nginx"], [f"127.0.0.1:{ports['gateway']}"]))
        stack.push(fleet)
        for name, service in ours.items():
            env = {key: here(name, value) for key, value in service["environment"].items()}
            command = [here(name, word) for word in service["command"]]
            fleet.processes[name] = fleet._spawn(command, env)
        until(lambda: all(is_ready(f"http://127.0.0.1:{ports[name]}") for name in ours))
        assert all(map(healthy, ours))
        token = trunkline("token", "alice", "--data", tmp_path / "gateway").stdout.strip()
        alice = Client(f"http://127.0.0.1:{ports['nginx']}", token)

        async def refunded():
            task = await alice.send("cancel #W1000001, I ordered it by mistake")
            return task.approval and await alice.send("yes", task=task)

        assert (await eventually(refunded)).data["net_paid"] == "0.00"


@pytest.fixture(scope="module")
def manifests():
    built = subprocess.check_output([program("kustomize"), "build", ROOT / "deploy/kubernetes"])
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(built)}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_kubernetes_manifests_fit_its_schemas(manifests):
    for manifest in manifests.values():
        kubernetes_validate.validate(manifest, "1.33", strict=True)
    misspelt = manifests["Service", "gateway-service"] | {"spec": {"selectors": {}}}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(misspelt, "1.33", strict=True)


@pytest.mark.parametrize("name", ["gateway", *AGENTS])
def test_each_pod_names_services_and_secret_files_that_exist(manifests, name):
    pod = manifests["Deployment", f"{name}-service"]["spec"]["template"]
    assert manifests["Service", f"{name}-service"]["spec"]["selector"] == pod["metadata"]["labels"]
    (container,), (secrets, *_) = pod["spec"]["containers"], pod["spec"]["volumes"]
    own, *others = (each["secret"] for each in secrets["projected"]["sources"])
    files = {"secret", "database", *(each["items"][0]["path"] for each in others)}
    assert own == {"name": name}
    for variable in container["env"]:
        if variable["name"].endswith("_FILE"):
            assert variable["value"].removeprefix("/secrets/") in files
        if host := re.match(r"http://(.+):8000", variable.get("value", "")):
            assert ("Service", host[1]) in manifests
    target = container["args"][1].replace("$(TRUNKLINE_NAME)", pod["metadata"]["labels"]["service"])
    assert target == AGENTS.get(name, "retail")
