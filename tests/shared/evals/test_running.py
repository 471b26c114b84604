"""Cases against a real gateway and real agents."""

import asyncio
import json
import sys
from dataclasses import replace
from decimal import Decimal

import pytest
import yaml
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.shared.evals.making import plan_for, run_on
from tests.support.bare import Bare
from tests.support.lab import Lab, served
from trunkline import Agent, Branch, Call, Invalid, Tools, ToolUse
from trunkline.evals import wording
from trunkline.evals.ablations import ablate
from trunkline.evals.cases import read_cases
from trunkline.evals.figures import summarize
from trunkline.evals.results import JOURNAL, open_journal
from trunkline.evals.runner import run
from trunkline.evals.suite import Ablation
from trunkline.models import Price, Scripted

tools = Tools()
MODELS = {
    "default": Scripted("an answer", price=Price(input=1000, output=2000)),
    "unpriced": Scripted("an answer", name="mystery"),
}
desk = Agent("desk", "Does odd jobs", tools=tools, models=MODELS)
helper = Agent("helper", "Helps", models=MODELS)
jar, both_began, flips = [], asyncio.Barrier(2), iter(range(10**6))


class Sum(BaseModel):
    n: int
    broken: bool = False


@tools.tool(effect="read")
async def peek(use: ToolUse) -> int:
    """Count the coins."""
    return len(jar)


@desk.skill(effect="write")
async def pay(call: Call) -> str:
    coin = await call.ask("Which coin?", ["gold", "tin"])
    await call.require_approval(f"Pay {coin}?", role="manager")
    jar.append(coin)
    return f"Paid in {coin}."


class Signers(BaseModel):
    users: list[str] | None = None
    role: str | None = None
    count: int = 1


@desk.skill(effect="write")
async def sign(call: Call, signers: Signers) -> dict[str, list[str]]:
    grant = await call.require_approval("Sign?", **dict(signers))
    return {"by": sorted(grant.deciders.values())}


@desk.skill(effect="read")
async def coins(call: Call) -> dict[str, int]:
    return {"coins": len(jar)}


@desk.skill(effect="read")
async def job(call: Call) -> str:
    if call.text == "crash":
        raise ZeroDivisionError
    if call.text == "hang":
        await call.progress("thinking")
        await asyncio.Event().wait()
    if call.text == "flaky":
        return "even" if next(flips) % 2 == 0 else "odd"
    if call.text == "team":
        await call.tool("peek"), await call.tool("peek")
        await call.fan_out({name: Branch("helper.think", name) for name in "ab"})
    return await call.model("hello", using=call.text if call.text == "unpriced" else "default")


@desk.skill(effect="read")
async def double(call: Call, sum: Sum) -> dict[str, int]:
    """Its draft is wrong below 3, its critic spoils 9, and its voters all err on 0."""
    await call.artifact("draft", data={"n": sum.n * 2 + (sum.n < 3)})
    for _ in range(3):
        await call.artifact("vote", data={"n": sum.n * 2 + (sum.n == 0)})
    return {"n": sum.n * 2 + (sum.n == 9 or (sum.broken and sum.n % 10 == 0))}


@helper.skill(effect="read")
async def think(call: Call) -> str:
    await both_began.wait()
    return await call.model("hello")


async def parrot(turn):
    if turn.text == "ask me":
        return await turn.ask("What?")
    return await turn.answer(f"you said {turn.text}")


@pytest.fixture(scope="module")
async def lab(tmp_path_factory, one_loop):
    lab = Lab(tmp_path_factory.mktemp("evals"))
    yield await lab.start(desk, helper, Bare("parrot", parrot))
    await lab.down()


def jobs(*texts, **more):
    return [{"id": n, "skill": "desk.job", "text": text, **more} for n, text in enumerate(texts)]


def doublings(count):
    return [{"id": n, "input": {"n": n}, "returns": {"n": 2 * n}} for n in range(count)]


async def test_questions_and_approvals_are_played_and_the_end_state_is_graded(lab):
    async def state(ask, case):
        return await ask("desk.coins")

    jar.clear()
    paying = {"skill": "desk.pay", "answers": ["gold"]}
    cases = [
        {"id": "approved", **paying, "contains": ["paid in gold"], "expect": {"coins": 1}},
        {"id": "denied", **paying, "approve": ["owner"], "succeeds": False, "expect": {"coins": 1}},
        {"id": "twice", "steps": [paying, paying], "expect": {"coins": 9}},
        {"id": "unanswered", "skill": "desk.pay"},
        {"id": "then", **paying, "then": [{"skill": "desk.coins", "returns": {"coins": 0}}]},
    ]
    done = (await run_on(lab, cases, state=state, concurrency=1)).attempts
    assert [each.problem and each.problem.partition("\n")[0] for each in done] == [
        None,
        None,
        "state.coins is 3, not 9",
        "step 1 ended INPUT_REQUIRED, not COMPLETED: Which coin?",
        "then 1 result.coins is 4, not 0",
    ]
    assert [each.usage.hops for each in done] == [1, 1, 2, 1, 1]
    left = await lab.client().api("GET", f"/api/tasks/{done[3].tasks[0]}/trace")
    assert left.json()["hops"][0]["state"] == "CANCELED"


async def test_it_counts_what_a_tree_used_and_finds_the_critical_path(lab):
    done = await run_on(lab, jobs("team"))
    figures = summarize(done.attempts)
    trace = await lab.client().api("GET", f"/api/tasks/{done.attempts[0].tasks[0]}/trace")
    assert (figures.hops, figures.tool_calls, figures.model_calls) == (3, 2, 3)
    assert [leg.skill for leg in figures.critical_path] == ["desk.job", "helper.think"]
    assert figures.serial_model_calls == 2
    assert figures.tokens_per_success == trace.json()["tokens"] > 0
    assert figures.cost_per_success == Decimal(trace.json()["cost"]) > 0
    assert wording.which_model(done).startswith("scripted. A scripted model")


async def test_a_crash_and_an_unknown_price_are_reported_as_such(lab):
    done = await run_on(lab, jobs("crash", succeeds=False) + jobs("", "unpriced")[1:])
    assert [(e.outcome, e.usage.cost, e.usage.unknown) for e in done.attempts] == [
        ("crashed", None, "crashed"),
        ("passed", None, "unpriced"),
    ]
    assert summarize(done.attempts).cost_per_success is None
    assert wording.which_model(done).startswith("mystery (scripted)")


@pytest.mark.parametrize("skill", ["desk.jbo", "dsek.job"])
async def test_a_misspelt_skill_does_not_pass_for_a_refusal(lab, skill):
    [made] = (
        await run_on(lab, [{"id": "a", "text": "hi", "skill": skill, "succeeds": False}])
    ).attempts
    assert (made.outcome, "unknown" in made.problem) == ("crashed", True)


async def test_a_case_that_never_ends_and_a_check_that_raises_do_not_stop_the_run(lab):
    [hung] = (await run_on(lab, jobs("hang"), seconds=0.3)).attempts
    assert (hung.outcome, hung.problem, hung.seconds) == ("crashed", "no end within 0.3 s", None)
    [ungraded] = (await run_on(lab, jobs("hi"), checks=[lambda case, replies: {}["x"]])).attempts
    assert (ungraded.outcome, ungraded.problem) == (
        "crashed",
        "the suite's own code raised KeyError('x')",
    )


@pytest.mark.parametrize("verdict", [True, False])
async def test_a_check_written_as_a_predicate_is_not_read_backwards(lab, verdict):
    def is_right(case, replies):
        return verdict

    [graded] = (await run_on(lab, jobs("hi"), checks=[is_right])).attempts
    assert graded.outcome == "crashed"
    assert graded.problem.startswith(f"the check is_right returned {verdict}; return what is wrong")


async def test_repeats_give_pass_k(lab):
    done = await run_on(lab, jobs("flaky", contains=["even"]), repeats=4)
    assert summarize(done.attempts).pass_k == pytest.approx({1: 0.5, 2: 1 / 6, 3: 0, 4: 0})


async def test_an_agent_that_reports_nothing_has_no_known_cost_behind_a_gateway_or_at_a_url(lab):
    listed = (await lab.client("olga", "operator").api("GET", "/agents")).json()
    [skill] = listed[-1]["skills"]
    structures = {"url": {"url": lab.servers["parrot"].url}, "gateway": {"to": skill}}
    case = {"id": 1, "text": "ask me", "answers": ["this"], "contains": ["you said this"]}
    done = await run_on(lab, [case], structures=structures)
    assert [(e.problem, e.usage.tokens, e.usage.cost, e.usage.unknown) for e in done.attempts] == [
        (None, None, None, "unreported")
    ] * 2


@pytest.mark.slow
async def test_a_model_grades_what_code_has_passed(lab):
    seen = []

    async def complete(request):
        seen.append(said := (await request.json())["messages"][-1]["content"])
        grade = {"reason": "it is rude", "passes": "polite" in said}
        message = {"role": "assistant", "content": json.dumps(grade)}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        usage = {"prompt_tokens": 30, "completion_tokens": 5, "total_tokens": 35}
        reply = {"id": "1", "object": "chat.completion", "created": 1, "model": "judge"}
        return JSONResponse(reply | {"choices": [choice], "usage": usage})

    async with served(
        Starlette(routes=[Route("/chat/completions", complete, methods=["POST"])])
    ) as api:
        judge = {"rubric": "Be nice.", "model": {"url": api.url, "name": "judge"}}
        cases = jobs("polite", "curt", "polite")
        cases[2]["contains"] = ["never said"]
        done = await run_on(lab, cases, judge=judge)
    assert [each.problem for each in done.attempts[:2]] == [None, "the judge says: it is rude"]
    assert (len(seen), summarize(done.attempts).judge_tokens) == (2, 70)


async def test_drafts_and_votes_are_graded_like_answers(lab):
    structures = {"bare": {"to": "desk.double"}, "whole": {"to": "desk.double"}}
    done = await run_on(lab, doublings(10), structures=structures)
    critic, votes = (
        ablate(
            Ablation.model_validate({"part": part, "with": "whole", "without": "bare"}), done, 0.05
        )
        for part in ("critic", "votes")
    )
    assert (critic.rows()["Errors caught"], critic.rows()["Good answers spoiled"]) == (
        "3 of 3",
        "1 of 7",
    )
    assert (votes.detail.error_correlation, votes.detail.one_voter) == pytest.approx((1, 0.9))
    assert votes.detail.if_independent == pytest.approx(0.972)


async def test_a_running_fleet_is_reset_by_the_suites_command_or_not_run_at_all(lab, tmp_path):
    with pytest.raises(Invalid, match="need 2 fresh states"):
        await run_on(lab, jobs("a", "b"), reset={"every": "case"})
    log = tmp_path / "resets"
    command = [sys.executable, "-c", f"open({str(log)!r}, 'a').write('x')"]
    await run_on(lab, jobs("a", "b"), reset={"every": "case", "run": command})
    assert log.read_text() == "xx"


async def test_an_interrupted_run_goes_on_where_it_stopped(lab, tmp_path):
    plan, made = plan_for(lab, jobs(*"abcde"), concurrency=1), []

    def stop_at_two(attempt):
        made.append(attempt)
        if len(made) == 2:
            raise InterruptedError

    with (
        pytest.raises(InterruptedError),
        open_journal(tmp_path, plan.heading(), resume=False) as journal,
    ):
        await run(plan, journal, stop_at_two)
    with (tmp_path / JOURNAL).open("a") as file:
        file.write('{"structure": "cut o')
    other = plan_for(lab, jobs(*"vwxyz"))
    for heading, resume, why in (
        (plan.heading(), False, "--resume"),
        (other.heading(), True, "other cases"),
    ):
        with pytest.raises(Invalid, match=why), open_journal(tmp_path, heading, resume=resume):
            pass
    with open_journal(tmp_path, plan.heading(), resume=True) as journal:
        done = await run(plan, journal, made.append)
    assert done.attempts == made
    assert [each.case for each in made] == list("01234")
    assert not (tmp_path / JOURNAL).exists()


async def test_the_command_fails_a_build_on_a_planted_ten_point_regression(lab, tmp_path):
    structures = {
        "broken": {"to": "desk.double", "input": {"broken": True}},
        "whole": {"to": "desk.double"},
    }
    suite = {"fleet": "any", "cases": doublings(60)[10:], "structures": structures}
    (file := tmp_path / "suite.yaml").write_text(yaml.safe_dump(suite, sort_keys=False))
    first = await lab.command("eval", file, "--json", "--out", tmp_path / "base")
    assert first.returncode == 0, first.stderr
    figures = json.loads(first.stdout)
    assert (figures["cases"], figures["success_rate"]) == (50, 1)
    assert "50 of 50 (50 passed)" in first.stderr
    worse = await lab.command(
        "eval", file, "--structure", "broken", "--baseline", "base", cwd=tmp_path
    )
    assert (worse.returncode, "regression: success fell (-10.0 points" in worse.stderr) == (1, True)
    [junit] = tmp_path.glob("eval-results/*/junit.xml")
    assert junit.read_text().count("<failure") == 5


async def test_a_skill_compared_with_itself_gets_a_record_that_live_tasks_can_trip(lab, tmp_path):
    (file := tmp_path / "suite.yaml").write_text(
        yaml.safe_dump({"fleet": "any", "cases": [{"id": n, "text": "a"} for n in range(6)]})
    )
    itself = ("--to", "desk.coins") * 2
    compared = await lab.command("compare", file, *itself, "--out", tmp_path)
    assert "Success: no evidence of a difference" in compared.stdout, compared.stderr
    assert "Use <span" in (tmp_path / "report.html").read_text()
    for _ in range(4):
        await lab.client().send(data={"no": "such field"}, skill="desk.coins")
    operator = ("--token", lab.token("olga", "operator"))
    checked = await lab.command("revisit", tmp_path / "decision.md", "--most", 10, *operator)
    assert checked.stdout == "REVISIT   Over 10% of tasks do not complete: 40.0%, over 10 tasks\n"
    assert checked.returncode == 1


async def test_a_comparison_says_why_attempts_failed_at_once_and_at_the_end(lab, tmp_path):
    (file := tmp_path / "suite.yaml").write_text("{fleet: any, cases: [{id: a, text: a}]}")
    skills = "--to", "desk.coins", "--to", "desk.cions"
    compared = await lab.command("compare", file, *skills, "--out", tmp_path)
    why = "step 1 ended REJECTED: unknown skill 'desk.cions'"
    assert f"first crashed: desk.cions on a: {why}" in compared.stderr
    assert f"desk.cions: 1 crashed like a: {why}" in compared.stdout


@pytest.mark.parametrize("command", [["eval"], ["compare", *("--to", "desk.coins") * 2]])
async def test_cases_write_to_a_running_fleet_only_with_consent(lab, tmp_path, command):
    suite = {"fleet": "any", "cases": [{"id": 1, "skill": "desk.pay", "answers": ["tin"]}]}
    (file := tmp_path / "suite.yaml").write_text(yaml.safe_dump(suite))
    before = len(jar)
    refused = await lab.command(*command, file, cwd=tmp_path)
    assert (refused.returncode != 0, "--yes" in refused.stderr, len(jar)) == (True, True, before)
    allowed = await lab.command(*command, file, "--yes", cwd=tmp_path)
    assert (allowed.returncode, len(jar) > before) == (0, True), allowed.stderr


async def test_a_write_that_was_not_foreseen_is_refused_and_passes_for_no_refusal(lab, tmp_path):
    plan = plan_for(lab, [{"id": 1, "skill": "desk.pay", "succeeds": False}])
    plan = replace(plan, access=replace(plan.access, may_write=False))
    with open_journal(tmp_path, plan.heading(), resume=False) as journal:
        [made] = (await run(plan, journal, lambda attempt: None)).attempts
    assert (made.outcome, "--yes" in made.problem) == ("crashed", True)


async def test_a_case_says_which_named_users_and_roles_approve(lab):
    pair = {"users": ["bob", "cy"]}
    outcomes = [
        (pair, True, ["bob"]),
        (pair, ["owner", "cy"], ["cy"]),
        (pair, ["owner"], None),
        (pair | {"count": 2}, True, ["bob", "cy"]),
        (pair | {"count": 2}, ["owner", "bob"], None),
        (pair | {"role": "manager"}, ["owner", "manager"], ["eval-manager"]),
        ({"role": "manager", "count": 2}, ["owner", "manager"], ["eval-manager", "eval-manager2"]),
    ]
    cases = [
        {"id": n, "skill": "desk.sign", "input": asked, "approve": approve}
        | ({"returns": {"by": ["alice", *by]}} if by else {"succeeds": False})
        for n, (asked, approve, by) in enumerate(outcomes)
    ]
    assert [each.problem for each in (await run_on(lab, cases)).attempts] == [None] * len(cases)


async def test_a_recorded_task_becomes_a_case_that_passes(lab, tmp_path):
    case = {"id": 1, "user": "zoe", "skill": "desk.pay", "answers": ["tin"]}
    paid, denied = (await run_on(lab, [case, case | {"id": 2, "approve": ["owner"]}])).attempts
    file = tmp_path / "cases.jsonl"
    for each in paid, denied:
        saved = await lab.command("save-case", each.tasks[0], file, "--as", "zoe")
        assert saved.returncode == 0, saved.stderr
    steps = [each.steps[0] for each in read_cases(file)]
    assert [(each.answers, each.approve, each.returns) for each in steps] == [
        (("tin",), True, {"result": "Paid in tin."}),
        (("tin",), ("owner",), None),
    ]
    assert [each.problem for each in (await run_on(lab, read_cases(file))).attempts] == [None, None]
