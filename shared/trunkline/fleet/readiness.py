"""Waiting for a local fleet's processes to be ready."""

import asyncio

import httpx

from trunkline import tls
from trunkline.fleet.process import Process
from trunkline_protocols.errors import Invalid, Unavailable

_START_SECONDS = 120


async def until_ready(processes: list[Process]) -> None:
    """An agent that runs elsewhere and is down does not hold up the others."""
    deadline = asyncio.get_running_loop().time() + _START_SECONDS
    async with httpx.AsyncClient(verify=tls.for_client() or True, trust_env=False) as http:
        for process in reversed(processes):  # the gateway last, once it can have every card
            while not await _is_ready(http, process):
                if dead := [each.name for each in processes if each.exit_code is not None]:
                    raise Unavailable(f"{dead[0]} could not start; its own error is above")
                if asyncio.get_running_loop().time() > deadline:
                    raise Unavailable(f"{process.name} is not ready after {_START_SECONDS} s")
                await asyncio.sleep(0.1)


async def _is_ready(http: httpx.AsyncClient, process: Process) -> bool:
    try:
        response = await http.get(f"{process.url}/readyz", timeout=1)
    except httpx.HTTPError:
        return False
    agents = response.json().get("agents", {})
    if agents.get("refused"):
        raise Invalid("the gateway refused an agent's card; its reason is above")
    return response.is_success and not agents.get("starting")
