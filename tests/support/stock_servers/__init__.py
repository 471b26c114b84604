"""Other people's MCP servers, as published, in environments of their own."""

import os
from pathlib import Path

import pytest

_HERE = Path(__file__).parent


def path_with_stock_servers():
    """A PATH that has their programs."""
    folders = [_HERE / ".venv/bin", _HERE / "node_modules/.bin"]
    if not all(folder.exists() for folder in folders):
        pytest.skip("needs the stock MCP servers: see docs/how-to/contribute.md")
    return os.pathsep.join([os.environ["PATH"], *map(str, folders)])
