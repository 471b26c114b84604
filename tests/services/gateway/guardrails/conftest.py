import pytest

from tests.support.guardrail import Guardrail


@pytest.fixture
async def guardrail():
    async with Guardrail() as running:
        yield running
