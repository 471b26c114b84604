"""The commands, as a person runs them."""

import json
import socket

import jwt
import pytest

from tests.support.processes import Up, free_port, trunkline
from tests.support.shop import write_shop


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    with Up(folder, *write_shop(folder)) as running:
        yield running


@pytest.fixture
def run(fleet):
    return lambda *arguments, **options: trunkline(*arguments, "--data", fleet.data, **options)


def test_ask_answers_questions_from_standard_input_and_prints_the_task(run):
    asked = run("ask", "where is my order?", "--as", "alice", "--json", input="w1000003\n")
    task = json.loads(asked.stdout)
    assert (asked.returncode, task["status"]["state"]) == (0, "TASK_STATE_COMPLETED")
    assert task["artifacts"][0]["parts"][1]["data"]["status"] == "delivered"
    assert "Which order" in asked.stderr


def test_a_token_has_the_default_role_and_works_at_a_gateway_by_its_url(fleet, run):
    token = run("token", "alice").stdout.strip()
    assert jwt.decode(token, options={"verify_signature": False})["roles"] == ["customer"]
    asked = trunkline(
        "ask", "--to", "orders.list", "--gateway", fleet.url, env={"TRUNKLINE_TOKEN": token}
    )
    assert "#W1000004" in asked.stdout


def test_a_large_refund_waits_for_trunkline_approvals(run):
    cancel = json.dumps({"order_id": "#W3000002", "reason": "no longer needed"})
    asked = run(
        "ask", "--as", "alice30", "--to", "orders.cancel", "--input", cancel, "--yes", "--json"
    )
    assert asked.returncode == 1
    assert "billing.refund" in run("approvals", "--as", "morgan").stdout
    (waiting,) = json.loads(run("approvals", "--as", "morgan", "--json").stdout)
    assert run("approvals", "approve", waiting["id"], "--as", "alice30").returncode == 1
    assert run("approvals", "approve", waiting["id"], "--as", "morgan").returncode == 0
    done = run("ask", "--as", "alice30", "--task", json.loads(asked.stdout)["id"], "--wait")
    assert (done.returncode, "$1,249.00 was refunded" in done.stdout) == (0, True)


def test_a_dispute_is_traced_queued_and_its_memory_erased(run):
    chat = ("--as", "alice31", "--conversation", "c", "--json")
    text = "Where is #W3100004? Also, I was charged twice for it."
    task = json.loads(run("ask", text, "--context", '{"pin": "9876"}', *chat).stdout)["id"]
    tree = run("trace", task).stdout
    for shown in "HANDED_OFF", "owner billing", "└─ policy.check", "withheld pin", "tokens 0":
        assert shown in tree
    assert "9876" not in tree.replace(task, "")
    assert "not found" in run("trace", task, "--as", "bob").stderr

    task = json.loads(run("ask", "get me a person", *chat).stdout)["id"]
    assert f"alice31: {text}" in run("queue", "--as", "morgan").stdout
    assert run("queue", "close", task, "Sorted.", "--as", "morgan").returncode == 0
    assert '"#W3100004"  [fact by billing.dispute' in run("memory", "--as", "alice31").stdout
    assert run("memory", "erase", "alice31").stdout == "Entries erased: 1\n"


def test_an_operator_explains_a_route_and_rotates_the_key(run):
    assert (
        "orders.status  [decided by rule"
        in run("route", "explain", "can I cancel w1000001?").stdout
    )
    assert run("keys", "rotate").stdout.split()[-1] == "signs"
    assert run("ask", "my orders", "--as", "alice").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--to", "orders.fly"], "unknown skill 'orders.fly'"),
        (["--to", "nobody.x"], "unknown agent 'nobody'"),
        (["where is #W9999999?"], "order #W9999999 was not found"),
        (["--to", "orders.status", "--input", '{"order": 1}'], "order: unknown field"),
        (["--to", "orders.status", "--input", "{"], "--input is not valid JSON"),
        (
            ["--to", "orders.status", "--input", '{"a": "\\ud800"}'],
            "--input has a broken character",
        ),
        (["hi", "--task", "nothing"], "task nothing not found"),
        ([], "say what to ask"),
    ],
)
def test_a_bad_request_exits_1_with_its_cause(run, arguments, cause):
    asked = run("ask", *arguments, "--as", "alice")
    assert asked.returncode == 1
    assert cause in asked.stdout + asked.stderr
    assert "Traceback" not in asked.stderr


def test_a_start_that_cannot_work_says_why_and_writes_nothing(tmp_path, fleet):
    (tmp_path / "bad.yaml").write_text("agents: {a: {rnu: 'x:y'}}")
    data = ("--data", tmp_path / "data")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for arguments, cause in [
            (["up", "--port", port, *data], f"port {port} is in use"),
            (["up", tmp_path / "bad.yaml", *data], "agents.a.rnu: unknown field"),
            (["up", "nothing", *data], "no fleet file nothing"),
            (["up", "--port", 0, "--data", fleet.data], "in use by another Trunkline process"),
            (["ask", "hi", "--as", "a", *data], "no fleet is running"),
            (
                ["ask", "hi", "--token", "t", "--gateway", f"http://127.0.0.1:{free_port()}"],
                "is unavailable",
            ),
            (["token", "a", *data], "no fleet has run"),
            (["serve", "nowhere:agent"], "cannot load nowhere:agent"),
            (
                ["serve", "trunkline_retail.policy.agent:agent"],
                "set TRUNKLINE_GATEWAY and TRUNKLINE_SECRET",
            ),
        ]:
            failed = trunkline(*arguments, cwd=tmp_path)
            assert (failed.returncode, failed.stderr.count("\n")) == (1, 1), failed.stderr
            assert cause in failed.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bad.yaml"]


def test_a_malformed_shop_stops_the_start_with_its_cause(tmp_path):
    (tmp_path / "db.json").write_text('{"products": {}, "users": {}}')
    failed = trunkline("up", "--port", 0, env={"RETAIL_DATA": "db.json"}, cwd=tmp_path)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "orders: Field required" in failed.stderr
    assert "Traceback" not in failed.stderr


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["orders.cancel", "--as", "alice"], 0, "allowed by customers-use-orders"),
        (["billing.refund", "--via", "orders"], 1, "denied by default-deny"),
        (["billing.refund", "--via", "orders", "--granted"], 0, "by orders-moves-approved-money"),
        (["billing.nothing"], 1, "billing has no skill billing.nothing"),
        ([], 0, "are valid"),
    ],
)
def test_policy_check_says_whether_and_by_which_rule(arguments, code, said):
    checked = trunkline("policy", "check", *arguments)
    assert (checked.returncode, said in checked.stdout + checked.stderr) == (code, True)


def test_policy_check_runs_a_table_and_fails_on_a_surprise(tmp_path):
    cases = [
        {"skill": "billing.methods", "via": ["supervisor"], "expect": "allow"},
        {"skill": "billing.refund", "via": ["supervisor"], "granted": True, "expect": "deny"},
        {"skill": "billing.methods", "agent": "orders", "expect": "deny", "rule": "default-deny"},
    ]
    for last, code, count in ("deny", 0, "4 of 4"), ("allow", 1, "3 of 4"):
        guest = {"skill": "billing.methods", "roles": ["guest"], "expect": last}
        (tmp_path / "cases.yaml").write_text(json.dumps([*cases, guest]))
        checked = trunkline("policy", "check", "--cases", tmp_path / "cases.yaml")
        assert (checked.returncode, count in checked.stdout) == (code, True)
