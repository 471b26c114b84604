"""A kit help desk beside two stock agents, and a user who talks to them. Model-labelled."""

import uuid

from pydantic import BaseModel, Field

from tests.support.bare import Bare
from trunkline import Agent, Call, Tools, ToolUse

WEATHER = ["what is the weather today?", "will it rain tomorrow?", "weather forecast for Oslo"]
HOTELS = ["book a hotel room", "find a hotel in Rome", "I need a room for two nights"]
TICKETS = ["open a ticket", "create a support ticket", "raise a new ticket for me"]
REFUNDS = ["refund my order", "I want a refund", "give me my money back"]
PARCELS = ["where is my parcel?", "track my parcel", "has my parcel shipped?"]
written = []


class Ticket(BaseModel):
    title: str = Field(description="What is the ticket's title?")


def desk():
    tools = Tools()
    agent = Agent("desk", "A help desk", tools=tools)

    @tools.tool(effect="write")
    async def store(use: ToolUse, title: str) -> str:
        """Store a ticket."""
        written.append(title)
        return title

    @agent.skill(effect="write", examples=TICKETS)
    async def ticket(call: Call, ticket: Ticket) -> str:
        """Open a support ticket."""
        await call.tool("store", title=ticket.title)
        return f"Opened: {ticket.title}"

    @agent.skill(effect="write", examples=REFUNDS)
    async def refund(call: Call) -> str:
        """Refund an order."""
        await call.require_approval("Refund $900 for order 5501?", role="manager")
        return "Refunded $900."

    @agent.skill(effect="read", examples=PARCELS)
    async def parcel(call: Call) -> str:
        """Say where a parcel is."""
        return "It is in Leeds."

    return agent


async def forecasting(turn):
    await turn.answer("Sunny. Anything else?" if "?" in turn.text else "Sunny.")


async def booking(turn):
    await (turn.answer("Booked.") if "March" in turn.text else turn.ask("Which dates?"))


async def start(lab, **fleet):
    stock = {"weather": (forecasting, WEATHER), "hotels": (booking, HOTELS)}
    entries = {name: {"skills": {"run": {"examples": said}}} for name, (_, said) in stock.items()}
    entries["weather"]["history"] = fleet.pop("history", 0)
    members = [Bare(name, behave) for name, (behave, _) in stock.items()]
    return await lab.start(desk(), *members, agents=entries, **fleet)


class Talk:
    """One conversation, by a client that keeps only its id."""

    def __init__(self, lab, user=None):
        self.context, self.lab = str(uuid.uuid4()), lab
        self.user = user or self.context
        self.client = lab.client(self.user)

    async def __call__(self, text, data=None, **options):
        return await self.client.send(text, data, context=self.context, **options)

    async def awaits_the_manager(self):
        await self("I want a refund")
        task = await self("yes")
        assert task.approval["approver"] == "manager"
        return task

    async def state(self, task):
        return (await self.client.get(task)).state
