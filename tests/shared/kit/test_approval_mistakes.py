"""Mistakes in asking for an approval. One that is not awaited would let its write go ahead."""

import pytest

from trunkline import Agent, Call
from trunkline.flows import step
from trunkline.testing import offline

__all__ = ["offline"]


async def dropped(call: Call) -> None:
    call.require_approval("Pay?", users=["bob"])


async def assigned(call: Call) -> None:
    _grant = call.require_approval("Pay?")


async def checked(call: Call) -> None:
    if call.require_approval("Pay?"):
        return


async def negated(request: Call) -> None:
    if not request.require_approval("Pay?"):
        return


async def awaited_later(call: Call) -> None:
    asking = call.require_approval("Pay?")
    await asking


DECLARATIONS = {
    "skill": lambda function: Agent("till", "Pays").skill(effect="write")(function),
    "step": step("human"),
}


@pytest.mark.parametrize("kind", DECLARATIONS)
@pytest.mark.parametrize("function", [dropped, assigned, checked, negated])
def test_it_is_refused_as_it_is_declared(kind, function):
    with pytest.raises(TypeError, match=rf"{function.__name__} does not await its approval"):
        DECLARATIONS[kind](function)


@pytest.mark.parametrize("kind", DECLARATIONS)
def test_one_that_is_awaited_later_is_accepted(kind):
    assert callable(DECLARATIONS[kind](awaited_later))


def test_a_bare_name_for_users_is_told_to_be_a_list(offline):
    agent = Agent("till", "Pays")

    @agent.skill(effect="write")
    async def pay(call: Call) -> None:
        await call.require_approval("Pay?", users="bob")

    assert 'users=["NAME"]' in offline(agent).call("pay").text
