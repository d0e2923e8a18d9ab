import contextlib

import pytest

from bot.providers import Models
from tests.providers.rig import Rig
from tests.standins.model import Model
from tests.standins.servers import serve


@pytest.fixture(params=["ollama", "chat", "responses", "anthropic"])
def api(request):
    return request.param


@pytest.fixture
async def rig(api):
    model = Model()
    async with serve(*model.routes()) as url:
        rig = Rig(api, model, url)
        yield rig
        for provider in rig.providers:
            await provider.close()


@pytest.fixture
async def models(rig):
    async with contextlib.aclosing(Models(rig.settings())) as models:
        yield models
