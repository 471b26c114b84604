import pytest

from tests.support.signing_in import READS, Browser, Notes, ToolProvider
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
async def running_provider():
    async with ToolProvider() as provider:
        yield provider


@pytest.fixture
async def provider(running_provider):
    await running_provider.set(seconds=3600, down=False, hold="", forget=True)
    return running_provider


@pytest.fixture
async def notes(provider):
    server = Notes(provider)
    await server.start(server.serving())
    yield server
    await server.stop()


@pytest.fixture
def start(lab, notes):
    """Starts the lab with `notes`. Keywords other than `entry` are those of the fleet file."""

    async def start(*members, entry=None, **fleet):
        skills = READS if notes.lists_openly else {}
        own = {"notes": {"mcp": notes.endpoint, "skills": skills} | (entry or {})}
        await lab.start(*members, agents=own | fleet.pop("agents", {}), **fleet)

        async def listed():
            return '"notes.' in (await lab.client().api("GET", "/api/skills")).text

        await eventually(listed)

    return start


@pytest.fixture
def connect(lab):
    """Signs that user in to `notes`, by way of a first call."""

    async def connect(user):
        asked = await lab.client(user).send(skill="notes.whoami")
        (await Browser(lab, user).consent(asked)).raise_for_status()
        assert (await lab.client(user).ended(asked)).text == user

    return connect
