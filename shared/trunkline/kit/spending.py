"""Reserving part of the tree's budget, and then saying what was used."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from trunkline.kit.stage import as_json
from trunkline_protocols.extension import Json


@dataclass
class Usage:
    tokens: int
    cost: Decimal | None
    """None if the price is not known."""


@asynccontextmanager
async def spending(
    api: Callable[[str, str, Json], Awaitable[Any]], key: str, usage: Usage
) -> AsyncIterator[Usage]:
    """A block that raises keeps its whole reservation, as nobody knows what it spent."""
    await api("POST", "/api/spend", as_json(usage) | {"key": key})
    yield usage
    await api("POST", "/api/spend", as_json(usage) | {"key": key, "used": True})
