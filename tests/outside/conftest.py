"""Clients that others wrote drive the real bot. `make outside` installs them and runs these."""

import os
import socket
from pathlib import Path

import pytest

from tests.outside.clients import ClaudeCode, Codex, OpenAiAgents
from tests.outside.models import ScriptedModel
from tests.outside.namespace import CLIENTS
from tests.standins.servers import serve


@pytest.fixture(autouse=True, scope="session")
def clients():
    """The folder of installed clients. They run unchecked, so only where there is no network."""
    folder = os.environ.get(CLIENTS) or pytest.skip("run `make outside` to test with real clients")
    devices = [name for _, name in socket.if_nameindex()]
    if devices != ["lo"]:
        pytest.fail("Run these without a network: python -m tests.outside.namespace")
    return Path(folder)


@pytest.fixture
async def scripted():
    """The scripted model, and its address."""
    model = ScriptedModel()
    async with serve(*model.routes()) as url:
        yield model, url


@pytest.fixture
def client(request, clients, tmp_path_factory, scripted):
    """The client that the test is parametrized with, by name."""
    kind = {each.name: each for each in (ClaudeCode, Codex, OpenAiAgents)}[request.param]
    return kind(clients, tmp_path_factory.mktemp(kind.name), *scripted)
