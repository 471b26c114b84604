"""Each swap in place of the kit's `policy`, in a running retail fleet."""

import pytest

from shop_rules.checks import TESTS, judge
from shop_rules.verdicts import Check
from tests.services.retail.customers import order_state, see_through
from tests.support.client import Client, http
from tests.support.shop import customer
from tests.swaps.inputs import BAD_CHECKS, CHECKS, CHECKS_IN_WORDS, QUESTIONS
from tests.swaps.running import COMMANDS, SWAPS, fleet_with
from trunkline.auth.claims import HopClaims
from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline.fleet.yaml_files import read_yaml


@pytest.fixture(scope="module", params=COMMANDS)
def fleet(request, tmp_path_factory):
    with fleet_with(request.param, tmp_path_factory.mktemp(request.param)) as fleet:
        yield fleet


def hop_token(issuer, audience="policy", seconds=60, skill="policy.answer"):
    alice = Principal(subject="alice", roles=("customer",))
    claims = HopClaims(principal=alice, skill=skill, root="a-task")
    return issuer.sign(audience, claims.to_claims(), seconds)


def test_the_table_of_checks_meets_every_rule():
    verdicts = [judge(Check.model_validate(facts)) for facts in CHECKS]
    assert {verdict.rule.id for verdict in verdicts} >= set().union(*TESTS.values())


@pytest.mark.parametrize("name", COMMANDS)
def test_its_fleet_file_changes_one_entry(name):
    file = read_yaml(SWAPS / name / "trunkline.yaml")
    assert file == {"extends": "retail", "agents": {"policy": file["agents"]["policy"]}}


async def test_it_gives_the_kits_verdicts(fleet):
    alice = fleet.client("alice")
    for facts in CHECKS:
        task = await alice.send(data=facts, skill="policy.check")
        verdict = judge(Check.model_validate(facts))
        assert (task.data, task.text) == (verdict.model_dump(mode="json"), str(verdict)), facts
        assert task.provenance["version"] == fleet.swap


async def test_it_reads_plain_text_as_the_kit_does(fleet, retail):
    requests = [
        *({"text": text, "skill": "policy.check"} for text in CHECKS_IN_WORDS),
        *({"text": text, "skill": "policy.answer"} for text in QUESTIONS),
        {"data": {"question": QUESTIONS[0]}, "skill": "policy.answer"},
    ]
    for request in requests:
        ours, kits = [await each.client("alice").send(**request) for each in (fleet, retail)]
        assert (ours.state, ours.data, ours.text) == ("COMPLETED", kits.data, kits.text), request


async def test_the_gateway_routes_a_question_to_it(fleet):
    task = await fleet.client("alice").send("what is your return policy?")
    assert task.data["rule"]["id"] == "return_items.status"


async def test_it_gives_no_verdict_on_bad_input(fleet):
    for facts in BAD_CHECKS:
        task = await fleet.client("alice").send(data=facts, skill="policy.check")
        assert task.state in ("REJECTED", "FAILED"), facts
        assert "bad input" in task.text, facts


async def test_it_says_when_no_rule_answers_a_question(fleet):
    task = await fleet.client("alice").send("do you sell tents?", skill="policy.answer")
    # ADK's stock executor has no way to reject a task.
    assert task.state == ("FAILED" if fleet.swap == "adk" else "REJECTED")
    assert task.text.startswith("I know of no rule on that.")


async def test_it_answers_only_with_a_hop_token_of_its_own(fleet, tmp_path):
    async def status_with(token):
        said = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": QUESTIONS[0]}]}
        call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": said}}
        async with http(fleet.policy_url, token, {"A2A-Version": "1.0"}) as direct:
            return (await direct.post("/", json=call)).status_code

    wrong = {
        "none": None,
        "no JWT": "open-sesame",
        "a user's, for the gateway": fleet.token("alice"),
        "another agent's": hop_token(fleet.issuer, audience="billing"),
        "expired": hop_token(fleet.issuer, seconds=-60),
        "another fleet's": hop_token(Issuer.open(tmp_path)),
    }
    assert {kind: await status_with(token) for kind, token in wrong.items()} == dict.fromkeys(
        wrong, 401
    )
    direct = Client(fleet.policy_url, hop_token(fleet.issuer))
    assert (await direct.send(QUESTIONS[0])).state == "COMPLETED"


async def test_a_message_cannot_name_another_skill_than_its_token(fleet):
    """ADK is the exception, and that is why the gateway authorizes it as a whole."""
    direct = Client(fleet.policy_url, hop_token(fleet.issuer, skill="policy.check"))
    task = await direct.send(data={"question": QUESTIONS[0]}, skill="policy.answer")
    assert task.state == ("COMPLETED" if fleet.swap == "adk" else "REJECTED")


async def test_a_cancellation_goes_through(fleet):
    alice = customer(fleet, 30)
    asked = {"order_id": alice.large, "reason": "no longer needed"}
    await see_through(fleet, alice, await alice.send(data=asked, skill="orders.cancel"))
    order = await order_state(alice, alice.large)
    assert (order["status"], order["net_paid"]) == ("cancelled", "0.00")


async def test_an_exchange_in_plain_words_goes_through(fleet):
    alice = customer(fleet, 31)
    task = await alice.send("exchange the boots for size 9, use my gift card")
    await see_through(fleet, alice, task)
    assert (await order_state(alice, alice.delivered))["status"] == "exchange_requested"


async def test_a_forbidden_change_is_refused_with_its_rule(fleet):
    alice = customer(fleet, 32)
    asked = {"order_id": alice.processed, "reason": "no longer needed"}
    task = await alice.send(data=asked, skill="orders.cancel")
    assert (task.state, "(rule cancel.status)" in task.text) == ("REJECTED", True)
