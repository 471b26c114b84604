"""What the examples work on: an office's handbook and its meeting rooms."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal

from trunkline import Settings, Tools, ToolUse

Room = Literal["atlas", "birch", "cedar"]

PAGES = {
    "leave": "Everyone has 25 days of leave a year. Ask two weeks ahead.",
    "travel": "Travel by train for trips under 4 hours. A hotel may cost 150 a night.",
    "expenses": "Claim expenses within 30 days, with a receipt. A meal may cost 40.",
}
SEATS: dict[Room, int] = {"atlas": 4, "birch": 12, "cedar": 8}


@asynccontextmanager
async def open_bookings(settings: Settings) -> AsyncIterator[Path]:
    yield settings.data.folder


tools = Tools(open_bookings)


@tools.tool(effect="read")
async def search(use: ToolUse[Path], query: str) -> list[str]:
    """The pages of the handbook that share a word with the query."""
    words = re.findall(r"\w{4,}", query.lower())
    return [page for page in PAGES.values() if any(word in page.lower() for word in words)]


@tools.tool(effect="read")
async def seats(use: ToolUse[Path], room: Room) -> int:
    """How many people a meeting room holds."""
    return SEATS[room]


@tools.tool(effect="write")
async def book(use: ToolUse[Path], room: Room) -> str:
    """Book a meeting room."""
    # Named by the key, so that a repeat writes the same booking again.
    (use.resource / f"booking-{use.key}").write_text(f"{room} {use.principal.subject}")
    return f"{room} is booked."
