"""`trunkline route`: measure the classifier offline, and explain or correct a gateway's routing."""

import csv
import json
import sys
import time
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from trunkline.cli.options import AsJson, as_operator, as_operator_or_user, as_typed
from trunkline.cli.output import inert, print_json, say, write_file
from trunkline_protocols.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from trunkline.api.agents import Explanation, RoutedPart
    from trunkline.client.connection import Profile
    from trunkline.routing import Classifier, Encoder, Target
    from trunkline.routing.fleet import Inventory
    from trunkline.routing.labelled import Labelled

app = typer.Typer(help="Measure and explain routing.", no_args_is_help=True)

SHOWN = 10
LISTS = {
    "most_confused": ("Most confused", "{count:>6}  {label} taken for {taken_for}"),
    "overlaps": (
        "Overlapping skills: rename them, merge them or sharpen their examples",
        "{score:>6.2f}  {first} and {second}",
    ),
    "tool_overlaps": (
        "Overlapping tools: rename or merge them before you split the agent",
        "{score:>6.2f}  {agent}: {first} and {second}",
    ),
}


@app.command("eval")
def evaluate(
    examples: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="What to fit on. Repeat to add corrections."),
    ] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="What to score on.")] = None,
    conversations: Annotated[
        Path | None, Option(metavar="FILE", help="Score these instead: a list of turns a line.")
    ] = None,
    cards: Annotated[
        Path | None, Option(metavar="FILE", help="Their agents. Else cards.json beside them.")
    ] = None,
    fleet: Annotated[
        str | None,
        Option("--fleet", metavar="FLEET", help="Fit on its skills, and check its tools."),
    ] = None,
    write: Annotated[
        list[str] | None, Option(metavar="LABEL", help="A skill that writes. Repeatable.")
    ] = None,
    encoder: Annotated[
        str | None, Option(metavar="MODEL", help="multilingual, a hub name, a folder, or none.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw risk against coverage, as SVG.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fit the classifier and score it. Files are CSV with text,label; oos means no skill fits."""
    from trunkline.routing import Classifier
    from trunkline.routing.corrections import OUT_OF_SCOPE
    from trunkline.routing.evaluation import lookalikes, overlaps
    from trunkline.routing.labelled import check_labels, read_labelled, to_targets

    if test and test.suffix.lower() == ".jsonl" and not conversations:
        test, conversations = None, test
    if conversations:
        if examples or test or write or plot:
            raise Invalid("conversations are scored with --cards, --fleet and --encoder alone")
        return _report(_score_conversations(conversations, cards, fleet, encoder), as_json)
    if cards or not (fleet or (examples and test)):
        raise Invalid("give --examples FILE and --test FILE, --conversations FILE or --fleet FLEET")
    if plot:
        _check_plot(plot, test)
    known = [row for path in examples or () for row in read_labelled(path)]
    rows = read_labelled(test) if test else []
    inventory = _inventory(fleet) if fleet else None
    if inventory:
        check_labels(known, inventory.skills)
    targets = to_targets(known, write or (), inventory.skills if inventory else ())
    check_labels(rows, targets)
    model = _load(encoder or (inventory.routing.encoder if inventory else "default"))

    started = time.perf_counter()
    out_of_scope = [row.text for row in known if row.label == OUT_OF_SCOPE]
    out_of_scope += inventory.routing.out_of_scope if inventory else ()
    classifier = Classifier(targets, encoder=model, out_of_scope=out_of_scope)
    report: dict[str, Any] = {
        "method": classifier.method,
        "skills": len(targets),
        "examples": sum(len(target.examples) for target in targets) + len(out_of_scope),
        "fit_seconds": time.perf_counter() - started,
    }
    if rows:
        report |= _score(classifier, rows, targets, plot)
    report["overlaps"] = [asdict(each) for each in overlaps(targets, encoder=model)]
    if inventory:
        report["tool_overlaps"] = [
            {"agent": agent} | asdict(each)
            for agent, tools in inventory.tools.items()
            for each in lookalikes(tools, encoder=model)
        ]
    return _report(report, as_json)


def _score_conversations(
    path: Path, cards: Path | None, fleet: str | None, encoder: str | None
) -> dict[str, Any]:
    from trunkline.fleet.sections import Routing
    from trunkline.routing import Classifier, replay
    from trunkline.routing.cards import agent_of
    from trunkline.routing.conversation_files import read_cards, read_conversations

    if not (cards or fleet or (cards := path.with_name("cards.json")).is_file()):
        raise Invalid(f"there is no {cards}; give the agents with --cards FILE or --fleet FLEET")
    stock = read_cards(cards) if cards else []
    inventory = _inventory(fleet, {agent_of(each.skill) for each in stock}) if fleet else None
    kit, routing = (set(inventory.tools), inventory.routing) if inventory else (set(), Routing())
    targets = [each for each in stock if agent_of(each.skill) not in kit]
    targets += inventory.skills if inventory else ()
    recorded = read_conversations(path, kit | {agent_of(each.skill) for each in targets})
    model = _load(encoder or routing.encoder)
    classifier = Classifier(targets, encoder=model, out_of_scope=routing.out_of_scope)
    turns = [turn for each in recorded for turn in replay.replay(each, classifier, kit, routing)]
    report = {"method": classifier.method, "skills": len(targets), "conversations": len(recorded)}
    return report | replay.figures(turns)


def _inventory(fleet: str, with_cards: Collection[str] = ()) -> "Inventory":
    from trunkline.fleet.file import find_fleet
    from trunkline.routing.fleet import read_inventory

    inventory = read_inventory(find_fleet(fleet))
    for agent in (each for each in inventory.elsewhere if each not in with_cards):
        say(f"leaving out {agent}, which runs elsewhere", "yellow", aside=True)
    return inventory


def _score(
    classifier: "Classifier", rows: "list[Labelled]", targets: "list[Target]", plot: Path | None
) -> dict[str, Any]:
    from trunkline.routing import evaluation

    outcomes = [evaluation.decide(classifier, row) for row in rows]
    figures = evaluation.figures(outcomes, {target.skill: target.effect for target in targets})
    if plot:
        curve = evaluation.risk_against_coverage(outcomes)
        write_file(plot, evaluation.draw(curve, figures["coverage"], figures["risk"]))
    return {"cases": len(rows), **figures, "most_confused": evaluation.most_confused(outcomes)}


def _load(model: str) -> "Encoder | None":
    from trunkline.routing import load_encoder

    if model == "none":
        return None
    if model != "default":
        return load_encoder(model)
    try:
        return load_encoder()
    except Unavailable as error:
        say(f"routing on lexical features alone: {error}", "yellow", aside=True)
        return None


def _check_plot(plot: Path, test: Path | None) -> None:
    if test is None:
        raise Invalid("--plot draws the scores on a file; give one with --test")
    if plot.suffix.lower() != ".svg":
        raise Invalid(f"the plot is SVG, so name it {plot.stem}.svg")
    if not plot.parent.is_dir():
        raise Invalid(f"cannot write {plot}: there is no folder {plot.parent}")


def _report(report: dict[str, Any], as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(report))
        return
    for name, value in report.items():
        if value is not None and name not in LISTS:
            shown = f"{value:.3f}" if isinstance(value, float) else value
            say(f"{name.replace('_', ' '):<36}{shown}")
    for name, (heading, line) in LISTS.items():
        if name in report:
            say(f"\n{heading}", bold=True)
            for each in report[name][:SHOWN]:
                say(line.format(**each))
            if len(report[name]) > SHOWN:
                say(f"        and {len(report[name]) - SHOWN} more, which --json lists")
            elif not report[name]:
                say("  none")


@app.command()
@as_operator_or_user
async def explain(
    profile: "Profile",
    text: Annotated[str, Argument(help="A request, in plain words.")],
    as_json: AsJson = False,
) -> None:
    """Show where the gateway would send a text: the stage, confidence and runners-up."""
    route = await profile.api.route(as_typed(text))
    if as_json:
        return print_json(route)
    say(_described(route))
    for part in route.parts if len(route.parts) > 1 else ():
        say(f"\n{part.text!r}\n{_described(part)}")
    return say(f"The classifier uses {route.method or 'nothing: no card is known'}.", aside=True)


def _described(route: "Explanation | RoutedPart") -> str:
    verdict = f"{route.skill}  [{describe_route(route.decider, route.stage, route.confidence)}]"
    lines = [verdict if route.skill else "unsure: the gateway would ask", f"  stage: {route.stage}"]
    lines += [f"  {score:>6.1%}  {skill}" for skill, score in route.runners_up.items()]
    return "\n".join(lines)


@app.command()
@as_operator
async def correct(
    profile: "Profile",
    text: Annotated[str, Argument(help="A request, in plain words.")],
    label: Annotated[str | None, Argument(help="A skill, or oos for none.")] = None,
    remove: Annotated[bool, Option("--remove", help="Take a correction back.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show which examples it would move, and store nothing.")
    ] = False,
) -> None:
    """Send these words to the right skill from now on, and show which examples that moves."""
    if remove == bool(label):
        raise Invalid("give the right skill, or oos, or --remove")
    if dry_run:
        moves = await profile.api.preview_correction(text, label)
        say(f"Nothing is stored. The skills' own examples that it would move: {len(moves)}")
    else:
        stored = await profile.api.correct(text, label)
        moves = [move for each in stored for move in each.moves]
        say(f"Refitted. Corrections: {len(stored)}")
        if label:
            say(f"The skills' own examples that it moved: {len(moves)}")
    for move in moves:
        say(f"  {move.text!r}: from {move.skill} to {move.to or 'no skill'}", "yellow")


@app.command()
@as_operator
async def corrections(profile: "Profile") -> None:
    """Print the corrections as CSV, for `route eval`."""
    rows = [(inert(each.text), each.label) for each in await profile.api.corrections()]
    csv.writer(sys.stdout).writerows([("text", "label"), *rows])


def describe_route(decider: str, stage: str, confidence: float | None) -> str:
    how = {
        "named": "named by the caller",
        "owner": "it owns the conversation",
        "rule": "a routing rule",
        "classifier": f"the classifier, {confidence or 0:.0%} sure",
        "several": "several requests in one",
        "model": "a language model",
        "question": "chosen when asked",
        "fallback": "the fallback",
        "handoff": "a declared handoff",
        "conversation": "it stayed with the agent in hand",
        "small_talk": "small talk",
        "person": "a wish for a person",
    }.get(stage, stage)
    return f"decided by {decider}: {how}"
