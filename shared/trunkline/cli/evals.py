"""`trunkline eval`, `compare`, `revisit` and `save-case`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from trunkline.cli.options import AsJson, RunOptions, as_customer, as_operator, with_options
from trunkline.cli.output import print_json, say
from trunkline_protocols.errors import Invalid

if TYPE_CHECKING:
    from trunkline.client.connection import Profile


SuiteName = Annotated[
    str, Argument(metavar="SUITE", help="A suite file, a bundled suite, or retail cases.")
]
Several = list[str] | None


@with_options(RunOptions)
def evaluate(
    options: RunOptions,
    name: SuiteName,
    structure: Annotated[
        str | None, Option(metavar="NAME", help="One of the suite's structures. Default: its last.")
    ] = None,
    to: Annotated[
        str | None, Option(metavar="AGENT.SKILL", help="A skill or a flow instead.")
    ] = None,
    url: Annotated[str | None, Option("--url", metavar="URL", help="An A2A agent instead.")] = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="Fail if worse than this results.json.")
    ] = None,
    min_success: Annotated[float, Option(min=0, max=1, help="Fail below this rate.")] = 0,
) -> None:
    """Run a suite's cases, and report success, time and cost per successful task."""
    from trunkline.cli import runs
    from trunkline.evals import decision
    from trunkline.evals.figures import summarize

    suite, cases = runs.load(options, name)
    entered = suite.entered(*([each] if each else [] for each in (structure, to, url)))
    if len(entered) > 1:
        raise typer.BadParameter("give only one of --structure, --to and --url, or use `compare`")
    [chosen] = entered or list(suite.structures)[-1:]
    suite = suite.narrowed(entered or suite.entered([chosen]), options.seconds, ablate=False)
    plan = runs.plan_of(options, suite, cases)
    before = decision.read_baseline(baseline, chosen, plan) if baseline else None
    with runs.measured(options, plan) as (run, folder):
        figures = summarize(run.attempts, options.alpha)
        verdict = decision.judge(run.attempts, before, min_success, options.alpha)
        summary = runs.about(run, folder) | {"structure": chosen}
        summary |= figures.model_dump(mode="json") | verdict.model_dump(mode="json")
        runs.write_results(folder, run, summary)
    if options.as_json:
        print_json(summary)
    else:
        runs.show_figures(run, figures, verdict.against_baseline, folder)
    for regression in verdict.regressions:
        say(f"regression: {regression}", "red", aside=True)
    raise typer.Exit(1 if verdict.regressions else 0)


@with_options(RunOptions)
def compare(
    options: RunOptions,
    name: SuiteName,
    structure: Annotated[
        Several, Option(metavar="NAME", help="Only these of the suite's, simplest first.")
    ] = None,
    to: Annotated[
        Several, Option(metavar="AGENT.SKILL", help="Skills or flows, simplest first.")
    ] = None,
    url: Annotated[
        Several, Option("--url", metavar="URL", help="A2A agents to compare. May repeat.")
    ] = None,
    ablations: Annotated[bool, Option(help="Run the suite's ablations too.")] = True,
) -> None:
    """Run several structures on the same cases, and write a report and a decision record."""
    from trunkline.cli import runs
    from trunkline.evals.reports import Comparison

    suite, cases = runs.load(options, name)
    entered = suite.entered(structure or [], to or [], url or []) or suite.structures
    if len(entered) < 2:
        raise Invalid("a comparison needs two structures: in the suite, or by --to or --url")
    suite = suite.narrowed(entered, options.seconds, ablate=ablations)
    plan = runs.plan_of(options, suite, cases)
    with runs.measured(options, plan) as (run, folder):
        comparison = Comparison.of(suite, run, options.alpha)
        summary = runs.about(run, folder) | comparison.summary()
        runs.write_results(folder, run, summary)
        (folder / "report.html").write_text(comparison.html(), encoding="utf-8")
        (folder / "decision.md").write_text(comparison.record(), encoding="utf-8")
    if options.as_json:
        print_json(summary)
    else:
        runs.show_comparison(comparison)
        say(f"\nWrote report.html, decision.md, results.json and junit.xml in {folder}")


@as_operator
async def revisit(
    profile: "Profile",
    record: Annotated[Path, Argument(help="A decision.md that `compare` wrote.")],
    days: Annotated[float, Option(min=0, max=3650, help="How far back to look.")] = 7,
    most: Annotated[int, Option(min=1, help="Measure only this many, the latest.")] = 1000,
    as_json: AsJson = False,
) -> None:
    """Check a decision's revisit conditions against live tasks. Exits 1 if any is met."""
    from trunkline.evals.revisit import live_tasks, read_conditions, shown, value_of

    conditions, since = read_conditions(record), datetime.now(UTC) - timedelta(days=days)
    async with profile.connect() as connection:
        skills = {condition.of for condition in conditions}
        tasks = {skill: await live_tasks(connection.api, skill, since, most) for skill in skills}
    checked = []
    for condition in conditions:
        seen = tasks[condition.of]
        value = value_of(condition, seen) if seen else None
        met = None if value is None else value > condition.above
        checked.append(condition.model_dump() | {"tasks": len(seen), "value": value, "met": met})
        if as_json:
            continue
        if value is None:
            say(f"no tasks  {condition.says}", "yellow")
        else:
            line = f"{condition.says}: {shown(condition, value)}, over {len(seen):,} tasks"
            say(f"{'REVISIT' if met else 'holds':8}  {line}", "red" if met else None)
    if as_json:
        print_json(checked)
    raise typer.Exit(1 if any(each["met"] for each in checked) else 0)


@as_customer
async def save_case(
    profile: "Profile",
    task: Annotated[str, Argument(help="A task of yours that has ended.")],
    file: Annotated[Path, Argument(help="The .jsonl file to add it to.")],
    id: Annotated[str, Option(help="The case's id. Default: the task's.")] = "",
) -> None:
    """Save a task as a case: its request, its answers, its approvals and its result."""
    from trunkline.evals.cases import append_case
    from trunkline.evals.simulated_user import case_of

    async with profile.connect() as connection:
        me = await connection.api.me()
        append_case(file, case_of(await connection.get(task), me, id or task))
    say(f"Added to {file}. It expects the same result: remove any field that may differ.")
