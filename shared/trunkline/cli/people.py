"""The commands about people: what waits for them, what is kept of them, and their tokens."""

import asyncio
import json
import threading
import webbrowser
from dataclasses import replace
from datetime import datetime
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic_core import to_jsonable_python
from typer import Argument, Option

from trunkline.cli import options
from trunkline.cli.output import print_json, report, say
from trunkline.config import tls
from trunkline_protocols.errors import Invalid

if TYPE_CHECKING:
    from trunkline.api.people import ApprovalDetail, Decided, Queued
    from trunkline.client.connection import Profile

_LOOKS, _LOOK_SECONDS = 25, 0.2
"""How long `approve` waits to see what comes of a yes."""


@options.as_manager
async def approvals(
    profile: "Profile",
    action: Annotated[
        Literal["list", "approve", "deny", "history"], Argument(help="What to do.")
    ] = "list",
    id: Annotated[str, Argument(help="The approval to decide.")] = "",
    reason: Annotated[str, Option(help="Why. The requester is told.")] = "",
    before: Annotated[str, Option(help="For history: where the last page ended.")] = "",
    as_json: options.AsJson = False,
) -> None:
    """List what waits for your decision, or decide it. With --as, the default role is manager.

    It also lists your unfinished changes, as requester or approver, and the agent each waits for.

    With --json it lists only what you can decide.
    """
    if (action in ("list", "history")) == bool(id) or (reason and not id):
        raise Invalid("use `approvals list`, `history`, `approve ID` or `deny ID`")
    if action == "history":
        page = await profile.api.decisions(before)
        lines = "\n".join(map(_describe_decision, page))
        report(page, lines or "You have decided nothing.", as_json)
        if page.next:
            say(f"For more: --before {page.next}", aside=True)
        return None
    if id:
        decided = await profile.api.decide(id, approve=action == "approve", reason=reason)
        for _ in range(0 if as_json else _LOOKS):
            if decided.outcome == "underway":
                await asyncio.sleep(_LOOK_SECONDS)
                decided = await profile.api.approval(id)
        return report(decided, f"{decided.id}: {_outcome(decided)}", as_json)
    waiting = await profile.api.approvals()
    if as_json:
        return print_json(waiting)
    say("\n\n".join(map(_describe_approval, waiting)) or "Nothing is waiting for you.")
    if underway := await profile.api.approvals_underway():
        say("\nApproved, and not finished yet:\n", bold=True)
        say("\n\n".join(map(_describe_approval, underway)))
    return None


def _outcome(approval: "ApprovalDetail") -> str:
    match approval.outcome or approval.state:
        case "pending":
            return _waits_for(approval)
        case "underway":
            return f"approved, and waiting for {approval.action.partition('.')[0]} to carry it out"
        case "completed":
            return "approved"
        case "not_completed":
            return f"approved, but it did not complete: {approval.failure}"
        case "refused":
            return f"refused by the gateway: {approval.reason}"
        case other:
            return other


def _describe_decision(decided: "Decided") -> str:
    asked, did = decided.approval, "approved" if decided.decision == "approve" else "denied"
    line = f"{_clock(decided.at)}  {asked.id}  you {did} {asked.action} for {asked.requester}"
    now = _outcome(asked)
    return line if now == did else f"{line}\n{indent(now, '  ')}"


def _clock(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds).astimezone():%Y-%m-%d %H:%M}"


def _waits_for(approval: "ApprovalDetail") -> str:
    so_far = f" ({approval.agreed} so far)" if approval.agreed else ""
    return f"waiting for {approval.awaited}{so_far}"


def _describe_approval(approval: "ApprovalDetail") -> str:
    lines = [f"{approval.id}  {approval.action} for {approval.requester}"]
    lines += approval.summary.splitlines()
    for effect in approval.effects:
        when = "effect" if effect.compensates is None else "if undone"
        lines.append(f"{when}: {effect.skill} {json.dumps(effect.input)}")
    if approval.reason:
        lines.append(approval.reason)
    if approval.approvers and approval.state == "pending":
        lines.append(_waits_for(approval))
    if approval.underway:
        lines.append(f"waiting for {approval.action.partition('.')[0]} to carry it out")
    if approval.state != "committed":  # a change that has begun no longer expires
        lines.append(f"expires {approval.expires}")
    return "\n  ".join(lines)


@options.as_manager
async def queue(
    profile: "Profile",
    action: Annotated[Literal["list", "reply", "close"], Argument(help="What to do.")] = "list",
    task: Annotated[str, Argument(help="The task to answer.")] = "",
    text: Annotated[str, Argument(help="What to tell the user.")] = "",
    as_json: options.AsJson = False,
) -> None:
    """List the conversations handed to your role, or answer one.

    With --as, the default role is manager.
    """
    if (action == "list") == bool(task and text):
        raise Invalid("use `queue list`, `queue reply TASK TEXT` or `queue close TASK TEXT`")
    if action == "list":
        found = await profile.api.queued()
        said = "\n\n".join(map(_describe_queued, found)) or "Nothing is waiting for you."
    else:
        found = [await profile.api.answer_queued(task, text, close=action == "close")]
        said = f"{task}: {'closed' if action == 'close' else 'answered'}"
    report(found, said, as_json)


def _describe_queued(waiting: "Queued") -> str:
    said = [  # later lines are set in, so that no message can pass for another author's
        f"{waiting.author_of(message)}: {indent(message.text, '    ').strip()}"
        for message in waiting.messages
    ]
    heading = f"{waiting.task}  {waiting.user}, from {waiting.agent}, in {waiting.queue}"
    if waiting.turn and (since := waiting.messages[-1].at):
        awaited = "staff" if waiting.turn == "staff" else waiting.user
        heading += f", waiting for {awaited} since {_clock(since)}"
    return "\n".join([heading, indent("\n".join([str(waiting.packet), *said]), "  ")])


@options.with_profile("customer", without=["role"])
async def memory(
    profile: "Profile",
    action: Annotated[Literal["show", "erase"], Argument(help="What to do.")] = "show",
    whose: Annotated[
        str, Argument(metavar="USER", help="For an operator: whose memory to erase.")
    ] = "",
) -> None:
    """Show or erase what the fleet remembers about you. An operator can erase anyone's."""
    if whose and not profile.user:
        profile = replace(profile, roles=["operator"])
    if action == "erase":
        return say(f"Entries erased: {(await profile.api.erase_memory(whose or None)).erased}")
    if whose:
        raise Invalid("only its own user can see a memory; use --as or sign in")
    lines = [
        f"{each.namespace}/{each.key} = {json.dumps(each.value, ensure_ascii=False)}  "
        f"[{each.kind} by {each.author}, from {each.source}; "
        f"until {to_jsonable_python(each.expires)}]"
        for each in await profile.api.recall()
    ]
    return say("\n".join(lines) or "Nothing is remembered.")


def token(
    subject: Annotated[str, Argument(help="The user's name.")],
    role: options.Roles = None,
    seconds: Annotated[int, Option(min=1, help="How long it lasts.")] = 3600,
    data: options.KeysData = options.DEFAULT_DATA,
) -> None:
    """Print a bearer token from a local fleet's own issuer. The default role is customer."""
    from trunkline.client.connection import mint

    print(mint(data, subject, role or ["customer"], seconds))


@options.with_profile(without=["user", "role", "token"])
async def login(
    profile: "Profile",
    browser: Annotated[bool, Option(help="Open the sign-in page.")] = True,
    port: options.Port = 0,
    provider: Annotated[str, Option(metavar="NAME", help="One of identity.providers.")] = "",
    print_token: Annotated[
        bool, Option("--print-token", help="Print your token, signing in only if need be.")
    ] = False,
) -> None:
    """Sign in at your company's provider. Commands to this gateway then need no --as or --token."""
    from trunkline.auth.secrets import write_private
    from trunkline.client.connection import Connection, login_file, sign_in, unexpired_token
    from trunkline_protocols.a2a.client import http_client

    def show(page: str) -> None:
        say(f"Sign in at {page}", aside=True)
        if browser:  # a text browser does not return until it is closed
            threading.Thread(target=webbrowser.open, args=[page], daemon=True).start()

    url = profile.url
    async with http_client(tls.for_client()) as http:
        if print_token and (kept := await unexpired_token(url, http)):
            print(kept)
            return
        signed_in = await sign_in(url, http, port, show, provider)
        you = await Connection(http, url, signed_in.token).api.me()
    write_private(login_file(url), signed_in.model_dump_json())
    roles = ", ".join(you.roles) or "no roles"
    say(f"Signed in to {url} as {you.subject} ({roles})", aside=print_token)
    if print_token:
        print(signed_in.token)


@options.with_profile(without=["user", "role", "token"])
def logout(profile: "Profile") -> None:
    """Forget the sign-in to this gateway."""
    from trunkline.client.connection import login_file

    login_file(profile.url).unlink(missing_ok=True)


@options.as_operator
async def keys(
    profile: "Profile",
    action: Annotated[Literal["list", "rotate", "retire"], Argument(help="What to do.")] = "list",
    id: Annotated[str, Argument(help="The key to retire.")] = "",
    force: Annotated[
        bool, Option("--force", help="Retire it even while an approved change may need it.")
    ] = False,
) -> None:
    """List the gateway's signing keys, start signing with a new one, or retire an old one."""
    if (action == "retire") != bool(id):
        raise Invalid("use `keys list`, `keys rotate` or `keys retire ID`")
    if id:
        found = await profile.api.retire_key(id, force=force)
    else:
        found = await (profile.api.rotate_key() if action == "rotate" else profile.api.keys())
    for key in found:
        say(f"{key.id}  {'signs' if key.signing else 'verifies only'}")


@options.as_operator
async def revoke(
    profile: "Profile",
    kind: Annotated[
        Literal["agent", "client", "user"],
        Argument(help="What it is. A client is a service account."),
    ],
    name: Annotated[str, Argument(help="Its name.")],
) -> None:
    """Revoke an agent's or a client's secret with its tokens, or a user's tokens so far."""
    await profile.api.revoke(kind, name)
    then = "They can sign in again." if kind == "user" else "Give it a new secret."
    say(f"Revoked {kind} {name}. {then}")
