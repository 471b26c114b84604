"""`trunkline queue` and `trunkline memory`: what people do with conversations and with memory."""

import json
from textwrap import indent
from typing import Annotated, Any, Literal
from urllib.parse import quote

import typer

from trunkline.cli.options import DEFAULT_DATA, AsJson, Data, GatewayUrl, Roles, Token, User, Who
from trunkline.cli.output import say
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Packet


def queue(
    action: Annotated[Literal["list", "reply", "close"], typer.Argument()] = "list",
    task: Annotated[str, typer.Argument()] = "",
    text: Annotated[str, typer.Argument(help="What to tell the user.")] = "",
    user: User = None,
    role: Roles = None,
    as_json: AsJson = False,
    token: Token = None,
    gateway: GatewayUrl = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """List the conversations handed to your role, or answer one. With --as, it is manager."""

    if (action == "list") == bool(task and text):
        raise Invalid("use `queue list`, `queue reply TASK TEXT` or `queue close TASK TEXT`")
    who = Who(data, gateway, user, token, role or ["manager"])
    if action == "list":
        found = who.call("GET", "/api/queues")
    else:
        said = {"text": text, "close": action == "close"}
        found = [who.call("POST", f"/api/queues/{quote(task, safe='')}", json=said)]
    if as_json:
        print(json.dumps(found, indent=2))
    elif action == "list":
        say("\n\n".join(map(_describe, found)) or "Nothing is waiting for you.")
    else:
        say(f"{task}: {'closed' if action == 'close' else 'answered'}")


def _describe(waiting: dict[str, Any]) -> str:
    said = [f"{message['role']}: {message['text']}" for message in waiting["messages"]]
    heading = f"{waiting['task']}  {waiting['user']}, from {waiting['from']}, in {waiting['queue']}"
    return "\n".join([heading, indent("\n".join([str(Packet(**waiting["packet"])), *said]), "  ")])


def memory(
    action: Annotated[Literal["show", "erase"], typer.Argument()] = "show",
    whose: Annotated[str, typer.Argument(metavar="[USER]", help="For an operator to erase.")] = "",
    user: User = None,
    token: Token = None,
    gateway: GatewayUrl = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Show or erase what the fleet remembers about you. An operator can erase anyone's."""

    who = Who(data, gateway, user, token, ["operator" if whose and not user else "customer"])
    if action == "erase":
        erased = who.call("POST", "/api/memory/erase", params={"user": whose} if whose else {})
        return say(f"Entries erased: {erased['erased']}")
    if whose:
        raise Invalid("only its own user can see a memory; use --as or sign in")
    lines = [
        f"{each['namespace']}/{each['key']} = {json.dumps(each['value'], ensure_ascii=False)}  "
        f"[{each['kind']} by {each['author']}, from {each['source']}; until {each['expires']}]"
        for each in who.call("GET", "/api/memory")
    ]
    return say("\n".join(lines) or "Nothing is remembered.")
