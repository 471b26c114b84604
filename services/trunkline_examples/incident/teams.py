"""The four teams. Each may change only what is its own, and hands on what is not."""

from trunkline import Agent, Call
from trunkline_examples.incident.records import Team
from trunkline_examples.incident.response import Resolution, resolve


def _agent_of(team: Team) -> Agent:
    agent = Agent(team, f"Responds to {team} incidents on the storefront")

    @agent.skill(effect="write")
    async def respond(call: Call) -> Resolution:
        """Find the root cause of the storefront's failures, and put it right with approval."""
        return await resolve(call, team)

    return agent


application = _agent_of("application")
database = _agent_of("database")
network = _agent_of("network")
infrastructure = _agent_of("infrastructure")
