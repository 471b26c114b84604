"""With no container engine, a deployment's files are validated, and their commands run bare."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import venv
from contextlib import ExitStack

import httpx
import psycopg
import pytest

from tests.support.company import DESK_IS_GIVEN, NOWHERE, VARIABLES, write_company
from tests.support.containers import (
    Containers,
    compose_config,
    copy_as_built,
    kustomized,
    of_compose,
    of_kubernetes,
)
from tests.support.processes import ROOT, free_port, trunkline
from tests.support.servers import Postgres, nginx
from tests.support.waiting import until

CARD = "/.well-known/agent-card.json"


@pytest.fixture
def server():
    with Postgres() as postgres:
        yield postgres


def deploy(folder, *arguments):
    done = trunkline("deploy", *arguments, cwd=folder)
    assert done.returncode == 0, done.stderr


def copy_ours(folder):
    shutil.copytree(ROOT / "deploy", folder / "deploy")
    (folder / "scripts").mkdir()
    for file in "compose.yaml", "Dockerfile", "scripts/secrets":
        shutil.copy(ROOT / file, folder / file, follow_symlinks=False)


def make_databases(services, server):
    job = services["databases"]
    env = os.environ | job["environment"] | {"PGHOST": "127.0.0.1", "PGPORT": str(server.port)}
    subprocess.run(["sh", job["volumes"][0]["source"]], env=env, check=True)


def start_compose(stack, folder, app, server, **variables):
    services = compose_config(folder, **variables)["services"]
    make_databases(services, server)
    fleet = Containers(app, of_compose(services), {"postgres": server.port, "nginx": free_port()})
    stack.enter_context(nginx(app, fleet.ports["nginx"], [f"127.0.0.1:{fleet.ports['gateway']}"]))
    return stack.enter_context(fleet), services


def token(fleet, *who):
    return fleet.execute(fleet.gateway, "token", *who, "--data", "/data")


def ask(fleet, *words):
    return trunkline("ask", *words, "--gateway", fleet.url, "--token", token(fleet, "alice")).stdout


def address_in_card(fleet):
    return httpx.get(fleet.url + CARD).json()["supportedInterfaces"][0]["url"]


@pytest.mark.parametrize("file", ["compose.yaml", "deploy/kubernetes/kustomization.yaml"])
def test_our_own_files_are_what_the_command_in_their_first_line_writes(tmp_path, file):
    copy_ours(tmp_path)
    command = (ROOT / file).read_text().splitlines()[0].removeprefix("# Written by: ")
    deploy(tmp_path, *shlex.split(command)[2:])
    for path in [tmp_path / "compose.yaml", *(tmp_path / "deploy").rglob("*.*")]:
        assert path.read_text() == (ROOT / path.relative_to(tmp_path)).read_text(), command


def test_our_compose_file_runs_the_retail_fleet_at_its_public_url(tmp_path, server):
    copy_ours(tmp_path)
    subprocess.run([tmp_path / "scripts/secrets"], check=True)
    with (tmp_path / "deploy/trunkline.yaml").open("a") as file:
        file.write(f"public_url: {NOWHERE}/shop\n")
    with ExitStack() as stack:
        fleet, services = start_compose(stack, tmp_path, tmp_path, server)
        assert [name for name, each in services.items() if each.get("ports")] == ["nginx"]
        assert {services[name]["deploy"]["replicas"] for name in fleet.containers} == {2}
        assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
        with pytest.raises(psycopg.OperationalError, match="permission denied"):
            psycopg.connect(server.url, user="orders", dbname="billing")
        for name in fleet.containers:
            probe = services[name]["healthcheck"]["test"][-1]
            probe = probe.replace(":8000", f":{fleet.ports[name]}")
            subprocess.run([sys.executable, "-c", probe], check=True)
        assert address_in_card(fleet).startswith("https://127.0.0.1:9/shop")
        cancel = "cancel #W1000001, I ordered it by mistake"
        until(lambda: "$53.40 was refunded" in ask(fleet, cancel, "--yes"))


def check_company(fleet):
    assert address_in_card(fleet).startswith(VARIABLES["PUBLIC_URL"])
    resource = httpx.get(f"{fleet.url}/.well-known/oauth-protected-resource").json()
    assert VARIABLES["ISSUER"] in resource["authorization_servers"]
    headers = {"Authorization": f"Bearer {token(fleet, 'op', '--role', 'operator')}"}
    wanted = {"notes": "up", "it_desk": "up", "reviews": "down", "legal": "down"}

    def health():
        agents = httpx.get(f"{fleet.url}/agents", headers=headers).json()
        return {each["name"]: "up" if each["health"] == "up" else "down" for each in agents}

    until(lambda: health() == wanted)
    assert "Note 1: Buy milk" in ask(fleet, "--to", "notes.add", "--input", '{"text": "Buy milk"}')
    task = json.loads(ask(fleet, "--to", "it_desk.settings", "settings", "--json"))
    (given,) = [part["data"] for part in task["artifacts"][0]["parts"] if "data" in part]
    assert given.items() >= (DESK_IS_GIVEN | {"handbook": "Turn it off and on."}).items()
    form, job = {"grant_type": "client_credentials"}, ("nightly", VARIABLES["NIGHTLY_SECRET"])
    assert httpx.post(f"{fleet.url}/oauth/token", auth=job, data=form).is_success


def built(folder, app):
    copy_as_built(folder, folder / "deploy/Dockerfile.dockerignore", app)
    return app


def test_a_new_users_fleet_runs_from_its_compose_file(tmp_path, server):
    folder = write_company(tmp_path / "company", free_port())
    deploy(folder, "compose")
    subprocess.run([folder / "deploy/secrets.sh"], check=True)
    with ExitStack() as stack:
        app = built(folder, tmp_path / "app")
        fleet, _ = start_compose(stack, folder, app, server, **VARIABLES)
        check_company(fleet)

    before = (folder / ".env").read_text()
    with (folder / "trunkline.yaml").open("a") as file:
        file.write("  postgres: {run: 'desk:agent'}\n")
    deploy(folder, "compose")
    subprocess.run([folder / "deploy/secrets.sh"], check=True)
    make_databases(compose_config(folder, **VARIABLES)["services"], server)
    assert (folder / ".env").read_text().startswith(before)
    psycopg.connect(server.url, user="postgres-agent", dbname="postgres-agent").close()


@pytest.mark.slow
def test_a_new_users_fleet_runs_from_its_manifests_and_takes_up_an_edit(tmp_path, postgres):
    folder = write_company(tmp_path / "company", free_port())
    deploy(folder, "kubernetes")
    secrets = {
        "gateway": {"database": postgres, "sealing-key": "k" * 40},
        "notes": {"database": postgres, "secret": "the-secret-of-notes"},
        "it-desk": {"database": postgres},
        "fleet.variables": VARIABLES,
    }
    pods = of_kubernetes(kustomized(folder), secrets)
    with Containers(built(folder, tmp_path / "app"), pods, {}) as fleet:
        check_company(fleet)
        file = folder / "trunkline.yaml"
        file.write_text(file.read_text().replace("${PUBLIC_URL}", "https://127.0.0.1:9/new"))
        deploy(folder, "kubernetes")
        fleet.mount(fleet.gateway, of_kubernetes(kustomized(folder), secrets)[fleet.gateway].files)
        until(lambda: address_in_card(fleet).startswith("https://127.0.0.1:9/new"))


@pytest.mark.slow
@pytest.mark.parametrize("dockerfile", ["deploy/Dockerfile", "notes/Dockerfile"])
def test_an_images_install_steps_give_the_pinned_versions_and_the_agent(tmp_path, dockerfile):
    folder = write_company(tmp_path / "company")
    deploy(folder, "compose")
    context = folder if dockerfile.startswith("deploy") else folder / "notes"
    wheel = [sys.executable, "-m", "uv", "build", "--wheel", "--out-dir", context / ".wheels", ROOT]
    subprocess.run(wheel, check=True)
    venv.create(tmp_path / "venv", with_pip=True)
    env = os.environ | {"PATH": f"{tmp_path}/venv/bin:{os.environ['PATH']}", "PYTHONPATH": ""}
    env["PIP_COMPILE"] = "0"
    text = (folder / dockerfile).read_text().replace("\\\n", "")
    for step, rest in re.findall(r"(?m)^(WORKDIR|COPY|RUN) (.*)", text):
        rest = rest.replace("/src/", f"{tmp_path}/src/").partition("useradd")[0].rstrip("& ")
        if step == "WORKDIR":
            (here := tmp_path / rest[1:]).mkdir(parents=True)
        elif step == "COPY":
            *_, source, target = rest.split()
            subprocess.run(["cp", "-r", f"{context}/{source}", target], cwd=here, check=True)
        elif rest:
            command = json.loads(rest) if rest.startswith("[") else ["sh", "-c", rest]
            subprocess.run(command, cwd=here, env=env, check=True)
    installed = subprocess.check_output(["pip", "list", "--format", "freeze"], env=env, text=True)
    pinned = {each.split(" ")[0] for each in (ROOT / "constraints.txt").read_text().splitlines()}
    others = set(installed.lower().replace("_", "-").split()) - pinned
    assert {each.split("=")[0] for each in others} <= {"trunkline", "notes", "pip", "setuptools"}
    subprocess.run(["python", "-c", "import notes.agent"], cwd=here, env=env, check=True)
