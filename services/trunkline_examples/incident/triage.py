"""The first line. It reads an alert, and hands it to one of three teams."""

import re
from typing import NoReturn

from trunkline import Agent, Call, OverBudget, Packet, Unavailable
from trunkline.flows import branch, step

agent = Agent("triage", "Takes alerts about the storefront, and finds the team for each")

_TEAMS = {
    "database": r"database|\bdb\b|sql|quer(y|ies)|\bpool\b",
    "network": r"network|connection|dns|upstream|unreachable",
    "application": r"application|exception|release|deploy",
}


@step("rule")
async def team_by_rule(call: Call, alert: str) -> str | None:
    found = [team for team, words in _TEAMS.items() if re.search(words, alert, re.IGNORECASE)]
    return found[0] if len(found) == 1 else None


@step("model")
async def team_by_model(call: Call, alert: str) -> str | None:
    options = {team: f"the fault seems to be in the {team}" for team in _TEAMS}
    try:
        return await call.model.choose("Which team should take this alert?", alert, options)
    except (OverBudget, Unavailable):
        return None


async def choose_team(call: Call, alert: str) -> str | None:
    team = await team_by_rule(call, alert)
    return await team_by_model(call, alert) if team is None and call.model else team


async def to_database(call: Call, alert: str) -> NoReturn:
    await call.handoff("database.respond", _packet(alert), when="routed")


async def to_network(call: Call, alert: str) -> NoReturn:
    await call.handoff("network.respond", _packet(alert), when="routed")


async def to_application(call: Call, alert: str) -> NoReturn:
    await call.handoff("application.respond", _packet(alert), when="routed")


@agent.skill(effect="write", examples=["ALERT storefront: checkouts are failing"])
@step("code")
async def alert(call: Call) -> None:
    """Take an alert about the storefront, and hand it to the team that it points to."""
    text = call.text.strip() or await call.ask("What does the alert say?")
    teams = {"database": to_database, "network": to_network, "application": to_application}
    await branch(call, text, teams, choose=choose_team, otherwise="application")


def _packet(alert: str) -> Packet:
    return Packet(goal="Restore the storefront", facts={"alert": alert}, ask="Find the root cause")
