"""Reading an MCP server's tools with no gateway, for the checks on a fleet's files."""

import asyncio
from pathlib import Path

from trunkline.config import tls
from trunkline.fleet.credentials import ForeignCredentials
from trunkline.fleet.entry import Entry
from trunkline.fleet.tools import Catalog, Listed, ServerTools
from trunkline_protocols.a2a.client import http_client
from trunkline_protocols.errors import Unreachable
from trunkline_protocols.mcp.outbound.session import Session
from trunkline_protocols.mcp.outbound.wire import Unauthorized

_SECONDS = 60


async def tools_of(agent: str, entry: Entry, folder: Path) -> ServerTools:
    """As it lists them now: only a gateway knows what is pinned. A command is run to ask it."""
    catalog = Catalog()
    async with http_client(tls.for_client()) as http:
        session = Session(http, agent, entry.server_address(folder))
        try:
            async with asyncio.timeout(_SECONDS):
                await session.open(await ForeignCredentials(http).headers(agent, entry))
                try:
                    catalog = catalog.seeing(Listed.read(*await session.list_tools()))
                finally:
                    await session.close()
        except TimeoutError:
            raise Unreachable(f"{agent} did not list its tools in {_SECONDS} s") from None
        except Unauthorized:
            if not entry.signs_users_in:
                raise
    return ServerTools(agent, entry, catalog)
