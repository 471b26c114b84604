"""The `flights` and `hotels` agents, each with its search tool."""

from collections.abc import Callable

from trunkline import Agent, Call, Tools, ToolUse
from trunkline_examples.travel import catalogue
from trunkline_examples.travel.catalogue import Offer, Offers, Trip


def _seller(name: str, stock: Callable[[Trip], list[Offer]]) -> Agent:
    tools = Tools()
    agent = Agent(name, f"Searches for {name}", tools=tools)

    @tools.tool(effect="read")
    async def find(use: ToolUse[None], trip: Trip) -> Offers:
        """Look a trip up in the catalogue."""
        return Offers(offers=stock(trip))

    @agent.skill(effect="read", examples=[f"list the {name} on offer"])
    async def search(call: Call, trip: Trip) -> Offers:
        """List the offers for a trip, each with its whole price."""
        return Offers.model_validate(await call.tool("find", trip=trip))

    return agent


flights = _seller("flights", catalogue.flights)
hotels = _seller("hotels", catalogue.hotels)
