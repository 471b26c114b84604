import csv
import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

AGENT = '''
from trunkline.kit.agent import Agent
from trunkline.kit.tools import Tools

tools = Tools()
agent = Agent("desk", "A help desk", tools=tools)

@tools.tool(effect="read")
async def search_tickets(use):
    """Search the customer's tickets."""

@tools.tool(effect="read")
async def find_tickets(use):
    """Search for tickets of a customer."""

@agent.skill(effect="read", examples=["show my tickets", "list my open tickets"])
async def tickets(call):
    """List the caller's tickets."""
'''
FLEET = """
agents:
  desk: {run: "desk:agent"}
  support: {run: "desk:agent"}
  partner: {url: "https://partner.example"}
routing: {encoder: none}
"""


@pytest.fixture
def route_eval(tmp_path, shop):
    examples = [(text, target.skill) for target in shop for text in target.examples]
    test = [
        ("has the parcel shipped?", "orders.status"),
        ("cancel my order", "orders.cancel"),
        ("please cancel it", "orders.cancel"),
        ("show my saved cards", "policy.answer"),
        ("how do I bake bread", "oos"),
    ]
    for name, rows in (("examples.csv", examples), ("test.csv", test)):
        with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *rows])

    def run(arguments):
        command = [sys.executable, "-m", "trunkline", "route", "eval", *arguments.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    return run


def test_it_prints_the_contracts_figures_and_draws_the_plot(route_eval, tmp_path):
    done = route_eval("--examples examples.csv --test test.csv --json --plot risk.svg")

    report = json.loads(done.stdout)
    assert (report["accuracy"], report["in_scope_accuracy"], report["oos_recall"]) == (
        0.75,
        0.75,
        1,
    )
    assert report["most_confused"] == [
        {"label": "policy.answer", "taken_for": "billing.methods", "count": 1}
    ]
    assert ElementTree.parse(tmp_path / "risk.svg").find("{*}polyline").get("points")


def test_corrections_add_to_a_fleets_examples(route_eval, tmp_path):
    (tmp_path / "fixed.csv").write_text("text,label\nnix the whole shebang,orders.cancel\n")
    arguments = "--fleet retail --test fixed.csv --encoder none --json"

    before = json.loads(route_eval(arguments).stdout)
    after = json.loads(route_eval(f"{arguments} --examples fixed.csv").stdout)

    assert (before["in_scope_accuracy"], after["accuracy"]) == (0, 1)


def test_a_fleets_overlapping_skills_and_tools_are_listed(route_eval, tmp_path):
    (tmp_path / "fleet").mkdir()
    (tmp_path / "fleet/desk.py").write_text(AGENT)
    (tmp_path / "fleet/trunkline.yaml").write_text(FLEET)

    done = route_eval("--fleet fleet/trunkline.yaml")

    assert "lexical features alone" in done.stdout
    assert "desk.tickets and support.tickets" in done.stdout
    assert "desk: find_tickets and search_tickets" in done.stdout
    assert "leaving out partner" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--test test.csv", "give --examples FILE and --test FILE"),
        ("--examples absent.csv --test test.csv", "cannot read absent.csv"),
        ("--examples examples.csv --test typo.csv", "did you mean orders.status?"),
        ("--examples examples.csv --test test.csv --write refund", "no example has the label"),
        ("--examples examples.csv --test test.csv --plot risk.png", "name it risk.svg"),
        ("--examples examples.csv --test test.csv --plot out/risk.svg", "there is no folder out"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(route_eval, tmp_path, arguments, cause):
    (tmp_path / "typo.csv").write_text("text,label\nwhere is it,order.status\n")

    done = route_eval(arguments)

    assert (done.returncode, done.stdout) == (1, "")
    [line] = done.stderr.splitlines()
    assert cause in line
