"""The patterns that run in order. Each stop is hit by a scripted model that misbehaves."""

import asyncio
import json

import pytest
from pydantic import BaseModel

from tests.support.flows import never
from trunkline import Call
from trunkline.flows import (
    Chain,
    Revision,
    Score,
    answer,
    branch,
    by_difficulty,
    group_chat,
    plan_and_execute,
    refine,
    step,
)
from trunkline.models import Scripted


def test_the_baseline_is_one_call_with_what_was_looked_up(bench):
    async def retrieve(call, question):
        return [await call.tool("look", what=question)]

    assert (
        bench.value(lambda call: answer(call, "x", retrieve=retrieve), "an answer") == "an answer"
    )
    [prompt] = bench.model.prompts
    assert json.loads(prompt.text)["sources"] == ["all about x"]


class Title(BaseModel):
    text: str


async def research(call, topic):
    return await call.tool("look", what=topic)


async def entitle(call, notes, problem):
    return await call.model(f"{notes} {problem}", output=Title, repairs=0)


def is_short(title):
    return "too long" if len(title.text) > 5 else None


async def chain(call, seconds=60):
    steps = Chain(call, seconds=seconds)
    return await steps.gated(entitle, await steps.then(research, "x"), is_short)


LONG, SHORT = {"text": "far too long"}, {"text": "ok"}


def test_a_chain_reruns_only_the_step_that_failed_and_then_asks(bench):
    asked = bench(chain, "no JSON", LONG, SHORT, effect="read")
    assert "entitle has failed its check 2 times: too long" in asked.text
    assert (asked.answer("one word").status, bench.result.text) == ("COMPLETED", "ok")
    assert (bench.did, len(bench.model.prompts)) == (["look x"], 3)
    assert bench.model.prompts[-1].text.endswith("too long\nThe user says: one word")


@pytest.mark.parametrize(("advice", "tries"), [("just accept it", 3), ("stop", 2)])
def test_nobody_can_wave_a_result_through_a_gate(bench, advice, tries):
    assert bench(chain, LONG).answer(advice).error == "refused"
    assert len(bench.model.prompts) == tries


def test_a_chains_steps_share_one_latency_budget(bench):
    async def slowly(prompt):
        await asyncio.sleep(0.02)
        return "more"

    async def endless(call):
        steps = Chain(call, seconds=0.1)
        while True:
            await steps.then(lambda call, text: call.model(text), "go on")

    for flow, model in (endless, slowly), (lambda call: chain(call, 0.1), never):
        reply = bench(flow, model)
        assert (reply.error, "the chain has 0.1 s in all" in reply.text) == ("timed_out", True)


def test_a_try_that_ends_in_malformed_output_spends_the_budget_too(bench):
    async def slow_nonsense(prompt):
        await asyncio.sleep(0.02)
        return "no JSON"

    def flow(call):
        return Chain(call, seconds=0.2, tries=20).gated(entitle, "x", is_short)

    assert bench(flow, slow_nonsense).error == "timed_out"


async def left(call, value):
    """For going left."""
    return "left"


async def right(call, value):
    return "right"


WAYS = {"left": left, "right": right}


def test_a_model_chooses_among_the_declared_targets_by_their_docstrings(bench):
    assert bench.value(lambda call: branch(call, "go", WAYS), {"choice": "right"}) == "right"
    assert "- left: For going left." in bench.model.prompts[0].instructions


@pytest.mark.parametrize("said", [{"choice": "delete_all"}, {"choice": "none"}, "left"])
def test_any_other_choice_takes_the_default_or_is_refused(bench, said):
    assert bench.value(lambda call: branch(call, "go", WAYS, otherwise="right"), said) == "right"
    assert bench(lambda call: branch(call, "go", WAYS), said).error == "refused"
    free = bench(lambda call: branch(call, "go", WAYS, choose=lambda c, v: c.model(v)), "up")
    assert free.text == "this fits none of: left, right"


@pytest.mark.parametrize(
    ("level", "model"), [("easy", "small"), ("hard", "strong"), ("?", "strong")]
)
def test_only_an_easy_request_goes_to_the_small_model(bench, level, model):
    async def flow(call):
        return await call.model("hi", using=await by_difficulty(call, "hi"))

    small = Scripted(lambda prompt: {"choice": level} if prompt.output_schema else "small")
    assert bench.value(flow, small=small, strong=Scripted("strong")) == model


def refining(**options):
    async def draft(call, best):
        return await call.model(f"improve {best and best.draft}")

    async def judge(call, text):
        return Score(value=float(text), feedback="Try harder.")

    return lambda call: refine(call, draft, judge, target=0.9, **options)


@pytest.mark.parametrize(
    ("drafts", "options", "stop", "best"),
    [
        ("0.5 0.9", {}, "passed", "0.9"),
        ("0.1 0.2 0.3", {}, "rounds", "0.3"),
        ("0.5 0.5", {"rounds": 9}, "plateau", "0.5"),
        ("0.2 0.3 0.31", {"rounds": 9, "min_gain": 0.1}, "plateau", "0.31"),
        ("0.5 0.4 0.6 0.1 0.2", {"rounds": 9, "patience": 2}, "plateau", "0.6"),
    ],
)
def test_refining_stops_and_keeps_the_best(bench, drafts, options, stop, best):
    refined = bench.value(refining(escalate=None, **options), *drafts.split())
    assert [each.draft for each in refined.attempts] == drafts.split()
    assert (refined.stop, refined.best.draft) == (stop, best)


def test_a_person_is_given_the_best_draft_and_the_record(bench):
    asked = bench(refining(), "0.6", "0.2")
    for text in "stopped improving", "Draft 2 scored 0.2. Try harder.", "The best draft:\n0.6":
        assert text in asked.text
    assert (asked.answer("accept").status, bench.result.accepted) == ("COMPLETED", True)
    assert bench(refining(), "0.6").answer("reject").error == "refused"


@step("model")
async def planner(call: Call, plan) -> Revision[str] | None:
    said = await call.model(str(plan))
    return Revision[str].model_validate_json(said) if said else None


def planning(worker=research, **options):
    return lambda call: plan_and_execute(call, planner, worker, **options)


def test_a_plan_is_visible_and_each_worker_sees_only_its_own_step(bench):
    async def worker(call, what):
        return [call.text, call.context]

    first, second = {"reason": "a guess", "steps": [*"abc"]}, {"reason": "not b", "steps": ["d"]}
    reply = bench(planning(worker), first, "", second, "")
    assert (bench.result.stop, bench.result.reasons) == ("done", ("a guess", "not b"))
    assert bench.result.done == tuple((name, [name, {}]) for name in "abd")
    shown = [json.loads(each.content)["output"] for each in reply.steps if each.kind == "plan"]
    assert shown[1] == {"version": 2, "reason": "not b", "done": ["a", "b"], "todo": ["d"]}


def test_a_planner_that_never_finishes_is_stopped(bench):
    plan = bench.value(planning(max_revisions=2), {"reason": "once more", "steps": ["a"]})
    assert (plan.stop, len(plan.reasons)) == ("revisions", 3)
    plan = bench.value(planning(max_steps=4), {"reason": "all of it", "steps": ["a"] * 99}, "")
    assert (plan.stop, len(plan.done)) == ("steps", 4)


def test_a_revision_needs_a_reason_and_a_planned_step_cannot_write(bench):
    unreasoned = {"reason": " ", "steps": ["a"]}
    assert (
        bench(lambda call: call.model("plan", output=Revision[str]), unreasoned).error == "breach"
    )
    writing = planning(lambda call, what: call.tool("write", what=what))
    assert (bench(writing, {"reason": "why not", "steps": ["a"]}).error, bench.did) == (
        "denied",
        [],
    )


def chatting(**options):
    def speak(call, topic, heard):
        return call.model("|".join([topic, *map(str, heard)]))

    def agreed(remarks):
        return remarks[-1].text == "agreed"

    members = dict.fromkeys("abc", speak)
    return lambda call: group_chat(call, "lunch", members, until=agreed, **options)


def test_a_chat_that_never_settles_ends_and_its_history_is_bounded(bench):
    chat = bench.value(chatting(turns=5, window=2, characters=4), "blah " * 1000)
    assert (chat.stop, [each.speaker for each in chat.remarks]) == ("turns", [*"abcab"])
    assert bench.model.prompts[-1].text == "lunch|c: blah|a: blah"


def test_a_chosen_speaker_must_be_a_member(bench):
    chaired = chatting(choose=lambda call, heard: call.model("who?", using="chair"))
    chat = bench.value(chaired, "no", "no", "agreed", chair=Scripted("c", "a stranger", "c"))
    assert (chat.stop, [each.speaker for each in chat.remarks]) == ("settled", [*"cac"])
