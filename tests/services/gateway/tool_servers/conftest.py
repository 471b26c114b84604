import pytest

from tests.support.tool_lab import ToolLab


@pytest.fixture
async def lab(tmp_path, one_loop):
    lab = ToolLab(tmp_path)
    yield lab
    await lab.down(*(name for name in lab.servers if name.startswith("gateway")))
    await lab.down()
