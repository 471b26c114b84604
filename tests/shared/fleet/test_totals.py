"""Running totals as the manual declares them for the retail fleet, and their arithmetic."""

from datetime import datetime
from decimal import Decimal

import pytest
import yaml

from tests.support.manual import blocks
from tests.support.processes import Apart, trunkline
from tests.support.shop import AGENTS, customer, write_shop
from trunkline import Effect, Invalid
from trunkline.checks.policy_cases import OfflinePolicies, PolicyCase, read_cases
from trunkline.fleet.totals import Total
from trunkline_gateway.totals import most_needed

FLEET, WITH_RULES, CASES = blocks("docs/how-to/limit-totals.md", "yaml")
(RULES,) = blocks("docs/how-to/limit-totals.md", "cedar")


@pytest.fixture
def folder(tmp_path):
    for name, text in ("fleet.yaml", WITH_RULES), ("refunds.cedar", RULES), ("cases.yaml", CASES):
        (tmp_path / name).write_text(text)
    return tmp_path


def test_the_manuals_cases_go_as_they_expect(folder):
    policies, cases = OfflinePolicies(folder / "fleet.yaml"), read_cases(folder / "cases.yaml")
    assert [policies.decide(case) for case in cases] == [
        (case.expect == "allow", case.rule) for case in cases
    ]


def test_a_total_that_is_not_declared_is_an_error_in_a_rule_and_in_a_case(folder):
    case = PolicyCase(skill="billing.refund", totals={"refnuds": 1})
    case = case.model_copy(update={"via": ("orders",), "granted": True})
    with pytest.raises(Exception, match="unknown total 'refnuds'"):
        OfflinePolicies(folder / "fleet.yaml").decide(case)
    (folder / "refunds.cedar").write_text(RULES.replace("totals.refunds", "totals.refnuds"))
    with pytest.raises(Invalid, match="reads the total refnuds, which is not in the fleet"):
        OfflinePolicies(folder / "fleet.yaml").policy_of("billing")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        (
            "totals: {r: {skills: [billing.refund], field: amout}}",
            "amout, which is not in the input",
        ),
        ("totals: {r: {skills: [biling.refund]}}", "biling.refund, which is no agent's skill"),
        ("totals: {r: {skills: [billing.refund], limit: -1}}", "totals.r.limit"),
        ("agents: {billing: {skills: {refund: {approval: [bob]}}}}", "name people as"),
        (
            "agents: {billing: {skills: {refund: {approval: {user: [bob]}}}}}",
            "approval.user: unknown",
        ),
    ],
)
def test_a_slip_in_a_total_or_in_its_approvers_is_named(tmp_path, setting, cause):
    (file := tmp_path / "fleet.yaml").write_text(f"extends: retail\n{setting}")
    with pytest.raises(Invalid, match=cause):
        OfflinePolicies(file).policy_of("billing")


@pytest.mark.slow
def test_the_command_takes_totals(folder):
    call = "billing.refund", "--via", "orders", "--granted", "--input", '{"amount": "21"}'
    totals = "--totals", '{"refunds": 480}', "--fleet", folder / "fleet.yaml"
    assert "denied by daily-refunds" in trunkline("policy", "check", *call, *totals).stdout


@pytest.mark.slow
async def test_the_retail_fleet_refuses_a_large_refund_before_it_asks_anyone(tmp_path):
    file, env = write_shop(tmp_path, totals=yaml.safe_load(FLEET)["totals"])
    with Apart(tmp_path, file, AGENTS, env) as shop:
        alice = customer(shop, 30)
        task = await alice.send(f"cancel {alice.small}, I no longer need it")
        assert (await alice.send("yes", task=task)).data["status"] == "cancelled"
        task = await alice.send(f"cancel {alice.large}, I no longer need it")
        assert (task.state, "would come to 1302.4 today" in task.text) == ("REJECTED", True), task
        order = await alice.send(data={"order_id": alice.large}, skill="orders.status")
        assert order.data["status"] == "pending"


@pytest.mark.parametrize(
    ("period", "start", "end"),
    [
        ("hour", "2028-02-29T23", "2028-03-01T00"),
        ("day", "2028-02-29T00", "2028-03-01T00"),
        ("week", "2028-02-28T00", "2028-03-06T00"),
        ("month", "2028-02-01T00", "2028-03-01T00"),
    ],
)
def test_periods_follow_the_calendar_in_utc(period, start, end):
    now = datetime.fromisoformat("2028-03-01T08:30+09:00")
    window = Total(skills=["a.b"], period=period).window(now)
    assert window == tuple(datetime.fromisoformat(f"{each}:00Z") for each in (start, end))


@pytest.mark.parametrize(
    ("effects", "needed"),
    [
        ([(300, None), (200, None)], 500),
        ([(0, None), (300, None), (300, 0)], 300),
        ([(100, None), (50, None), (400, 0)], 500),
        ([(100, None), (100, 0)], 200),
    ],
)
def test_a_saga_needs_the_more_of_finishing_and_of_being_undone(effects, needed):
    listed = [Effect(skill="a.b", input={}, compensates=undoes) for _, undoes in effects]
    amounts = {n: Decimal(amount) for n, (amount, _) in enumerate(effects)}
    assert most_needed(listed, amounts) == needed
