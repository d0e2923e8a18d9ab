"""The small HTTP server behind the webhook and the status endpoints."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Iterator

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Route

from bot.settings import Listen
from tools.errors import SetupError


class Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the bot has its own way of stopping


@contextlib.asynccontextmanager
async def serving(address: Listen, variable: str, *routes: Route) -> AsyncIterator[None]:
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        port = socket.create_server(address, family=family)
    except OSError as error:
        raise SetupError(
            f"Cannot listen at {variable}: {error.strerror}. Choose another."
        ) from None
    config = uvicorn.Config(
        Starlette(routes=routes),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        limit_concurrency=200,
        timeout_graceful_shutdown=2,
    )
    server = Server(config)
    task = asyncio.create_task(server.serve([port]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
