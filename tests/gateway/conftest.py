import pytest

from tests.standins.agents import start_gateway


@pytest.fixture
async def gateway(world):
    """The bot with the agents `ci` and `coder`, whose callers are in `agents`."""
    return await start_gateway(world)


@pytest.fixture
def ci(gateway):
    return gateway.agents["ci"]
