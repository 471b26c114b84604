"""`trunkline trace` and `trunkline stop`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import quote

import typer

from trunkline.cli.options import DEFAULT_DATA, AsJson, Data, GatewayUrl, Token, User, Who
from trunkline.cli.output import say


def trace(
    task: Annotated[str, typer.Argument(help="Any task in the tree.")],
    user: User = None,
    as_json: AsJson = False,
    token: Token = None,
    gateway: GatewayUrl = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Print a task's call tree: each hop's owner, decider, time, spend and withheld keys."""

    who = Who(data, gateway, user, token, ["customer" if user else "operator"])
    tree = who.call("GET", f"/api/tasks/{quote(task, safe='')}/trace")
    if as_json:
        print(json.dumps(tree, indent=2))
    else:
        show_trace(tree)


def show_trace(tree: dict[str, Any]) -> None:
    counts = f"delegations {tree['delegations']}, handoffs {tree['handoffs']}, {_spend(tree)}"
    say(f"task {tree['task']} for {tree['principal']}: {counts}", bold=True)
    say("\n".join(_lines(tree["hops"], "")))


def stop(
    task: str, token: Token = None, gateway: GatewayUrl = None, data: Data = DEFAULT_DATA
) -> None:
    """As an operator, end a task and all beneath it, even half way through an approved change."""

    Who(data, gateway, token=token).call("POST", f"/api/tasks/{quote(task, safe='')}/stop")
    say(f"Stopped. See how far it had got with `trunkline trace {task}`.")


def _lines(hops: list[dict[str, Any]], margin: str) -> Iterator[str]:
    from trunkline.cli.conversation import describe_route

    for hop in hops:
        fork, stem = ("└─ ", "   ") if hop is hops[-1] else ("├─ ", "│  ")
        state = hop["state"] + (f" ({hop['error']})" if hop["error"] else "")
        time = f"{hop['seconds'] * 1000:.0f} ms from +{hop['startSeconds'] * 1000:.0f}"
        yield f"{margin}{fork}{hop['skill'] or 'not routed'}  {state}  {time}  {_spend(hop)}"
        facts = [
            f"owner {hop['owner'] or 'gateway'}",
            describe_route(hop),
            f"allowed by {hop['allowedBy']}" if hop["allowedBy"] else "",
            f"withheld {', '.join(hop['withheld']) or 'nothing'}",
        ]
        yield f"{margin}{stem}{'│ ' if hop['children'] else '  '}{'; '.join(filter(None, facts))}"
        yield from _lines(hop["children"], margin + stem)


def _spend(node: dict[str, Any]) -> str:
    return f"tokens {node['tokens']}, cost {node['cost'] or 'unknown'}"
