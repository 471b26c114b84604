"""`trunkline route explain`, `correct` and `corrections`, on a running gateway."""

import csv
import json
import sys
from typing import Annotated, Any

import typer

from trunkline.cli.options import DEFAULT_DATA, AsJson, Data, GatewayUrl, Token, User, Who, as_typed
from trunkline.cli.output import inert, say
from trunkline_protocols.errors import Invalid


def explain(
    text: str,
    user: User = None,
    as_json: AsJson = False,
    token: Token = None,
    gateway: GatewayUrl = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Show where the gateway would send a text: the stage, confidence and runners-up."""

    who = Who(data, gateway, user, token, ["customer" if user else "operator"])
    route = who.call("POST", "/api/route", json={"text": as_typed(text)})
    if as_json:
        return print(json.dumps(route, indent=2))
    say(_described(route))
    for part in route["parts"] if len(route["parts"]) > 1 else ():
        say(f"\n{part['text']!r}\n{_described(part)}")
    return say(f"The classifier uses {route['method'] or 'nothing: no card is known'}.", aside=True)


def _described(route: dict[str, Any]) -> str:
    from trunkline.cli.conversation import describe_route

    verdict = f"{route['skill']}  [{describe_route(route)}]"
    lines = [
        verdict if route["skill"] else "unsure: the gateway would ask",
        f"  stage: {route['stage']}",
    ]
    lines += [f"  {score:>6.1%}  {skill}" for skill, score in route["runnersUp"].items()]
    return "\n".join(lines)


def correct(
    text: str,
    label: Annotated[str | None, typer.Argument(help="A skill, or oos for none.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take a correction back.")] = False,
    token: Token = None,
    gateway: GatewayUrl = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Make a misrouted text an example of the right skill. The gateway refits at once."""

    if remove == bool(label):
        raise Invalid("give the right skill, or oos, or --remove")
    given = {"text": text, "label": label}
    stored = Who(data, gateway, token=token).call("POST", "/api/route/corrections", json=given)
    say(f"Refitted. Corrections: {len(stored)}")


def corrections(token: Token = None, gateway: GatewayUrl = None, data: Data = DEFAULT_DATA) -> None:
    """Print the corrections as CSV, for `route eval`."""

    stored = Who(data, gateway, token=token).call("GET", "/api/route/corrections")
    rows = [(inert(each["text"]), each["label"]) for each in stored]
    csv.writer(sys.stdout).writerows([("text", "label"), *rows])
