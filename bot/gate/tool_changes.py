"""What MCP servers say of their tools: kept across restarts, and trusted only as accepted."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from functools import partial

from bot.agent.source import Core, offer_admins, tell_admins
from bot.gate import policy_file as policies
from bot.policy import check_policy
from bot.store import Chat, Outgoing, Transaction
from bot.store.tables.cards import random_id
from bot.text import shorten, visible
from tools import Tool
from tools.base import Json
from tools.errors import SetupError
from tools.mcp.remote import short_hash
from tools.mcp.server import Server

log = logging.getLogger(__name__)


async def recall(core: Core, tx: Transaction) -> None:
    """The stored listings. With them a waiting card outlives its server being slow or down, and
    the processes of a cluster agree."""
    if core.tools.servers and (stamp := await tx.state.get("listings")) != core.listings:
        for server in core.tools.servers.values():
            core.tools.set_listing(server, await tx.state.get(f"listing:{server.name}") or [])
        core.listings = stamp


@contextlib.asynccontextmanager
async def connected(core: Core) -> AsyncIterator[None]:
    servers = core.tools.servers.values()
    owners = [asyncio.create_task(s.keep_connected(partial(on_listing, core))) for s in servers]
    try:
        yield
    finally:
        for owner in owners:
            owner.cancel()
        await asyncio.gather(*owners, return_exceptions=True)


async def on_listing(core: Core, server: Server, listing: list[Json]) -> None:
    async def record(tx: Transaction) -> None:
        core.tools.set_listing(server, listing)
        if (before := await tx.state.get(f"listing:{server.name}")) == listing:
            return
        await tx.state.set(f"listing:{server.name}", listing)
        await tx.state.set("listings", random_id())
        if before is None:  # the admin has only just added this server
            await accept(tx, core.tools.of_server(server.name), None)
        else:
            await offer_changes(core, tx, server.name)
        try:
            check_policy(core.policy.text, core.settings, core.tools)
        except SetupError as error:
            log.error("The policy doesn't fit the tools of %s:\n%s", server.name, error)
            errors = shorten(str(error), policies.SHOWN_CHARS)
            await tell_admins(core, tx, "servers.misfit", server=server.name, errors=errors)

    await core.store.insist(record)


async def unaccepted(tx: Transaction, tools: list[Tool]) -> dict[Tool, str]:
    """Those that have changed or are new, each with its definition as last accepted."""
    accepted = {tool: await tx.state.get(f"accepted:{tool.name}") or "" for tool in tools}
    return {tool: before for tool, before in accepted.items() if before != tool.definition}


def describe_changes(changed: dict[Tool, str]) -> str:
    diffs = (
        f"{t.name}\n{policies.changes_between(old, t.definition)}" for t, old in changed.items()
    )
    return visible("\n\n".join(diffs), keep="\n")


def version_of(changed: dict[Tool, str]) -> str:
    return short_hash("".join(tool.definition for tool in changed))


async def offer_changes(core: Core, tx: Transaction, server: str) -> None:
    """The button names these very changes, so it can't accept later ones."""
    if changed := await unaccepted(tx, core.tools.of_server(server)):
        tx.audit.add("tools_changed", None, {"tools": [tool.name for tool in changed]})
        data, changes = f"accept:{server}:{version_of(changed)}", describe_changes(changed)
        if len(changes) > policies.SHOWN_CHARS:
            for admin in core.policy.admins:
                name, content = f"{server}-changes.txt", changes.encode()
                await tx.outbox.add(
                    Outgoing(chat=Chat(admin), kind="file", text=name, content=content)
                )
        shown = shorten(changes, policies.SHOWN_CHARS)
        await offer_admins(core, tx, "servers.changed", data, server=server, changes=shown)


async def accept(tx: Transaction, tools: list[Tool], by: int | None) -> None:
    for tool in tools:
        await tx.state.set(f"accepted:{tool.name}", tool.definition)
    tx.audit.add("tools_accepted", by, {tool.name: short_hash(tool.definition) for tool in tools})
