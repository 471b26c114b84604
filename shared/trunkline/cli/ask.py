"""Sending requests: `trunkline ask`, `chat` and `bench`."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from trunkline.cli.options import AsJson, as_customer, as_typed, json_object
from trunkline.cli.output import confirm, print_json, say
from trunkline_protocols.errors import Failed, Invalid
from trunkline_protocols.extension import CONTEXT, SKILL_ID, File

if TYPE_CHECKING:
    from trunkline.client.connection import Profile
    from trunkline.client.gateway import GatewayClient


Words = Annotated[str, Argument(help="The request, in plain words.")]
SkillName = Annotated[
    str | None, Option(metavar="AGENT.SKILL", help="Call this skill, with no routing.")
]
SkillInput = Annotated[str | None, Option(metavar="JSON", help="The skill's input.")]
Hops = Annotated[bool, Option("--hops", help="Show each hop as it happens.")]


@as_customer
async def ask(
    profile: "Profile",
    text: Words = "",
    to: SkillName = None,
    input: SkillInput = None,
    file: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Send this file too. May repeat.")
    ] = None,
    yes: Annotated[
        bool, Option("--yes", help="Say yes to each approval that this request asks of you.")
    ] = False,
    task: Annotated[str, Option(metavar="ID", help="Answer, or look at, this task.")] = "",
    conversation: Annotated[
        str, Option(metavar="ID", help="Go on with this conversation: an A2A contextId.")
    ] = "",
    context: Annotated[
        str | None,
        Option(metavar="JSON", help="Context, for the agents whose entries list its keys."),
    ] = None,
    wait: Annotated[
        bool, Option("--wait", help="Wait while another person decides, or you sign in.")
    ] = False,
    hops: Hops = False,
    as_json: AsJson = False,
) -> None:
    """Send a request, and answer its questions from standard input. Exits 0 only on COMPLETED."""
    if not (text.strip() or to or input or task):
        raise Invalid("say what to ask, in words or with --to AGENT.SKILL")
    fields = None if input is None else json_object("--input", input)
    shared = None if context is None else json_object("--context", context)

    from trunkline.cli.terminal import Answers, Terminal
    from trunkline.dialogue.consent import code_of
    from trunkline_protocols.a2a import exact, protojson
    from trunkline_protocols.a2a.parts import file_part, new_id, user_message
    from trunkline_protocols.a2a.tasks import (
        COMPLETED,
        ENDED,
        SETTLED,
        WAITING,
        approval_of,
        needs_no_answer,
    )

    files = [file_part(File.read(path)) for path in file or ()]
    request_id = new_id()
    async with profile.connect() as connection:
        answers = Answers(request_id, yes)
        terminal = Terminal(connection, answers, typed=not yes, show_hops=hops, aside=as_json)
        if task and not (text or fields or files):
            shown = await connection.get(task)
            if not wait or shown.status.state in SETTLED:
                shown = await terminal.carry_on(shown)
        else:
            words = as_typed(text)
            metadata = {k: v for k, v in ((SKILL_ID, to), (CONTEXT, shared)) if v}
            message = user_message(words, fields, metadata, id=request_id, task_id=task)
            message.parts.extend(files)
            message.context_id = conversation
            shown = await terminal.begin(message)
        while wait and shown.status.state not in ENDED:
            if shown.status.state in WAITING and not needs_no_answer(shown):
                break
            shown = await terminal.carry_on(await connection.next_change(shown, terminal.show))
        last = await connection.get(shown.id)  # it may have moved on since it was shown
    if as_json:
        print(exact.indented(protojson.dump(last)))
    if last.status.state not in ENDED:
        say(f"The task is still open. Come back to it with --task {last.id}", aside=True)
        if (approval := approval_of(shown)) and not needs_no_answer(shown):
            command = f'trunkline ask "yes {code_of(approval.id)}" --task {last.id}'
            say(f"To approve what is shown above: {command}", aside=True)
    elif hops:
        say(f"For its time and cost: trunkline trace {last.id}", aside=True)
    raise typer.Exit(0 if last.status.state == COMPLETED else 1)


@as_customer
def chat(profile: "Profile", hops: Hops = False) -> None:
    """Talk to the fleet, in one conversation, until /quit or the end of the input."""
    from trunkline.cli.chat import Chat

    Chat(profile, hops).run()


@as_customer
def bench(
    profile: "Profile",
    text: Words = "",
    to: SkillName = None,
    input: SkillInput = None,
    expect: Annotated[str, Option(metavar="TEXT", help="Each reply must have this.")] = "",
    calls: Annotated[int, Option(min=1, help="How many to send.")] = 500,
    concurrency: Annotated[int, Option(min=1, help="How many at once.")] = 1,
    stream: Annotated[bool, Option("--stream", help="Time the first event too.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask, even if it may write.")] = False,
    as_json: AsJson = False,
) -> None:
    """Send one request many times, and time it. Each is really run, so it asks before a write."""
    if not (text.strip() or to or input):
        raise Invalid("say what to ask, in words or with --to AGENT.SKILL")
    fields = None if input is None else json_object("--input", input)

    from trunkline.checks import load
    from trunkline_protocols.a2a.parts import to_json, user_message

    words = as_typed(text)
    message = to_json(user_message(words, fields, {SKILL_ID: to} if to else None))

    async def measure() -> load.Tally:
        async with profile.connect() as connection, load.session() as http:
            url = f"{connection.url}/"
            probe = load.Probe(url, message, connection.headers, stream, expect=expect)
            for cause in (await load.run(http, probe, 1, 1)).failures:
                raise Failed(f"a trial call did not complete, so no more were sent. {cause}")
            return await load.run(http, probe, calls, min(concurrency, calls))

    if not yes and (why := asyncio.run(_why_it_may_write(profile.api, to, words))):
        confirm(f"{why}, and would really be run {calls + 1} times", "name a read skill with --to")
    figures = asyncio.run(measure()).summary()
    if as_json:
        print_json(figures)
    else:
        _show(figures)
    raise typer.Exit(1 if figures["failures"] else 0)


async def _why_it_may_write(api: "GatewayClient", skill: str | None, words: str) -> str:
    """Nothing, if the request is sure to reach a skill that only reads. This runs no skill."""
    if not skill:
        route = await api.route(words)
        if not (skill := route.skill) or route.decider == "model":
            return "this request is not sure to reach one skill, so it may write"
    effects = await api.effects()
    if skill not in effects:
        return f"{skill} is not among the skills that you are shown, so it may write"
    return "" if effects[skill] == "read" else f"{skill} is a write skill"


def _show(figures: dict[str, Any]) -> None:
    failures = figures["failures"]
    right = figures["calls"] - sum(failures.values())
    say(f"{right} of {figures['calls']} calls completed, {figures['per_second']} a second")
    if right:
        say(f"p50 {figures['p50_ms']} ms, p99 {figures['p99_ms']} ms")
    if figures["first_event_p50_ms"] is not None:
        say(f"first event: p50 {figures['first_event_p50_ms']} ms")
    for cause in sorted(failures, key=failures.get, reverse=True)[:5]:
        say(f"{failures[cause]} failed: {cause}", "red")
