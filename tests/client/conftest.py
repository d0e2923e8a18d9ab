import pytest

from tests.standins.agents import start_gateway


@pytest.fixture
async def ci(world):
    """The agent `ci`, with the gateway running."""
    return (await start_gateway(world)).agents["ci"]
