"""A rule on a running total sees a tool's arguments as any other rule does."""

from tests.support.lab import ANYONE
from tests.support.office import start_office

ONE_LOOK = """
@id("one-look")
forbid (principal, action == Action::"mail.find", resource)
when { context.input has folder && context.input.folder == "inbox" }
when { context.totals.finds.greaterThan(decimal("1.0")) };
"""


async def test_leaving_an_argument_to_its_default_does_not_escape_the_rule(lab):
    await start_office(lab, policy=ANYONE + ONE_LOOK, totals={"finds": {"skills": ["mail.find"]}})
    alice = lab.client("alice", "employee")
    assert (await alice.send(data={"words": "a"}, skill="mail.find")).state == "COMPLETED"
    assert "one-look" in (await alice.send(data={"words": "b"}, skill="mail.find")).text
    await alice.send(data={"words": "c", "folder": "sent"}, skill="mail.find")
    assert [call["words"] for call in lab.mail.calls] == ["a", "c"]
