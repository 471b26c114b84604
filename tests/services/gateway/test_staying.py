"""Staying and moving through a gateway, on lexical features."""

import pytest

from tests.support.help_desk import Talk, start
from tests.support.lab import ANYONE, Lab

NO_HOTELS = (
    '@id("no") forbid (principal == User::"intern", action == Action::"hotels.run", resource);'
)


@pytest.fixture(scope="module")
async def fleet(tmp_path_factory, one_loop):
    lab = Lab(tmp_path_factory.mktemp("staying"))
    yield await start(lab, policy=ANYONE + NO_HOTELS)
    await lab.down()


async def test_each_hop_says_why_it_stayed_or_moved(fleet):
    say = Talk(fleet)
    turns = ["what is the weather today?", "how cold at night?", "where is my parcel?", "and 5513?"]
    hops = [(await say(text)).hop for text in turns]
    assert [(hop["skill"], hop.get("why")) for hop in hops] == [
        ("weather.run", None),
        ("weather.run", "Stayed: it follows on from the agent's reply."),
        ("desk.parcel", "Moved: the words ask for this skill."),
        ("desk.parcel", "Stayed: it repeats the last request with another value."),
    ]


async def test_it_stays_after_a_restart_but_not_for_another_user_or_context(fleet):
    say = Talk(fleet)
    await say("what is the weather today?")
    elsewhere = await say.client.send("how cold at night?", context="another")
    stranger = await fleet.client("bob").send("how cold at night?", context=say.context)
    assert (elsewhere.hop["skill"], stranger.hop["skill"]) == (None, None)
    await fleet.down("gateway")
    await fleet.up("gateway")
    assert (await say("how cold at night?")).hop["skill"] == "weather.run"


async def test_a_move_to_an_agent_that_the_user_may_not_use_is_refused(fleet):
    say = Talk(fleet, "intern")
    await say("what is the weather today?")
    refused = await say("find a hotel in Rome")
    assert (refused.state, refused.hop["skill"]) == ("REJECTED", "hotels.run")
