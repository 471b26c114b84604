"""Who Cedar lets move money."""

import pytest

from trunkline import Denied, Principal
from trunkline.auth.policy import Policy
from trunkline_retail import FLEET
from trunkline_retail.billing.agent import agent

POLICY = Policy(
    "billing",
    (FLEET.parent / "billing" / "policy.cedar").read_text(),
    [s.spec.model_copy(update={"name": f"billing.{name}"}) for name, s in agent.skills.items()],
)


def alice(*chain):
    return Principal(subject="alice", roles=("customer", "manager"), chain=chain)


@pytest.mark.parametrize("skill", ["billing.refund", "billing.charge"])
def test_only_orders_with_a_grant_may_move_money(skill):
    assert POLICY.authorize(alice("orders"), skill, granted=True) == "orders-moves-approved-money"
    for principal, granted in [(alice("orders"), False), (alice(), True), (alice("policy"), True)]:
        with pytest.raises(Denied):
            POLICY.authorize(principal, skill, granted=granted)
