"""A server that lists its tools only to a user who has signed in."""

from tests.support.signing_in import READS, Browser


async def test_a_tool_that_its_entry_names_can_be_the_first_call(lab, start, notes):
    notes.lists_openly = False
    await start(entry={"skills": READS})
    alice = lab.client()
    assert "call notes.connect first" in (await alice.send(skill="notes.other")).text
    asked = await alice.send(skill="notes.whoami")
    assert asked.state == "AUTH_REQUIRED"
    (await Browser(lab, "alice").consent(asked)).raise_for_status()
    assert (await alice.ended(asked)).text == "alice"
