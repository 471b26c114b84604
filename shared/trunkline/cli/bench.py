"""`trunkline bench`."""

import asyncio
import json
from typing import Annotated, Any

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
    json_object,
)
from trunkline.cli.output import say
from trunkline_protocols.errors import Failed, Invalid


def bench(
    text: Annotated[str, typer.Argument(help="The request, in plain words.")] = "",
    user: User = None,
    to: Annotated[str | None, typer.Option(metavar="AGENT.SKILL", help="Skip routing.")] = None,
    input: Annotated[str | None, typer.Option(metavar="JSON", help="The skill's input.")] = None,
    expect: Annotated[str, typer.Option(metavar="TEXT", help="Each reply must have this.")] = "",
    calls: Annotated[int, typer.Option(min=1, help="How many to send.")] = 500,
    concurrency: Annotated[int, typer.Option(min=1, help="How many at once.")] = 1,
    stream: Annotated[bool, typer.Option("--stream", help="Time the first event too.")] = False,
    as_json: AsJson = False,
    role: Roles = None,
    token: Token = None,
    gateway: GatewayUrl = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Send one request many times, and time it. Each is really run, so choose one that reads."""
    if not (text.strip() or to or input):
        raise Invalid("say what to ask, in words or with --to AGENT.SKILL")
    fields = None if input is None else json_object("--input", input)

    from trunkline import load
    from trunkline.cli.connection import connect
    from trunkline_protocols.a2a.parts import to_json, user_message
    from trunkline_protocols.extension import SKILL_ID

    words = as_typed(text)
    message = to_json(user_message(words, fields, {SKILL_ID: to} if to else None))

    async def measure() -> load.Tally:
        who = Who(data, gateway, user, token, role or ["customer"])
        async with connect(who) as connection, load.session() as http:
            probe = load.Probe(
                f"{connection.url}/", message, connection.headers, stream, expect=expect
            )
            for cause in (await load.run(http, probe, 1, 1)).failures:
                raise Failed(f"a trial call did not complete, so no more were sent. {cause}")
            return await load.run(http, probe, calls, min(concurrency, calls))

    figures = asyncio.run(measure()).summary()
    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        _show(figures)
    raise typer.Exit(1 if figures["failures"] else 0)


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
