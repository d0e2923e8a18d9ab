"""Keeping one MCP server connected, and its list of tools current."""

import asyncio
import contextlib
import importlib
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from tools.base import Json, Result
from tools.errors import ToolError
from tools.mcp.config import ServerConfig
from tools.redaction import redact

if TYPE_CHECKING:
    from tools.mcp.connection import Connection

log = logging.getLogger(__name__)
CONNECT_SECONDS = 120  # a first `npx` or `uvx` downloads the server
ANSWER_SECONDS = 20
LOOK_SECONDS = 300
RETRY_SECONDS = (1, 2, 5, 15, 60)
STDERR_BYTES = 4000
OnListing = Callable[["Server", list[Json]], Awaitable[None]]


class Server:
    def __init__(self, name: str, config: ServerConfig, home: Path) -> None:
        self.name, self.config, self.home = name, config, home
        self.listing: list[Json] | None = None
        self.problem = "it hasn't answered yet"
        self._connection: Connection | None = None
        self._stale, self._looked = asyncio.Event(), asyncio.Event()
        self._stderr = b""
        self._calls = 0  # in flight; a server that is busy with one may be slow to list

    async def keep_connected(self, on_listing: OnListing) -> None:
        """The connection's one owner task."""
        await asyncio.to_thread(importlib.import_module, "tools.mcp.connection")  # slow to load
        failures = 0
        while True:
            try:
                await self._serve(on_listing)
            except Exception as error:
                was_up, self._connection = bool(self._connection), None
                self.problem, failures = self._describe(error), 0 if was_up else failures + 1
                log.warning("The MCP server %s is down: %s", self.name, self.problem)
            if failures:
                self._stale.clear()
                self._looked.set()
                await self._until_stale(RETRY_SECONDS[min(failures, len(RETRY_SECONDS)) - 1])
            else:
                await asyncio.sleep(RETRY_SECONDS[0] / 2)

    async def _serve(self, on_listing: OnListing) -> None:
        from tools.mcp.connection import connect

        self._stderr = b""
        async with (
            asyncio.timeout(CONNECT_SECONDS) as patience,
            connect(self.config, self.home, self._stale.set, self._keep_stderr) as connection,
            asyncio.TaskGroup() as group,
        ):
            patience.reschedule(None)
            group.create_task(connection.listen(self._stale.set))
            while True:
                self._stale.clear()
                async with asyncio.timeout(LOOK_SECONDS if self._calls else ANSWER_SECONDS):
                    listing = await connection.list_tools()
                if listing != self.listing or self.problem:
                    self.listing, self.problem = listing, ""
                    await on_listing(self, listing)
                self._connection = connection
                self._looked.set()
                await self._until_stale(LOOK_SECONDS)

    async def look(self) -> None:
        """Until the list has been fetched afresh, or that has failed."""
        self._looked.clear()
        self._stale.set()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._looked.wait(), ANSWER_SECONDS)

    async def call(self, listed: Json, arguments: Json) -> Result:
        """Looking first tells a dead server from a call cut off, and catches a silent change."""
        await self.look()
        if not self._connection or not self._looked.is_set():
            raise ToolError(f"The server {self.name} isn't answering. Nothing ran.")
        if listed not in (self.listing or []):
            raise ToolError(f"The server {self.name} has just changed this tool. Nothing ran.")
        self._calls += 1
        try:
            return await self._connection.call(listed["name"], arguments)
        finally:
            self._calls -= 1

    async def _until_stale(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stale.wait(), seconds)

    def _keep_stderr(self, piece: bytes) -> None:
        self._stderr = (self._stderr + piece)[-STDERR_BYTES:]

    def _describe(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        last_words = redact(self._stderr.decode(errors="replace")).strip()[-300:]
        cause = redact(str(error))[:300] or type(error).__name__
        return f"{cause}. Its last output: {last_words}" if last_words else cause
