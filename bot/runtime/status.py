"""/healthz, and /metrics in Prometheus's text format."""

import asyncio
import json
import time
from contextlib import AbstractAsyncContextManager

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from bot.agent.source import Core
from bot.runtime.serving import serving
from bot.settings import Listen
from bot.store import StoreError
from bot.store.sql import Rows

DEAF_SECONDS = 90  # three long polls
PATIENCE_SECONDS = 5


def exposition(figures: dict[str, Rows]) -> str:
    lines = []
    for name, rows in figures.items():
        lines.append(f"# TYPE signoff_{name} {'counter' if name.endswith('_total') else 'gauge'}")
        for row in rows:
            value = row.pop("value")
            labels = ",".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in row.items())
            lines.append(f"signoff_{name}{f'{{{labels}}}' if labels else ''} {value}")
    return "\n".join(lines) + "\n"


def status_endpoints(core: Core, address: Listen) -> AbstractAsyncContextManager[None]:
    store, is_cluster = core.store, bool(core.settings.database_url)

    async def health(_: Request) -> PlainTextResponse:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS), store.transaction() as tx:
                listening_at, workers = (
                    await tx.state.get("listening_at"),
                    await tx.state.get("workers"),
                )
        except (StoreError, TimeoutError):
            return PlainTextResponse("the database does not answer\n", 503)
        if time.time() - (listening_at or 0) > DEAF_SECONDS:
            return PlainTextResponse("cannot receive or store updates\n", 503)
        if is_cluster and not workers:
            return PlainTextResponse("no worker is running\n", 503)
        return PlainTextResponse("ok\n")

    async def metrics(_: Request) -> PlainTextResponse:
        async with store.transaction() as tx:
            figures = await tx.figures.all()
            figures["last_listening_timestamp_seconds"] = [
                {"value": await tx.state.get("listening_at") or 0}
            ]
            if is_cluster:
                figures["workers"] = [{"value": await tx.state.get("workers") or 0}]
        return PlainTextResponse(exposition(figures), media_type="text/plain; version=0.0.4")

    routes = Route("/healthz", health), Route("/metrics", metrics)
    return serving(address, "SIGNOFF_STATUS_LISTEN", *routes)
