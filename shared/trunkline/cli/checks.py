"""Finding faults: `trunkline doctor`, `schema`, `check` and `policy`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from trunkline.cli.options import (
    OWN_FILE,
    AsJson,
    Roles,
    json_object,
    mention_own_file,
    with_profile,
)
from trunkline.cli.output import print_json, say, write_file
from trunkline.config import tls
from trunkline_protocols.errors import Invalid, explain

if TYPE_CHECKING:
    from trunkline.checks.policy_cases import OfflinePolicies, PolicyCase
    from trunkline.client.connection import Profile


policy = typer.Typer(help="Try policy with no fleet running.", no_args_is_help=True)

_COLOURS = {"warn": "yellow", "FAIL": "red"}


@with_profile("operator", without=["role"])
def doctor(
    profile: "Profile",
    fleet: Annotated[
        str | None, Argument(help=f"A fleet file or a bundled fleet; {OWN_FILE} if here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Name what is wrong with a fleet's files and, if it is running, with it. Exits 1 on a FAIL."""
    from trunkline.checks.doctor import examine

    fleet, found = fleet or (OWN_FILE if Path(OWN_FILE).is_file() else None), []
    for each in examine(fleet, profile):
        found.append(each)
        if not as_json:
            detail = f": {each.detail}" if each.detail else ""
            say(f"{each.level:<6}{each.subject}{detail}", _COLOURS.get(each.level))
    levels = [each.level for each in found]
    if as_json:
        print_json(list(map(asdict, found)))
    else:
        say(f"Faults: {levels.count('FAIL')}. Warnings: {levels.count('warn')}.", bold=True)
    raise typer.Exit("FAIL" in levels)


def schema(
    team: Annotated[bool, Option("--team", help="Print that of a team's own file.")] = False,
) -> None:
    """Print the fleet file's JSON Schema, for an editor or for CI."""
    from trunkline.fleet.schema import fleet_schema, team_file_schema

    print_json(team_file_schema() if team else fleet_schema())


@with_profile("operator", "customer")
async def check(
    profile: "Profile",
    url: Annotated[str, Argument(help="Where the agent runs.")],
    replaces: Annotated[
        str | None, Option(metavar="AGENT", help="An agent whose contract it must keep.")
    ] = None,
    examples: Annotated[Path | None, Option(metavar="FILE", help="Calls to try, in YAML.")] = None,
    record: Annotated[
        Path | None, Option(metavar="FILE", help="Write the calls here, with its answers.")
    ] = None,
    bearer: Annotated[
        str | None, Option(help="Without --replaces, a token that it accepts.")
    ] = None,
    api_key: Annotated[str | None, Option(metavar="KEY", help="A key that it wants.")] = None,
    api_key_header: Annotated[
        str, Option(metavar="NAME", help="The header for that key.")
    ] = "X-API-Key",
    send: Annotated[
        str | None,
        Option(metavar="TEXT", help="Send it this one real message, which it may act on."),
    ] = None,
    seconds: Annotated[float, Option(min=0, help="How long --send waits for the reply.")] = 300,
) -> None:
    """Test the agent at URL, and name each fault and breaking change. Exits 1 if there is any."""
    import yaml

    from trunkline.checks.message import try_message
    from trunkline.checks.replacement import Example, Trial
    from trunkline.fleet.file import read_list
    from trunkline.fleet.sections import Limits
    from trunkline_protocols.a2a.client import http_client
    from trunkline_protocols.a2a.discovery import fetch_card
    from trunkline_protocols.a2a.replies import ReplyLimit

    if not url.startswith(("http://", "https://")):
        raise Invalid(f"give the agent's http:// or https:// URL, not {url!r}")
    if (examples and not replaces) or (record and not examples):
        raise Invalid("--record needs --examples, and that needs --replaces")
    if record and record.exists():
        raise Invalid(f"{record} exists already; record to a new file")
    if send is not None and (replaces or not send.strip()):
        raise Invalid("--send needs some text, and does not go with --replaces; use --examples")
    key = _header("--api-key", api_key_header, api_key)
    credential = _header("--bearer", "Authorization", bearer and f"Bearer {bearer}") | key
    calls = read_list(examples, list[Example], "calls") if examples else []
    old = await profile.api.incumbent(replaces) if replaces else None

    async def for_its_card() -> dict[str, str]:
        return credential

    limit = ReplyLimit(Limits().reply_bytes, "the default of limits.reply_bytes")
    async with http_client(tls.for_client(), limit) as http:
        card = await fetch_card(http, url.partition("?")[0], url, for_its_card)
        trial, faults = Trial(http, url, card, old, key), 0
        async for what, fault in trial.run(calls, bearer):
            faults += _say_result(f"{what}: {fault}" if fault else what, bool(fault))
        if send:
            words, is_fault = await try_message(trial.remote, card, send, credential, seconds)
            faults += _say_result(f"through the gateway, {words}", is_fault)
        elif not calls:
            say(
                "No message was sent, so it may still fail every call. To try one, add --send TEXT."
            )
    if record and not faults:
        written = [each.model_dump(exclude_defaults=True) for each in trial.recorded]
        write_file(record, yaml.safe_dump(written, sort_keys=False, allow_unicode=True))
    say(f"Faults: {faults}")
    raise typer.Exit(bool(faults))


def _header(option: str, name: str, value: str | None) -> dict[str, str]:
    from pydantic import SecretStr, ValidationError

    from trunkline.fleet.entry import ApiKey

    try:
        return {ApiKey(key=SecretStr(value), header=name).header.title(): value} if value else {}
    except ValidationError:
        raise Invalid(f"{option} must be printable ASCII, for a header with a plain name") from None


def _say_result(words: str, is_fault: bool) -> bool:
    say(f"FAIL  {words}" if is_fault else f"ok    {words}", "red" if is_fault else None)
    return is_fault


@policy.command("check")
def check_policy(
    skill: Annotated[
        str | None, Argument(metavar="AGENT.SKILL", help="The skill that is called.")
    ] = None,
    user: Annotated[str | None, Option("--as", metavar="USER", help="The user who calls.")] = None,
    role: Roles = None,
    agent: Annotated[str | None, Option(help="An agent as itself, with no user.")] = None,
    via: Annotated[
        list[str] | None,
        Option(
            metavar="AGENT", help="An agent that it comes through. May repeat, outermost first."
        ),
    ] = None,
    input: Annotated[str, Option(metavar="JSON", help="The skill's input.")] = "{}",
    granted: Annotated[bool, Option("--granted", help="As an approved effect.")] = False,
    totals: Annotated[str, Option(metavar="JSON", help="Running totals, before the call.")] = "{}",
    cases: Annotated[
        Path | None, Option(metavar="FILE", help="Calls to check, with what is expected, in YAML.")
    ] = None,
    fleet: Annotated[
        str, Option(help="A fleet file, or a bundled fleet.", callback=mention_own_file)
    ] = "retail",
) -> None:
    """Say whether a call is allowed, and by which rule. With no call, validate every policy.

    It exits 1 on a denial or, with --cases, on a case that does not go as expected.
    """
    from pydantic import ValidationError

    from trunkline.checks.policy_cases import OfflinePolicies, PolicyCase, read_cases
    from trunkline.fleet.file import find_fleet
    from trunkline.fleet.team_files import check_team_files

    if (skill and cases) or (agent and (user or role)):
        raise Invalid("give one skill or --cases, and a user or --agent, not both")
    policies = OfflinePolicies(find_fleet(fleet))
    if cases:
        raise typer.Exit(0 if _run(policies, read_cases(cases)) else 1)
    if skill is None:
        check_team_files(policies.fleet)
        for name in policies.fleet.agents:
            policies.policy_of(name)
        return say(f"The policies of {', '.join(policies.fleet.agents)} are valid.")
    caller = {"as": user, "agent": agent, "roles": role or None, "via": via or ()}
    call = {"skill": skill, "input": json_object("--input", input), "granted": granted}
    try:
        case = PolicyCase.model_validate(
            caller | call | {"totals": json_object("--totals", totals)}
        )
    except ValidationError as error:
        raise Invalid(explain(error)) from None
    allowed, rule = policies.decide(case)
    waiver = policies.waiver_of(case) if allowed else None
    say(_verdict(case, allowed, rule, waiver), "green" if allowed else "red")
    raise typer.Exit(0 if allowed else 1)


@policy.command()
def starter() -> None:
    """Print a policy to start from."""
    from trunkline.fleet.policies import STARTER

    print(STARTER.read_text(encoding="utf-8"), end="")


def _run(policies: "OfflinePolicies", cases: "list[PolicyCase]") -> bool:
    passed = 0
    for case in cases:
        allowed, rule = policies.decide(case)
        waiver = policies.waiver_of(case) if allowed else None
        approval = None if waiver is None else "waived" if waiver else "needed"
        by_its_rule = case.rule in (None, rule, waiver, *rule.split(", "))
        if (
            allowed == (case.expect == "allow")
            and by_its_rule
            and case.approval in (None, approval)
        ):
            passed += 1
            say(f"ok    {_verdict(case, allowed, rule, waiver)}")
        else:
            expected = f"{case.expect}{f' by {case.rule}' if case.rule else ''}"
            expected += f", with approval {case.approval}" if case.approval else ""
            say(f"FAIL  {_verdict(case, allowed, rule, waiver)}; expected {expected}", "red")
    say(f"{passed} of {len(cases)} as expected")
    return passed == len(cases)


def _verdict(case: "PolicyCase", allowed: bool, rule: str, waiver: str | None) -> str:
    verdict = f"{case}: {'allowed' if allowed else 'denied'} by {rule}"
    if waiver is None:
        return verdict
    return f"{verdict}, with approval {f'waived by {waiver}' if waiver else 'needed'}"
