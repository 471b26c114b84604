"""What `trunkline deploy` writes, as Compose and kustomize read it."""

import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from typer.testing import CliRunner

from tests.support.company import AWKWARD, DESK_IS_GIVEN, VARIABLES, write_company
from tests.support.containers import (
    compose_config,
    copy_as_built,
    kustomized,
    of_compose,
    of_kubernetes,
)
from tests.support.processes import ROOT
from trunkline import cli
from trunkline.deployment.source import refuse_written_secrets
from trunkline.fleet.model import Fleet
from trunkline_protocols.errors import Invalid

both = pytest.mark.parametrize("kind", ["compose", "kubernetes"])
MODELS = """
models:
  open: {url: "https://api.example.com/v1", name: theirs, key: "${PROVIDER_KEY}", agents: [notes]}
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(write_company(tmp_path / "company"))
    return Path.cwd()


def deploy(*arguments):
    done = CliRunner().invoke(cli.app, ["deploy", *arguments], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def add(text, file="trunkline.yaml"):
    Path(file).write_text(Path(file).read_text() + text)


def containers(kind, folder, variables=VARIABLES):
    if kind == "compose":
        subprocess.run([folder / "deploy/secrets.sh"], check=True)
        return of_compose(compose_config(folder, **variables)["services"])

    class Made(dict):
        def __missing__(self, name):
            return {key: f"{key} of {name}" for key in ("secret", "database", "sealing-key")}

    pods = of_kubernetes(kustomized(folder), Made({"fleet.variables": variables}))
    return {name.removesuffix("-service"): each for name, each in pods.items()}


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@both
def test_each_process_has_only_its_own_secrets_and_no_file_has_any(here, kind, monkeypatch):
    add(MODELS)
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)
    deploy(kind)
    written = b"".join(everything_in(here).values()).decode()
    assert [value for value in VARIABLES.values() if value[:12] in written] == []
    given = containers(kind, here)
    holders = {
        name: {host for host, each in given.items() if value in each}
        for name, value in VARIABLES.items()
    }
    shared = {"DESK_TOKEN": {"it-desk"}, "DESK_SECRET": {"it-desk", "gateway"}}
    assert holders == {name: {"gateway"} for name in VARIABLES} | shared

    def holders_of(host, name):
        own = given[host]
        value = own.env.get(name) or own.files[own.env[f"{name}_FILE"]]
        return {host for host, each in given.items() if value in each}

    assert holders_of("notes", "TRUNKLINE_SECRET") == {"gateway", "notes"}
    assert holders_of("gateway", "TRUNKLINE_SEALING_KEY") == {"gateway"}
    assert all(holders_of(host, "TRUNKLINE_DATABASE") == {host} for host in given)


@both
def test_the_gateway_has_every_file_of_the_fleet_and_no_other(here, kind):
    deploy(kind, "--out", "../elsewhere")
    mounted = containers(kind, here.with_name("elsewhere"))["gateway"].files
    files = "trunkline.yaml base/company.yaml base/everyone.cedar notes/policy.cedar".split()
    files += ["teams/legal.yaml", "teams/legal.cedar"]
    wanted = {f"/fleet/{file}": Path(file).read_text() for file in files}
    assert {path: text for path, text in mounted.items() if path.startswith("/fleet")} == wanted


@both
def test_names_paths_and_values_stay_text(here, kind):
    odd = "../a b: $HOME #'ü\"/$(x).cedar"
    Path(odd).parent.mkdir()
    Path(odd).write_text("//  \tand\u2028so\x85on  \npermit (principal, action, resource);")
    model = {"url": "https://a.example.com", "name": "no: $1", "key": "${OWN_KEY}", "seconds": 9}
    names = ["y", "null", "on", "nginx", "trailing-", "x" * 40]
    agents = {name: {"run": "desk:agent", "models": {"default": model}} for name in names}
    fleet = {"extends": "trunkline.yaml", "policies": [odd], "agents": agents}
    Path("$odd name.yaml").write_text(yaml.safe_dump(fleet))
    deploy(kind, "$odd name.yaml")
    given = containers(kind, here, VARIABLES | {"OWN_KEY": AWKWARD})
    assert given["it-desk"].env.items() >= DESK_IS_GIVEN.items()
    assert {each.env.get("TRUNKLINE_NAME") for each in given.values()} >= set(names)
    assert yaml.safe_load(given["y"].env["TRUNKLINE_MODELS"])["default"] == model | {"key": AWKWARD}
    gateway = given["gateway"]
    assert yaml.safe_load(gateway.files[gateway.command[1]]) == fleet
    assert gateway.files[f"/fleet/{odd[3:]}"] == Path(odd).read_text()
    assert "OWN_KEY" not in gateway.env


@both
def test_a_default_gives_way_to_a_variable_that_is_set(here, kind):
    deploy(kind)
    given = containers(kind, here, VARIABLES | {"DESK_REGION": "us"})
    assert given["it-desk"].env["DESK_AUTHORIZATION"].endswith(" in us")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_manifests_fit_kubernetes_schemas(here):
    deploy("kubernetes", "--image", "registry.example.com:5000/help/desk:1.10")
    theirs, ours = kustomized(here), kustomized(ROOT)
    for manifest in *theirs.values(), ours["Deployment", "orders-service"]:
        kubernetes_validate.validate(manifest, "1.33", strict=True)
    (container,) = theirs["Deployment", "notes-service"]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "registry.example.com:5000/help/desk:1.10"
    misspelt = theirs["Service", "gateway-service"] | {"spec": {"selectors": {}}}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(misspelt, "1.33", strict=True)


def egress_of(manifests, host):
    """Each port and peer that any policy lets its pods call."""
    labels = manifests["Deployment", f"{host}-service"]["spec"]["template"]["metadata"]["labels"]
    return {
        (port["port"], *peer.popitem()[1]["matchLabels"].values()) if peer else "anything"
        for (kind, _), policy in manifests.items()
        if kind == "NetworkPolicy"
        and policy["spec"]["podSelector"]["matchLabels"].items() <= labels.items()
        for rule in policy["spec"]["egress"]
        for port in rule.get("ports", [None])
        for peer in map(dict, rule.get("to", [{}]))
    }


def test_only_the_gateway_and_an_agent_that_is_opened_can_reach_a_provider(here):
    add("    models: {default: {url: 'https://a.example.com', name: a}}" + MODELS)
    assert "give --open it_desk" in deploy("kubernetes")
    closed = {(8000, "gateway"), (53, "kube-system"), (5432, "true")}
    manifests = kustomized(here)
    assert egress_of(manifests, "notes") == egress_of(manifests, "it-desk") == closed
    assert "anything" in egress_of(manifests, "gateway")
    deploy("kubernetes", "--open", "it_desk")
    manifests = kustomized(here)
    assert (egress_of(manifests, "notes"), "anything" in egress_of(manifests, "it-desk")) == (
        closed,
        True,
    )
    assert "anything" not in egress_of(kustomized(ROOT), "gateway")


def test_an_agents_own_files_outlive_its_container_unless_it_has_replicas(here):
    deploy("compose")
    deploy("kubernetes")
    notes = compose_config(here, **VARIABLES)["services"]["notes"]
    assert (notes["deploy"]["replicas"], notes["volumes"][0]["target"]) == (1, "/data")
    assert ("PersistentVolumeClaim", "notes-data") in kustomized(here)
    assert "files in its data folder" in deploy("compose", "--replicas", "3")
    assert compose_config(here, **VARIABLES)["services"]["notes"]["deploy"]["replicas"] == 3


def test_the_image_has_the_code_and_no_secret(here, tmp_path):
    data = "state/gateway/keys", "state/notes/notes.db", "fleet.zip", "backups/monday.zip"
    for file in ".env", "prod.env", "tls.key", *data:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_text("planted")
    Path("requirements.txt").write_text("httpx")
    deploy("compose")
    copy_as_built(here, here / "deploy/Dockerfile.dockerignore", app := tmp_path / "app")
    assert b"planted" not in everything_in(app).values()
    assert [(app / file).exists() for file in ("desk.py", "trunkline.yaml")] == [True, False]
    assert '"requirements.txt", "./notes"]' in Path("deploy/Dockerfile").read_text()


@pytest.mark.parametrize(
    ("kind", "file"),
    [("compose", "deploy/nginx.conf"), ("kubernetes", "deploy/kubernetes/kustomization.yaml")],
)
def test_a_hand_edit_is_not_overwritten_unasked(here, kind, file):
    deploy(kind)
    add("  more: {run: 'desk:agent'}\n")
    deploy(kind)
    add("# mine\n", file)
    add("  yet-more: {run: 'desk:agent'}\n")
    before = everything_in(here)
    with pytest.raises(Invalid, match=f"command: {file}. Nothing was written"):
        deploy(kind)
    assert everything_in(here) == before
    deploy(kind, "--force")
    assert "# mine" not in Path(file).read_text()


def test_someone_elses_file_is_not_overwritten(here):
    Path("compose.yaml").write_text("services: {}")
    with pytest.raises(Invalid, match=r"not written by this command: compose\.yaml"):
        deploy("compose")


def test_a_bundled_fleet_is_given_a_file_for_its_settings_which_is_then_kept(here):
    deploy("compose", "retail")
    add("public_url: https://shop.example.com\n", "deploy/trunkline.yaml")
    deploy("compose", "retail")
    (text,) = containers("compose", here)["gateway"].files.values()
    assert yaml.safe_load(text) == {"extends": "retail", "public_url": "https://shop.example.com"}
    with pytest.raises(Invalid, match="does not extend travel"):
        deploy("compose", "travel")


@both
@pytest.mark.parametrize(
    ("more", "why"),
    [
        ("  a: {run: 'desk:agent', secret: hunter2}", "agents.a.secret holds a secret"),
        ("  roles: {run: 'desk:agent', secret: hunter2}", "agents.roles.secret holds"),
        ("  a: {run: 'desk:agent', allow: '${A}'}", "agents.a.allow"),
        ("  a: {run: 'desk:agent', secret: '${A:-hunter2}'}", "agents.a.secret holds"),
        ("  a: {run: 'desk:agent', env: {A_TOKEN: hunter2}}", "env.A_TOKEN holds"),
        ("  a: {run: 'desk:agent', env: {A: 'mysql://a:hunter2@b'}}", "env.A holds"),
        ("  a: {run: 'desk:agent', env: {A: '${PROVIDER_KEY}'}}" + MODELS, "spend it unmetered"),
        ("  a: {run: 'desk:agent', env: {'A=B': c}}", "cannot have the variable 'A=B'"),
        ("  a: {run: 'desk:agent', colour: '${A}'}", "agents.a.colour: unknown field"),
        ("  a: {run: 'desk:agent', env: '${A}'}", "agents.a.env"),
        ("  a: {run: '${A}'}", "run cannot have a variable"),
        ("  a: {run: 'nowhere:agent'}", "has no module nowhere"),
        ("  a: {run: 'desk:agent', policies: [/etc/a.cedar]}", "write it relative"),
        ("  a: {run: 'desk:agent', policies: [gone.cedar]}", "cannot read the policy file"),
        ("  a: {run: 'desk:agent', policies: [handbook.md]}", "handbook.md"),
        ("  nginx: {run: 'desk:agent'}\n  nginx-agent: {run: 'desk:agent'}", "rename one"),
        ("  - a", "line"),
    ],
)
def test_a_fleet_that_cannot_be_deployed_is_refused_and_nothing_written(here, kind, more, why):
    add(more)
    before = everything_in(here)
    with pytest.raises(Invalid, match=why) as refusal:
        deploy(kind)
    assert "hunter2" not in str(refusal.value)
    assert everything_in(here) == before


def test_a_secret_in_a_file_that_is_only_mounted_is_never_copied(here):
    add("  old: {url: 'https://old.example.com', secret: hunter2}\n", "base/company.yaml")
    deploy("compose")
    assert "hunter2" not in Path("compose.yaml").read_text()
    with pytest.raises(Invalid, match=r"company\.yaml: agents\.old\.secret holds a secret"):
        deploy("kubernetes")


def test_each_secret_that_a_fleet_file_can_hold_is_known_for_one_and_no_other_setting_is():
    def is_refused(key):
        try:
            refuse_written_secrets({key: "text"}, Path())
        except Invalid:
            return True
        return False

    for section in Fleet.model_json_schema()["$defs"].values():
        for key, value in section.get("properties", {}).items():
            assert is_refused(key) == ("'format': 'password'" in str(value)), (
                section["title"],
                key,
            )


def test_a_teams_file_reaches_no_other_file_or_variable(here):
    add("    secret: ${DESK_TOKEN}\n", "teams/legal.yaml")
    deploy("compose")
    assert "DESK_TOKEN" not in containers("compose", here)["gateway"].env
    Path("teams/legal.cedar").unlink()
    Path("teams/legal.cedar").symlink_to("../base/everyone.cedar")
    with pytest.raises(Invalid, match="leads outside"):
        deploy("kubernetes")
