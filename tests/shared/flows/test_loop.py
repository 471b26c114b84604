"""Each of the loop's bounds, hit by a scripted model that misbehaves."""

from itertools import count

import pytest
from pydantic import BaseModel

from tests.support.flows import never
from trunkline import TimedOut
from trunkline.flows import Action, agent_loop
from trunkline.models import ToolCall
from trunkline_protocols.extension import Approval, Approvers


class Refund(BaseModel):
    cents: int


def calls(name, **arguments):
    return ToolCall(name=name, arguments=arguments)


def restless():
    numbers = count()
    return lambda prompt: calls("look", what=f"thing {next(numbers)}")


@pytest.fixture
def loop(bench):
    def of(**options):
        options.setdefault("actions", [Action.tool(bench.look)])
        return lambda call: agent_loop(call, "the goal", **options)

    return of


def told(bench):
    return bench.model.prompts[-1].messages[-1].text


def test_it_calls_tools_and_agents_until_it_has_an_answer(bench, loop):
    actions = [Action.tool(bench.look), Action.agent("policy.answer", "Ask.")]
    both = [calls("look", what="x"), calls("policy_answer", request="may I?")]
    agent = bench.start(loop(actions=actions, output=Refund), both, "5 cents", {"cents": 5})
    agent.script("policy.answer", "you may")
    agent.call("run")
    assert (bench.result.stop, bench.result.output) == ("answered", Refund(cents=5))
    assert bench.result.seen == [("look", "all about x"), ("policy.answer", "you may")]
    assert agent.delegated[0].contract.read_only


def test_a_model_that_never_answers_runs_out_of_rounds(bench, loop):
    assert bench.value(loop(rounds=3), restless()).stop == "rounds"
    assert len(bench.model.prompts) == len(bench.did) == 3


def test_it_runs_out_of_tokens_before_it_spends_them(bench, loop):
    looped = bench.value(loop(tokens=1000, rounds=100), restless())
    assert (looped.stop, looped.rounds > 1, looped.tokens <= 1000) == ("tokens", True, True)
    assert all(prompt.max_tokens < 1000 for prompt in bench.model.prompts)


def test_a_model_or_an_action_that_hangs_runs_out_of_time(bench, loop):
    async def hang(call) -> None:
        await never()

    assert bench.value(loop(seconds=0.05), never).stop == "time"
    assert (
        bench.value(loop(seconds=0.05, actions=[Action.step(hang)]), calls("hang")).stop == "time"
    )


@pytest.mark.parametrize(
    ("reply", "rounds", "feedback"),
    [
        (calls("look", what="x"), 3, "all about x"),
        (calls("write", what="x"), 2, "there is no such tool"),
        (calls("look", what="x", principal="root"), 2, "principal: unknown field"),
        (ToolCall(name="look", arguments="{oops"), 2, "must be one JSON object"),
        (" ", 2, "Give a whole answer"),
    ],
)
def test_a_model_that_learns_nothing_new_is_stopped(bench, loop, reply, rounds, feedback):
    looped = bench.value(loop(), reply)
    assert (looped.stop, looped.rounds) == ("no_progress", rounds)
    assert feedback in told(bench)
    assert set(bench.did) <= {"look x"}


def test_a_flood_of_calls_is_cut(bench, loop):
    bench.value(loop(rounds=1), [calls("look", what=str(n)) for n in range(500)])
    assert len(bench.did) == 8


def test_a_write_that_is_listed_as_an_action_is_still_not_made(bench, loop):
    bench.value(loop(actions=[Action.tool(bench.write)]), calls("write", what="x"), "done")
    assert (bench.did, "cannot use the write tool" in told(bench)) == ([], True)


def proposing(loop, action, **approvers):
    async def flow(call):
        looped = await loop(proposals=[action])(call)
        return await looped.proposal.carry_out(call, **approvers or {"role": "manager"})

    return flow


def test_a_proposal_is_made_only_after_approval(bench, loop):
    flow = proposing(loop, Action.tool(bench.write))
    assert bench(flow, calls("write", what="x")).deny().error == "refused"
    asked = bench(flow, calls("write", what="x"), calls("write", what="something else"))
    assert (asked.text, bench.did) == ('Go ahead with write {"what":"x"}?', [])
    assert (asked.approve().status, bench.did) == ("COMPLETED", ["write x"])


@pytest.mark.parametrize(
    "approvers",
    [
        {"users": ["bob", "cy"]},
        {"users": {"cy", "bob"}, "count": 2},
        {"role": "manager", "count": 2},
        {"users": ("bob",), "role": "security"},
    ],
)
def test_a_proposal_can_be_put_to_named_users_or_to_several(bench, loop, approvers):
    flow = proposing(loop, Action.tool(bench.write), **approvers)
    assert bench(flow, calls("write", what="x")).deny().error == "refused"
    asked = bench(flow, calls("write", what="x"))
    assert (Approval(**asked.data["approval"]).approvers, bench.did) == (Approvers(**approvers), [])
    assert (asked.approve().status, bench.did) == ("COMPLETED", ["write x"])


def test_a_proposal_to_nobody_is_not_made(bench, loop):
    flow = proposing(loop, Action.tool(bench.write), users=[])
    assert (bench(flow, calls("write", what="x")).error, bench.did) == ("invalid", [])


def test_a_proposed_call_to_an_agent_is_the_approvals_one_effect(bench, loop):
    flow = proposing(loop, Action.agent("billing.refund", "Refund.", Refund))
    agent = bench.start(flow, calls("billing_refund", cents=5))
    agent.script("billing.refund", {"entry": 1})
    asked = agent.call("run")
    assert asked.data["approval"]["effects"] == [{"skill": "billing.refund", "input": {"cents": 5}}]
    assert (asked.approve().status, bench.result) == ("COMPLETED", {"entry": 1})


def test_nobody_is_asked_to_approve_words_that_no_grant_could_cover(bench, loop):
    flow = proposing(loop, Action.agent("billing.refund", "Refund."))
    reply = bench(flow, calls("billing_refund", request="all of it"))
    assert (reply.error, "give `Action.agent` an `input`" in reply.text) == ("invalid", True)


def test_an_action_that_times_out_by_itself_is_an_error_for_the_model(bench, loop):
    agent = bench.start(
        loop(actions=[Action.agent("policy.answer", "Ask.")]),
        calls("policy_answer", request="may I?"),
        "Nobody knows.",
    )
    agent.script("policy.answer", TimedOut("policy was late"))
    agent.call("run")
    assert (bench.result.stop, told(bench)) == ("answered", "Error: policy was late")


def test_a_yes_is_not_taken_for_what_a_changed_prompt_then_proposes(bench):
    deployed = {"instructions": "old"}

    async def flow(call):
        proposals = [Action.tool(bench.write)]
        looped = await agent_loop(call, "goal", actions=[], proposals=proposals, **deployed)
        await looped.proposal.carry_out(call)

    asked = bench(flow, calls("write", what="x"), calls("write", what="everything"))
    deployed["instructions"] = "new"
    assert ("everything" in asked.approve().text, bench.did) == (True, [])
