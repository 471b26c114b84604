"""`trunkline agents`: a running gateway's registry."""

import difflib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from trunkline.cli.options import AsJson, as_typed, with_profile
from trunkline.cli.output import report, say
from trunkline_protocols.errors import Invalid

if TYPE_CHECKING:
    from trunkline.api.agents import AgentStatus, ToolChanges
    from trunkline.client.connection import Profile
    from trunkline.fleet.tools import ToolChange

app = typer.Typer(
    help="Find agents, and change your team's while the gateway runs.", no_args_is_help=True
)
Force = Annotated[bool, Option("--force", help="Even if it breaks callers or open tasks.")]
as_team_member = with_profile("operator", user_roles=["customer"])
AgentName = Annotated[str, Argument(help="The agent's name in the fleet.")]


@app.command("list")
@as_team_member
async def list_agents(profile: "Profile", as_json: AsJson = False) -> None:
    """The agents that you may use, with their teams, health and skills."""
    found = await profile.api.agents()
    lines = [
        f"{each.name}  {each.team or '-'}  {each.health}  {', '.join(each.skills)}"
        for each in found
    ]
    report(found, "\n".join(lines), as_json)


@app.command()
@as_team_member
async def search(
    profile: "Profile",
    text: Annotated[str, Argument(help="What you want done, in plain words.")],
    as_json: AsJson = False,
) -> None:
    """The skills that you may use that are nearest in meaning to some words."""
    found = await profile.api.search(as_typed(text))
    lines = [f"{each.confidence:>6.1%}  {each.skill}  {each.description}" for each in found]
    report(found, "\n".join(lines), as_json)


@app.command()
@as_team_member
async def show(profile: "Profile", name: AgentName, as_json: AsJson = False) -> None:
    """One of your team's agents: its skills, its versions, and what routing holds back."""
    agent = await profile.api.agent(name)
    report(agent, _described(agent), as_json)


@app.command()
@as_team_member
async def add(
    profile: "Profile",
    name: AgentName,
    url: Annotated[str, Argument(help="Where it runs.")],
    team: Annotated[str | None, Option(help="The team that owns it.")] = None,
    allow: Annotated[
        list[str] | None, Option(metavar="ROLE", help="Who may call it. May repeat.")
    ] = None,
    file: Annotated[Path | None, Option(help="The rest of its entry, in YAML.")] = None,
    mcp: Annotated[bool, Option("--mcp", help="URL is an MCP server's.")] = False,
    new_secret: Annotated[bool, Option("--new-secret", help="Replace its credential.")] = False,
    secret_file: Annotated[
        Path | None, Option(help="Write a new credential here, and do not show it.")
    ] = None,
    force: Force = False,
) -> None:
    """Add an agent that is running, or replace the entry of one that was added."""
    from trunkline.fleet.file import load_registration

    given = {"mcp" if mcp else "url": url, "team": team, "allow": allow}
    entry = load_registration(file) if file else {}
    entry |= {key: value for key, value in given.items() if value}
    agent = await profile.api.register(name, entry, force=force, new_secret=new_secret)
    say(_described(agent))
    if agent.secret:
        _hand_over(agent.secret, secret_file)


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
@as_team_member
async def changes(profile: "Profile", name: AgentName, as_json: AsJson = False) -> None:
    """How an MCP server's tools differ from those that are pinned, and so are not served."""
    found = await profile.api.tool_changes(name)
    report(found, _changes_described(name, found), as_json)


@app.command()
@as_team_member
async def accept(
    profile: "Profile",
    name: AgentName,
    ids: Annotated[list[str], Argument(help="As `agents changes` showed them.")],
) -> None:
    """Serve the changes to an MCP server's tools that you have read."""
    left = await profile.api.accept_tools(name, ids)
    say(f"Accepted. {_changes_described(name, left)}")


def _changes_described(name: str, found: "ToolChanges") -> str:
    if not found.changes:
        return f"{name} has no changes to accept."
    every = f"To accept them all: trunkline agents accept {name} {found.id}"
    return "\n\n".join([f"{name} has changed:", *map(_difference, found.changes), every])


def _difference(change: "ToolChange") -> str:
    """In full, and in ASCII, so that no character can hide or pass for another."""
    was, now = (
        [] if side is None else json.dumps(side, indent=2, sort_keys=True).splitlines()
        for side in (change.pinned, change.listed)
    )
    what = "its instructions" if change.tool is None else json.dumps(change.tool)
    _, _, _, *lines = difflib.unified_diff(was, now, n=len(was), lineterm="")
    return "\n".join([f"{what}: {'changed' if was else 'new'}, id {change.id}", *lines])


@app.command()
@as_team_member
async def weigh(
    profile: "Profile",
    name: AgentName,
    url: Annotated[str, Argument(help="Where it runs.")],
    weight: Annotated[int, Argument(help="Its share, relative to the other versions.")],
    force: Force = False,
) -> None:
    """Give the version at URL its share of new tasks. A new URL is added, and 0 drains one."""
    say(_described(await profile.api.weigh(name, url, weight, force=force)))


@app.command()
@as_team_member
async def remove(
    profile: "Profile",
    name: AgentName,
    url: Annotated[str | None, Argument(help="To remove only this version.")] = None,
    force: Force = False,
) -> None:
    """Remove an agent that was added, or one version of any, once it has no open task."""
    if url:
        await profile.api.retire_version(name, url, force=force)
    else:
        await profile.api.remove_agent(name, force=force)
    say(f"Removed {url or name}.")


@app.command("check-file")
def check_file(
    team: Annotated[str, Argument(help="The name of the team.")],
    file: Annotated[
        Path | None, Argument(help="In place of the one that the fleet file names.")
    ] = None,
    fleet: Annotated[str, Option(help="A fleet file, or a bundled fleet.")] = "trunkline.yaml",
) -> None:
    """Check a team's own file and its policies, with no gateway and no secrets. For its CI."""
    from trunkline.fleet.file import find_fleet, load_team_file

    entries = load_team_file(find_fleet(fleet), team, file)
    say(f"The file of the team {team} is valid, with {', '.join(entries) or 'no agents'}.")


def _described(agent: "AgentStatus") -> str:
    lines = [f"{agent.name}, of the team {agent.team or '-'}"]
    lines += [f"{skill}  {effect}" for skill, effect in agent.skills.items()]
    lines += [
        f"{each.url}  version {each.version or '-'}  {each.health}  "
        f"weight {each.weight}  open tasks {each.open_tasks}  {each.trouble}".rstrip()
        for each in agent.versions
    ]
    lines += [
        f"held back from {each.skill}, as it is routed to {each.rival}: {each.text!r}"
        for each in agent.held_back
    ]
    lines += [f"withheld: {each}" for each in agent.withheld]
    lines += [f"{skill} is not served: {why}" for skill, why in agent.unserved.items()]
    if agent.unaccepted:
        lines.append(f"to see what has changed: trunkline agents changes {agent.name}")
    if agent.file_problem:
        lines.append(f"its team's file is not in force: {agent.file_problem}")
    return "\n  ".join(lines)
