"""Team-owned policy: where a file counts, how it is validated, and what discovery then shows."""

import pytest
from a2a import types
from a2a.utils.errors import A2AError
from pydantic import BaseModel

from tests.support.bare import Bare
from tests.support.client import http
from tests.support.lab import ANYONE
from tests.support.waiting import eventually
from trunkline import Agent, Call, Invalid
from trunkline.fleet.policies import STARTER

NOBODY = "// No rule, so nothing is allowed."


class Purchase(BaseModel):
    quantity: int


def shop():
    agent = Agent("shop", "Sells things")

    @agent.skill(effect="read", examples=["sell me some"])
    async def buy(call: Call, purchase: Purchase) -> str:
        """Sell something."""
        return "sold"

    @agent.skill(effect="read", examples=["show the profit margins"])
    async def margins(call: Call) -> str:
        """Show the profit margins."""
        return "high"

    return agent


async def state(lab, skill, who="alice", **options):
    return (await lab.client(who).send(skill=skill, **options)).state


@pytest.fixture
def red(lab):
    (lab.folder / "red.cedar").write_text(ANYONE)
    return lab.folder / "red.cedar"


async def two_teams(lab):
    await lab.start(
        *map(Bare, "abc"),
        policy=NOBODY,
        agents={"a": {"team": "red"}, "b": {"team": "red"}, "c": {"team": "blue"}},
        teams={"red": {"policies": ["red.cedar"]}},
    )


async def test_a_teams_file_grants_nothing_on_another_teams_agents(lab, red):
    await two_teams(lab)
    assert [await state(lab, f"{n}.run") for n in "abc"] == ["COMPLETED", "COMPLETED", "REJECTED"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            'permit (principal, action == Action::"c.run", resource);',
            "the file is not listed for c",
        ),
        ('permit (principal, action, resource == Agent::"c");', "the file is not listed for c"),
        ('permit (principal, action == Action::"ghost.run", resource);', "no agent is 'ghost'"),
        ("permit (principal, action resource);", "is not valid Cedar"),
        (
            '@id("typo") forbid (principal, action, resource) when { context.vai == "" };',
            "typo.*vai",
        ),
        ('forbid (principal in Group::"x", action, resource);', "Group"),
    ],
)
async def test_a_bad_file_stops_the_start_and_is_named(lab, red, text, cause):
    red.write_text(text)
    with pytest.raises(Invalid, match=f"red.cedar.*{cause}"):
        await two_teams(lab)


async def test_policy_is_reloaded_at_the_gateway_and_in_the_service(lab):
    await lab.start(shop(), policy=NOBODY)
    assert await state(lab, "shop.margins") == "REJECTED"
    await lab.set_policy(ANYONE)
    assert await state(lab, "shop.margins") == "COMPLETED"
    await lab.set_policy(NOBODY)
    assert await state(lab, "shop.margins") == "REJECTED"


@pytest.mark.parametrize(
    "broken",
    [
        "permit (",
        "",
        'forbid (principal, action == Action::"shop.margin", resource);',
        'forbid (principal, action == Action::"shop.buy", resource)'
        " when { context.input.quantity > 1 };",
        None,
    ],
)
async def test_a_broken_file_leaves_the_last_good_set_in_force(lab, broken):
    await lab.start(shop())
    lab.policy.unlink() if broken is None else lab.policy.write_text(broken)

    async def problem():
        return (await lab.client("olga", "operator").api("GET", "/agents")).json()[0][
            "policyProblem"
        ]

    assert "fleet.cedar" in await eventually(problem)
    assert await state(lab, "shop.margins") == "COMPLETED"
    await lab.set_policy(NOBODY)
    assert (await state(lab, "shop.margins"), await problem()) == ("REJECTED", None)


AT_MOST_TEN = """@id("at-most-ten") forbid (principal, action == Action::"shop.buy", resource)
when { context.input has quantity && context.input.quantity > 10 };"""


async def test_a_limit_on_input_holds_for_data_and_for_what_is_read_from_text(lab):
    await lab.start(shop(), policy=ANYONE + AT_MOST_TEN)
    assert await state(lab, "shop.buy", data={"quantity": 10}) == "COMPLETED"
    for refused in {"quantity": 11}, {"quantity": "11"}:
        assert await state(lab, "shop.buy", data=refused) == "REJECTED"
    task = await lab.client().send("11", task=await lab.client().send("some", skill="shop.buy"))
    assert (task.state, "at-most-ten" in task.text) == ("REJECTED", True)


async def test_policy_is_asked_again_when_a_task_resumes(lab):
    async def asks(turn):
        await turn.ask("Which?")

    await lab.start(a := Bare("a", asks))
    task = await lab.client().send(skill="a.run")
    await lab.set_policy(NOBODY)
    with pytest.raises(A2AError, match="no rule permits it"):
        await lab.client().send("that one", task=task)
    assert len(a.turns) == 1


async def test_a_foreign_agent_is_authorized_as_a_whole(lab):
    only_look = 'permit (principal, action == Action::"a.look", resource);'
    await lab.start(Bare("a", skills=["look", "wipe"]), policy=only_look)
    assert "may not use a.wipe" in (await lab.client().send(skill="a.look")).text


async def test_a_users_name_stays_text(lab):
    await lab.start(Bare("a"), policy=NOBODY, agents={"a": {"allow": ['odd"role']}})
    assert await state(lab, "a.run", 'x", action, resource); permit (principal') == "REJECTED"
    assert (await lab.client("alice", 'odd"role').send(skill="a.run")).state == "COMPLETED"


async def test_the_starter_policy_works_as_it_reads(lab):
    await lab.start(shop(), Bare("supervisor"), policy=STARTER.read_text())
    assert await state(lab, "shop.margins") == "COMPLETED"
    assert (await (await lab.agent_client("shop")).send(skill="supervisor.run")).state == "REJECTED"


STAFF_ONLY = """
permit (principal in Role::"customer", action == Action::"shop.buy", resource);
permit (principal in Role::"manager", action, resource);
"""


async def test_discovery_shows_a_caller_only_what_it_may_use(lab):
    await lab.start(shop(), Bare("vault"), policy=STAFF_ONLY)

    async def skills(*roles, door=None):
        async with lab.client("someone", *roles, door=door).sdk() as client:
            card = await client.get_extended_agent_card(types.GetExtendedAgentCardRequest())
        return sorted(skill.id for skill in card.skills)

    assert await skills("customer") == await skills("customer", door="shop") == ["shop.buy"]
    assert await skills("manager") == ["shop.buy", "shop.margins", "vault.run"]
    assert await skills("guest") == []
    listed = (await lab.client().api("GET", "/agents")).json()
    assert [(agent["name"], agent["skills"]) for agent in listed] == [("shop", ["shop.buy"])]
    unsure = await lab.client().send("qwerty zzz")
    explained = await lab.client().api("POST", "/api/route", json={"text": "sell me some"})
    assert "margins" not in str(unsure.json) + explained.text


@pytest.mark.parametrize(("role", "shown"), [("customer", True), (None, False)])
async def test_public_cards_hold_nothing_private(lab, role, shown):
    await lab.start(shop(), Bare("vault"), policy=STAFF_ONLY, discovery={"public_role": role})
    async with http(lab.url) as anyone:
        doors = ["", "/agents/shop", "/agents/vault"]
        cards = "".join(
            [(await anyone.get(f"{d}/.well-known/agent-card.json")).text for d in doors]
        )
    assert ("shop.buy" in cards) == shown
    assert "margins" not in cards
    assert "The vault agent" not in cards
