"""A gateway that is killed outright, with a write under way and another waiting for approval."""

import asyncio

import pytest
import yaml

from tests.support.processes import Up
from tests.support.waiting import eventually


@pytest.mark.slow
async def test_the_first_is_not_sent_again_and_the_second_is_sent_once(lab, tmp_path):
    mail = await lab.serve("mail") | {"allow": ["customer"]}
    file = tmp_path / "trunkline.yaml"
    file.write_text(yaml.safe_dump({"agents": {"mail": mail}, "routing": {"encoder": "none"}}))
    fleet = Up(tmp_path / "up", file)

    async def has_arrived():
        return lab.notes("mail")

    try:
        await asyncio.to_thread(fleet.start)
        alice = fleet.client("alice")
        waiting = await alice.send(data={"to": "cy"}, skill="mail.send")
        underway = await alice.send(data={"to": "bob"}, skill="mail.send_slowly")
        await alice.send("yes", task=underway, immediately=True)
        await eventually(has_arrived)
        fleet.kill()
        await asyncio.to_thread(fleet.start)
        alice = fleet.client("alice")
        assert "may or may not have made its change" in (await alice.ended(underway)).text
        assert (await alice.send("yes", task=waiting)).state == "COMPLETED"
    finally:
        fleet.kill()
    assert [each for each in lab.notes("mail") if each != "cancelled"] == ["sent bob", "sent cy"]
