"""Named approvers and running totals in `trunkline.testing`."""

import pytest
from pydantic import BaseModel

from trunkline import Agent, Call, testing

offline = testing.offline
agent = Agent("desk", "Gives access")


class Access(BaseModel):
    users: list[str]
    count: int = 1


@agent.skill(effect="write")
async def give(call: Call, access: Access) -> str:
    """Give access."""
    grant = await call.require_approval("Give it?", users=access.users, count=access.count)
    return " ".join(grant.deciders.values())


@agent.skill(effect="write", needs_grant=True)
async def unlock(call: Call) -> str:
    """Say who approved."""
    return call.granted.deciders["user:bob"]


def test_a_test_chooses_which_of_the_named_users_approve(offline):
    def asked(count):
        return desk.call("give", {"users": ["alice", "bob", "cy", "dee"], "count": count})

    desk = offline(agent)
    assert asked(1).data["approval"]["approver"]["users"] == ["alice", "bob", "cy", "dee"]
    assert asked(2).approve().text == "alice bob cy"
    assert asked(1).approve(by=["dee"]).text == "alice dee"
    assert 'denied it: "not now".' in asked(1).deny("not now").text
    assert "cannot approve their own request" in asked(4).text
    for by in ["alice"], ["eve"], ["bob", "cy"]:
        with pytest.raises(pytest.fail.Exception, match="cannot approve it"):
            asked(1).approve(by=by)
    assert desk.call("unlock", {}, via="front", approved_by=["owner", "user:bob"]).text == "bob"


def test_a_rule_on_a_running_total_refuses_nothing_offline(offline, tmp_path):
    (policy := tmp_path / "desk.cedar").write_text(
        "permit (principal, action, resource)"
        ' when { context.totals.grants.lessThan(decimal("0.0")) };'
    )
    assert offline(agent, policy=policy).call("give", {"users": ["bob"]}).approve().error is None
