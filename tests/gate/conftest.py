import pytest

from tests.gate.rig import Rig


@pytest.fixture
async def rig(tmp_path):
    async with Rig.open(tmp_path) as rig:
        yield rig
