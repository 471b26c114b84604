"""What a service with one read skill loads as it starts."""

import subprocess
import sys
from pathlib import Path

from tests.support.processes import environment, free_port

UNUSED = (
    "alembic dbos mcp sqlalchemy.dialects.postgresql trunkline.fields trunkline.words yaml".split()
)
STARTS = """
import asyncio, sys

import trunkline.cli
from tests.benchmarks.echo import agent
from trunkline.kit.app import agent_app
from trunkline.kit.settings import Settings

async def start():
    async with agent_app(agent, Settings.from_environment("echo", needs=()), ""):
        print(*sys.modules)

asyncio.run(start())
"""


def test_it_loads_no_library_that_it_has_no_use_for(tmp_path):
    own = {"GATEWAY": f"http://127.0.0.1:{free_port()}", "SECRET": "s", "DATA": str(tmp_path)}
    env = environment({f"TRUNKLINE_{name}": value for name, value in own.items()})
    command, root = [sys.executable, "-c", STARTS], Path(__file__).parents[3]
    subprocess.run(command, env=env, cwd=root, check=True, capture_output=True)  # which migrates
    loaded = subprocess.check_output(command, env=env, cwd=root, text=True).split()
    assert "trunkline.kit.turns" in loaded
    assert [name for name in UNUSED if name in loaded] == []
