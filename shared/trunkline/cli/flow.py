"""`trunkline flow`, `trace` and `stop`: what a flow can do, and what a task did."""

import json
import os
import sys
from collections.abc import Iterator
from importlib import import_module
from itertools import count, pairwise
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from trunkline.cli.options import AsJson, as_operator, as_operator_or_user, with_profile
from trunkline.cli.output import print_json, say
from trunkline.cli.route import describe_route
from trunkline_protocols.errors import Invalid

if TYPE_CHECKING:
    from trunkline.api.tasks import Spent, Step, Trace, TracedApproval, TracedHop
    from trunkline.client.connection import Profile
    from trunkline.flows.outline import Node


app = typer.Typer(help="Look at flows.", no_args_is_help=True)

_BRANCH, _LAST_BRANCH = ("├─ ", "│  "), ("└─ ", "   ")
_COLOURS = {"code": "#e8eaed", "rule": "#d2e3fc", "model": "#feefc3", "human": "#ceead6"}


@app.command()
def graph(
    target: Annotated[str, Argument(help="MODULE:FLOW, MODULE:AGENT, or a fleet's file or name.")],
    skill: Annotated[str, Option(metavar="AGENT.SKILL", help="Draw this one alone.")] = "",
    mermaid: Annotated[bool, Option("--mermaid", help="As a Mermaid flowchart.")] = False,
) -> None:
    """Draw flows from their source, with who decides at each step: code, rule, model or human."""
    roots = list(_flows(target))
    if skill and skill not in (names := [root.label for root in roots]):
        raise Invalid(f"{target} has no skill {skill} (its skills: {', '.join(names)})")
    roots = [root for root in roots if skill in ("", root.label)]
    if mermaid:
        say("\n".join(_flowchart(roots)))
    else:
        say("\n\n".join("\n".join([_title(root), *_tree(root, "")]) for root in roots))


@app.command()
@with_profile("operator", "inspector", user_roles=["customer"], without=["role"])
async def steps(
    profile: "Profile",
    task: Annotated[str, Argument(help="Any task in the tree.")],
    content: Annotated[
        bool, Option("--content", help="With prompts and results. It needs `inspector`.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print the steps that a task's agents took, with who decided each."""
    taken = await profile.api.steps(task, content=content)
    if as_json:
        return print_json(taken)
    known = {(each.task, each.id) for each in taken}
    inside: dict[object, list[Step]] = {}
    for each in taken:
        parent = each.task, each.parent
        inside.setdefault(parent if parent in known else None, []).append(each)

    def lines(parent: object) -> Iterator[str]:
        for each in inside.pop(parent, ()):
            yield _step(each, with_agent=parent is None)
            if content:
                yield indent(json.dumps(each.content, indent=2, ensure_ascii=False), "  │ ")
            yield from (indent(line, "  ") for line in lines((each.task, each.id)))

    return say("\n".join(lines(None)) or "No agent in this task has run a flow or asked a model.")


def _step(step: "Step", *, with_agent: bool) -> str:
    agent = f"{step.agent}: " if with_agent else ""
    kind = f"{step.kind} " if step.kind in ("model", "tool", "agent") else ""
    facts = [
        f"{agent}{kind}{step.name}",
        step.decider and f"[{step.decider}]",
        step.status,
        f"{(step.ended_ns - step.started_ns) / 1e6:.0f} ms",
        "scripted" if step.scripted else step.model,
        step.model and f"{step.input_tokens} tokens in, {step.output_tokens} out",
    ]
    return "  ".join(filter(None, facts))


def _flows(target: str) -> Iterator["Node"]:
    from trunkline.fleet.file import find_fleet, load_fleet
    from trunkline.flows.outline import outline
    from trunkline.kit.agent import Agent, load_agent

    module, _, attribute = target.rpartition(":")
    if attribute.isidentifier() and all(part.isidentifier() for part in module.split(".")):
        sys.path.insert(0, os.curdir)
        try:
            found = getattr(import_module(module), attribute, None)
        except ModuleNotFoundError as error:
            raise Invalid(f"cannot load {target}: {error}") from None
        if callable(found) and hasattr(found, "decider"):
            yield outline(found)
            return
        if not isinstance(found, Agent):
            raise Invalid(f"cannot load {target}: {module} has no @step or Agent named {attribute}")
        agents = {found.name: found}
    else:
        path = find_fleet(target)
        sys.path.insert(0, str(path.parent) if path.name == Path(target).name else os.curdir)
        entries = load_fleet(path, secrets=False).agents
        agents = {name: load_agent(entry.run) for name, entry in entries.items() if entry.run}
    if not agents:
        raise Invalid(f"{target} has no agent with `run:`, so there is no source to draw from")
    for name, agent in agents.items():
        for skill in agent.skills.values():
            root = outline(skill.function)
            root.label = f"{name}.{skill.name}"
            yield root


def _title(node: "Node") -> str:
    return f"{node.label}  [{node.decider}]" if node.decider else node.label


def _tree(node: "Node", margin: str) -> Iterator[str]:
    for child in node.children:
        fork, stem = _LAST_BRANCH if child is node.children[-1] else _BRANCH
        yield f"{margin}{fork}{_title(child)}"
        yield from _tree(child, margin + stem)


def _flowchart(roots: list["Node"]) -> Iterator[str]:
    ids = (f"n{number}" for number in count())

    def drawn(node: "Node", id: str, margin: str) -> Iterator[str]:
        title = "".join(c if c.isalnum() or c in " ._,[]" else f"#{ord(c)};" for c in _title(node))
        if node.children:
            inside = [next(ids) for _ in node.children]
            yield f'{margin}subgraph {id}["{title}"]'
            yield f"{margin}  direction TB"
            for child, own in zip(node.children, inside, strict=True):
                yield from drawn(child, own, f"{margin}  ")
            yield from (f"{margin}  {a} --> {b}" for a, b in pairwise(inside) if node.in_order)
            yield f"{margin}end"
        else:
            yield f'{margin}{id}["{title}"]'
        if node.decider:
            yield f"{margin}class {id} {node.decider}"

    yield "flowchart TB"
    for root in roots:
        yield from drawn(root, next(ids), "  ")
    yield from (f"  classDef {name} fill:{fill},color:#000" for name, fill in _COLOURS.items())


@as_operator_or_user
async def trace(
    profile: "Profile",
    task: Annotated[str, Argument(help="Any task in the tree.")],
    as_json: AsJson = False,
) -> None:
    """Print a task's call tree: each hop's owner, decider, time, spend and withheld keys."""
    tree = await profile.api.trace(task)
    if as_json:
        print_json(tree)
    else:
        show_trace(tree)


def show_trace(tree: "Trace") -> None:
    counts = f"delegations {tree.delegations}, handoffs {tree.handoffs}, {_spend(tree)}"
    say(f"task {tree.task} for {tree.principal}: {counts}", bold=True)
    say("\n".join(_lines(tree.hops, tree.approvals, "")))


@as_operator
async def stop(profile: "Profile", task: Annotated[str, Argument(help="The task to end.")]) -> None:
    """As an operator, end a task and all beneath it, even half way through an approved change."""
    await profile.api.stop(task)
    say(f"Stopped. See how far it had got with `trunkline trace {task}`.")


def _lines(
    hops: "list[TracedHop]", approvals: "list[TracedApproval]", margin: str
) -> Iterator[str]:
    for hop in hops:
        fork, stem = _LAST_BRANCH if hop is hops[-1] else _BRANCH
        state = hop.state + (f" ({hop.error})" if hop.error else "")
        time = f"{hop.seconds * 1000:.0f} ms from +{hop.start_seconds * 1000:.0f}"
        yield f"{margin}{fork}{hop.skill or 'not routed'}  {state}  {time}  {_spend(hop)}"
        facts = [
            f"owner {hop.owner or 'gateway'}",
            describe_route(hop.decider, hop.stage, hop.confidence),
            hop.why.rstrip("."),
            f"allowed by {hop.allowed_by}" if hop.allowed_by else "",
            f"withheld {', '.join(hop.withheld) or 'nothing'}",
            *(f"guardrail {v.guardrail} {v.outcome} the {v.input_type}" for v in hop.guardrails),
        ]
        beneath = f"{margin}{stem}{'│ ' if hop.children else '  '}"
        yield beneath + "; ".join(filter(None, facts))
        yield from (beneath + _approval(each) for each in approvals if each.hop == hop.id)
        yield from _lines(hop.children, approvals, margin + stem)


def _approval(approval: "TracedApproval") -> str:
    state = "approved" if approval.state == "committed" else approval.state
    unlike = {
        "not_completed": "given, but not completed",
        "refused": "refused by the gateway",
    }
    facts = [f"approval {unlike.get(approval.outcome or '', state)}"]
    for did, people in ("agreed", approval.deciders), (state, approval.denier):
        if people:
            facts.append(f"{did} by {', '.join(_person(*each) for each in people.items())}")
    return "; ".join(facts)


def _person(capacity: str, name: str | None) -> str:
    if name is None:
        return f"the {capacity}"
    return name if capacity == f"user:{name}" else f"{name} ({capacity})"


def _spend(spent: "Spent") -> str:
    tokens = f"tokens {spent.tokens}"
    if spent.metered and spent.metered.tokens:
        tokens += (
            f" ({spent.metered.tokens} metered, {spent.tokens - spent.metered.tokens} reported)"
        )
    return f"{tokens}, cost {spent.cost or 'unknown'}"
