"""Which call a question is for, where the protocol does not say."""

import pytest

from trunkline_protocols.mcp.outbound.calls import Asked, Call, Calls


@pytest.fixture
def refused():
    return []


@pytest.fixture
def calls(refused):
    calls = Calls(lambda question_id, why: refused.append(question_id))
    calls.open = {n: Call(n, "pick") for n in (1, 2)}
    return calls


async def test_a_question_waits_until_one_call_is_left(calls, refused):
    hers, his = calls.open.values()
    calls.ask(Asked("q", {}), None)
    assert (hers.open_questions, his.open_questions) == ([], [])
    calls.ended(hers, answered=True)
    assert (his.open_questions, refused) == (["q"], [])


@pytest.mark.parametrize("asks_first", [True, False])
async def test_a_question_that_may_be_a_cancelled_calls_goes_to_no_other(
    calls, refused, asks_first
):
    hers, his = calls.open.values()
    if asks_first:
        calls.ask(Asked("q", {}), None)
    calls.ended(hers, answered=False)
    calls.cancelled.add(hers)
    if not asks_first:
        calls.ask(Asked("q", {}), None)
    assert (his.open_questions, refused) == ([], ["q"])
