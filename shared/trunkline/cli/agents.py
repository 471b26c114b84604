"""`trunkline agents`: the registry of a running gateway."""

import json
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from trunkline.cli.options import (
    DEFAULT_DATA,
    AsJson,
    Data,
    GatewayUrl,
    Roles,
    Token,
    User,
    Who,
    as_typed,
)
from trunkline.cli.output import say
from trunkline_protocols.errors import Invalid

app = typer.Typer(
    help="Find agents, and change your team's while the gateway runs.", no_args_is_help=True
)
Force = Annotated[bool, typer.Option("--force", help="Even if it breaks callers or open tasks.")]


def _who(
    data: Path, gateway: str | None, user: str | None, token: str | None, role: list[str] | None
) -> Who:
    return Who(data, gateway, user, token, role or ["customer" if user else "operator"])


def _path(name: str, more: str = "") -> str:
    return f"/api/agents/{quote(name, safe='')}{more}"


@app.command("list")
def list_agents(
    as_json: AsJson = False,
    user: User = None,
    role: Roles = None,
    token: Token = None,
    gateway: GatewayUrl = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """The agents that you may use, with their teams, health and skills."""
    found = _who(data, gateway, user, token, role).call("GET", "/agents")
    lines = [
        f"{each['name']}  {each['team'] or '-'}  {each['health']}  {', '.join(each['skills'])}"
        for each in found
    ]
    _print(found, "\n".join(lines), as_json)


@app.command()
def search(
    text: str,
    as_json: AsJson = False,
    user: User = None,
    role: Roles = None,
    token: Token = None,
    gateway: GatewayUrl = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """The skills that you may use that are nearest in meaning to some words."""
    words = {"text": as_typed(text)}
    found = _who(data, gateway, user, token, role).call("GET", "/api/search", params=words)
    lines = [
        f"{each['confidence']:>6.1%}  {each['skill']}  {each['description']}" for each in found
    ]
    _print(found, "\n".join(lines), as_json)


@app.command()
def show(
    name: str,
    as_json: AsJson = False,
    user: User = None,
    role: Roles = None,
    token: Token = None,
    gateway: GatewayUrl = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """One of your team's agents: its skills, its versions, and what routing holds back."""
    agent = _who(data, gateway, user, token, role).call("GET", _path(name))
    _print(agent, _described(agent), as_json)


@app.command()
def add(
    name: str,
    url: str,
    team: Annotated[str | None, typer.Option(help="The team that owns it.")] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="ROLE", help="Who may call it. May repeat.")
    ] = None,
    file: Annotated[Path | None, typer.Option(help="The rest of its entry, in YAML.")] = None,
    new_secret: Annotated[
        bool, typer.Option("--new-secret", help="Replace its credential.")
    ] = False,
    secret_file: Annotated[
        Path | None, typer.Option(help="Write a new credential here, and do not show it.")
    ] = None,
    force: Force = False,
    user: User = None,
    role: Roles = None,
    token: Token = None,
    gateway: GatewayUrl = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Add an agent that is running, or replace the entry of one that was added."""
    from trunkline.fleet.file import load_registration

    given = {
        key: value for key, value in {"url": url, "team": team, "allow": allow}.items() if value
    }
    entry = (load_registration(file) if file else {}) | given
    options = {"force": force, "new_secret": new_secret}
    agent = _who(data, gateway, user, token, role).call(
        "PUT", _path(name), json=entry, params=options
    )
    say(_described(agent))
    if agent["secret"]:
        _hand_over(agent["secret"], secret_file)


def _hand_over(secret: str, file: Path | None) -> None:
    from trunkline.auth.secrets import write_private

    shown = f"Its credential, which is shown only now:\nTRUNKLINE_SECRET={secret}"
    if file is None:
        say(shown)
        return
    try:
        write_private(file, secret)
    except OSError as error:
        say(shown)  # the gateway keeps only a digest
        raise Invalid(f"it was added, but cannot write {file}: {error.strerror}") from None
    say(f"Its credential is in {file}.")


@app.command()
def weigh(
    name: str,
    url: str,
    weight: int,
    force: Force = False,
    user: User = None,
    role: Roles = None,
    token: Token = None,
    gateway: GatewayUrl = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Give the version at URL its share of new tasks. A new URL is added, and 0 drains one."""
    asked = {"url": url, "weight": weight, "force": force}
    say(
        _described(
            _who(data, gateway, user, token, role).call("PUT", _path(name, "/versions"), json=asked)
        )
    )


@app.command()
def remove(
    name: str,
    url: Annotated[str | None, typer.Argument(help="To remove only this version.")] = None,
    force: Force = False,
    user: User = None,
    role: Roles = None,
    token: Token = None,
    gateway: GatewayUrl = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Remove an agent that was added, or one version of any, once it has no open task."""
    options = {"force": force} | ({"url": url} if url else {})
    _who(data, gateway, user, token, role).call(
        "DELETE",
        _path(name, "/versions" if url else ""),
        params=options,
    )
    say(f"Removed {url or name}.")


def _print(found: Any, in_words: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        say(in_words or "There are none.")


def _described(agent: dict[str, Any]) -> str:
    lines = [f"{agent['name']}, of the team {agent['team'] or '-'}"]
    lines += [f"{skill}  {effect}" for skill, effect in agent["skills"].items()]
    lines += [
        f"{each['url']}  version {each['version'] or '-'}  {each['health']}  "
        f"weight {each['weight']}  open tasks {each['openTasks']}  {each['trouble']}".rstrip()
        for each in agent["versions"]
    ]
    lines += [
        f"held back from {each['skill']}, as it is routed to {each['rival']}: {each['text']!r}"
        for each in agent["heldBack"]
    ]
    return "\n  ".join(lines)
